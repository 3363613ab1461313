"""NumPy primitives that use every core. They never call Polars from their own threads."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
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


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(pl.thread_pool_size(), thread_name_prefix="plmetrics")


_THREAD = threading.local()


def work_alone() -> None:
    """Keep this thread's array work to itself, because the other cores have tasks of their own."""
    _THREAD.alone = True


def cores() -> int:
    """The number of cores that this thread may use."""
    return 1 if hasattr(_THREAD, "alone") else pl.thread_pool_size()


def parallel_map(work: Callable[[T], R], items: Sequence[T], rows: int) -> list[R]:
    """Map over items that hold `rows` rows in all, in parallel if those are many."""
    threads = min(cores(), len(items), rows // (4 * SPAN), 8)
    if threads <= 1:
        return [work(item) for item in items]
    bounds = pairwise(len(items) * thread // threads for thread in range(threads + 1))
    shares = _pool().map(lambda own: [work(item) for item in items[slice(*own)]], bounds)
    return [result for share in shares for result in share]


def in_spans(length: int, work: Callable[[slice], R], size: int = SPAN) -> list[R]:
    """Call `work` on consecutive cache-sized slices of `range(length)`, in parallel."""
    return parallel_map(
        work, [slice(at, min(at + size, length)) for at in range(0, length, size)], length
    )


def in_pieces(chunks: Iterable[Array], work: Callable[[slice, Array], R]) -> list[R]:
    """Like `in_spans`, for a column's chunks: `work` gets where a piece lies, and the piece."""
    pieces, done = [], 0
    for chunk in chunks:
        for at in range(0, len(chunk), 2 * SPAN):
            piece = chunk[at : at + 2 * SPAN]
            pieces.append((slice(done, done + len(piece)), piece))
            done += len(piece)
    return parallel_map(lambda own: work(*own), pieces, done)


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


def extremes(*chunks: Array) -> Array:
    """The least and the greatest value, or zeros if there are none."""
    found = in_pieces(chunks, lambda _, piece: (piece.min(), piece.max())) or [(0, 0)]
    return np.array([min(own for own, _ in found), max(own for _, own in found)], chunks[0].dtype)


def as_bools(column: pl.Series) -> Bools:
    """A Boolean column without nulls as an array. Polars' own way is slow on many rows."""
    if len(column) < 8 * SPAN:
        return column.to_numpy()
    bits = column.to_arrow()
    flags = np.unpackbits(np.frombuffer(bits.buffers()[1], np.uint8), bitorder="little")
    return flags[bits.offset : bits.offset + len(bits)].view(np.bool_)
