"""Metrics with their intervals, for each group of a block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import Measured, measure, plain_estimates, values_of
from plmetrics.counts.totals import ROW, sum_rows, weighted
from plmetrics.execution.arrays import Floats
from plmetrics.inference import bootstrap, intervals
from plmetrics.inference.bias import Allowance, allowance_for
from plmetrics.inference.bootstrap import summary
from plmetrics.inference.cell_metrics import BASIC_RATES, from_basic_rates, value_of
from plmetrics.inference.influence import influence_values, interval_terms
from plmetrics.inference.settings import SUFFIXES, Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import Moments, by_cluster, sums_of_squares, unbiased
from plmetrics.metrics.definition import Influence, Metric, Rate, Ratio


@dataclass(frozen=True)
class Estimates:
    """A row of figures for each group, and what they were made from."""

    table: pl.DataFrame
    sample: Sample
    replicates: Mapping[str, Floats]
    # With clusters: a row for each, with its `influence:{name}` on the metrics that have a formula.
    cluster_totals: Block | None


def estimate(
    block: Block, metrics: list[Metric], confidence: Confidence | None, plain: Sequence[Metric] = ()
) -> tuple[pl.DataFrame, Measured]:
    """Give a row per group with `n`, `positives`, any `clusters`, the metrics and any intervals.

    The `plain` metrics get no interval.
    """
    if confidence is None:
        return plain_estimates(block, [*metrics, *plain])
    estimates = estimate_in_full(block, metrics, confidence, plain)
    return estimates.table, estimates.sample.measured


def estimate_in_full(
    block: Block, metrics: list[Metric], confidence: Confidence, plain: Sequence[Metric] = ()
) -> Estimates:
    """Like `estimate`, but keep the resamples and the clusters' influence values."""
    needed = with_shares(metrics)
    by_formula = confidence.by_formula(needed)
    keep_row_index = confidence.ranks_rows(by_formula)
    measured = measure(
        block, [*needed, *plain], interval_terms(needed), keep_row_index=keep_row_index
    )
    values = values_of(needed, measured.sums)

    if confidence.clustered:
        rows, influence = influence_values(measured, by_formula, values)
        sample, totals, clustered = by_cluster(measured, rows, needed, influence)
        squares = {name: powers.second for name, powers in clustered.items()}
    else:
        # The variance of a rate follows from its sums, and that of an area from the count table.
        by_row = [m for m in by_formula if not isinstance(m.formula.uncertainty, Rate | Influence)]
        sample, totals, clustered = Sample(measured), None, {}
        squares = sums_of_squares(*influence_values(measured, by_row, values))

    columns: dict[str, Floats] = {}
    with np.errstate(all="ignore"):
        resampled = confidence.resampled(needed)
        replicates = bootstrap.resample(block, resampled, confidence, measured.ranking)
        evidence = _Evidence(sample, values, squares, clustered, replicates, confidence)
        for metric in metrics:
            names = (metric.name + suffix for suffix in SUFFIXES)
            columns |= zip(names, evidence.interval(metric), strict=True)
    table = values_of([*metrics, *plain], measured.sums)
    table = table.hstack(pl.DataFrame(sample.size_columns() | columns, nan_to_null=True))
    return Estimates(table, sample, replicates, totals)


def with_shares(metrics: Sequence[Metric]) -> list[Metric]:
    """Some metrics, and the shares of which any of them is the `Ratio`."""
    named = {metric.name: metric for metric in metrics}
    for metric in metrics:
        if isinstance(ratio := metric.formula.uncertainty, Ratio):
            named = {share.name: share for share in (ratio.numerator, ratio.denominator)} | named
    return list(named.values())


@dataclass(frozen=True)
class _Evidence:
    """All that the intervals of a block are made from."""

    sample: Sample
    values: pl.DataFrame
    squares: Mapping[str, Floats]  # The sums of squared influence values, by row or by cluster.
    clustered: Mapping[str, Moments]  # Of the clusters' influence values, if there are clusters.
    replicates: Mapping[str, Floats]
    confidence: Confidence

    def interval(self, metric: Metric) -> Interval:
        sample, confidence, uncertainty = self.sample, self.confidence, metric.formula.uncertainty
        value = self.values[metric.name].to_numpy()
        allowance = Allowance()
        if metric.name in self.replicates:
            replicates = self.replicates[metric.name]
            if metric.is_count:
                replicates = replicates * sample.bounds_of(metric)[1]
            se = summary.standard_error(replicates)
            allowance = allowance_for(sample, metric, value, replicates, confidence)
        elif isinstance(uncertainty, Rate):
            return intervals.of_rate(sample, metric, value, confidence)
        elif isinstance(uncertainty, Influence):
            return intervals.of_area(
                sample, metric, value, confidence, self.clustered.get(metric.name)
            )
        else:
            se = np.sqrt(unbiased(self.squares[metric.name], sample.units("P", "N")))

        if isinstance(uncertainty, Ratio):
            shares = [
                (self.values[share.name].to_numpy(), self.interval(share))
                for share in (uncertainty.numerator, uncertainty.denominator)
            ]
            return intervals.of_ratio(sample, metric, value, se, confidence, shares)
        if metric.kind == "threshold" and not isinstance(uncertainty, Rate):
            allowance = allowance._replace(plausible=self._bounds_from_cells(metric, value, se))
        return intervals.from_se(sample, metric, value, se, confidence, allowance)

    def _bounds_from_cells(self, metric: Metric, value: Floats, se: Floats) -> Floats:
        """Bounds for a threshold metric that, unlike its `se`, allow for an empty cell."""
        measured = self.sample.measured
        block, cells = measured.block, measured.sums
        cutoff = pl.Series(np.zeros(block.groups))
        if metric.reads_threshold:
            # Rows that are pooled may have different thresholds, and their mean stands for all.
            total = sum_rows(block, {"cutoff": weighted(ROW.cutoff, block.weights[:1])})["cutoff"]
            cutoff = pl.Series(total / (cells["P"] + cells["N"]))
        at_cutoff = value_of(metric, cells, cutoff) if metric.reads_threshold else value
        _, *bounds = from_basic_rates(self.sample, metric, cutoff, at_cutoff, se, self._basic_rates)
        return np.array(bounds) + (value - at_cutoff)

    @cached_property
    def _basic_rates(self) -> dict[str, tuple[Floats, Interval]]:
        values, rates = values_of(BASIC_RATES, self.sample.measured.sums), {}
        for rate in BASIC_RATES:
            value = values[rate.name].to_numpy()
            rates[rate.name] = value, intervals.of_rate(self.sample, rate, value, self.confidence)
        return rates
