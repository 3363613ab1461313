"""Sorting integers as fast as this processor allows."""

from collections.abc import Callable
from functools import cache
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plmetrics.execution.arrays import SPAN, Array, Ints, filled, parallel_map
from plmetrics.execution.threads import cores

Key = TypeVar("Key", np.uint32, np.uint64)

# Fewer keys than this are not worth a second thread.
_FEW = 4 * SPAN
# One call of NumPy's sort cannot be interrupted, so it gets about a quarter second's worth.
_LONGEST_PIECE = 1 << 24
# Integers below this, read as Float64, are finite and in the same order.
_INFINITY_BITS = 0x7FF << 52


@cache
def _numpy_sorts_faster() -> bool:
    """Whether NumPy's vectorised sort beats Polars'.

    It is twice as fast on most processors, but several times slower on some with AVX-512, and
    only a trial tells them apart.
    """
    scrambled = np.arange(SPAN // 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)

    def best_time(sort: Callable[[], object]) -> float:
        times = []
        for _ in range(3):
            start = perf_counter()
            sort()
            times.append(perf_counter() - start)
        return min(times)

    return best_time(lambda: np.sort(scrambled)) < best_time(pl.Series(scrambled).sort)


def sort_keys(keys: NDArray[Key], leading: Ints | None = None) -> NDArray[Key]:
    """Sort integers, reusing their memory where possible.

    `leading` is the field in their highest bits. If that ascends already, its runs are sorted
    apart, in the cache.
    """
    if len(keys) < _FEW:
        keys.sort()
        return keys
    if not _numpy_sorts_faster():
        return pl.Series(keys).sort().to_numpy(writable=True)
    pieces = [keys] if leading is None else _sorted_runs(keys, leading)
    # Halving around the median is a step that quicksort takes anyway, and leaves independent work.
    while len(pieces[0]) >= _FEW and (len(pieces) < cores() or len(pieces[0]) > _LONGEST_PIECE):
        parallel_map(lambda piece: piece.partition(len(piece) // 2), pieces, 2 * len(keys))
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    parallel_map(_sort_in_place, pieces, 2 * len(keys))
    return keys


def _sort_in_place(keys: Array) -> None:
    """Processors compare floats faster than 64-bit integers, so sort as those where it is safe."""
    # Small integers read as subnormal floats, which some libraries make the processor take for 0.
    has_subnormals = np.array([1], np.uint64).view(np.float64)[0] > 0
    if keys.itemsize == 8 and has_subnormals and keys.max() < _INFINITY_BITS:
        keys = keys.view(np.float64)
    keys.sort()


def _sorted_runs(keys: Array, leading: Ints) -> list[Array]:
    """Split keys into short runs that are in order among themselves, or else leave them whole."""
    if not (_ascends(leading[:: SPAN // 64]) and _ascends(leading)):
        return [keys]
    starts = np.unique(np.searchsorted(leading, leading[:: SPAN // 4]))
    runs = np.split(keys, starts[1:])
    return runs if max(map(len, runs)) < len(keys) // 8 else [keys]


def _ascends(values: Ints) -> bool:
    return bool((values[:-1] <= values[1:]).all())


def by_part(part: Ints, parts: int) -> tuple[Ints, Ints]:
    """Order rows stably by their parts, and say where each part starts and the last ends.

    Sorting the integers `part | row index` is several times faster than an `argsort`.
    """
    row_bits = len(part).bit_length()
    dtype: Any = np.uint32 if parts << row_bits < 1 << 32 else np.uint64

    def packed(span: slice) -> Ints:
        keys: Ints = np.left_shift(part[span], row_bits, dtype=dtype, casting="unsafe")
        keys |= np.arange(span.start, span.stop, dtype=dtype)
        return keys

    keys = sort_keys(filled(len(part), dtype, packed))
    bounds: Ints = np.searchsorted(keys, np.arange(parts + 1, dtype=dtype) << row_bits)
    return np.bitwise_and(keys, (1 << row_bits) - 1, out=keys), bounds
