"""The population stability index: how far each period's scores lie from those of the reference."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.groups import number_groups
from plmetrics.counts.ranking import Part, rank
from plmetrics.execution import queries
from plmetrics.execution.arrays import Floats, Ints, as_bools
from plmetrics.execution.sums import binned_sums
from plmetrics.metrics.definition import N
from plmetrics.metrics.ranking import FP

_BINS = 10
_BIN_NAMES = [f"bin{index}" for index in range(_BINS)]
# The share that an empty bin is given, since its logarithm would be infinite.
_LEAST_SHARE = 1e-4
# A sum of weights that is this near to a quantile counts as on it, whatever the rounding.
_ROUNDING = 1e-9


def stability_indices(block: Block) -> Iterator[pl.DataFrame]:
    """Yield `psi` for each group and period (`inner`), and whether all of it `is_reference`."""
    edges = _with_ties_apart(_quantile_edges(block.map(lambda rows: rows.filter("reference"))))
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


def _with_ties_apart(edges: Floats) -> Floats:
    """Give a score that is several quantiles a bin to itself, in the place of an empty one.

    Otherwise it would share a bin with lower scores, and a move from it to those would not show.
    """
    is_repeated = np.zeros(edges.shape, np.bool_)
    is_repeated[:-1] = edges[:-1] == edges[1:]
    return np.where(is_repeated, np.nextafter(edges, -np.inf), edges)


def _quantile_edges(block: Block) -> Floats:
    """The highest score of each bin but the last: a row per edge, and a column per group."""
    bins_above = np.arange(1, _BINS)[:, None]
    if block.groups == 1 and block.rows.single and not block.weights:
        # Plain quantiles need only the scores in order, and no count table.
        scores = np.sort(block.rows.collect()["score"].cast(pl.Float64).to_numpy())
        from_top = bins_above * len(scores) // _BINS
        return scores[::-1][from_top] if len(scores) else np.zeros(from_top.shape)

    def highest_below(part: Part) -> Floats:
        """For each edge and group, the first step with more than `bins_above` at or above it."""
        table = part.table()
        (share,) = table.evaluate([FP / N])
        bins_passed = np.ceil(share * _BINS - _ROUNDING).astype(np.int64)
        # Group and bins as one number, which ascends through the whole table.
        offsets = np.arange(len(table.starts)) * (_BINS + 1)
        steps = np.searchsorted(
            np.repeat(offsets, table.sizes) + bins_passed, offsets + bins_above + 1
        )
        is_found = steps < table.starts + table.sizes - 1  # A group's closing step has no score.
        return np.where(is_found, table.columns["threshold"].take(steps, mode="clip"), -np.inf)

    # With every row a negative, `FP` is the weight at or above each score.
    unlabelled = block.map(lambda rows: rows.with_columns(label=False))
    edges: Floats = np.max(list(rank(unlabelled, all_scores=True).compute(highest_below)), axis=0)
    return edges


def _weight_in_bins(block: Block, edges: Floats) -> pl.DataFrame:
    """Sum the weight in each bin (a column each) by group, period and `reference`."""
    is_one_group = block.groups == 1

    def add(rows: pl.DataFrame) -> pl.DataFrame:
        if is_one_group:
            period, periods = number_groups(rows.select("inner"))
            periods = periods.with_columns(group=pl.lit(0, pl.UInt32))
        else:
            period, periods = number_groups(rows.select("group", "inner"))
        group, is_reference = rows["group"].to_numpy(), as_bools(rows["reference"])
        score = rows["score"].cast(pl.Float64).to_numpy()

        def cell(span: slice) -> Ints:
            """Number the combinations of period, `reference` and bin, in that order."""
            limits = edges if is_one_group else edges.take(group[span], axis=1)
            bins = (score[span] > limits).view(np.uint8).sum(axis=0, dtype=np.uint8)
            bins += is_reference[span] * np.uint8(_BINS)
            cells: Ints = period[span] * np.intp(2 * _BINS) + bins
            return cells

        weights = [None, rows["weight"].to_numpy()] if "weight" in rows.columns else [None]
        sums = binned_sums(rows.height, periods.height * 2 * _BINS, cell, weights)
        counts, weight = sums[0].reshape(-1, _BINS), sums[-1].reshape(-1, _BINS)
        return (
            periods.join(
                pl.DataFrame({"reference": [False, True]}), how="cross", maintain_order="left_right"
            )
            .hstack(pl.DataFrame(weight, _BIN_NAMES, orient="row"))
            .filter(counts.any(axis=1))
        )

    totals = queries.add_up(block.rows.compute(add), ["group", "inner", "reference"])
    assert totals is not None
    return totals
