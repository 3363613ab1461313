"""Poisson bootstrap weights that depend only on the seed and on what is being weighted.

A unit is a set of rows that no metric tells apart. Its k rows' Poisson(1) weights add up to one
Poisson(k) draw, so resampling costs per unit, not per row. Each draw is a hash of the unit's
identity and the resample's number: no order of rows or split into tasks can change it.
"""

import zlib
from functools import cache
from statistics import NormalDist

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Array, Floats, Keys

_BITS = 12
# Poisson quantiles are tabulated for means in steps of 1 / _PER_ROW up to _LARGEST.
_PER_ROW, _LARGEST = 4, 64
_NORMAL = _PER_ROW * _LARGEST + 1


def mix(*values: Array) -> Keys:
    """Hash arrays of integers together, with SplitMix64's finaliser."""
    state: Array = np.zeros(1, np.uint64)
    for value in values:
        state = state + value.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state = state ^ (state >> 31)
    return state


def salts(keys: pl.DataFrame, seed: int) -> Keys:
    """A number for each group that follows from its keys, whatever other groups there are.

    Polars' own hash is not used because it changes between versions. `model` is left out, so
    that long and wide data are resampled alike.
    """
    groups, keys = keys.height, keys.drop("model", strict=False)
    rows = keys.rows() if keys.width else [()] * groups
    checksums = np.array([zlib.crc32(repr(row).encode()) for row in rows])
    return mix(np.array([seed % (1 << 64)], np.uint64), checksums)


@cache
def _quantiles() -> Floats:
    """Rows of evenly spaced quantiles: of each tabulated Poisson, and then of the normal."""
    levels = (np.arange(1 << _BITS) + 0.5) / (1 << _BITS)
    means = np.arange(_NORMAL)[:, None] / _PER_ROW
    ratios = np.hstack([np.exp(-means), means / np.arange(1, 3 * _LARGEST)])
    cumulative = np.cumsum(np.cumprod(ratios, axis=1), axis=1)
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
        level = np.minimum(np.floor(rows * _PER_ROW + 0.500001), _NORMAL)
        level[(level == 0) & (weight > 0)] = 1
        large = level == _NORMAL
        self._ids, self._offsets = ids | 1, level.astype(np.uint64) << _BITS
        self._empty = not weight.any()
        # A draw is a number of rows, and the scale is what one of them weighs.
        drawn = np.where(large, rows, level / _PER_ROW)
        scale = np.divide(weight, drawn, out=np.ones_like(weight), where=drawn > 0)
        self._scale = None if (scale == 1).all() else scale
        self._normal = None
        if large.any():
            self._normal = np.where(large, rows, 0.0), np.where(large, np.sqrt(rows), 1.0)

    def draw(self, resamples: range) -> Floats:
        """Each unit's weight (columns) in each resample (rows)."""
        if self._empty:
            return np.zeros((len(resamples), len(self._ids)))
        index = np.multiply.outer(mix(np.array(resamples)) | 1, self._ids)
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
