"""NumPy primitives that use every core. They never call Polars from their own threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
T = TypeVar("T")

# Rows whose temporaries stay in the processor's cache.
SPAN = 1 << 16


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(pl.thread_pool_size(), thread_name_prefix="plmetrics")


def _each(work: Callable[[T], object], items: Iterable[T]) -> None:
    list(_pool().map(work, items))


def in_spans(length: int, work: Callable[[slice], object]) -> None:
    """Call `work` on consecutive cache-sized slices of `range(length)`, in parallel."""
    spans = [slice(start, min(start + SPAN, length)) for start in range(0, length, SPAN)]
    threads = min(pl.thread_pool_size(), len(spans) // 4, 8)

    def run(thread: int) -> None:
        for span in spans[len(spans) * thread // threads : len(spans) * (thread + 1) // threads]:
            work(span)

    if threads > 1:
        _each(run, range(threads))
    else:
        for span in spans:
            work(span)


def take(values: Array, at: Ints) -> Array:
    """Return `values[at]` for indices that are known to be in bounds."""
    out = np.empty(len(at), values.dtype)
    in_spans(len(at), lambda span: values.take(at[span], out=out[span], mode="clip"))
    return out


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


def sort_keys(keys: Keys) -> Keys:
    """Sort integers, reusing their memory where possible."""
    if len(keys) < 4 * SPAN:
        keys.sort()
        return keys
    if not _numpy_sorts_faster():
        return pl.Series(keys).sort().to_numpy()
    pieces = [keys]
    while len(pieces) < pl.thread_pool_size() and len(pieces[0]) >= 4 * SPAN:
        _each(lambda piece: piece.partition(len(piece) // 2), pieces)
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    _each(np.ndarray.sort, pieces)
    return keys


def lengths(starts: Ints, total: int) -> Ints:
    """The length of each run, from where the runs start and where the last one ends."""
    out = np.empty(len(starts), np.int64)
    np.subtract(starts[1:], starts[:-1], out=out[:-1])
    out[-1:] = total - starts[-1:]
    return out


def run_sums(values: Floats, starts: Ints) -> Floats:
    """Sum consecutive runs, which may be empty, along the last axis."""
    filled = np.flatnonzero(lengths(starts, values.shape[-1]))
    out = np.zeros((*values.shape[:-1], len(starts)))
    out[..., filled] = np.add.reduceat(values, starts[filled], axis=-1)
    return out


def running_sums(values: Floats, starts: Ints, *, whole: bool = False) -> Floats:
    """Accumulate non-negative values within non-empty runs, with no build-up of rounding.

    Each value is split into a multiple of a tiny power of two, which adds exactly as an
    integer, and a remainder too small for its rounding to matter. `whole` numbers need none
    of that.
    """

    def restarted(parts: Array) -> Array:
        if len(starts) == 1:
            return np.cumsum(parts)
        parts = parts.copy()
        parts[starts[1:]] -= np.add.reduceat(parts, starts)[:-1]
        return np.cumsum(parts, out=parts)

    if whole:
        return restarted(values)
    units = np.ldexp(1.0, np.maximum(np.frexp(np.add.reduceat(values, starts))[1] - 62, -1022))
    unit = units if len(starts) == 1 else np.repeat(units, lengths(starts, len(values)))
    remainder, multiples = np.modf(values / unit)
    remainders = np.cumsum(remainder)
    if len(starts) > 1:
        before = np.append(0.0, remainders[starts[1:] - 1])
        remainders -= np.repeat(before, lengths(starts, len(values)))
    sums: Floats = (restarted(multiples.astype(np.int64)) + remainders) * unit
    return sums
