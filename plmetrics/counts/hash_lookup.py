"""Looking many values up among a few by their bits, several times faster than a join."""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import SPAN, Array, Ints, in_pieces

# The table must stay in the processor's cache, and have room enough that few values collide.
_MOST_VALUES, _MOST_SLOT_BITS, _SPARE_BITS = 1 << 14, 19, 7
_LEAST_ROWS = 8 * SPAN
# Arrow holds text of up to this many bytes, with its length, in two 64-bit words.
_INLINE_BYTES = 12
_NUMBERS = (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64, pl.Float32, pl.Float64)
# Odd multipliers for a value's two words. The pair that makes the fewest collisions is used.
_MULTIPLIERS = np.array(
    [
        [0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F],
        [0xD6E8FEB86659FD93, 0xA0761D6478BD642F],
        [0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3],
    ],
    np.uint64,
)


def look_up(column: pl.Series, values: pl.Series) -> tuple[Ints, Ints] | None:
    """Give each row's place among distinct values, and the rows whose place is still unknown.

    Values share the slots of a table with no second choice, so a few that are there go unfound.
    There is no result where a join would do better.
    """
    values = values.drop_nulls().rechunk()
    if len(column) < _LEAST_ROWS or not 0 < len(values) <= _MOST_VALUES or not _fit_words(values):
        return None
    known = _words(values)
    bits = min(len(values).bit_length() + _SPARE_BITS, _MOST_SLOT_BITS)
    multipliers = max(_MULTIPLIERS, key=lambda pair: len(np.unique(_slots(known, pair, bits))))
    table = np.zeros(1 << bits, np.intp)
    table[_slots(known, multipliers, bits)] = np.arange(len(known))
    known_words = np.ascontiguousarray(known.T)
    places = np.empty(len(column), np.uint32)

    def find(span: slice, words: Array) -> Ints:
        places[span] = found = table.take(_slots(words, multipliers, bits), mode="clip")
        wrong = known_words[0].take(found, mode="clip") != words[:, 0]
        if len(known_words) > 1:
            wrong |= known_words[1].take(found, mode="clip") != words[:, 1]
        return np.flatnonzero(wrong) + int(span.start)

    unknown = in_pieces(map(_words, filter(len, column.get_chunks())), find)
    if column.has_nulls():
        unknown.append(column.is_null().arg_true().to_numpy())
    return places, np.concatenate(unknown)


def _fit_words(values: pl.Series) -> bool:
    if values.dtype == pl.String:
        return not (values.str.len_bytes() > _INLINE_BYTES).any()
    return values.to_physical().dtype in _NUMBERS


def _words(chunk: pl.Series) -> Array:
    """A row of unsigned integers for each value. Equal rows mean equal values."""
    if chunk.dtype == pl.String:
        views = chunk.to_arrow(compat_level=pl.CompatLevel.newest())
        words = np.frombuffer(views.buffers()[1], np.uint64).reshape(-1, 2)
        return words[views.offset : views.offset + len(views)]
    numbers = chunk.to_physical().fill_null(0).to_numpy()
    return numbers.view(f"u{numbers.itemsize}")[:, None]


def _slots(words: Array, multipliers: Array, bits: int) -> Ints:
    """Multiply-shift hashing (Dietzfelbinger et al. 1997): the leading bits of a product."""
    product = words[:, 0] * multipliers[0]
    if words.shape[1] > 1:
        product += words[:, 1] * multipliers[1]
    product >>= 64 - bits
    slots: Ints = product.view(np.int64)
    return slots
