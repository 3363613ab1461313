"""Curves at given thresholds, which need no sort."""

import math
import operator
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.cells import sum_by_flags
from plmetrics.counts.curve import curve_points
from plmetrics.execution.arrays import Array, Floats, Ints
from plmetrics.execution.sorting import reached
from plmetrics.execution.sums import cumulative_sum


def at_thresholds(block: Block, thresholds: Sequence[float]) -> Iterator[pl.DataFrame]:
    """Yield the curves at some ascending thresholds."""
    count, groups, weights = len(thresholds), block.groups, block.weights

    def add(chunk: pl.DataFrame) -> Floats:
        edges, scores = _comparable(thresholds, chunk["score"])
        group = chunk["group"].to_numpy()

        def cell(span: slice) -> Ints:
            cells: Ints = group[span] * np.intp(count + 1) + (count - reached(edges, scores[span]))
            return cells

        sums: Floats = sum_by_flags(chunk, cell, groups * (count + 1), ["label"], weights)[-1]
        return sums

    cells, starts = reduce(operator.add, block.rows.compute(add)), np.arange(groups) * (count + 1)
    fp, tp = (
        cumulative_sum(own, starts, integral=not weights).reshape(groups, -1) for own in cells.T
    )
    descending = np.tile(np.array(thresholds[::-1], np.float64), groups)
    sizes, totals = np.full(groups, count), {"P": tp[:, -1], "N": fp[:, -1]}
    yield curve_points(sizes, descending, tp[:, :-1].ravel(), fp[:, :-1].ravel(), totals)


def _comparable(thresholds: Sequence[float], score: pl.Series) -> tuple[Array, Array]:
    """Thresholds and scores in one dtype, which compare as `score >= threshold` does in Polars."""
    if not score.dtype.is_integer():
        scores = (score if score.dtype.is_float() else score.cast(pl.Float64)).to_numpy()
        with np.errstate(over="ignore"):
            return np.array(thresholds, np.float64).astype(scores.dtype), scores
    wide = score.dtype in (pl.Int128, pl.UInt128)
    scores = np.array(score.to_list(), object) if wide else score.to_numpy()
    least, most = (int(own) for own in (scores.min(initial=0), scores.max(initial=0)))
    # An integer reaches a threshold when it reaches its ceiling.
    edges = [math.ceil(max(own, least)) for own in thresholds if own <= most]
    return np.array(edges, scores.dtype), scores
