"""Resampled values of the metrics that are sums over rows."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.bins import equal_bins
from plmetrics.counts.blocks import Block
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import Ints
from plmetrics.execution.chunks import Loader
from plmetrics.execution.sums import sum_runs
from plmetrics.inference.bootstrap.batches import (
    Replicates,
    batches,
    map_resamples,
    stacked,
    values_by_resample,
)
from plmetrics.inference.bootstrap.runs import resampled_sums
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
    values = {}
    # The columns to sum by each column of bins, and under `None` those to sum by group alone.
    binned: dict[str | None, list[str]] = defaultdict(list)
    for index, side in enumerate(sides):
        for term in terms:
            name = f"{index}:{term.name}"
            values[name] = term.of(side.row)
            binned[f"bin{index}" if term.bins else None].append(name)

    units = as_units(block, _unit_keys(metrics[0], sides, bins, confidence), values, confidence)
    sums: Replicates = {}
    for bin_column, names in binned.items():
        sums |= _resampled_sums(units, names, bin_column, bins, confidence.resamples)
    by_side = ({term.name: sums[f"{i}:{term.name}"] for term in terms} for i in range(len(sides)))
    return [_finished(metrics, side, confidence.resamples) for side in by_side]


def _unit_keys(
    metric: Metric, sides: Sequence[Side], bins: int, confidence: Confidence
) -> dict[str, pl.Expr]:
    """What tells rows apart, for metrics of the same kind as this one."""
    rows = [side.row for side in sides]
    keys = {f"bin{i}": equal_bins(row.probability, bins) for i, row in enumerate(rows) if bins}
    if confidence.clustered:
        return keys  # The rows of a cluster share a draw, whatever they hold.
    keys["label"] = rows[0].label
    if metric.kind == "threshold":
        keys |= {f"selected{i}": row.selected for i, row in enumerate(rows)}
    elif bins:
        keys["narrow_bin"] = equal_bins(rows[0].probability, _NARROW_BINS)
        # However alike the models are, one digit keeps about 99% of their differences' variance.
        for index, row in enumerate(rows[1:]):
            keys[f"difference{index}"] = (row.probability - rows[0].probability).round_sig_figs(1)
    elif metric.kind == "probability":
        keys |= {f"probability{i}": row.probability for i, row in enumerate(rows)}
    return keys


def _finished(metrics: Sequence[Metric], sums: Columns, resamples: int) -> Replicates:
    values, total = values_by_resample(metrics, sums, resamples), sums["P"] + sums["N"]
    return {m.name: values[m.name] / total if m.is_count else values[m.name] for m in metrics}


def _resampled_sums(
    units: Block, names: Sequence[str], bin_column: str | None, bins: int, resamples: int
) -> Replicates:
    """Sum columns of the units over each group, in each resample.

    With a `bin_column`, sums are taken within the bins first, and their magnitudes are added.
    """
    chunks = units.rows
    # A run is a group, or one of those bins of a group that have any rows.
    run, runs = pl.col("group").cast(pl.Int64), np.arange(units.groups)
    if bin_column is not None:
        run = run * bins + pl.col(bin_column)
        runs = np.unique(np.concatenate(list(chunks.compute(partial(_distinct, run)))))
    sum_chunk = partial(_sum_chunk, names, run, runs)

    def sum_batch(batch: range) -> Columns:
        sums: Replicates = {}
        for chunk in map_resamples(chunks.runner, sum_chunk, chunks.loaders, batch):
            sums = {name: values + sums.get(name, 0.0) for name, values in chunk.items()}
        if bin_column is None:
            return sums
        group_starts = np.searchsorted(runs, np.arange(units.groups) * bins)
        return {name: sum_runs(np.abs(values), group_starts) for name, values in sums.items()}

    return stacked(map(sum_batch, batches(range(resamples), len(names) * len(runs), HELD_VALUES)))


def _distinct(value: pl.Expr, rows: pl.DataFrame) -> Ints:
    return rows.select(value.unique()).to_series().to_numpy()


def _sum_chunk(
    names: Sequence[str], run: pl.Expr, runs: Ints, load: Loader, resamples: range
) -> Columns:
    """Sum columns of one chunk of units by run, in some resamples."""
    rows = load().filter(pl.col("weight") > 0).with_columns(run=run).sort("run")
    sizes = np.bincount(np.searchsorted(runs, rows["run"].to_numpy()), minlength=len(runs))
    per_weight = [(rows[name] / rows["weight"]).to_numpy() for name in names]
    sums = resampled_sums(units_of(rows), sizes, per_weight, resamples)
    return dict(zip(names, np.concatenate(list(sums), axis=1), strict=True))
