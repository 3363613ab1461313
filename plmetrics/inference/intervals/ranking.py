"""Intervals for the ranking metrics that have influence values."""

import numpy as np

from plmetrics.execution.arrays import Floats
from plmetrics.inference import areas, student
from plmetrics.inference.clusters import widened_z
from plmetrics.inference.intervals.finishing import ROUNDING, finished
from plmetrics.inference.settings import Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import Moments, ranking_variances, unbiased
from plmetrics.metrics.definition import Influence, Metric
from plmetrics.metrics.ranking import PrecisionInfluence


def of_area(
    sample: Sample,
    metric: Metric,
    value: Floats,
    confidence: Confidence,
    by_cluster: Moments | None = None,
) -> Interval:
    """A score interval for an area under a curve, from its influence values."""
    influence, measured = metric.formula.uncertainty, sample.measured
    assert isinstance(influence, Influence)
    classes = ranking_variances(measured, influence, value)
    variance = by_row = classes["P"] + classes["N"]
    z: float | Floats = confidence.z
    copies = np.ones_like(value)
    if by_cluster is not None:
        variance = unbiased(by_cluster.second, sample.rarer_units())
        # Each class would have this variance, were the rows of a cluster copies of each other. With
        # no variance to go by, the classes count by their numbers of rows.
        varies = by_row > ROUNDING**2
        parts = {c: np.where(varies, classes[c], 1 / sample.rows(c)) for c in "PN"}
        copied = {c: parts[c] * sample.rows(c) / sample.units(c) for c in "PN"}
        worst = (copied["P"] + copied["N"]) / (parts["P"] + parts["N"])
        freedom = student.pooled_freedom(*((copied[c], sample.units(c) - 1) for c in "PN"))
        if isinstance(influence, PrecisionInfluence):
            # A few clusters at the top of the ranking may make most of its variance.
            freedom = np.minimum(freedom, by_cluster.freedom)
        design_effect = np.where(varies, variance / by_row, worst)
        z = widened_z(confidence.z, design_effect, worst, freedom)
        # Shared labels alone raise the design effect, but only shared scores make rows copies. The
        # cube keeps the count low until the design effect is nearly that of exact copies.
        copies = np.fmax(worst * np.minimum(design_effect / worst, 1) ** 3, 1)

    low, high = sample.bounds_of(metric)
    span = high - low
    share, share_variance = (value - low) / span, by_row / span**2
    if isinstance(influence, PrecisionInfluence):
        lower, upper = areas.precision_interval(
            measured, share, share_variance, influence.prior, z, copies
        )
    else:
        sizes = sample.rows("P"), sample.rows("N")
        lower, upper = areas.roc_interval(share, share_variance, sizes, influence.prior, z)
    interval = Interval(np.sqrt(variance), low + span * lower, low + span * upper)
    return finished(sample, metric, value, interval, confidence)
