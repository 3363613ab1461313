"""The population stability index: how far each period's scores lie from those of the reference."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.groups import number_groups
from plmetrics.counts.ranking import rank
from plmetrics.execution import queries
from plmetrics.execution.arrays import Floats, Ints
from plmetrics.execution.sums import binned_sums
from plmetrics.metrics.definition import N, StepTerm
from plmetrics.metrics.ranking import FP

_BINS = 10
_BIN_NAMES = [f"bin{index}" for index in range(_BINS)]
# The share that an empty bin is given, since its logarithm would be infinite.
_LEAST_SHARE = 1e-4
# A sum of weights that is this near to a quantile counts as on it, whatever the rounding.
_ROUNDING = 1e-9


def stability_indices(block: Block) -> Iterator[pl.DataFrame]:
    """Yield `psi` for each group and period (`inner`), and whether all of it `is_reference`."""
    edges = _quantile_edges(block.map(lambda rows: rows.filter("reference")))
    bins, is_reference = pl.col(_BIN_NAMES), pl.col("reference")
    parts = _weight_in_bins(block, edges)
    periods = parts.group_by("group", "inner").agg(bins.sum(), is_reference=is_reference.all())
    pooled = parts.filter(is_reference).group_by("group").agg(bins.sum())
    pooled = periods.select("group").join(pooled, "group", "left", maintain_order="left")

    found, expected = (_shares(table.select(bins).to_numpy()) for table in (periods, pooled))
    psi = pl.Series(((found - expected) * np.log(found / expected)).sum(axis=1), nan_to_null=True)
    yield periods.select("group", "inner", "is_reference", psi=psi).sort("group")


def _shares(weights: Floats) -> Floats:
    """Each row's weights as shares of its total, or NaN if that is zero."""
    with np.errstate(invalid="ignore"):
        shares: Floats = np.maximum(weights / weights.sum(axis=1, keepdims=True), _LEAST_SHARE)
    return shares


def _quantile_edges(block: Block) -> Floats:
    """The highest score of each bin but the last: a row per edge, and a column per group."""
    # With every row a negative, `FP` is the weight at or above each score.
    unlabelled = block.map(lambda rows: rows.with_columns(label=False))
    terms = []
    for bins_above in range(1, _BINS):
        is_below = N * (bins_above / _BINS + _ROUNDING) < FP
        score = pl.when(is_below).then("threshold").otherwise(-np.inf)
        terms.append(StepTerm(f"edge{bins_above}", score, "max"))
    return np.stack(list(rank(unlabelled, all_scores=True).reduce(terms).values()))


def _weight_in_bins(block: Block, edges: Floats) -> pl.DataFrame:
    """Sum the weight in each bin, as a column, by group, period and `reference`."""
    keys, is_one_group = ["group", "inner", "reference"], block.groups == 1

    def add(rows: pl.DataFrame) -> pl.DataFrame:
        number, table = number_groups(rows.select(keys))
        group, score = rows["group"].to_numpy(), rows["score"].cast(pl.Float64).to_numpy()

        def cell(span: slice) -> Ints:
            limits = edges if is_one_group else edges.take(group[span], axis=1)
            bins = (score[span] > limits).sum(axis=0, dtype=np.uint8)
            cells: Ints = number[span] * np.intp(_BINS) + bins
            return cells

        weight = rows["weight"].to_numpy() if "weight" in rows.columns else None
        (sums,) = binned_sums(rows.height, table.height * _BINS, cell, [weight])
        return table.hstack(pl.DataFrame(sums.reshape(-1, _BINS), _BIN_NAMES, orient="row"))

    totals = queries.add_up(block.rows.compute(add), keys)
    assert totals is not None
    return totals
