"""Sorting integers as fast as this processor allows."""

from collections.abc import Callable
from functools import cache
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plmetrics.execution.arrays import SPAN, Array, Ints, cores, filled, parallel_map

Key = TypeVar("Key", np.uint32, np.uint64)


@cache
def _numpy_sorts_faster() -> bool:
    """NumPy's vectorised sort is twice as fast as Polars' on most processors, but on some
    with AVX-512 it is several times slower, and only a trial tells them apart."""
    keys = np.arange(SPAN // 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)

    def seconds(sort: Callable[[], object]) -> float:
        start = perf_counter()
        sort()
        return perf_counter() - start

    sorts = (lambda: np.sort(keys), pl.Series(keys).sort)
    numpy, polars = (min(seconds(sort) for _ in range(3)) for sort in sorts)
    return numpy < polars


def sort_keys(keys: NDArray[Key], leading: Ints | None = None) -> NDArray[Key]:
    """Sort integers, reusing their memory where possible.

    If their `leading` bits ascend already, runs of those are sorted apart, in the cache.
    """
    if len(keys) < 4 * SPAN:
        keys.sort()
        return keys
    if not _numpy_sorts_faster():
        return pl.Series(keys).sort().to_numpy(writable=True)
    pieces = [keys]
    if leading is not None and _ascends(leading[:: SPAN // 64]) and _ascends(leading):
        runs = np.split(keys, np.unique(np.searchsorted(leading, leading[:: SPAN // 4]))[1:])
        if max(map(len, runs)) < len(keys) // 8:
            pieces = runs
    while len(pieces) < cores() and len(pieces[0]) >= 4 * SPAN:
        parallel_map(lambda piece: piece.partition(len(piece) // 2), pieces, 2 * len(keys))
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    parallel_map(np.ndarray.sort, pieces, 2 * len(keys))
    return keys


def reached(edges: Array, values: Array) -> Ints:
    """How many ascending edges each value reaches: a binary search with no branch to mispredict."""
    count = np.zeros(len(values), np.intp)
    for bit in reversed(range(len(edges).bit_length())):
        count += (values >= edges.take(count + ((1 << bit) - 1), mode="clip")) * (1 << bit)
    return np.minimum(count, len(edges), out=count)


def _ascends(values: Ints) -> bool:
    return bool((values[:-1] <= values[1:]).all())


def by_part(part: Ints, parts: int) -> tuple[Ints, Ints]:
    """Order rows stably by their parts, and say where each part starts and the last ends."""
    bits = len(part).bit_length()
    dtype: Any = np.uint32 if parts << bits < 1 << 32 else np.uint64

    def key(span: slice) -> Ints:
        keys: Ints = np.left_shift(part[span], bits, dtype=dtype, casting="unsafe")
        keys |= np.arange(span.start, span.stop, dtype=dtype)
        return keys

    keys = sort_keys(filled(len(part), dtype, key))
    bounds: Ints = np.searchsorted(keys, np.arange(parts + 1, dtype=dtype) << bits)
    return np.bitwise_and(keys, (1 << bits) - 1, out=keys), bounds
