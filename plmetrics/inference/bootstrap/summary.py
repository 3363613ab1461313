"""What resampled values say about a metric.

`replicates` has a row for each resample and a column for each group. It is NaN where a metric
is undefined in a resample, and those are left out.
"""

import numpy as np

from plmetrics.execution.arrays import Floats, Ints


def _defined(replicates: Floats) -> Ints:
    count: Ints = np.count_nonzero(~np.isnan(replicates), axis=0)
    return count


def deviations(replicates: Floats) -> Floats:
    """The distance of each resample from the mean of its group's."""
    # Measured from one of themselves, equal values have deviations of exactly 0.
    shifted = replicates - np.fmax.reduce(replicates, axis=0)
    centred: Floats = shifted - mean(shifted)
    return centred


def standard_error(replicates: Floats) -> Floats:
    """The standard deviation of the resamples, where at least half of them are defined."""
    defined = _defined(replicates)
    variance = np.nansum(deviations(replicates) ** 2, axis=0) / (defined - 1)
    return np.where(2 * defined >= len(replicates), np.sqrt(variance), np.nan)


def mean(replicates: Floats) -> Floats:
    """The mean of the resamples."""
    average: Floats = np.nansum(replicates, axis=0) / _defined(replicates)
    return average
