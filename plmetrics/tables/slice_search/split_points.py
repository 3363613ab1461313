"""Where to split a numeric or temporal feature into bins."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Array
from plmetrics.tables.slice_search.quantiles import Distribution
from plmetrics.tables.slice_search.sql import ticks_per_second

# A split point may move by this share of a bin's rows to reach a round number.
_LEEWAY = 0.025
_ROUND_SECONDS = (86_400, 3600, 60, 1)


def as_sortable(feature: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A feature as finite numbers that NumPy can sort."""
    if dtype.is_temporal():
        return feature.to_physical()
    if dtype.is_float():
        narrow = dtype != pl.Float64
        largest = float(np.finfo(np.float32 if narrow else np.float64).max)
        return feature.cast(pl.Float32 if narrow else pl.Float64).clip(-largest, largest)
    return feature.cast(pl.Float64) if dtype in (pl.Decimal, pl.Int128, pl.UInt128) else feature


def as_fractions(values: Array) -> list[Fraction]:
    """Numbers as they are printed, so that the Float32 0.1 is one tenth."""
    return [Fraction(str(value)) for value in values]


def quantile_splits(distribution: Distribution, bins: int, dtype: pl.DataType) -> list[Fraction]:
    """Round numbers near the quantiles. Each is the least value of the bin above it."""
    bin_size = distribution.cases / bins
    ranks = np.arange(1, bins) * bin_size
    window = np.concatenate([ranks - _LEEWAY * bin_size, ranks + _LEEWAY * bin_size])
    lows, highs = np.split(distribution.value_after(window), 2)

    # Where one value fills the window, the split goes to the nearer end of that value's rows,
    # unless no row lies beyond that end.
    before = distribution.cases_up_to(lows, inclusive=False)
    through = distribution.cases_up_to(lows)
    end_is_nearer = (through - ranks < ranks - before) & (through < distribution.cases)
    after_tie = (lows == highs) & (end_is_nearer | (before == 0))
    if after_tie.any():
        highs[after_tie] = distribution.value_after(through[after_tie])

    windows = zip(as_fractions(lows), as_fractions(highs), strict=True)
    return sorted({_roundest(low, high, dtype) for low, high in windows})


def _roundest(low: Fraction, high: Fraction, dtype: pl.DataType) -> Fraction:
    """The roundest number above `low` and up to `high`, or else `high`."""
    if low < high:
        for step in _round_steps(max(abs(low), abs(high)), dtype):
            nearest = round((low + high) / 2 / step) * step
            if low < nearest <= high:
                return nearest
    return high


def _round_steps(size: Fraction, dtype: pl.DataType) -> Iterator[Fraction]:
    """The spacings of round values of about some size, from the widest on."""
    if (per_second := ticks_per_second(dtype)) is not None:
        yield from (Fraction(seconds * per_second) for seconds in _ROUND_SECONDS)
    elif dtype.is_numeric():
        widest = math.ceil(math.log10(size))
        # A Float64 has 17 digits.
        narrowest = 0 if dtype.is_integer() else widest - 17
        for exponent in range(widest, narrowest - 1, -1):
            yield Fraction(10) ** exponent
