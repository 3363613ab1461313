"""Curves at given thresholds, which need no sort: rows are summed in the bins between them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.bins import by_bin
from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import curve_points
from plmetrics.counts.edges import edge_counter
from plmetrics.counts.totals import sum_cells
from plmetrics.execution.arrays import Array, Bools, Floats, Ints
from plmetrics.execution.sums import cumulative_sum
from plmetrics.metrics.definition import CLASSES


def at_thresholds(
    block: Block, thresholds: Sequence[float], *, summed: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """Yield the curves at some ascending thresholds, with the strictest first.

    Each point gets the sums of the `summed` columns over the rows that it selects.
    """
    groups, bins = block.groups, len(thresholds) + 1
    negated = np.zeros(groups, np.bool_) if block.negated is None else block.negated
    keyless = replace(block, keys=pl.DataFrame(height=groups))  # The bins need no keys.
    binned = by_bin(
        keyless, bins, partial(_thresholds_missed, thresholds=thresholds, negated=negated)
    )
    weights = [*block.weights[:1], *summed]
    counts, *sums = sum_cells(binned, CLASSES, weights)
    by_class = sums.pop(0) if block.weights else counts

    def running(in_bins: Floats) -> Floats:
        starts = np.arange(groups) * bins
        return cumulative_sum(in_bins, starts, integral=not weights).reshape(groups, bins)

    tp, fp = running(by_class["P"]), running(by_class["N"])
    ascending = np.array(thresholds, np.float64)
    points = curve_points(
        sizes=np.full(groups, len(thresholds)),
        threshold=np.where(negated[:, None], ascending, ascending[::-1]).ravel(),
        # The last bin has the rows that no threshold selects.
        tp=tp[:, :-1].ravel(),
        fp=fp[:, :-1].ravel(),
        totals={"P": tp[:, -1], "N": fp[:, -1]},
    )
    yield points.with_columns(
        pl.Series(name, running(total["P"] + total["N"])[:, :-1].ravel())
        for name, total in zip(summed, sums, strict=True)
    )


def _thresholds_missed(
    chunk: pl.DataFrame, thresholds: Sequence[float], negated: Bools
) -> Callable[[slice], Ints]:
    """Make a function that counts, for each row of a span, the thresholds that leave it out."""
    scores, group = _as_array(chunk["score"]), chunk["group"].to_numpy()
    plain = edge_counter(_edges(thresholds, scores))
    if not negated.any():
        return lambda span: len(thresholds) - plain(scores[span])
    turned = edge_counter(_edges([-threshold for threshold in reversed(thresholds)], scores))
    if negated.all():
        return lambda span: len(thresholds) - turned(scores[span])

    def missed(span: slice) -> Ints:
        reached = np.where(negated[group[span]], turned(scores[span]), plain(scores[span]))
        return len(thresholds) - reached

    return missed


def _as_array(score: pl.Series) -> Array:
    if score.dtype in (pl.Int128, pl.UInt128):
        narrow = score.cast(pl.Int64, strict=False)
        return np.array(score.to_list(), object) if narrow.has_nulls() else narrow.to_numpy()
    return (score.cast(pl.Float64) if score.dtype.is_decimal() else score).to_numpy()


def _edges(thresholds: Sequence[float], scores: Array) -> Array:
    """Ascending thresholds in the dtype of the scores, but for any that no score can reach."""
    if scores.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.array(thresholds, np.float64).astype(scores.dtype)
    lowest, highest = int(scores.min(initial=0)), int(scores.max(initial=0))
    # An integer reaches a threshold when it reaches its ceiling.
    edges = [math.ceil(max(threshold, lowest)) for threshold in thresholds if threshold <= highest]
    return np.array(edges, scores.dtype)
