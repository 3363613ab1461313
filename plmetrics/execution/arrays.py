"""Steps on NumPy arrays that use every core, a cache-sized span at a time."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from plmetrics.execution.threads import map_arrays

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
Item = TypeVar("Item")
Result = TypeVar("Result")

# Rows whose temporaries stay in the processor's cache.
SPAN = 1 << 16
# A thread is worth waking for this many rows. Past a few threads, they mostly wait for the GIL.
_ROWS_PER_THREAD, _MOST_THREADS = 4 * SPAN, 8


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """Map over items that hold `rows` rows in all, in parallel if those are many."""
    return map_arrays(work, items, min(rows // _ROWS_PER_THREAD, _MOST_THREADS))


def in_spans(length: int, work: Callable[[slice], Result], size: int = SPAN) -> list[Result]:
    """Call `work` on consecutive slices of `range(length)`, in parallel."""
    if 0 < length <= size:  # Small jobs take many such steps, and notice the cost of the rest.
        return [work(slice(0, length))]
    spans = [slice(start, min(start + size, length)) for start in range(0, length, size)]
    return parallel_map(work, spans, length)


def in_pieces(chunks: Iterable[Array], work: Callable[[slice, Array], Result]) -> list[Result]:
    """Like `in_spans`, for a column's chunks: `work` gets where a piece lies, and the piece."""
    pieces, done = [], 0
    for chunk in chunks:
        for start in range(0, len(chunk), SPAN):
            piece = chunk[start : start + SPAN]
            pieces.append((slice(done, done + len(piece)), piece))
            done += len(piece)
    return parallel_map(lambda placed: work(*placed), pieces, done)


def chunks_of(column: pl.Series) -> list[Array]:
    """A column of numbers without nulls as arrays, with no copy unless its chunks are tiny."""
    if column.n_chunks() == 1 or column.n_chunks() > len(column) // (SPAN // 4):
        return [column.to_numpy()]
    return [chunk.to_numpy() for chunk in column.get_chunks()]


def filled(length: int, dtype: DTypeLike, values: Callable[[slice], ArrayLike]) -> Array:
    """Make an array from the values of each of its spans."""
    out = np.empty(length, dtype)

    def fill(span: slice) -> None:
        out[span] = values(span)

    in_spans(length, fill)
    return out


def take(values: Array, indices: Ints) -> Array:
    """Return `values[indices]` for indices that are known to be in bounds."""
    out = np.empty(len(indices), values.dtype)
    # With its default mode, `take` works in a buffer in case it has to raise.
    in_spans(len(indices), lambda span: values.take(indices[span], out=out[span], mode="clip"))
    return out


def extremes(*chunks: Array) -> Array:
    """The least and the greatest value, or zeros if there are none."""
    if len(chunks) == 1 and 0 < len(chunks[0]) <= SPAN:
        return np.array([chunks[0].min(), chunks[0].max()])
    found = in_pieces(chunks, lambda _, piece: (piece.min(), piece.max())) or [(0, 0)]
    least, greatest = zip(*found, strict=True)
    return np.array([min(least), max(greatest)], chunks[0].dtype)


def as_bools(column: pl.Series) -> Bools:
    """A Boolean column without nulls as an array. Polars' own way is slow on many rows."""
    if len(column) < 8 * SPAN:
        return column.to_numpy()
    bits = column.to_arrow()
    flags = np.unpackbits(np.frombuffer(bits.buffers()[1], np.uint8), bitorder="little")
    return flags[bits.offset : bits.offset + len(bits)].view(np.bool_)
