"""The rules that every interval follows."""

import numpy as np

from plmetrics.execution.arrays import Floats
from plmetrics.inference.formulas import where
from plmetrics.inference.settings import Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.metrics.definition import Metric, Rate

# What rounding could leave of a value that should be 0.
ROUNDING = 1e-12


def finished(
    sample: Sample, metric: Metric, value: Floats, interval: Interval, confidence: Confidence
) -> Interval:
    """Make an interval hold its value and stay in range, and leave it out on too few units."""
    se, lower, upper = interval
    if confidence.method == "wald":
        lower, upper = value - confidence.z * se, value + confidence.z * se
    low, high = sample.bounds_of(metric)
    defined = ~np.isnan(value + se)
    # A rate's variance follows from its value, so that one independent row is enough.
    if sample.clusters is not None or not isinstance(metric.formula.uncertainty, Rate):
        defined &= sample.has_spread(metric)
    return where(defined, Interval(se, np.clip(lower, low, value), np.clip(upper, value, high)))
