"""NumPy primitives that use every core. They never call Polars from their own threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
T = TypeVar("T")
R = TypeVar("R")

# Rows whose temporaries stay in the processor's cache.
SPAN = 1 << 16
# So many floats can be added one by one with a relative error well below 1e-12.
_PLAIN_SUM = 1 << 14


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(pl.thread_pool_size(), thread_name_prefix="plmetrics")


def each(work: Callable[[T], R], items: Sequence[T], rows: int) -> list[R]:
    """Map over items that hold `rows` rows in all, in parallel if those are many."""
    threads = min(pl.thread_pool_size(), len(items), rows // (4 * SPAN), 8)
    if threads <= 1:
        return [work(item) for item in items]
    bounds = pairwise(len(items) * thread // threads for thread in range(threads + 1))
    shares = _pool().map(lambda own: [work(item) for item in items[slice(*own)]], bounds)
    return [result for share in shares for result in share]


def in_spans(length: int, work: Callable[[slice], R], size: int = SPAN) -> list[R]:
    """Call `work` on consecutive cache-sized slices of `range(length)`, in parallel."""
    return each(work, [slice(at, min(at + size, length)) for at in range(0, length, size)], length)


def filled(length: int, dtype: DTypeLike, values: Callable[[slice], ArrayLike]) -> Array:
    """Make an array from the values of each of its spans."""
    out = np.empty(length, dtype)
    in_spans(length, lambda span: out.__setitem__(span, values(span)))
    return out


def take(values: Array, at: Ints) -> Array:
    """Return `values[at]` for indices that are known to be in bounds."""
    out = np.empty(len(at), values.dtype)
    in_spans(len(at), lambda span: values.take(at[span], out=out[span], mode="clip"))
    return out


def extremes(values: Array) -> Array:
    """The least and the greatest value, which are NaN if any is, and 0 if there are none."""
    if len(values) > 2 * SPAN:
        values = np.concatenate(in_spans(len(values), lambda own: extremes(values[own]), 2 * SPAN))
    return np.array([values.min(), values.max()] if len(values) else [0, 0], values.dtype)


def as_bools(column: pl.Series) -> Bools:
    """A Boolean column without nulls as an array. Polars' own way is slow on many rows."""
    if len(column) < 8 * SPAN:
        return column.to_numpy()
    bits = column.to_arrow()
    flags = np.unpackbits(np.frombuffer(bits.buffers()[1], np.uint8), bitorder="little")
    return flags[bits.offset : bits.offset + len(bits)].view(np.bool_)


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
        each(lambda piece: piece.partition(len(piece) // 2), pieces, 2 * len(keys))
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    each(np.ndarray.sort, pieces, 2 * len(keys))
    return keys


def lengths(starts: Ints, total: int) -> Ints:
    """The length of each run, from where the runs start and where the last one ends."""
    out = np.empty(len(starts), np.int64)
    np.subtract(starts[1:], starts[:-1], out=out[:-1])
    out[-1:] = total - starts[-1:]
    return out


def run_numbers(sizes: Ints) -> Ints:
    """For runs of the given sizes, the number of the run that each item is in."""
    if len(sizes) == 1:
        return np.zeros(sizes[0], np.uint32)  # This takes no memory until it is written to.
    return np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)


def run_sums(values: Floats, starts: Ints, sizes: Ints | None = None) -> Floats:
    """Sum ascending runs, which may be empty, along the last axis. By default they adjoin."""
    counts = lengths(starts, values.shape[-1]) if sizes is None else sizes
    out = np.zeros((*values.shape[:-1], len(starts)))

    def add(span: slice) -> None:
        first, size, own = starts[span], counts[span], out[..., span]
        if size.any():
            np.multiply(values.take(first, axis=-1, mode="clip"), size == 1, out=own)
        if len(long := np.flatnonzero(size > 1)):
            edges = np.stack([first[long], first[long] + size[long]], axis=-1).ravel()
            own[..., long] = np.add.reduceat(values[..., : edges[-1]], edges[:-1], axis=-1)[
                ..., ::2
            ]

    in_spans(len(starts), add)
    return out


def running_sums(values: Floats, starts: Ints, *, whole: bool = False) -> Floats:
    """Accumulate non-negative values within non-empty runs, with no build-up of rounding."""
    if len(values) <= SPAN:
        return _running_sums(values, starts, whole=whole).astype(np.float64, copy=False)
    # Each span is accumulated alone, after what the run that it starts in has come to so far.
    cuts = np.arange(0, len(values), SPAN)
    first, stop = np.searchsorted(starts, cuts, side="right"), np.searchsorted(starts, cuts + SPAN)
    opened = np.maximum(starts[stop - 1], cuts)
    tails = run_sums(values, opened, np.minimum(cuts + SPAN, len(values)) - opened)
    carried = _running_sums(tails, np.flatnonzero(starts[stop - 1] >= cuts), whole=whole)

    def accumulate(span: slice) -> Array:
        index = span.start // SPAN
        inner = np.append(span.start, starts[first[index] : stop[index]]) - span.start
        sums = _running_sums(values[span], inner, whole=whole)
        if starts[first[index] - 1] < span.start:
            sums[: inner[1] if len(inner) > 1 else None] += carried[index - 1]
        return sums

    return filled(len(values), np.float64, accumulate)


def _running_sums(values: Floats, starts: Ints, *, whole: bool) -> Array:
    """Each value is split into a multiple of a tiny power of two, which adds exactly as an
    integer, and a remainder too small for its rounding to matter. `whole` numbers have none."""

    def restarted(parts: Ints) -> Ints:
        if len(starts) > 1:
            parts[starts[1:]] -= np.add.reduceat(parts, starts)[:-1]
        return np.cumsum(parts, out=parts)

    def spread(own: Floats) -> Floats:
        return own if len(starts) == 1 else np.repeat(own, lengths(starts, len(values)))

    if whole:
        return restarted(values.astype(np.int64))
    exponents = np.maximum(np.frexp(np.add.reduceat(values, starts))[1] - 62, -1022)
    scaled = values * spread(np.ldexp(1.0, -exponents))
    multiples = scaled.astype(np.int64)
    scaled -= multiples
    sums = np.cumsum(scaled, out=scaled)
    if len(starts) > 1:
        sums -= spread(np.append(0.0, sums[starts[1:] - 1]))
    sums += restarted(multiples)
    sums *= spread(np.ldexp(1.0, exponents))
    return sums


def tally(
    length: int, cells: int, cell: Callable[[slice], Ints], weights: Sequence[Floats | None]
) -> Floats:
    """Sum each of `weights` (`None` counts rows) by the `cell` of each span's rows."""
    exact = all(own is None for own in weights)
    size = max(2 * SPAN if exact else _PLAIN_SUM, 8 * cells)

    def summed(at: Ints, values: Floats | None) -> Array:
        if values is None or size <= _PLAIN_SUM:
            return np.bincount(at, values, cells)
        # The leading bits of like values add up exactly, and the rest are too small to matter.
        leading = (values.view(np.int64) & -(1 << 30)).view(np.float64)
        return np.bincount(at, leading, cells) + np.bincount(at, values - leading, cells)

    def add(span: slice) -> list[Array]:
        at = cell(span).astype(np.intp, copy=False)
        return [summed(at, None if own is None else own[span]) for own in weights]

    totals = np.zeros((len(weights), cells))
    for sums in in_spans(length, add, size):
        totals += sums
    return totals
