"""Resampled values of the metrics that are sums over rows."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.bins import equal_bins
from plmetrics.counts.blocks import Block
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import Floats, Ints
from plmetrics.execution.chunks import Chunks, Loader
from plmetrics.execution.sums import sum_runs
from plmetrics.inference.bootstrap.batches import (
    Replicates,
    batches,
    map_resamples,
    stacked,
    values_by_resample,
)
from plmetrics.inference.bootstrap.units import Side, as_units, units_of
from plmetrics.inference.settings import HELD_VALUES, Confidence
from plmetrics.metrics.definition import CLASSES, Metric, RowTerm, terms_of

# Merging rows hides the spread of their scores, of which so many equal bins leave next to none.
_NARROW_BINS = 100


def row_replicates(
    block: Block, metrics: Sequence[Metric], sides: Sequence[Side], confidence: Confidence
) -> list[Replicates]:
    """Resample metrics that are sums over rows, and that read the same columns."""
    terms = [*CLASSES, *terms_of(metrics, RowTerm)]
    bins = max(term.bins or 0 for term in terms)
    keys, values, bin_columns = {}, {}, {}
    for index, side in enumerate(sides):
        values |= {f"{index}:{term.name}": term.of(side.row) for term in terms}
        if bins:
            keys[f"bin{index}"] = equal_bins(side.row.probability, bins)
            bin_columns |= {f"{index}:{term.name}": f"bin{index}" for term in terms if term.bins}
        if confidence.clustered or metrics[0].kind == "label":
            continue  # The rows of a cluster share a draw, whatever their scores.
        if metrics[0].kind == "threshold":
            keys[f"selected{index}"] = side.row.selected
        elif bins and len(sides) == 1:
            keys["narrow_bin"] = equal_bins(side.row.probability, _NARROW_BINS)
        else:
            keys[f"probability{index}"] = side.row.probability

    units = as_units(block, keys, values, confidence).rows
    sums = _resampled_sums(units, list(values), bin_columns, block.groups, bins, confidence)
    by_side = ({term.name: sums[f"{i}:{term.name}"] for term in terms} for i in range(len(sides)))
    return [_finished(metrics, side, confidence.resamples) for side in by_side]


def _finished(metrics: Sequence[Metric], sums: Columns, resamples: int) -> Replicates:
    values, total = values_by_resample(metrics, sums, resamples), sums["P"] + sums["N"]
    return {m.name: values[m.name] / total if m.is_count else values[m.name] for m in metrics}


def _resampled_sums(
    units: Chunks,
    names: Sequence[str],
    bin_columns: Mapping[str, str],
    groups: int,
    bins: int,
    confidence: Confidence,
) -> Replicates:
    """Sum columns of the units over each group, in each resample.

    A column that `bin_columns` names is summed within bins first, and their magnitudes are added.
    """
    # Sums are taken by cell: a group, or one of the bins of a group that have any rows.
    cell_of = dict.fromkeys(names, pl.col("group").cast(pl.Int64))
    cells = dict.fromkeys(names, np.arange(groups))
    for name, column in bin_columns.items():
        cell_of[name] = cell_of[name] * bins + pl.col(column)
        cells[name] = np.unique(np.concatenate([*units.compute(partial(_distinct, cell_of[name]))]))

    def sum_batch(resamples: range) -> Columns:
        work = partial(_sum_chunk, cell_of, cells)
        sums: Replicates = {}
        for chunk in map_resamples(units.runner, work, units.loaders, resamples):
            sums = {name: values + sums.get(name, 0.0) for name, values in chunk.items()}
        for name in bin_columns:
            group_starts = np.searchsorted(cells[name], np.arange(groups) * bins)
            sums[name] = sum_runs(np.abs(sums[name]), group_starts)
        return sums

    width = sum(map(len, cells.values()))
    return stacked(map(sum_batch, batches(range(confidence.resamples), width, HELD_VALUES // 2)))


def _distinct(value: pl.Expr, rows: pl.DataFrame) -> Ints:
    return rows.select(value.unique()).to_series().to_numpy()


def _sum_chunk(
    cell_of: Mapping[str, pl.Expr], cells: Mapping[str, Ints], load: Loader, resamples: range
) -> Columns:
    """Sum columns of one chunk of units by cell, in some resamples."""
    rows = load().filter(pl.col("weight") > 0).sort("group")
    adders = {}
    for name, cell in rows.select(**cell_of).to_dict().items():
        per_weight = (rows[name] / rows["weight"]).to_numpy()
        order = None if cell.is_sorted() else cell.arg_sort().to_numpy()
        starts = np.searchsorted(cell.sort().to_numpy(), cells[name])
        adders[name] = partial(_sum_by_cell, per_weight, order, starts)
    units = units_of(rows)
    drawn = map(units.draw, batches(resamples, rows.height))
    return stacked({name: add(weights) for name, add in adders.items()} for weights in drawn)


def _sum_by_cell(per_weight: Floats, order: Ints | None, starts: Ints, weights: Floats) -> Floats:
    values = weights * per_weight
    return sum_runs(values if order is None else values.take(order, axis=1), starts)
