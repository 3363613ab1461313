"""What resampled values say about a metric.

`replicates` has a row for each resample and a column for each group. It is NaN where a metric
is undefined in a resample, and those are left out.
"""

import numpy as np

from plmetrics.execution.arrays import Floats, Ints

# Noise lifts the maximum of a curve by an amount that grows as its variance to the power 2/3 (the
# cube-root rate of Kim and Pollard 1990). A resample has twice the sample's noise, so it lies
# above the sample by this share of the amount by which the sample lies above the truth.
_SHARE_OF_BIAS_SHOWN = 2 ** (2 / 3) - 1


def _defined(replicates: Floats) -> Ints:
    return np.count_nonzero(~np.isnan(replicates), axis=0)


def deviations(replicates: Floats) -> Floats:
    """The distance of each resample from the mean of its group's."""
    # Measured from one of themselves, equal values have deviations of exactly 0.
    shifted = replicates - np.fmax.reduce(replicates, axis=0)
    centred: Floats = shifted - np.nansum(shifted, axis=0) / _defined(shifted)
    return centred


def standard_error(replicates: Floats) -> Floats:
    """The standard deviation of the resamples, where at least half of them are defined."""
    defined = _defined(replicates)
    variance = np.nansum(deviations(replicates) ** 2, axis=0) / (defined - 1)
    return np.where(2 * defined >= len(replicates), np.sqrt(variance), np.nan)


def bias(value: Floats, replicates: Floats) -> Floats:
    """How far noise alone lifts a metric, as it does one that takes a maximum or a magnitude."""
    mean = np.nansum(replicates, axis=0) / _defined(replicates)
    lifted: Floats = np.maximum(mean - value, 0) / _SHARE_OF_BIAS_SHOWN
    return lifted
