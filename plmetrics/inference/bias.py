"""The errors of a resampled metric that its standard error does not show."""

from typing import NamedTuple

import numpy as np

from plmetrics.counts.bins import by_bin, equal_binning
from plmetrics.counts.measure import values_of
from plmetrics.counts.totals import ROW
from plmetrics.execution.arrays import Floats
from plmetrics.inference.bootstrap import summary
from plmetrics.inference.settings import Confidence
from plmetrics.inference.sizes import Sample
from plmetrics.inference.unseen import with_unseen_rows
from plmetrics.inference.variances import moments
from plmetrics.metrics.definition import Mean, Metric, Rate, RowTerm, StepTerm, terms_of

# Noise lifts a magnitude or a maximum by about the root of its variance. A resample has twice the
# sample's variance, so it lies above the sample by this share of the sample's own bias.
_SHARE_SHOWN = 2**0.5 - 1
# The bias of a maximum, in standard errors, falls as the units to the power -1/6 (Kim and Pollard
# 1990). Resamples hide it where the sample's curve has a sharp peak, so it is at least this
# multiple of that power.
_LEAST_BIAS_OF_MAXIMUM = 0.8


class Allowance(NamedTuple):
    """What an interval allows for beyond the standard error."""

    upward_bias: Floats | float = 0.0
    downward_bias: Floats | float = 0.0
    plausible: Floats | None = None  # Values (rows) that each group's interval must hold.


def is_lifted_by_noise(metric: Metric) -> bool:
    """Whether a metric takes a maximum over thresholds, or adds up magnitudes over bins."""
    return _takes_maximum(metric) or bool(_binned_terms(metric))


def _takes_maximum(metric: Metric) -> bool:
    return any(term.reduce == "max" for term in terms_of([metric], StepTerm))


def _binned_terms(metric: Metric) -> list[RowTerm]:
    return [term for term in terms_of([metric], RowTerm) if term.bins]


def allowance_for(
    sample: Sample, metric: Metric, value: Floats, replicates: Floats, confidence: Confidence
) -> Allowance:
    """Estimate what the interval of a resampled metric must allow for."""
    if isinstance(metric.formula.uncertainty, Rate | Mean):
        return Allowance()  # A mean has no bias.
    shown = (summary.mean(replicates) - value) / _SHARE_SHOWN
    upward, downward, plausible = np.maximum(shown, 0), np.maximum(-shown, 0), None
    se, z = summary.standard_error(replicates), confidence.z
    if _takes_maximum(metric):
        least = _LEAST_BIAS_OF_MAXIMUM * se * sample.units_of(metric) ** (-1 / 6)
        upward = np.maximum(upward, least)
    if _binned_terms(metric):
        # Resamples show little of the bias where a bin's sum is mostly noise. There, signal and
        # noise add up roughly as the sides of a right triangle do.
        bound = np.maximum(value - z * se, 0)
        signal = np.sqrt(np.maximum(bound**2 - _noise_alone(sample, metric) ** 2, 0))
        upward = np.maximum(upward, bound - signal)
    if (critical_value := metric.formula.critical_value) is not None:
        limit = critical_value(1 - confidence.level, sample.units("P"), sample.units("N"))
        upward = np.where(value <= limit, value, upward)  # It may be all noise.
    if metric.kind == "ranking":
        unseen = with_unseen_rows(sample.measured, metric, z)
        upward = np.fmax(upward, value - unseen.usual)
        plausible = np.array(unseen)
    return Allowance(upward, downward, plausible)


def _noise_alone(sample: Sample, metric: Metric) -> Floats:
    """The metric, if the sum in each bin were as large as its standard error."""
    block, sums = sample.measured.block, dict(sample.measured.sums)
    for term in _binned_terms(metric):
        assert term.bins is not None
        binned = by_bin(block, term.bins, equal_binning(term.bins))
        powers = moments(binned, {"sum": term.of(ROW)}, clustered=sample.clusters is not None)
        sums[term.name] = np.sqrt(powers["sum"].second).reshape(block.groups, -1).sum(axis=1)
    return values_of([metric], sums).to_series().to_numpy()
