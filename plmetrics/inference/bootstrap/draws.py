"""Poisson bootstrap weights that depend only on the seed and on what is being weighted.

A unit is a set of rows that no metric tells apart. Its k rows' Poisson(1) weights add up to one
Poisson(k) draw, so resampling costs per unit, not per row. Each draw is a hash of the unit's
identity and the resample's number: no order of rows or split into tasks can change it.
"""

from functools import cache
from statistics import NormalDist

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Array, Floats, Keys
from plmetrics.inference.hashing import hash_rows, mix

# A draw picks one of 2 ** _BITS evenly spaced quantiles of its distribution.
_BITS = 12
# Poisson quantiles are tabulated for means in steps of 1 / _STEPS_PER_ROW, up to _LARGEST_MEAN.
_STEPS_PER_ROW, _LARGEST_MEAN = 4, 64
# The next distribution in the table is the normal, which stands in for larger means.
_NORMAL = _STEPS_PER_ROW * _LARGEST_MEAN + 1


def seed_array(seed: int) -> Keys:
    """The user's seed, in the form that `mix` takes."""
    return np.array([seed % (1 << 64)], np.uint64)


def group_seeds(keys: pl.DataFrame, seed: int) -> Keys:
    """A seed for each group that follows from its keys, whatever other groups there are.

    `model` is left out, so that long and wide data are resampled alike.
    """
    named = keys.drop("model", strict=False)
    return mix(
        seed_array(seed), hash_rows(named if named.width else pl.DataFrame(height=len(keys)))
    )


@cache
def _quantiles() -> Floats:
    """The quantiles of each tabulated distribution, one distribution after the other."""
    levels = (np.arange(1 << _BITS) + 0.5) / (1 << _BITS)
    means = np.arange(_NORMAL)[:, None] / _STEPS_PER_ROW
    # The chance of 0 is exp(-mean), and that of k is that of k - 1 times mean / k.
    factors = np.hstack([np.exp(-means), means / np.arange(1, 3 * _LARGEST_MEAN)])
    cumulative = np.cumsum(np.cumprod(factors, axis=1), axis=1)
    normal = list(map(NormalDist().inv_cdf, levels))
    return np.array([*(np.searchsorted(row, levels) for row in cumulative), normal]).ravel()


class Units:
    """Units with their total `weight` and, for sampling weights, their sum of `squares`.

    A draw has the mean `weight` and the variance `squares`. It is exactly the bootstrap's where
    a unit's rows weigh the same, as they do with no weights or with frequency weights.
    """

    def __init__(self, ids: Keys, weight: Floats, squares: Floats | None) -> None:
        squares = weight if squares is None else squares
        rows = weight * np.divide(weight, squares, out=np.zeros_like(weight), where=squares > 0)
        # The offset keeps round numbers of rows off the edges, where rounding would decide.
        distribution = np.minimum(np.floor(rows * _STEPS_PER_ROW + 0.500001), _NORMAL)
        distribution[(distribution == 0) & (weight > 0)] = 1
        is_normal = distribution == _NORMAL
        self._ids = ids | 1
        self._offsets = distribution.astype(np.uint64) << _BITS
        self._weightless = not weight.any()
        # A draw is a number of rows, and the scale is what one of them weighs.
        mean = np.where(is_normal, rows, distribution / _STEPS_PER_ROW)
        scale = np.divide(weight, mean, out=np.ones_like(weight), where=mean > 0)
        self._scale = None if (scale == 1).all() else scale
        self._normal = None
        if is_normal.any():
            self._normal = np.where(is_normal, rows, 0.0), np.where(is_normal, np.sqrt(rows), 1.0)

    def draw(self, resamples: range) -> Floats:
        """Each unit's weight (columns) in each resample (rows)."""
        if self._weightless:
            return np.zeros((len(resamples), len(self._ids)))
        # The top bits of the product of two random odd numbers are a hash of both
        # (Dietzfelbinger et al. 1997), at the cost of one multiplication.
        index: Array = np.multiply.outer(mix(np.array(resamples)) | 1, self._ids)
        index >>= 64 - _BITS
        index += self._offsets
        weights: Floats = _quantiles().take(index.view(np.int64), mode="clip")
        if self._normal is not None:
            mean, deviation = self._normal
            weights *= deviation
            weights += mean
            np.rint(weights, out=weights)
        if self._scale is not None:
            weights *= self._scale
        return weights
