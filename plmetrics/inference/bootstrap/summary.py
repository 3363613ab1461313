"""Standard errors and intervals from resampled values, of which some may be undefined."""

import numpy as np

from plmetrics.execution.arrays import Floats
from plmetrics.inference.formulas import wilson

# The rows that an interval assumes, at the top of a range, to be as variable as a rate's.
_PRIOR_ROWS = 3
# The optimism of a maximum along a noisy curve grows as the noise's variance to the power 2/3.
# A resample doubles that variance, and so shows this share of it.
_OPTIMISM_SHOWN = 2 ** (2 / 3) - 1


def _mean(values: Floats) -> Floats:
    mean: Floats = np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)
    return mean


def deviation(values: Floats) -> Floats:
    """The standard deviation of the defined resamples, where at least half are."""
    count = np.count_nonzero(~np.isnan(values), axis=0)
    shifted = values - np.fmax.reduce(values, axis=0)
    squares = np.nansum((shifted - _mean(shifted)) ** 2, axis=0)
    return np.where(2 * count >= len(values), np.sqrt(squares / (count - 1)), np.nan)


def optimism(value: Floats, values: Floats) -> Floats:
    """How far noise alone lifts a metric, as it does one that takes a maximum or a magnitude."""
    return np.maximum(_mean(values) - value, 0) / _OPTIMISM_SHOWN


def share_interval(
    value: Floats, se: Floats, lift: Floats, rows: Floats, z: float
) -> tuple[Floats, Floats]:
    """Wilson's interval for a value in [0, 1], on as many trials as would give its `se`.

    Resamples cannot show an error that the sample lacks, so towards a perfect score the trials
    lean on the number of `rows`. The lower bound allows for noise having added `lift`.
    """
    spread = value * (1 - value)
    ratio = np.where(se > 0, rows * se * se / np.maximum(spread, se), 0.0)
    ratio = np.where(spread < 1e-12, np.maximum(ratio, 1), ratio)
    prior = _PRIOR_ROWS * np.maximum(2 * value - 1, 0)
    trials = np.minimum(rows * (rows + prior) / (rows * ratio + prior), 1e40)
    centre = np.maximum(value - lift, 0)
    lower, _ = wilson(centre * trials, (1 - centre) * trials, z)
    return lower, wilson(value * trials, (1 - value) * trials, z)[1]
