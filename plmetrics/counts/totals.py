"""Sums over the rows of each group. They add up across chunks, so they need no sort."""

import operator
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.cells import sum_by_flags
from plmetrics.counts.table import SQUARED, Columns
from plmetrics.execution import queries
from plmetrics.execution.arrays import Floats, take
from plmetrics.execution.sums import binned_sums
from plmetrics.metrics.definition import CLASSES, Metric, Row, RowTerm, terms_of
from plmetrics.metrics.threshold import CELLS

ROW = Row(pl.col("label"), pl.col("probability"), pl.col("selected"))


def weighted(value: pl.Expr, weights: Sequence[str]) -> pl.Expr:
    """Multiply a row's value by the last of the weight columns, if there are any."""
    return value * pl.col(weights[-1]) if weights else value


def additive_terms(metrics: Sequence[Metric]) -> list[RowTerm]:
    """The plain sums over rows that some metrics and their intervals need."""
    terms = [term for term in terms_of(metrics, RowTerm) if term.bins is None]
    if any(metric.kind == "threshold" for metric in metrics):
        terms += CELLS
    return terms


def sum_terms(block: Block, terms: Sequence[RowTerm], *, weigh: bool = True) -> dict[str, Floats]:
    """Sum `P`, `N` and some terms over each group, with the numbers of `rows` and `positive_rows`.

    Terms of the confusion matrix also get their sums with squared weights, where the rows have
    those. Without `weigh` they are left out, for a caller that only lacks the numbers of rows.
    """
    of_cells = [*CLASSES, *(term for term in terms if not reads_score(term))]
    counts, *weighed = sum_cells(block, of_cells, block.weights if weigh else ())
    sums = {"rows": counts["P"] + counts["N"], "positive_rows": counts["P"]}
    if weigh:
        sums |= weighed[0] if weighed else counts
    for squares in weighed[1:]:
        sums |= {name + SQUARED: total for name, total in squares.items()}
    of_scores = {
        term.name: weighted(term.of(ROW), block.weights[:1]) for term in filter(reads_score, terms)
    }
    return sums | sum_rows(block, of_scores) if of_scores else sums


def sum_rows(
    block: Block, values: Mapping[str, pl.Expr], known: Columns | None = None
) -> dict[str, Floats]:
    """Sum values over the rows of each group. They may use columns `known` for each group."""
    groups, by_group = block.groups, known or {}
    named = [value.alias(name) for name, value in values.items()]

    def sum_one_group(chunk: pl.DataFrame) -> Floats:
        chunk = chunk.with_columns(pl.lit(value[0]).alias(name) for name, value in by_group.items())
        sums = queries.select(chunk, (value.sum() for value in named))
        return np.array(sums.row(0), np.float64)[:, None]

    def sum_groups(chunk: pl.DataFrame) -> Floats:
        group = chunk["group"].to_numpy()
        chunk = chunk.with_columns(
            pl.Series(name, take(value, group)) for name, value in by_group.items()
        )
        floats = [value.cast(pl.Float64).fill_null(0.0) for value in named]
        # Streaming would cut a plain column into pieces, only for them to be joined again.
        is_plain = all(value.meta.is_column() for value in values.values())
        columns = chunk.select(floats) if is_plain else queries.select(chunk, floats)
        arrays = [column.to_numpy() for column in columns]
        return binned_sums(chunk.height, groups, group.__getitem__, arrays)

    sums = reduce(operator.add, block.rows.compute(sum_one_group if groups == 1 else sum_groups))
    return dict(zip(values, sums, strict=True))


def count_cases(block: Block, conditions: Mapping[str, pl.Expr]) -> dict[str, Floats]:
    """Count the rows of each group that meet conditions, or the cases that those stand for."""
    return {name: np.rint(cases) for name, cases in _cases(block, conditions).items()}


def count_dropped(block: Block, index: int) -> Floats:
    """The rows of each group, or the cases, that one of a block's models does not score."""
    if block.counts:
        return block.counts[index].sums["dropped"]
    score = f"score{index}"
    if block.rows.single and not block.rows.collect()[score].has_nulls():
        return np.zeros(block.groups)
    dropped = block.map(lambda rows: rows.filter(pl.col(score).is_null()))
    return _cases(dropped, {"dropped": pl.col(score).is_null()})["dropped"]


def _cases(block: Block, conditions: Mapping[str, pl.Expr]) -> dict[str, Floats]:
    if not block.weighting.frequency:
        return sum_rows(block, conditions)
    # A row whose own weight is missing is at least one case.
    cases = pl.col("weight").fill_nan(None).fill_null(1.0)
    return sum_rows(block, {name: meets * cases for name, meets in conditions.items()})


def sum_cells(
    block: Block, terms: Sequence[RowTerm], weights: Sequence[str]
) -> list[dict[str, Floats]]:
    """Sum terms that do not read the score: by rows, and then by each of some `weights`."""
    on_cells, groups = np.stack([_on_cells(term) for term in terms]), block.groups
    flags = ["label", "selected"]
    unselected, selected = on_cells[:, ::2], on_cells[:, 1::2]
    if (unselected == selected).all():
        on_cells, flags = unselected, ["label"]

    def sum_chunk(chunk: pl.DataFrame) -> Floats:
        return sum_by_flags(chunk, chunk["group"].to_numpy().__getitem__, groups, flags, weights)

    names = [term.name for term in terms]
    return [
        # Unlike a matrix product, `einsum` starts none of the threads of a BLAS library.
        dict(zip(names, np.einsum("tc,gc->tg", on_cells, cells), strict=True))
        for cells in reduce(operator.add, block.rows.compute(sum_chunk))
    ]


@lru_cache(maxsize=256)
def reads_score(term: RowTerm) -> bool:
    """Whether a term depends on more than a row's cell of the confusion matrix."""
    return not {"label", "selected"}.issuperset(term.of(ROW).meta.root_names())


@lru_cache(maxsize=256)
def _on_cells(term: RowTerm) -> Floats:
    """A term's value on a true negative, a false positive, a false negative and a true positive."""
    cells = pl.DataFrame({"label": [False, False, True, True], "selected": [False, True] * 2})
    return cells.select(term.of(ROW).cast(pl.Float64)).to_series().to_numpy()
