"""Intervals for the metrics of which little more is known than a standard error."""

import numpy as np

from plmetrics.execution.arrays import Floats
from plmetrics.inference import student
from plmetrics.inference.bias import Allowance, is_lifted_by_noise
from plmetrics.inference.formulas import wilson
from plmetrics.inference.intervals.finishing import ROUNDING, finished
from plmetrics.inference.settings import Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.metrics.definition import Mean, Metric

# Near a perfect score, a standard error is blended with that of a rate on so many rows.
_PRIOR_TRIALS = 3
_NO_ALLOWANCE = Allowance()


def from_se(
    sample: Sample,
    metric: Metric,
    value: Floats,
    se: Floats,
    confidence: Confidence,
    allowance: Allowance = _NO_ALLOWANCE,
) -> Interval:
    """The interval of any metric but a `Ratio`, from its standard error."""
    if metric.definition.bounds[0] == -np.inf:
        reach = se * student.quantile(confidence.z, sample.freedom_of(metric))
        lower, upper = value - reach, value + reach
    elif isinstance(metric.formula.uncertainty, Mean):
        lower, upper = _of_loss(sample, metric, value, se, confidence)
    else:
        lower, upper = _wilson_by_se(sample, metric, value, se, confidence, allowance)
    if allowance.plausible is not None:
        lower = np.fmin(lower, np.fmin.reduce(allowance.plausible))
        upper = np.fmax(upper, np.fmax.reduce(allowance.plausible))
    return finished(sample, metric, value, Interval(se, lower, upper), confidence)


def _of_loss(
    sample: Sample, metric: Metric, value: Floats, se: Floats, confidence: Confidence
) -> tuple[Floats, Floats]:
    """Bounds that are symmetric in the logarithm, as suits the mean of a skewed loss."""
    t = student.quantile(confidence.z, sample.freedom_of(metric))
    factor = np.exp(t * np.where(value > 0, se / value, 0.0))
    # A sample whose losses are all the least, or all the worst, only says that others are rare.
    _, worst = sample.bounds_of(metric)
    unseen = worst * confidence.z**2 / (sample.units("P", "N") + confidence.z**2)
    lower = np.where(value > worst - ROUNDING, worst - unseen, value / factor)
    return lower, np.where(value < ROUNDING, unseen, value * factor)


def _wilson_by_se(
    sample: Sample,
    metric: Metric,
    value: Floats,
    se: Floats,
    confidence: Confidence,
    allowance: Allowance,
) -> tuple[Floats, Floats]:
    """Wilson's interval for any metric, on as many trials as would give its standard error.

    A sample cannot show an error that it lacks, so towards a perfect score the trials lean on
    the number of units.
    """
    low, high = sample.bounds_of(metric)
    span, units = high - low, sample.units_of(metric)
    share, share_se = (value - low) / span, se / span

    # How variable one unit is, as a multiple of one trial of a rate with the same value.
    trial_variance = share * (1 - share)
    unit_variance = units * share_se**2
    ratio = np.where(share_se > 0, unit_variance / np.maximum(trial_variance, share_se), 0.0)
    ratio = np.where(trial_variance < ROUNDING, np.maximum(ratio, 1), ratio)
    units_per_row = units / Sample(sample.measured).units_of(metric)
    prior = _PRIOR_TRIALS * units_per_row * np.maximum(2 * share - 1, 0)
    blended = (units * ratio + prior) / (units + prior)
    trials = np.minimum(units / blended, 1e40)  # Finite, even for a value that cannot vary.

    z = _critical_value(sample, metric, confidence)
    least = np.maximum(share - allowance.upward_bias / span, 0)
    most = np.minimum(share + allowance.downward_bias / span, 1)
    lower, _ = wilson(least * trials, (1 - least) * trials, z)
    _, upper = wilson(most * trials, (1 - most) * trials, z)
    if is_lifted_by_noise(metric):
        # Wilson's bound never reaches 0 from above, but such a value may be noise alone.
        lower = np.minimum(lower, least - z * share_se)
    return low + span * lower, low + span * upper


def _critical_value(sample: Sample, metric: Metric, confidence: Confidence) -> float | Floats:
    """Student's t where a standard error is doubtful, and otherwise the normal quantile."""
    if sample.clusters is None and not is_lifted_by_noise(metric):
        return confidence.z
    return student.quantile(confidence.z, sample.freedom_of(metric))
