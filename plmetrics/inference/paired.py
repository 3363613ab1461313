"""Testing the difference between two models that score the same rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import measure, values_of
from plmetrics.counts.totals import ROW
from plmetrics.execution.arrays import Floats
from plmetrics.inference import bootstrap, student
from plmetrics.inference.bootstrap import MODEL, Side, summary
from plmetrics.inference.influence import influence_values, interval_terms
from plmetrics.inference.log_odds import LogOdds, is_precision_area, unseen_precision
from plmetrics.inference.settings import Confidence
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import Moments, by_class, by_cluster, unbiased
from plmetrics.inputs.rows import swap_models
from plmetrics.metrics.definition import Metric, Row

BASELINE = Side(
    pl.col("baseline_score"),
    Row(
        ROW.label,
        pl.col("baseline_probability"),
        pl.col("baseline_selected"),
        pl.col("baseline_cutoff"),
    ),
)
_LOG_ODDS = ":log_odds"


class _Spread(NamedTuple):
    """The standard error of a difference, and two limits on its degrees of freedom."""

    se: Floats
    freedom: Floats  # By the number of units.
    freedom_by_outliers: Floats | float = student.NORMAL  # By how few of them make most of it.


@dataclass(frozen=True)
class _Evidence:
    """All that the standard errors of a block's differences are made from."""

    sample: Sample
    rows: Block
    influence: Mapping[str, pl.Expr]  # Of the rows, on each difference that has a formula.
    clustered: Mapping[str, Moments]  # The same, summed by cluster.
    replicates: Mapping[str, Floats]  # Of each other difference.

    def spread(self, metric: Metric, suffix: str = "") -> _Spread:
        name = metric.name + suffix
        if name in self.replicates:
            return _by_resampling(self.sample, metric, self.replicates[name])
        if name in self.clustered:
            return _by_cluster(self.sample, metric, self.clustered[name])
        return _by_row(self.sample, metric, *by_class(self.rows, self.influence[name]))


class MeasuredSide(NamedTuple):
    """One model's values, and expressions for the influence values of the rows on them."""

    values: pl.DataFrame
    influence: dict[str, pl.Expr]
    unseen: dict[str, Floats]  # The `unseen_precision`, for each metric tested by its log odds.


def measure_baseline(
    block: Block, metrics: list[Metric], confidence: Confidence
) -> tuple[Block, MeasuredSide]:
    """Measure `baseline_score` once for several tests. They need the rows that this gives."""
    swapped = block.map(swap_models)
    _, rows, baseline = _measure_side(swapped, metrics, confidence, BASELINE)
    return rows.map(swap_models), baseline


def differences(
    block: Block,
    metrics: list[Metric],
    confidence: Confidence,
    margin: float = 0.0,
    measured_baseline: MeasuredSide | None = None,
) -> Iterator[pl.DataFrame]:
    """For each metric, give a row per group that tests `score` against `baseline_score`.

    `p_value` is for a true difference that is larger in size than `margin`.
    """
    rows, baseline = block, measured_baseline
    if baseline is None:
        rows, baseline = measure_baseline(block, metrics, confidence)
    sample, rows, model = _measure_side(rows, metrics, confidence, MODEL)
    pairs = {
        name: (model.values[name].to_numpy(), baseline.values[name].to_numpy())
        for name in model.values.columns
    }

    influence = {}
    with np.errstate(all="ignore"):
        log_odds = {
            name: LogOdds(*pairs[name], sample.rows("P"), (unseen, baseline.unseen[name]))
            for name, unseen in model.unseen.items()
        }
        for name, on_model in model.influence.items():
            influence[name] = on_model - baseline.influence[name]
            if odds := log_odds.get(name):
                influence[name + _LOG_ODDS] = odds.influence(on_model, baseline.influence[name])

        clustered: dict[str, Moments] = {}
        if confidence.clustered:
            sample, _, clustered = by_cluster(sample.measured, rows, metrics, influence)
        resampled = confidence.resampled(metrics)
        of_model, of_baseline = bootstrap.resample_together(
            block, [MODEL, BASELINE], resampled, confidence
        )
        replicates = {}
        for name, resamples in of_model.items():
            replicates[name] = resamples - of_baseline[name]
            if odds := log_odds.get(name):
                replicates[name + _LOG_ODDS] = odds.replicates(resamples, of_baseline[name])
    evidence = _Evidence(sample, rows, influence, clustered, replicates)

    for metric in metrics:
        with np.errstate(all="ignore"):
            se, freedom, null_se = _errors(evidence, metric, log_odds.get(metric.name))
            low, high = sample.bounds_of(metric)
            test = t_test(*pairs[metric.name], se, freedom, high - low, confidence, margin, null_se)
        yield pl.DataFrame(sample.size_columns() | test, nan_to_null=True)


