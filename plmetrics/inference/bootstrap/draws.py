"""Poisson bootstrap weights that depend only on the seed and on what is being weighted.

A unit is a set of rows that no metric tells apart. Its k rows' Poisson(1) weights add up to one
Poisson(k) draw, so resampling costs per unit, not per row. Each draw is a hash of the unit's
identity and the resample's number: no order of rows or split into tasks can change it.
"""

from functools import cache, lru_cache
from statistics import NormalDist

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Array, Floats, Ints, Keys
from plmetrics.inference.hashing import hash_rows, mix

# How many resamples share one look-up in `Units.draw_rows`.
LANES = 16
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


@cache
def _lane_tables() -> tuple[Ints, Floats]:
    """The numbers of the quantiles, shuffled anew in each column, and their Poisson(1) values.

    A random row of these is a draw for each of `LANES` resamples at once. Within a resample the
    units' draws are independent and have the right distribution, as if each were made alone.
    """
    hashes = mix(np.arange(LANES << _BITS)).reshape(-1, LANES)
    shuffled = np.argsort(hashes, axis=0)
    return shuffled, _quantiles()[(_STEPS_PER_ROW << _BITS) + shuffled]


def _hashed(ids: Keys, numbers: range) -> Ints:
    """A number of `_BITS` for each of some `numbers` (rows) and odd `ids` (columns).

    The top bits of the product of two random odd numbers are a hash of both (Dietzfelbinger et
    al. 1997), at the cost of one multiplication.
    """
    products: Array = np.multiply.outer(_multipliers(numbers), ids)
    products >>= 64 - _BITS
    return products.view(np.int64)


@lru_cache(maxsize=16)
def _multipliers(numbers: range) -> Keys:
    return mix(np.array(numbers)) | np.uint64(1)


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
        self._ids = ids | np.uint64(1)
        self._offsets = distribution.astype(np.int64) << _BITS
        self._is_weightless = not weight.any()
        self._is_not_one_row = distribution != _STEPS_PER_ROW
        # A draw is a number of rows, and the scale is what one of them weighs.
        mean = np.where(is_normal, rows, distribution / _STEPS_PER_ROW)
        scale = np.divide(weight, mean, out=np.ones_like(weight), where=mean > 0)
        self._scale = None if (scale == 1).all() else scale
        self._normal = None
        if is_normal.any():
            self._normal = np.where(is_normal, rows, 0.0), np.where(is_normal, np.sqrt(rows), 1.0)

    def __len__(self) -> int:
        return len(self._ids)

    def draw(self, resamples: range) -> Floats:
        """Each unit's weight (columns) in each resample (rows)."""
        if self._is_weightless:
            return np.zeros((len(resamples), len(self)))
        weights = self._rows_at(_hashed(self._ids, resamples), slice(None))
        if self._scale is not None:
            weights *= self._scale
        return weights

    def draw_rows(self, block: slice, resamples: range) -> Floats:
        """How many rows each of a block of units (rows) has in each resample (columns).

        These are other draws than those of `draw`, and much faster where most units are one row.
        """
        shuffled, one_row = _lane_tables()
        picks = _hashed(
            self._ids[block], range(resamples[0] // LANES, resamples[-1] // LANES + 1)
        ).T
        rows = one_row.take(picks, axis=0, mode="clip").reshape(len(picks), -1)
        if len(others := np.flatnonzero(self._is_not_one_row[block])):
            quantiles = shuffled.take(picks[others], axis=0).reshape(len(others), -1)
            rows[others] = self._rows_at(quantiles.T, block.start + others).T
        first_lane = resamples[0] % LANES
        return rows[:, first_lane : first_lane + len(resamples)]

    def row_weights(self, factor: Floats | None) -> Floats | None:
        """What one row of each unit weighs, times any `factor`. `None` stands for 1."""
        if factor is None or self._scale is None:
            return self._scale if factor is None else factor
        return self._scale * factor

    def _rows_at(self, quantiles: Ints, units: slice | Ints) -> Floats:
        """The rows of some units (columns) at these numbers of quantiles, which are overwritten."""
        quantiles += self._offsets[units]
        rows: Floats = _quantiles().take(quantiles, mode="clip")
        if self._normal is not None:
            mean, deviation = self._normal
            rows *= deviation[units]
            rows += mean[units]
            np.rint(rows, out=rows)
        return rows
