"""Sums by cluster, and what they say about how much information a group's rows hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.table import Columns
from plmetrics.counts.totals import ROW, sum_rows, weighted
from plmetrics.execution.arrays import Array, Floats, Ints, parallel_map
from plmetrics.inference import student
from plmetrics.inference.hashing import hash_values
from plmetrics.inference.numbering import number_clusters
from plmetrics.inputs.values import Weighting
from plmetrics.metrics.definition import CLASSES, Metric, RowTerm
from plmetrics.metrics.threshold import CELLS

_KEYS = ["group", "cluster"]
_CELLS_OF_CLASS = {"P": ("tp", "fn"), "N": ("fp", "tn")}
# The design effect of a group is pulled towards the worst possible one, as if by so many clusters.
_PRIOR_CLUSTERS = 0.2


def sum_by_cluster(block: Block, values: Mapping[str, pl.Expr]) -> Block:
    """Sum values, times the rows' weights, within each cluster of each group.

    The result has a row for each of those, whose `cluster` is the hash of its key.
    """
    summands = [weighted(value, block.weights[:1]).alias(name) for name, value in values.items()]
    is_frequency, groups = block.weighting.frequency, block.groups

    def sum_chunk(chunk: pl.DataFrame) -> pl.DataFrame:
        if is_frequency:
            chunk = chunk.filter(pl.col("weight") > 0)  # A row that was never seen is no case.
        numbers, examples = number_clusters(chunk, groups)
        keys = chunk.select(_KEYS).gather(examples)
        columns = [column.to_numpy() for column in chunk.select(summands)]
        sums = parallel_map(partial(_sum_by_number, numbers, len(examples)), columns, chunk.height)
        totals = dict(zip(values, sums, strict=True))
        return keys.with_columns(cluster=hash_values(keys["cluster"]), **totals)

    totals = block.rows.map(sum_chunk)
    if not totals.single:
        totals = totals.partitioned_by(_KEYS).map(lambda rows: rows.group_by(_KEYS).sum()).stored()
    return replace(block, rows=totals, weighting=Weighting())


def _sum_by_number(numbers: Ints, count: int, values: Array) -> Floats:
    if values.dtype == np.bool_:
        return np.bincount(numbers[values], minlength=count).astype(np.float64)
    return np.bincount(numbers, values, count).astype(np.float64, copy=False)


def cell_values(metrics: Iterable[Metric]) -> dict[str, pl.Expr]:
    """What `ClusterSums` needs summed by cluster: the confusion matrix, or else the classes."""
    selects = any(metric.kind == "threshold" for metric in metrics)
    cells: Iterable[RowTerm] = CELLS if selects else CLASSES
    return {cell.name: cell.of(ROW) for cell in cells}


@dataclass(frozen=True)
class ClusterSums:
    """For each group, sums over its clusters of their weights in cells such as `tp`, or `P`."""

    count: Floats  # The number of clusters.
    weights: Columns  # For each cell.
    products: Mapping[tuple[str, str], Floats]  # For each pair of cells, in both orders.

    @classmethod
    def of(cls, totals: Block, cells: Iterable[str]) -> "ClusterSums":
        """Sum up the result of `sum_by_cluster`."""
        cells = list(cells)
        pairs = list(combinations_with_replacement(cells, 2))
        values = {cell: pl.col(cell) for cell in cells}
        values |= {f"{a}*{b}": pl.col(a) * pl.col(b) for a, b in pairs}
        sums = sum_rows(totals, values | {"count": pl.col("cluster").is_not_null()})
        products = {pair: sums[f"{a}*{b}"] for a, b in pairs for pair in ((a, b), (b, a))}
        return cls(sums["count"], {cell: sums[cell] for cell in cells}, products)

    def sum_of_squares(self, coefficients: Mapping[str, Floats | float]) -> Floats:
        """Sum, over the clusters, the square of a linear combination of their cells."""
        terms = [(cell, by) for name, by in coefficients.items() for cell in self._cells(name)]
        total = sum(x * y * self.products[a, b] for a, x in terms for b, y in terms)
        return np.maximum(total, 0.0)

    def effective(self, *names: str) -> Floats:
        """How many clusters of equal weight some cells are worth (Kish 1965)."""
        weight = sum(self.weights[cell] for name in names for cell in self._cells(name))
        squares = self.sum_of_squares(dict.fromkeys(names, 1.0))
        return np.nan_to_num(weight * (weight / squares))

    def _cells(self, name: str) -> tuple[str, ...]:
        return (name,) if name in self.weights else _CELLS_OF_CLASS[name]


def widened_z(z: float, design_effect: Floats, worst: Floats, freedom: Floats) -> Floats:
    """The `z` with which an interval for independent rows holds for clustered ones.

    The `design_effect` is the variance by cluster over the variance by row (Kish 1965). Dividing
    the rows by it, as Korn and Graubard (1998) do, is the same as multiplying `z` by its root.
    It is estimated, with some degrees of `freedom`, so t takes the place of z. That doubt reaches
    no further than the `worst` case, in which a cluster's rows are copies of each other. One row
    per cluster therefore changes nothing.
    """
    design_effect = np.where(np.isfinite(design_effect), design_effect, worst)
    worst = np.maximum(worst, design_effect)
    freedom = np.maximum(freedom, 0)
    shrunk = (freedom * design_effect + _PRIOR_CLUSTERS * worst) / (freedom + _PRIOR_CLUSTERS)
    return np.minimum(student.quantile(z, freedom) * np.sqrt(shrunk), z * np.sqrt(worst))
