"""Pointwise intervals along a curve.

At one threshold, an interval follows from the confusion matrix and from sums of squares: of the
rows' weights, or of the clusters' cells. Each of those is a sum over the selected rows, so it runs
along the curve as TP and FP do, and one ranking serves every threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import CELLS
from plmetrics.counts.measure import Measured
from plmetrics.counts.table import SQUARED, Columns
from plmetrics.counts.totals import sum_rows
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import Floats
from plmetrics.execution.sums import cumulative_sum, run_lengths
from plmetrics.inference import intervals
from plmetrics.inference.cell_metrics import (
    BASIC_RATES,
    delta_method_se,
    from_basic_rates,
    value_of,
)
from plmetrics.inference.clusters import ClusterSums
from plmetrics.inference.estimates import estimate
from plmetrics.inference.hashing import hash_values
from plmetrics.inference.settings import SUFFIXES, Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.metrics.definition import Metric, Rate, Ratio

# Sums over the clusters of products of their weights. Only `tp` and `fp` vary with the threshold.
_PRODUCTS = ("tp*tp", "tp*fp", "fp*fp", "tp*P", "tp*N", "fp*P", "fp*N")
_SQUARES = ("tp" + SQUARED, "fp" + SQUARED)
# Each cell as a signed sum of those weights.
_TERMS_OF_CELL = {
    "tp": {"tp": 1},
    "fp": {"fp": 1},
    "fn": {"P": 1, "tp": -1},
    "tn": {"N": 1, "fp": -1},
}


@dataclass(frozen=True)
class Bands:
    """Intervals by formula, for points that have the running sums of the `summed` columns."""

    block: Block  # The rows, with those columns.
    summed: Sequence[str]
    totals: Columns  # Their sums over all rows of each group, and the number of `clusters`.
    confidence: Confidence

    @classmethod
    def of(cls, block: Block, confidence: Confidence) -> Self:
        """Give the rows the columns that must be summed along the curve."""
        summed: list[str] = []
        if confidence.clustered:
            hashed = block.rows.map(_with_hashed_clusters).partitioned_by(["group", "cluster"])
            block = replace(block, rows=hashed.map(_with_growth_of_products).stored())
            summed += _PRODUCTS
        if "square" in block.weights:
            label, square = pl.col("label"), pl.col("square")
            by_class = dict(zip(_SQUARES, (square * label, square * ~label), strict=True))
            block = block.map(lambda rows: rows.with_columns(**by_class))
            summed += _SQUARES
        names = [*summed, "clusters"] if confidence.clustered else summed
        totals = sum_rows(block, {name: pl.col(name) for name in names}) if names else {}
        return cls(block, summed, totals, confidence)

    def bounds(self, points: pl.DataFrame, metrics: Sequence[Metric]) -> pl.DataFrame:
        """The standard errors and bounds of some metrics, at points that have their `cutoff`."""
        sample, cutoff, confidence = self._sample(points), points["cutoff"], self.confidence

        @cache
        def value_and_interval(metric: Metric) -> tuple[Floats, Interval]:
            value = value_of(metric, sample.measured.sums, cutoff)
            uncertainty = metric.formula.uncertainty
            if isinstance(uncertainty, Rate):
                return value, intervals.of_rate(sample, metric, value, confidence)
            se = delta_method_se(sample, metric, cutoff)
            if isinstance(uncertainty, Ratio):
                shares = [
                    *map(value_and_interval, (uncertainty.numerator, uncertainty.denominator))
                ]
                return value, intervals.of_ratio(sample, metric, value, se, confidence, shares)
            if confidence.method == "wald":
                return value, intervals.from_se(sample, metric, value, se, confidence)
            rates = {rate.name: value_and_interval(rate) for rate in BASIC_RATES}
            return value, from_basic_rates(sample, metric, cutoff, value, se, rates)

        columns = {} if sample.clusters is None else {"clusters": sample.clusters.count}
        with np.errstate(all="ignore"):
            for metric in metrics:
                names = (metric.name + suffix for suffix in SUFFIXES)
                columns |= zip(names, value_and_interval(metric)[1], strict=True)
        return pl.DataFrame(columns, nan_to_null=True)

    def _sample(self, points: pl.DataFrame) -> Sample:
        """Make each point look like a group that was measured at that threshold."""
        sums = {name: points[name].cast(pl.Float64).to_numpy() for name in (*CELLS, *self.summed)}
        sums |= {"P": sums["tp"] + sums["fn"], "N": sums["fp"] + sums["tn"]}
        group = points["group"].to_numpy()
        totals = {name: total[group] for name, total in self.totals.items()}
        if "square" in self.block.weights:
            for of_class, selected, unselected in (("P", "tp", "fn"), ("N", "fp", "tn")):
                total = sums[of_class + SQUARED] = totals[selected + SQUARED]
                rest = np.maximum(total - sums[selected + SQUARED], 0)
                # Rounding must not leave anything in an empty cell.
                sums[unselected + SQUARED] = np.where(sums[unselected] > 0, rest, 0.0)
        clusters = _cluster_sums(sums, totals) if self.confidence.clustered else None
        return Sample(Measured(self.block, sums, None), clusters)


def _with_hashed_clusters(rows: pl.DataFrame) -> pl.DataFrame:
    if "weight" in rows.columns:
        rows = rows.filter(pl.col("weight") > 0)
    return rows.with_columns(cluster=hash_values(rows["cluster"]))


def _with_growth_of_products(rows: pl.DataFrame) -> pl.DataFrame:
    """Give each row what the `_PRODUCTS` of its cluster grow by when it is selected."""
    rows = rows.sort("group", "cluster", "score", descending=[False, False, True])
    group, cluster = rows["group"], rows["cluster"]
    is_first = group.ne_missing(group.shift()) | cluster.ne_missing(cluster.shift())
    if rows.is_empty():
        return rows.with_columns(clusters=is_first, **dict.fromkeys(_PRODUCTS, pl.lit(0.0)))
    starts = is_first.arg_true().to_numpy().astype(np.intp)
    sizes = run_lengths(starts, rows.height)
    weight = rows["weight"].to_numpy() if "weight" in rows.columns else 1.0
    label = rows["label"].to_numpy()
    positive, negative = np.where(label, weight, 0.0), np.where(label, 0.0, weight)
    # The cluster's weights down to this row, and in all.
    tp, fp = cumulative_sum(positive, starts), cumulative_sum(negative, starts)
    positives, negatives = (np.repeat(running[starts + sizes - 1], sizes) for running in (tp, fp))
    growth = {
        "tp*tp": positive * (2 * tp - positive),  # This is tp^2 - (tp - positive)^2.
        "tp*fp": positive * fp + negative * tp,
        "fp*fp": negative * (2 * fp - negative),
        "tp*P": positive * positives,
        "tp*N": positive * negatives,
        "fp*P": negative * positives,
        "fp*N": negative * negatives,
    }
    return rows.with_columns(clusters=is_first, **growth)


def _cluster_sums(sums: Columns, totals: Columns) -> ClusterSums:
    """Multiply out the product of each two cells, from the running `_PRODUCTS` and their totals."""
    known = {name: sums[name] for name in _PRODUCTS}
    known |= {"P*P": totals["tp*tp"], "P*N": totals["tp*fp"], "N*N": totals["fp*fp"]}

    def product(first: str, second: str) -> Floats:
        total = sum(
            sign_a * sign_b * known[f"{a}*{b}" if f"{a}*{b}" in known else f"{b}*{a}"]
            for a, sign_a in _TERMS_OF_CELL[first].items()
            for b, sign_b in _TERMS_OF_CELL[second].items()
        )
        # Rounding must not leave anything in an empty cell.
        return np.where((sums[first] > 0) & (sums[second] > 0), total, 0.0)

    products = {(first, second): product(first, second) for first in CELLS for second in CELLS}
    return ClusterSums(totals["clusters"], {cell: sums[cell] for cell in CELLS}, products)


def bootstrap_bounds(
    block: Block, points: pl.DataFrame, metrics: Sequence[Metric], confidence: Confidence
) -> pl.DataFrame:
    """As `Bands.bounds`, by resampling: the first points of all groups, the second, and so on."""
    ranked = points.with_row_index("point").with_columns(place=pl.int_range(pl.len()).over("group"))
    names = [metric.name + suffix for metric in metrics for suffix in SUFFIXES]
    if confidence.clustered:
        names.append("clusters")
    found = []
    for some in ranked.partition_by("place"):
        interrupts.check()
        group = some["group"].to_numpy()
        threshold, cutoff = np.full((2, block.groups), np.nan)
        threshold[group], cutoff[group] = some["threshold"].to_numpy(), some["cutoff"].to_numpy()
        if block.negated is not None:
            threshold = np.where(block.negated, -threshold, threshold)
        at_point = block.map(partial(_selected_at, threshold=threshold, cutoff=cutoff))
        table, _ = estimate(at_point, list(metrics), confidence)
        found.append(table[group, names].with_columns(some["point"]))
    return pl.concat(found).sort("point").drop("point")


def _selected_at(rows: pl.DataFrame, threshold: Floats, cutoff: Floats) -> pl.DataFrame:
    """Select rows by the threshold of their group."""
    group, score = rows["group"].to_numpy(), rows["score"]
    least = pl.Series(threshold[group], nan_to_null=True)
    selected = score >= (least.cast(score.dtype) if score.dtype.is_float() else least)
    return rows.with_columns(selected=selected.fill_null(value=False), cutoff=cutoff[group])
