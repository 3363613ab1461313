"""Resampled values of the metrics that are sums over rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.table import Columns
from plmetrics.counts.totals import equal_bins
from plmetrics.execution.arrays import Floats, Keys
from plmetrics.execution.chunks import Loader
from plmetrics.execution.sums import sum_runs
from plmetrics.inference.bootstrap.batches import (
    Replicates,
    each_resampled,
    few_at_a_time,
    finished,
    stacked,
)
from plmetrics.inference.bootstrap.units import as_units, units_of
from plmetrics.metrics.definition import CLASSES, Metric, Row, RowTerm, terms_of

_NARROW_BINS = 100


def row_replicates(
    block: Block, metrics: Sequence[Metric], sides: Sequence[Row], salt: Keys, resamples: int
) -> list[Replicates]:
    """Resample metrics that are sums over rows, and that read the same of each row."""
    terms, groups = [*CLASSES, *terms_of(metrics, RowTerm)], block.groups
    bins = max(term.bins or 1 for term in terms)
    keys = {f"bin{i}": equal_bins(row.probability, bins) for i, row in enumerate(sides) if bins > 1}
    if metrics[0].kind == "threshold":
        keys |= {f"key{i}": row.selected for i, row in enumerate(sides)}
    elif metrics[0].kind == "probability":
        # Merging rows hides the spread of their scores, of which narrow bins have next to none.
        merge = bins > 1 and len(sides) == 1
        keys |= {
            f"key{i}": equal_bins(row.probability, _NARROW_BINS) if merge else row.probability
            for i, row in enumerate(sides)
        }
    sums = {f"{i}:{term.name}": term.of(row) for i, row in enumerate(sides) for term in terms}
    units = as_units(block, keys, sums, salt).rows

    def add(load: Loader, own: range) -> Columns:
        rows = load().filter(pl.col("weight") > 0).sort("group")
        drawn, group, cells = units_of(rows), rows["group"].to_numpy().astype(int), {}
        for i in range(len(sides)):
            for term in terms:
                name, order, cell, count = f"{i}:{term.name}", None, group, groups
                if term.bins and bins > 1:
                    cell, count = group * bins + rows[f"bin{i}"].to_numpy(), groups * bins
                    cell = cell[order := np.argsort(cell)]
                means = rows[name].to_numpy() / rows["weight"].to_numpy()
                cells[name] = (means, order, np.searchsorted(cell, np.arange(count)))

        def summed(weights: Floats) -> Columns:
            return {
                name: sum_runs(
                    (weights * means)[:, slice(None) if order is None else order], starts
                )
                for name, (means, order, starts) in cells.items()
            }

        return stacked(summed(drawn.draw(few)) for few in few_at_a_time(own, rows.height))

    totals: Replicates = {}
    for own in each_resampled(units.runner, add, units.loaders, resamples):
        totals = {name: values + totals.get(name, 0.0) for name, values in own.items()}

    def side(i: int) -> Replicates:
        own = {
            term.name: totals[f"{i}:{term.name}"].reshape(resamples, groups, -1) for term in terms
        }
        sums = {t.name: (np.abs(own[t.name]) if t.bins else own[t.name]).sum(axis=2) for t in terms}
        values = finished(metrics, sums, resamples)
        # A Poisson resample has a size of its own, so a count is given as a share of it.
        size = sums["P"] + sums["N"]
        return {m.name: values[m.name] / (size if m.is_count else 1.0) for m in metrics}

    return [side(i) for i in range(len(sides))]
