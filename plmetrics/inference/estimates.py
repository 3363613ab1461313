"""Metrics with their intervals, for each group of a block."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import Measured, measure, values_of
from plmetrics.counts.totals import ROW
from plmetrics.execution.arrays import Bools, Floats
from plmetrics.inference import bootstrap, formulas, influence
from plmetrics.inference.formulas import effective_rows, several
from plmetrics.inference.settings import SUFFIXES, Confidence, Interval
from plmetrics.metrics.definition import Influence, Mean, Metric, Rate, RowTerm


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
                own = _interval(measured, metric, value, drawn.get(metric.name), confidence)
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
    measured: Measured, metric: Metric, value: Floats, drawn: Floats | None, confidence: Confidence
) -> Interval:
    kind, z, (low, high) = metric.formula.uncertainty, confidence.z, bounds_of(measured, metric)
    defined, span = has_spread(measured, metric), high - low
    if drawn is not None:
        drawn = drawn * high if metric.is_count else drawn
        se, lower, upper = (
            bootstrap.deviation(drawn),
            *bootstrap.percentiles(drawn, confidence.level),
        )
    elif isinstance(kind, Rate):
        (se, lower, upper), defined = formulas.rate_interval(measured, kind, z), ~np.isnan(value)
    elif isinstance(kind, Mean):
        spreads = influence.row_spreads(
            measured, *influence.row_slope(measured, kind, value, ROW, "own")
        )
        variance = np.add(*influence.corrected(measured, spreads, by_class=False))
        se, lower, upper = formulas.log_interval(value, np.sqrt(variance), z)
    else:
        assert isinstance(kind, Influence)
        variance = influence.ranking_variance(measured, kind, value)
        rows = effective_rows(measured, "P"), effective_rows(measured, "N")
        shares = formulas.score_interval(
            (value - low) / span, variance / span**2, *rows, kind.prior, z
        )
        se, lower, upper = np.sqrt(variance), low + span * shares[0], low + span * shares[1]

    # A sample without a single error shows no spread, but only says that errors are rare.
    margin, close = span * z * z / (rarer_rows(measured) + z * z), 1e-12 * span
    flat = upper - lower <= close
    lower = np.where(flat & (value >= high - close), high - margin, lower)
    upper = np.where(flat & (value <= low + close), low + margin, upper)
    interval = Interval(se, np.clip(lower, low, value), np.clip(upper, value, high))
    return formulas.where(defined & ~np.isnan(value + se), interval)
