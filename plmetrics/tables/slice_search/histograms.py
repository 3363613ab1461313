"""Histograms of the rows by label and score, for every slice of a grouping.

A row's `outcome` is its label and the band that its score falls in. Histograms of outcomes add up
across chunks and across neighbouring cells, where a ranking does not.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import sum_rows, weighted
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import Floats, Ints
from plmetrics.execution.sums import binned_sums
from plmetrics.inputs.values import Weighting
from plmetrics.metrics import Metric
from plmetrics.tables.slice_search.groupings import Grouping
from plmetrics.tables.slice_search.quantiles import Distribution

# The quantiles of each class at which bands of score meet. They crowd towards both ends, where a
# good model's classes overlap and where many metrics look.
_BAND_QUANTILES = np.array([0.001, *np.sin(np.linspace(0, np.pi / 2, 17)[1:-1]) ** 2, 0.999])
# A histogram has two layers, which are one and the same unless the rows have sampling weights.
CASES, WEIGHT = 0, -1
SLICES_AT_ONCE = 2048


def with_outcomes(block: Block, metric: Metric) -> tuple[Block, pl.DataFrame]:
    """Give the rows their `outcome`, and also give a typical row for each outcome."""
    if metric.kind == "threshold":
        bands, band = 2, pl.col("selected").cast(pl.UInt8)
    else:
        score = pl.col("score" if metric.kind == "ranking" else "probability").cast(pl.Float64)
        edges = _band_edges(block, score)
        bands = len(edges) + 1
        band = pl.lit(pl.Series(edges)).search_sorted(score).cast(pl.UInt8)
    outcome = pl.col("label").cast(pl.UInt8) * bands + band
    block = block.map(lambda rows: rows.with_columns(outcome=outcome))

    label, band_index = np.divmod(np.arange(2 * bands), bands)
    typical = pl.DataFrame(
        {"label": label == 1, "score": band_index.astype(np.float32), "selected": band_index == 1}
    )
    averaged = ["probability"] if metric.kind == "probability" else []
    if metric.reads_threshold:
        averaged.append("cutoff")
    return block, typical.with_columns(**_means_by_outcome(block, typical, averaged))


def _band_edges(block: Block, score: pl.Expr) -> Floats:
    edges = [np.empty(0)]
    for in_class in (pl.col("label"), ~pl.col("label")):
        scores = Distribution.of(block, pl.when(in_class).then(score))
        if scores.cases:
            edges.append(scores.value_after(_BAND_QUANTILES * scores.cases))
    return np.unique(np.concatenate(edges))


def _means_by_outcome(block: Block, outcomes: pl.DataFrame, names: list[str]) -> dict[str, Floats]:
    if not names:
        return {}
    by_outcome = replace(block.map(lambda rows: rows.with_columns(group="outcome")), keys=outcomes)
    values = {"total": pl.col("outcome").is_not_null(), **{name: pl.col(name) for name in names}}
    values = {name: weighted(value, block.weights[:1]) for name, value in values.items()}
    sums = sum_rows(by_outcome, values)
    return {name: sums[name] / np.where(sums["total"], sums["total"], 1.0) for name in names}


def count_cells(block: Block, groupings: Sequence[Grouping], outcomes: int) -> list[Floats]:
    """In one pass, each grouping's histograms, with the axes (*features, layer, outcome)."""
    count = partial(_count_chunk, groupings=groupings, outcomes=outcomes, weighting=block.weighting)
    return reduce(_added, block.rows.compute(count))


def _added(totals: list[Floats], tables: list[Floats]) -> list[Floats]:
    return [total + table for total, table in zip(totals, tables, strict=True)]


def _count_chunk(
    rows: pl.DataFrame, groupings: Sequence[Grouping], outcomes: int, weighting: Weighting
) -> list[Floats]:
    layers: list[Floats | None] = [] if weighting.frequency else [None]
    if weighting.columns:
        layers.append(rows["weight"].to_numpy())
    outcome = rows["outcome"].to_numpy()

    def count(grouping: Grouping) -> Floats:
        interrupts.check()
        digits = [*(axis.codes(rows) for axis in grouping.axes), outcome]
        shape = (*grouping.shape, outcomes)
        narrow = np.min_scalar_type(math.prod(shape))

        def place(span: slice) -> Ints:
            """Each row's place in the flattened table. Narrow integers multiply faster."""
            flat = digits[0][span].astype(narrow)
            for digit, size in zip(digits[1:], shape[1:], strict=True):
                flat *= size
                np.add(flat, digit[span], out=flat, casting="unsafe")
            return flat

        sums = binned_sums(rows.height, math.prod(shape), place, layers)
        return np.moveaxis(sums.reshape(len(layers), *shape), 0, -2)

    return [count(grouping) for grouping in groupings]


@dataclass(frozen=True)
class SliceHistograms:
    """Some slices of a grouping, and their histograms with the axes (slice, layer, outcome)."""

    slices: Ints
    histograms: Floats


def slice_histograms(
    grouping: Grouping, cells: Floats, min_positives: int
) -> Iterator[SliceHistograms]:
    """Sum cells into the slices that have enough positives, a few thousand slices at a time.

    In a table of running sums along every axis (Crow 1984), the sum over any box of cells is the
    alternating sum of the entries at its corners.
    """
    axes = len(grouping.axes)
    running = np.zeros((*(size + 1 for size in grouping.shape), *cells.shape[axes:]))
    running[(slice(1, None),) * axes] = cells
    for axis in range(axes):
        np.cumsum(running, axis, out=running)
    outcomes = cells.shape[-1]
    running_positives = running[..., CASES, outcomes // 2 :].sum(axis=-1)
    # Where a slice has no rows, a difference of sums of weights leaves their rounding.
    rounding = 1e-13 * running[(-1,) * axes]

    for start in range(0, grouping.slices, SLICES_AT_ONCE):
        slices = np.arange(start, min(start + SLICES_AT_ONCE, grouping.slices))
        slices = slices[np.rint(_box_sums(grouping, running_positives, slices)) >= min_positives]
        if len(slices):
            histograms = _box_sums(grouping, running, slices)
            histograms[histograms <= rounding] = 0.0
            yield SliceHistograms(slices, histograms)


def _box_sums(grouping: Grouping, running: Floats, slices: Ints) -> Floats:
    indices = zip(grouping.axes, grouping.range_indices(slices), strict=True)
    ranges = [axis.ranges[index] for axis, index in indices]
    sums = np.zeros((len(slices), *running.shape[len(ranges) :]))
    # Side 0 of a range is its first code, and side 1 the code after its last.
    for sides in product((0, 1), repeat=len(ranges)):
        corner = running[tuple(ends[:, side] for ends, side in zip(ranges, sides, strict=True))]
        if sides.count(0) % 2:
            sums -= corner
        else:
            sums += corner
    return sums
