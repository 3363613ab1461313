"""Sums over the rows of each group. They add up across chunks, so they need no sort."""

import operator
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial, reduce

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.cells import sum_by_flags
from plmetrics.counts.table import Columns
from plmetrics.execution import queries
from plmetrics.execution.arrays import Array, Floats, filled, take
from plmetrics.execution.sums import binned_sums
from plmetrics.metrics.definition import Row, RowTerm

ROW = Row(pl.col("label"), pl.col("probability"), pl.col("selected"))


def weighted(value: pl.Expr, weights: Sequence[str]) -> pl.Expr:
    """Multiply a row's value by the last of the weight columns, if there are any."""
    return value * pl.col(weights[-1]) if weights else value


def equal_bins(score: pl.Expr, bins: int) -> pl.Expr:
    """The bin of a probability among equal bins, each of which includes its lower edge."""
    return score.map_batches(partial(_equal_bins, bins=bins), pl.UInt32, is_elementwise=True)


def _equal_bins(score: pl.Series, bins: int) -> pl.Series:
    values = score.to_numpy()

    def of(span: slice) -> Array:
        # The product errs upwards, if at all, and the true edge then corrects it.
        guess: Floats = np.floor(values[span] * (bins * (1 + 1e-15)))
        np.minimum(guess, bins - 1, out=guess)
        guess -= values[span] < guess / bins
        return guess

    return pl.Series(filled(len(values), np.int32, of).view(np.uint32))


def binned_magnitudes(block: Block, value: pl.Expr, bins: int) -> Floats:
    """Sum a value in equal bins of score, and add up the magnitudes of each group's sums."""

    def add(chunk: pl.DataFrame) -> pl.DataFrame:
        query = chunk.lazy().group_by("group", bin=equal_bins(ROW.probability, bins))
        return queries.collect(query.agg(sum=value.sum().cast(pl.Float64)), chunk.height)

    sums = queries.add_up(block.rows.compute(add), ["group", "bin"])
    assert sums is not None
    return np.bincount(sums["group"], sums["sum"].abs(), block.groups).astype(np.float64)


def sum_rows(
    block: Block, values: Mapping[str, pl.Expr], known: Columns | None = None
) -> dict[str, Floats]:
    """Sum values over the rows of each group. They may use columns `known` for each group."""
    groups, named = block.groups, [own.alias(name) for name, own in values.items()]

    def add(chunk: pl.DataFrame) -> Floats:
        if groups == 1:
            chunk = chunk.with_columns(
                pl.lit(own[0]).alias(name) for name, own in (known or {}).items()
            )
            sums = queries.select(chunk, (own.sum() for own in named))
            return np.array(sums.row(0), np.float64)[:, None]
        group = chunk["group"].to_numpy()
        chunk = chunk.with_columns(
            pl.Series(name, take(own, group)) for name, own in (known or {}).items()
        )
        columns = queries.select(chunk, (own.cast(pl.Float64).fill_null(0.0) for own in named))
        return binned_sums(
            chunk.height, groups, group.__getitem__, [own.to_numpy() for own in columns]
        )

    return dict(zip(values, reduce(operator.add, block.rows.compute(add)), strict=True))


def count_cases(block: Block, conditions: Mapping[str, pl.Expr]) -> dict[str, Floats]:
    """Count the rows of each group that meet conditions, or the cases that those stand for."""
    if not block.weighting.frequency:
        return sum_rows(block, conditions)
    # A row whose own weight is missing is at least one case.
    cases = pl.col("weight").fill_nan(None).fill_null(1.0)
    sums = sum_rows(block, {name: meets * cases for name, meets in conditions.items()})
    return {name: np.rint(total) for name, total in sums.items()}


def sum_cells(
    block: Block, terms: Sequence[RowTerm], weights: Sequence[str]
) -> list[dict[str, Floats]]:
    """Sum terms that do not read the score: by rows, and then by each of some `weights`."""
    values = np.stack([_on_cells(term) for term in terms])
    flags = ["label", "selected"]
    if (values[:, ::2] == values[:, 1::2]).all():
        values, flags = values[:, ::2], flags[:1]
    groups = block.groups

    def add(chunk: pl.DataFrame) -> Floats:
        return sum_by_flags(chunk, chunk["group"].to_numpy().__getitem__, groups, flags, weights)

    names = [term.name for term in terms]
    return [
        dict(zip(names, np.einsum("tc,gc->tg", values, cells), strict=True))
        for cells in reduce(operator.add, block.rows.compute(add))
    ]


@lru_cache(maxsize=256)
def reads_score(term: RowTerm) -> bool:
    """Whether a term depends on more than a row's cell of the confusion matrix."""
    return not {"probability", "cutoff"}.isdisjoint(term.of(ROW).meta.root_names())


@lru_cache(maxsize=256)
def _on_cells(term: RowTerm) -> Floats:
    cells = pl.DataFrame({"label": [False, False, True, True], "selected": [False, True] * 2})
    return cells.select(term.of(ROW).cast(pl.Float64)).to_series().to_numpy()
