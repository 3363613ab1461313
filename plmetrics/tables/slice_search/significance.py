"""The test of whether a slice is worse than the model's overall value.

A search of thousands of slices needs p-values near one in a million. A normal test is far too
bold there: three misses among 30 positives, at an overall recall of 0.99, are five standard errors
out, and yet happen once in 300 slices. So this is a likelihood-ratio test, which takes the metric
for a rate over some number of trials (quasi-likelihood; Wedderburn 1974).
"""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from plmetrics.counts.blocks import Block
from plmetrics.execution.arrays import Bools, Floats
from plmetrics.inference import student
from plmetrics.inference.estimates import estimate_in_full
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import RowTerm, parse_metric, terms_of
from plmetrics.metrics.top import MOST_DISCOUNTED_PLACES

# A value is kept this far inside the metric's range, since a logarithm is taken.
_INSIDE = 1e-12
_OF_TOP_ROWS = ("precision_at_top", "recall_at_top", "lift_at_top", "ndcg")


@dataclass(frozen=True)
class Measurement:
    """A metric's exact value on some rows. What is undefined is NaN."""

    sizes: pl.DataFrame  # One row, with `n`, `positives` and perhaps `clusters`.
    value: float
    se: float
    lower: float
    upper: float
    trials: float  # A rate over so many independent trials would be as precise.
    units: float  # The effective number of rows or clusters that the value rests on.
    freedom: float  # The degrees of freedom of its variance.
    weight: float  # Of all its rows.


def measure_exactly(block: Block, metric: Metric, confidence: Confidence) -> Measurement:
    """Measure the one group of a block."""
    estimates = estimate_in_full(block, [metric], confidence)
    table = estimates.table
    figures = table.select(metric.name + suffix for suffix in ("", *SUFFIXES)).fill_null(math.nan)
    value, se, lower, upper = figures.row(0)
    sizes = table.select("^(n|positives|clusters)$")

    # The standard error and the interval each say how many trials there are; take the fewer.
    # The interval alone is too bold far out, and the standard error is 0 at the end of the range.
    better_bound = upper if metric.definition.better == "higher" else lower
    with np.errstate(all="ignore"):
        by_se = np.divide(_unit_variance(metric, value), se**2)
        by_interval = np.divide(confidence.z**2, deviance(metric, value, better_bound))
        units = estimates.sample.units_of(metric).item()
    # How much rows of one cluster repeat each other is known only as well as the clusters tell.
    freedom = units - 1 if confidence.clustered else student.NORMAL
    trials = float(np.fmin(by_se, by_interval))
    sums = estimates.sample.measured.sums
    weight = (sums["P"] + sums["N"]).item()
    return Measurement(sizes, value, se, lower, upper, trials, units, freedom, weight)


def z_statistic(metric: Metric, part: Measurement, overall: Measurement) -> float:
    """How far a slice falls short, as a normal deviate. It is 0 if the slice is no worse.

    A slice can have a bad value and a tiny standard error by one stroke of luck, as with no true
    positives. So it is credited with no more than its share of the trials that all rows have.
    The overall value is taken as known, which is cautious, since it moves with the slice.
    """
    expected = _expected(metric, overall)
    if not is_worse(metric, part.value, expected) or not 0 < part.trials < math.inf:
        return 0.0
    bins = sum(term.bins or 0 for term in terms_of([metric], RowTerm))
    if bins:
        # A sum of absolute errors, as `ece` is, has noise even where its true value is 0. It is the
        # largest of the 2^bins signed sums, so it has that many chances; each factor of 2 in a
        # p-value is worth 2 log 2 in z squared.
        noise = max(part.se, overall.se, _INSIDE)
        squared = max(((part.value - overall.value) / noise) ** 2 - 2 * math.log(2) * bins, 0.0)
    else:
        trials = np.fmin(part.trials, overall.trials * min(part.units / overall.units, 1.0))
        squared = float(trials * deviance(metric, part.value, expected))
    return float(student.normal_deviate(np.sqrt(squared), np.array(part.freedom)))


def _expected(metric: Metric, overall: Measurement) -> float:
    """The value that a slice is tested against: the overall one, with at least one miss.

    Some ranking metrics can be perfect overall by luck. Any miss in a slice would then look
    impossible by chance.
    """
    if metric.definition.name in _OF_TOP_ROWS:
        # It rests on few rows, and a slice's top is mostly other rows, so it is not taken as known.
        return overall.lower
    low, high = metric.definition.bounds
    one_miss = 1 / overall.trials if overall.trials > 1 else 0.0
    if metric.definition.better == "lower":
        return max(overall.value, low + one_miss)
    return overall.value if high is None else min(overall.value, high - one_miss)


def at_depth_of_slice(metric: Metric, share: float) -> Metric | None:
    """For a metric of the top k rows, the one that reaches as deep in all rows as k in a slice.

    The top 10 of a random tenth of the rows is like the top 100 of all, so it is worse than their
    top 10 even where nothing is weak.
    """
    name, _, argument = metric.name.partition(":")
    if metric.definition.name not in _OF_TOP_ROWS or argument.endswith("%") or not share > 0:
        return None
    places = round(float(argument) / share)
    if metric.definition.name == "ndcg":
        places = min(places, MOST_DISCOUNTED_PLACES)
    return parse_metric(f"{name}:{places}")


def p_value(z: float) -> float:
    """The one-sided p-value of a normal deviate."""
    return float(student.normal_p_value(np.array([z]))[0]) / 2


def is_worse(metric: Metric, value: ArrayLike, overall: float) -> Bools:
    """Whether a value is defined, and on the bad side of the overall one."""
    worse = np.less if metric.definition.better == "higher" else np.greater
    return np.asarray(worse(value, overall))


def deviance(metric: Metric, value: ArrayLike, expected: float) -> Floats:
    """Twice the log of the likelihood ratio of one trial.

    For a rate, that is the sum of two Poisson deviances: of the hits, and of the misses. In general
    there is one for the distance to each end that the metric's range has.
    """
    total = np.zeros(np.shape(value))
    for end in _finite_ends(metric):
        seen = np.maximum(np.abs(np.subtract(value, end)), _INSIDE)
        due = np.maximum(abs(expected - end), _INSIDE)
        total += 2 * (seen * np.log(seen / due) - (seen - due))
    return np.maximum(total, 0.0)


def _unit_variance(metric: Metric, value: float) -> float:
    """The variance of one trial that goes with `deviance`. For a rate it is v (1 - v)."""
    distances = [abs(value - end) for end in _finite_ends(metric)]
    if min(distances) < _INSIDE:
        return math.nan
    return 1 / sum(1 / distance for distance in distances)


def _finite_ends(metric: Metric) -> list[float]:
    return [end for end in metric.definition.bounds if end is not None and math.isfinite(end)]
