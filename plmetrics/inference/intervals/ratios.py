"""Intervals for metrics that are a ratio of two shares."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats
from plmetrics.inference import contrasts
from plmetrics.inference.contrasts import Estimate
from plmetrics.inference.intervals.finishing import ROUNDING, finished
from plmetrics.inference.settings import Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.metrics.definition import Metric


def of_ratio(
    sample: Sample,
    metric: Metric,
    value: Floats,
    se: Floats,
    confidence: Confidence,
    shares: Sequence[tuple[Floats, Interval]],
) -> Interval:
    """The interval of a ratio, from the values and intervals of its two `shares`."""
    (_, top), (bottom_value, bottom) = shares
    # The three standard errors settle the correlation of the two shares.
    scaled = value * bottom.se
    covariance = (top.se**2 + scaled**2 - (se * bottom_value) ** 2) / 2
    correlation = np.where(top.se * scaled > ROUNDING**2, covariance / (top.se * scaled), 0.0)
    estimates = (Estimate(*map(_literal, (share, *interval))) for share, interval in shares)
    ratio = contrasts.ratio(next(estimates), next(estimates), _literal(correlation.clip(-1, 1)))
    lower, upper = pl.select(lower=ratio.lower, upper=ratio.upper).to_numpy().T
    se = np.where(np.isnan(top.se + bottom.se), np.nan, se)
    return finished(sample, metric, value, Interval(se, lower, upper), confidence)


def _literal(values: Floats) -> pl.Expr:
    return pl.lit(pl.Series(values, nan_to_null=True))
