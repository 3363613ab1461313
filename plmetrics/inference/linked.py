"""Estimates for groups of different rows that may share clusters, and how they vary together.

A customer may have rows in a group and in its reference, or in two periods. The two estimates
then have a covariance: the sum, over the clusters, of the product of their influence on each.
A resampled metric's is the same sum over the resamples, since a cluster's weight in a resample is
the same in every group. Both kinds of *unit* stand in one table, which may be beyond memory.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.groups import find_groups
from plmetrics.execution import queries
from plmetrics.execution.arrays import Floats, Ints
from plmetrics.execution.chunks import Chunks, store
from plmetrics.execution.runner import Runner
from plmetrics.inference.bootstrap import summary
from plmetrics.inference.estimates import estimate_in_full
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric

_INFLUENCE = "influence:"


def estimate_linked(
    block: Block, metrics: list[Metric], confidence: Confidence, plain: Sequence[Metric] = ()
) -> Iterator[pl.DataFrame]:
    """The work of a plan whose frames, with their keys, go to `Linked.collect`.

    The first frame is `estimate`'s, with each metric's degrees of `{name}_freedom`. With
    clusters, frames of units follow.
    """
    estimates = estimate_in_full(block, metrics, confidence, plain)
    with np.errstate(all="ignore"):
        freedom = {f"{m.name}_freedom": estimates.sample.freedom_of(m) for m in metrics}
    yield estimates.table.with_columns(**freedom).with_row_index("group")
    if estimates.cluster_totals is None:
        return
    as_units = partial(_as_units, [_INFLUENCE + metric.name for metric in metrics])
    if confidence.by_formula(metrics):
        yield from estimates.cluster_totals.rows.compute(as_units)
    if estimates.replicates:
        yield as_units(_resamples_as_clusters(estimates.replicates))


def _as_units(names: list[str], clusters: pl.DataFrame) -> pl.DataFrame:
    """Keep the influence values. A unit has none on the metrics of the other kind."""
    values = {name: pl.col(name).fill_nan(0.0) if name in clusters else 0.0 for name in names}
    return clusters.select("group", unit="cluster", **values)


def _resamples_as_clusters(replicates: Mapping[str, Floats]) -> pl.DataFrame:
    resample, group = np.indices(next(iter(replicates.values())).shape).reshape(2, -1)
    columns = {"group": group.astype(np.uint32), "cluster": resample.astype(np.uint64)}
    with np.errstate(all="ignore"):
        for name, values in replicates.items():
            columns[_INFLUENCE + name] = summary.deviations(values).ravel()
    return pl.DataFrame(columns)


@dataclass(frozen=True)
class Linked:
    """The estimates of many groups, and the units that link them."""

    table: pl.DataFrame
    # The influence of each `unit` on each `row` of the table. A unit's rows are in one chunk.
    units: Chunks | None

    @classmethod
    def collect(cls, frames: Iterable[pl.DataFrame], keys: list[str], runner: Runner) -> "Linked":
        """Gather the frames of `estimate_linked`, whose `keys` tell all their groups apart."""
        tables, loaders, folder = [], [], None
        for frame in frames:
            if "unit" not in frame.columns:
                tables.append(frame)
            elif frame.height:
                folder = folder or runner.folder()
                loaders.append(store(frame.select(*keys, "unit", f"^{_INFLUENCE}.*$"), folder))
        table = pl.concat(tables) if tables else pl.DataFrame()
        if not loaders:
            return cls(table, None)
        units = Chunks(loaders, runner)
        if folder is None:
            units = Chunks.of(units.collect(), runner)
        units = units.map(partial(_with_row_numbers, table.select(keys)))
        return cls(table, units.partitioned_by(["unit"]))

    def correlations(self, reference: Ints, names: Sequence[str]) -> dict[str, Floats]:
        """For some metrics, the correlation of each row's estimate with that of another row.

        `reference` has the number of that row, or -1. The correlation is 0 where none is known.
        """
        if self.units is None or not names:
            return {name: np.zeros(self.table.height) for name in names}
        work = partial(_sums_of_products, np.asarray(reference, np.int64), names)
        squares, products = sum(self.units.compute(work), np.zeros((2, len(names), len(reference))))
        with np.errstate(all="ignore"):
            correlation = products / np.sqrt(squares) / np.sqrt(squares[:, reference])
        return dict(zip(names, np.nan_to_num(correlation).clip(-1, 1), strict=True))


def _with_row_numbers(keys: pl.DataFrame, units: pl.DataFrame) -> pl.DataFrame:
    row = find_groups(units.select(keys.columns), keys).cast(pl.Int64)
    return units.drop(keys.columns).with_columns(row=row)


def _sums_of_products(reference: Ints, names: Sequence[str], units: pl.DataFrame) -> Floats:
    """By metric and row, sum the influence values' squares and products with the reference's."""
    paired = units.with_columns(reference=reference[units["row"].to_numpy()]).lazy()
    references = units.lazy().filter(pl.col("row").is_in(np.unique(reference)))
    query = paired.join(references, left_on=["reference", "unit"], right_on=["row", "unit"])
    shared = queries.collect(query, units.height)

    def summed(frame: pl.DataFrame, name: str, suffix: str) -> Floats:
        products = frame[_INFLUENCE + name] * frame[_INFLUENCE + name + suffix]
        return np.bincount(frame["row"], products, len(reference)).astype(np.float64)

    squares = [summed(units, name, "") for name in names]
    return np.array([squares, [summed(shared, name, "_right") for name in names]])
