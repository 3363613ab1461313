"""Metrics with their intervals, for each group of a block."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import Measured, measure, values_of
from plmetrics.counts.totals import ROW
from plmetrics.execution.arrays import Bools, Floats
from plmetrics.inference import areas, bootstrap, formulas, influence
from plmetrics.inference.bootstrap import summary
from plmetrics.inference.formulas import effective_rows, several
from plmetrics.inference.settings import SUFFIXES, Confidence, Interval
from plmetrics.metrics.definition import Influence, Mean, Metric, Rate, RowTerm
from plmetrics.metrics.ranking import PrecisionInfluence


def interval_terms(metrics: list[Metric]) -> list[RowTerm]:
    """The sums that intervals need beyond the metrics' own."""
    kinds = (metric.formula.uncertainty for metric in metrics)
    return [cell for own in kinds if isinstance(own, Rate) for cell in own.hits + own.misses]


def estimate(
    block: Block, metrics: list[Metric], confidence: Confidence | None, plain: Sequence[Metric] = ()
) -> tuple[pl.DataFrame, Measured]:
    """Give a row per group with `n`, `positives`, the metrics and any intervals.

    The `plain` metrics get no interval.
    """
    measured = measure(block, [*metrics, *plain], interval_terms(metrics) if confidence else ())
    values = values_of([*metrics, *plain], measured.sums)
    columns = {name: measured.sums[name] for name in ("n", "positives")}
    if confidence is not None:
        with np.errstate(all="ignore"):
            resampled = confidence.resampled(metrics)
            (drawn,) = bootstrap.replicates(block, measured.ranking, resampled, [ROW], confidence)
            for metric in metrics:
                value = values[metric.name].to_numpy()
                own = _interval(measured, metric, value, drawn.get(metric.name), confidence.z)
                columns |= {metric.name + end: x for end, x in zip(SUFFIXES, own, strict=True)}
    return values.hstack(pl.DataFrame(columns, nan_to_null=True)), measured


def bounds_of(measured: Measured, metric: Metric) -> tuple[float, float | Floats]:
    """The range of a metric in each group."""
    low, high = metric.definition.bounds
    return low, measured.sums["P"] + measured.sums["N"] if high is None else high


def has_spread(measured: Measured, metric: Metric) -> Bools:
    """Whether a group has rows enough to estimate a metric's variance from them."""
    if metric.kind != "ranking":
        return several(effective_rows(measured, "P", "N"))
    return several(effective_rows(measured, "P")) & several(effective_rows(measured, "N"))


def rarer_rows(measured: Measured) -> Floats:
    """The effective rows of the rarer class, of those that a group has."""
    rows = (effective_rows(measured, name) for name in "PN")
    rarer: Floats = np.fmin(*(np.where(own > 0, own, np.nan) for own in rows))
    return rarer


def _interval(
    measured: Measured, metric: Metric, value: Floats, drawn: Floats | None, z: float
) -> Interval:
    kind, (low, high) = metric.formula.uncertainty, bounds_of(measured, metric)
    defined = ~np.isnan(value) if isinstance(kind, Rate) else has_spread(measured, metric)
    if isinstance(kind, Mean):
        se, lower, upper = _of_mean(measured, kind, value, drawn, high, z)
    elif drawn is not None:
        se, lower, upper = _resampled(measured, metric, value, drawn, z)
    elif isinstance(kind, Rate):
        se, lower, upper = formulas.rate_interval(measured, kind, z)
    else:
        assert kind is not None
        se, lower, upper = _of_area(measured, kind, value, low, high, z)
    interval = Interval(se, np.clip(lower, low, value), np.clip(upper, value, high))
    return formulas.where(defined & ~np.isnan(value + se), interval)


def _of_mean(
    measured: Measured,
    kind: Mean,
    value: Floats,
    drawn: Floats | None,
    worst: float | Floats,
    z: float,
) -> Interval:
    if drawn is None:
        slope = influence.row_slope(measured, kind, value, ROW, "own")
        spreads = influence.row_spreads(measured, *slope)
        se = np.sqrt(np.add(*influence.corrected(measured, spreads, by_class=False)))
    else:
        se = summary.deviation(drawn)
    _, lower, upper = formulas.log_interval(value, se, z)
    # A sample whose losses are all the least, or all the worst, only says that others are rare.
    unseen = worst * z * z / (effective_rows(measured, "P", "N") + z * z)
    lower = np.where(value > worst - 1e-12, worst - unseen, lower)
    return Interval(se, lower, np.where(value < 1e-12, unseen, upper))


def _of_area(
    measured: Measured, kind: Influence, value: Floats, low: float, high: float | Floats, z: float
) -> Interval:
    variance, span = influence.ranking_variance(measured, kind, value), high - low
    share, scaled = (value - low) / span, variance / span**2
    if isinstance(kind, PrecisionInfluence):
        lower, upper = areas.precision_interval(measured, share, scaled, kind.prior, z)
    else:
        sizes = effective_rows(measured, "P"), effective_rows(measured, "N")
        lower, upper = areas.roc_interval(share, scaled, sizes, kind.prior, z)
    return Interval(np.sqrt(variance), low + span * lower, low + span * upper)


def _resampled(
    measured: Measured, metric: Metric, value: Floats, drawn: Floats, z: float
) -> Interval:
    kind, (low, high) = metric.formula.uncertainty, bounds_of(measured, metric)
    drawn, span = drawn * high if metric.is_count else drawn, high - low
    if isinstance(kind, Rate):
        rows = effective_rows(measured, *(cell.name for cell in kind.hits + kind.misses))
    elif metric.kind == "probability":
        rows = effective_rows(measured, "P", "N")
    else:
        rows = rarer_rows(measured)
    se, lift = summary.deviation(drawn), summary.optimism(value, drawn)
    lower, upper = summary.share_interval((value - low) / span, se / span, lift / span, rows, z)
    return Interval(se, low + span * lower, low + span * upper)
