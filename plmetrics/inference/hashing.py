"""Hashes of keys that are the same in every process and every version of Polars.

Resamples are seeded from them, and clusters are told apart by them. Polars' own `hash` changes
between its versions, and for nested Categoricals between processes.
"""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Array, Ints, Keys, filled

_NULL = np.uint64(0xA0761D6478BD642F)  # Arbitrary.
# For a word of which 0 to 8 bytes belong to a string, the mask that keeps those.
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def mix(*values: Array) -> Keys:
    """Hash arrays of integers together, with SplitMix64's finaliser (Steele et al. 2014).

    The hash of one array is one-to-one, so distinct integers never collide.
    """
    state: Array = np.zeros(1, np.uint64)
    for value in values:
        state = state + value.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state = state ^ (state >> 31)
    return state


def hash_rows(frame: pl.DataFrame) -> Keys:
    """Hash each row of a frame, which may have no columns."""
    return mix(np.zeros(frame.height, np.uint64), *map(hash_values, frame.get_columns()))


def hash_values(column: pl.Series) -> Keys:
    """Hash each value of any dtype. Values that `group_by` takes as equal hash alike."""
    hashes = _hash_present(column)
    if column.has_nulls():
        return np.where(column.is_null().to_numpy(), _NULL, hashes)
    return hashes


def _hash_present(column: pl.Series) -> Keys:
    """Hash the values that are not null, and give anything for the others."""
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        return hash_rows(column.struct.unnest())
    if isinstance(dtype, pl.Array):
        return _hash_lists(column.arr.to_list())
    if isinstance(dtype, pl.List):
        return _hash_lists(column)
    if isinstance(dtype, pl.Binary):
        return _hash_bytes(column)
    if isinstance(
        dtype, pl.String | pl.Categorical | pl.Enum | pl.Decimal | pl.Int128 | pl.UInt128
    ):
        return _hash_bytes(column.cast(pl.String).cast(pl.Binary))
    if isinstance(dtype, pl.Null):
        return np.zeros(len(column), np.uint64)
    numbers = column.to_physical().fill_null(strategy="zero").to_numpy()
    if dtype.is_float():
        # Adding 0 turns -0.0 into 0.0, and every NaN gets the same bits.
        numbers = np.where(np.isnan(numbers), np.nan, numbers.astype(np.float64) + 0.0)
        numbers = numbers.view(np.uint64)
    return filled(len(numbers), np.uint64, lambda span: mix(numbers[span]))


def _hash_lists(column: pl.Series) -> Keys:
    lengths = column.list.len().fill_null(0).to_numpy().astype(np.int64)
    items = hash_values(column.filter(pl.Series(lengths > 0)).explode())
    return _hash_runs(items[: lengths.sum()], lengths)


def _hash_bytes(column: pl.Series) -> Keys:
    """Hash each string as a run of 8-byte words, the last one padded with zeros."""
    array = column.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offset_buffer, byte_buffer = array.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[array.offset :][: len(column) + 1]
    padded = np.concatenate([np.frombuffer(byte_buffer, np.uint8), np.zeros(8, np.uint8)])
    # Overlapping words, of which one starts at every byte.
    word_at = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))

    def hash_span(span: slice) -> Keys:
        starts, ends = offsets[:-1][span], offsets[1:][span]
        word_counts = (ends - starts + 7) // 8
        first_bytes = np.repeat(starts, word_counts) + 8 * _positions(word_counts)
        bytes_used = np.minimum(np.repeat(ends, word_counts) - first_bytes, 8)
        words = word_at[first_bytes] & _BYTE_MASKS[bytes_used]
        return mix(_hash_runs(words, word_counts), ends - starts)

    return filled(len(column), np.uint64, hash_span)


def _hash_runs(items: Keys, lengths: Ints) -> Keys:
    """Hash consecutive runs of items, as the sum of each item's hash with its place."""
    running = np.zeros(len(items) + 1, np.uint64)
    np.cumsum(mix(_positions(lengths), items), out=running[1:])
    ends = np.cumsum(lengths)
    sums: Keys = running[ends] - running[ends - lengths]
    return sums


def _positions(lengths: Ints) -> Ints:
    """For consecutive runs of these lengths, each item's place in its run."""
    positions: Ints = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return positions
