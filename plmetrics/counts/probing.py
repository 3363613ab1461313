"""Looking many values up among a few by their bits, several times faster than a join."""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import SPAN, Array, Ints, in_pieces

_MOST_VALUES = 1 << 14
# Arrow holds text of up to this many bytes, with its length, in two 64-bit words.
_INLINE = 12
_ODD = np.array(
    [
        [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F],
        [0xD6E8FEB86659FD93, 0xA0761D6478BD642F],
        [0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3],
    ],
    np.uint64,
)


def _words(chunk: pl.Series) -> Array:
    """A row of unsigned integers for each value. Equal rows mean equal values."""
    if chunk.dtype == pl.String:
        views = chunk.to_arrow(compat_level=pl.CompatLevel.newest())
        words = np.frombuffer(views.buffers()[1], np.uint64).reshape(-1, 2)
        return words[views.offset : views.offset + len(views)]
    values = chunk.to_physical().fill_null(0).to_numpy()
    return values.view(f"u{values.itemsize}")[:, None]


def _slots(words: Array, odd: Array, bits: int) -> Ints:
    mixed = words[:, 0] * odd[0]
    if words.shape[1] > 1:
        mixed += words[:, 1] * odd[1]
    mixed >>= 64 - bits
    slots: Ints = mixed.view(np.int64)
    return slots


def probe(column: pl.Series, values: pl.Series) -> tuple[Ints, Ints] | None:
    """Give each row's place among distinct values, and the rows whose place is still unknown.

    Values share the slots of a table with no second choice, so a few that are there go unfound.
    There is no result where a join would do better.
    """
    values = values.drop_nulls().rechunk()
    if len(column) < 8 * SPAN or not 0 < len(values) <= _MOST_VALUES:
        return None
    if values.dtype == pl.String:
        if (values.str.len_bytes() > _INLINE).any():
            return None
    elif values.to_physical().dtype not in (
        pl.Int32,
        pl.Int64,
        pl.UInt32,
        pl.UInt64,
        pl.Float32,
        pl.Float64,
    ):
        return None
    known, bits = _words(values), min(len(values).bit_length() + 7, 19)
    odd = max(_ODD, key=lambda own: len(np.unique(_slots(known, own, bits))))
    number = np.zeros(1 << bits, np.intp)
    number[_slots(known, odd, bits)] = np.arange(len(known))
    numbers, parts = np.empty(len(column), np.uint32), np.ascontiguousarray(known.T)

    def find(span: slice, words: Array) -> Ints:
        numbers[span] = found = number.take(_slots(words, odd, bits), mode="clip")
        wrong = parts[0].take(found, mode="clip") != words[:, 0]
        if len(parts) > 1:
            wrong |= parts[1].take(found, mode="clip") != words[:, 1]
        return np.flatnonzero(wrong) + int(span.start)

    missed = in_pieces(map(_words, filter(len, column.get_chunks())), find)
    if column.has_nulls():
        missed.append(column.is_null().arg_true().to_numpy())
    return numbers, np.concatenate(missed)
