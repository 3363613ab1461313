"""Ranking rows by group and score with one sort of 64-bit integers.

A row's key is `group | score | label | row number`. Where the score's bits do not all fit, the
key holds the leading ones, and the few rows that those fail to tell apart are ranked again on
the rest. The order is therefore exact for any score.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Array, Bools, Ints, Keys, extremes, in_spans, take
from plmetrics.execution.sorting import sort_keys
from plmetrics.execution.sums import run_lengths, run_numbers


@dataclass(frozen=True)
class Order:
    """Rows by group, then by descending score, with negatives first among equal scores."""

    label: Bools
    tied: Bools  # Whether a row has the group and the score of the next.
    ends: Ints  # Where each group's rows end.
    rows: Ints | None  # Where each row came from, if that was asked for.


def _numbers(score: pl.Series) -> Array:
    """The scores as machine numbers in the same order."""
    if score.dtype in (pl.Decimal, pl.Int128, pl.UInt128):
        score = score.to_physical()
        narrow = score.cast(pl.Int64, strict=False)
        score = score.rank("dense") if narrow.has_nulls() else narrow
    return score.to_numpy()


def ordinals(values: Array) -> Keys:
    """Integers that rise with the values, modulo 2**64. Both zeros of a float become 0."""
    if values.dtype.kind != "f":
        return values.astype(np.uint64)
    bits = values.view(f"i{values.itemsize}")
    sign = bits >> (8 * values.itemsize - 1)
    signed = bits & ((1 << (8 * values.itemsize - 1)) - 1)
    signed ^= sign
    signed -= sign
    keys: Keys = signed.astype(np.int64, copy=False).view(np.uint64)
    return keys


def order_rows(
    score: pl.Series, label: Bools, group: Ints | None, groups: int, *, keep_row_index: bool
) -> Order:
    """Rank rows. With `keep_row_index`, also say where each came from."""
    values = _numbers(score)
    lowest, highest = ordinals(extremes(values))

    def depth(some: Array) -> Keys:
        own = ordinals(some)
        np.subtract(highest, own, out=own)
        return own

    width = ((int(highest) - int(lowest)) % (1 << 64)).bit_length()
    return _order(values, depth, width, label, group, groups, keep_row_index=keep_row_index)


def _order(
    values: Array,
    depth: Callable[[Array], Keys],
    width: int,
    label: Bools,
    group: Ints | None,
    groups: int,
    *,
    keep_row_index: bool,
) -> Order:
    """Rank rows by `depth(values)`, a new array of integers of `width` bits."""
    count = len(values)
    room = 63 - (groups - 1).bit_length()
    row_bits = count.bit_length() if keep_row_index or width > room else 0
    dropped = max(width - (room - row_bits), 0)
    group_shift = width - dropped + 1 + row_bits
    keys = np.empty(count, np.uint64)

    def pack(span: slice) -> None:
        key = depth(values[span])
        if dropped:
            key >>= dropped
        key += key
        key = np.bitwise_or(key, label[span], out=keys[span])
        if row_bits:
            key <<= row_bits
            key |= np.arange(span.start, span.stop, dtype=np.uint64)
        if group is not None and groups > 1:
            key |= np.left_shift(group[span], group_shift, dtype=np.uint64, casting="unsafe")

    in_spans(count, pack)
    keys = sort_keys(keys, group)
    ranked, tied = np.empty(count, np.bool_), np.zeros(count, np.bool_)
    rows = np.empty(count if row_bits else 0, np.uint32)

    def unpack(span: slice) -> None:
        key, following = keys[span], keys[span.start + 1 : span.stop + 1]
        np.not_equal(key & (1 << row_bits), 0, out=ranked[span])
        np.less(key[: len(following)] ^ following, 2 << row_bits, out=tied[span][: len(following)])
        if row_bits:
            np.bitwise_and(key, (1 << row_bits) - 1, out=rows[span], casting="unsafe")

    in_spans(count, unpack)
    ends = np.full(groups, count)
    if groups > 1:
        ends[:-1] = np.searchsorted(keys, np.arange(1, groups, dtype=np.uint64) << group_shift)
    keys = keys[:0].copy()
    if dropped:
        _settle(ranked, tied, rows, lambda at: depth(take(values, at)), dropped)
    return Order(ranked, tied, ends, rows if keep_row_index else None)


def _settle(
    label: Bools, tied: Bools, rows: Ints, depth: Callable[[Ints], Keys], dropped: int
) -> None:
    """Re-rank, in place, the runs of rows that only looked tied."""
    in_run = tied.copy()
    in_run[1:] |= tied[:-1]
    at = np.flatnonzero(in_run)
    exact, linked = depth(rows[at]), tied[at]
    if not (linked[:-1] & (exact[:-1] != exact[1:])).any():
        return
    starts = np.append(0, np.flatnonzero(~linked[:-1]) + 1)
    run = run_numbers(run_lengths(starts, len(at)))
    mask = (1 << dropped) - 1
    inner = _order(
        exact,
        lambda some: np.bitwise_and(some, mask),
        dropped,
        label[at],
        run,
        len(starts),
        keep_row_index=True,
    )
    label[at], tied[at], rows[at] = inner.label, inner.tied, rows[at][inner.rows]