def _errors(
    evidence: _Evidence, metric: Metric, log_odds: LogOdds | None
) -> tuple[Floats, Floats, Floats | None]:
    """The `se`, `freedom` and `null_se` of `t_test`."""
    sample, spread = evidence.sample, evidence.spread(metric)
    se = np.where(sample.has_spread(metric), spread.se, np.nan)
    if log_odds is None:
        return se, np.minimum(spread.freedom, spread.freedom_by_outliers), None
    spread, freedom = evidence.spread(metric, _LOG_ODDS), sample.freedom_of(metric)
    if metric.name in evidence.replicates:
        freedom = spread.freedom
    # The log odds allow for the skew that outlying rows cause, but not for that of clusters.
    if sample.clusters is not None:
        freedom = np.minimum(freedom, spread.freedom_by_outliers)
    return se, freedom, log_odds.null_se(spread.se, sample.units("P"))


def _measure_side(
    block: Block, metrics: list[Metric], confidence: Confidence, side: Side
) -> tuple[Sample, Block, MeasuredSide]:
    """Measure `score`. The influence values read that model's columns by the names of `side`."""
    by_formula = confidence.by_formula(metrics)
    keep_row_index = any(metric.kind == "ranking" for metric in by_formula)
    measured = measure(block, metrics, interval_terms(metrics), keep_row_index=keep_row_index)
    values = values_of(metrics, measured.sums)
    rows, influence = influence_values(
        measured,
        by_formula,
        values,
        prefix="model:" if side is MODEL else "baseline:",
        row=side.row,
        finite_differences=confidence.method != "wald",
    )
    skewed = filter(is_precision_area, metrics)
    unseen = {m.name: unseen_precision(measured) for m in skewed if confidence.method != "wald"}
    return Sample(replace(measured, ranking=None)), rows, MeasuredSide(values, influence, unseen)


def _by_row(
    sample: Sample, metric: Metric, squares: Mapping[str, Floats], fourth: Floats
) -> _Spread:
    parts = []
    for name in "PN":
        # A ranking metric's influence values are centred within each class.
        centred_over = sample.rows(name) if metric.kind == "ranking" else sample.rows("P", "N")
        parts.append((unbiased(squares[name], centred_over), sample.rows(name) - 1))
    pooled = Moments(parts[0][0] + parts[1][0], fourth)
    return _Spread(np.sqrt(pooled.second), student.pooled_freedom(*parts), pooled.freedom)


def _by_cluster(sample: Sample, metric: Metric, powers: Moments) -> _Spread:
    clusters = sample.units_of(metric)
    return _Spread(np.sqrt(unbiased(powers.second, clusters)), clusters - 1, powers.freedom)


def _by_resampling(sample: Sample, metric: Metric, differences: Floats) -> _Spread:
    if metric.is_count:
        differences = differences * sample.bounds_of(metric)[1]
    # The doubts that come of having few units and few resamples add up.
    freedom = 1 / (1 / (sample.rarer_units() - 1) + 1 / (len(differences) - 1))
    return _Spread(summary.standard_error(differences), freedom)


def t_test(
    value: Floats,
    baseline: Floats,
    se: Floats,
    freedom: Floats,
    span: float | Floats,
    confidence: Confidence,
    margin: float = 0.0,
    null_se: Floats | None = None,
) -> dict[str, Floats]:
    """The columns of Student's t test of two values, which can differ by at most `span`.

    `null_se` is the standard error if the true difference is 0, where that is not `se`.
    """
    rounding = 1e-13 * np.maximum(np.abs(value), np.abs(baseline))
    difference = np.where(np.abs(value - baseline) <= rounding, 0.0, value - baseline)
    se = np.where(np.isnan(difference), np.nan, np.where(se <= rounding + 1e-16, 0.0, se))
    if confidence.method == "wald":
        freedom = np.full_like(se, student.NORMAL)
    t = student.quantile(confidence.z, freedom)
    towards_zero = away_from_zero = t * se
    se_at_margin = se
    if null_se is not None:
        # The interval holds each true difference that the test would accept. Between the estimate
        # and 0, the standard error at that difference runs in a line from `se` to `null_se`.
        size, change = np.abs(difference), np.where(se * null_se > 0, null_se - se, 0.0)
        is_significant = size > t * (se + change)
        towards_zero = np.where(is_significant, t * se / (1 - t * change / size), t * (se + change))
        # On the other side, the standard error changes by the opposite factor.
        away_from_zero = t * se * np.fmax(t * se / towards_zero, 1)
        se_at_margin = se + change * np.fmax(1 - margin / size, 0)
    below = np.where(difference > 0, towards_zero, away_from_zero)
    above = np.where(difference > 0, away_from_zero, towards_zero)
    return {
        "value": value,
        "baseline_value": baseline,
        "difference": difference,
        "se": se,
        "lower": np.maximum(difference - below, -span),
        "upper": np.minimum(difference + above, span),
        "p_value": student.p_value(difference, se_at_margin, freedom, margin),
    }
