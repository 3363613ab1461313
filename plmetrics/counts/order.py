"""Ranking rows by group and score with one sort of 64-bit integers.

A row's sort key, from its highest bits to its lowest:

    | group | depth: how far the score lies below the highest | label | row index |

Where all bits of the depth do not fit, the key holds the leading ones, and the few rows that those
fail to tell apart are ranked again. The order is therefore exact for any score. The row index is
there only if it is asked for or many rows tie, since it takes the place of depth.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from plmetrics.execution import queries
from plmetrics.execution.arrays import (
    SPAN,
    Array,
    Bools,
    Ints,
    Keys,
    chunks_of,
    extremes,
    in_pieces,
    in_spans,
)
from plmetrics.execution.sorting import sort_keys
from plmetrics.execution.sums import run_lengths, run_numbers

# Scores that show no repeat in a sample of this size have few ties.
_SAMPLE = SPAN // 2


@dataclass(frozen=True)
class Order:
    """Rows by group, then by descending score, with negatives first among equal scores."""

    label: Bools
    tied: Bools  # Whether a row has the group and the score of the next.
    group_ends: Ints
    row_index: Ints | None  # Where each row came from, if that was asked for.


@dataclass(frozen=True)
class _Depths:
    """How far each row's value lies below the highest, as an integer of `bits` bits."""

    values: pl.Series
    as_integers: Callable[[Array], Ints]  # These rise with the values.
    top: np.uint64
    bits: int

    def of(self, values: Array, out: Keys | None = None) -> Keys:
        integers = self.as_integers(values)
        if integers.itemsize == self.top.itemsize:
            integers = integers.view(np.uint64)  # This spares a cast.
        # These wrap around, as does `top`, and their difference is right all the same.
        return np.subtract(self.top, integers, out, dtype=np.uint64, casting="unsafe")


@dataclass(frozen=True)
class _KeyLayout:
    """How many bits the fields of a sort key take."""

    depth_bits: int
    dropped_bits: int  # The last bits of the depth, which do not fit.
    row_bits: int

    @classmethod
    def of(cls, depths: _Depths, groups: int, *, keep_row_index: bool) -> "_KeyLayout":
        room = 64 - (groups - 1).bit_length() - 1
        # Rows that are ranked again are found by their index, unless they are few.
        needs_row_index = keep_row_index or (depths.bits > room and _has_many_ties(depths.values))
        row_bits = len(depths.values).bit_length() if needs_row_index else 0
        if needs_row_index or depths.bits > room:
            # One bit is left clear where that costs little, since such keys sort faster.
            room -= row_bits + 1
        return cls(min(depths.bits, room), max(depths.bits - room, 0), row_bits)

    @property
    def group_shift(self) -> int:
        return self.depth_bits + 1 + self.row_bits


def _has_many_ties(scores: pl.Series) -> bool:
    """Whether a sample of the scores has repeats."""
    if len(scores) < 4 * _SAMPLE:
        return True  # The index of so few rows costs less than the sample.
    sample = np.sort(scores.gather_every(len(scores) // _SAMPLE).to_numpy())
    return bool((sample[1:] == sample[:-1]).any())


def order_rows(
    score: pl.Series, label: Bools, group: Ints | None, groups: int, *, keep_row_index: bool
) -> Order:
    """Rank rows. With `keep_row_index`, also say where each came from."""
    return _order(_depths(score), label, group, groups, keep_row_index=keep_row_index)


def _depths(score: pl.Series) -> _Depths:
    if score.dtype in (pl.Decimal, pl.Int128, pl.UInt128):
        score = score.to_physical()
        narrow = score.cast(pl.Int64, strict=False)
        score = score.rank("dense") if narrow.has_nulls() else narrow
    bounds = extremes(*chunks_of(score))
    as_integers = _bits_of if bounds.dtype.kind != "f" or bounds[0] > 0 else _signed_magnitudes
    lowest, highest = as_integers(bounds).tolist()
    return _Depths(
        score, as_integers, np.uint64(highest % (1 << 64)), (highest - lowest).bit_length()
    )


def _bits_of(values: Array) -> Ints:
    """Integers as they are. The bits of positive floats, read as integers, rise with them."""
    return values.view(f"i{values.itemsize}") if values.dtype.kind == "f" else values


def _signed_magnitudes(values: Array) -> Ints:
    """Integers that rise with floats of either sign. Both zeros become 0.

    A float is `| sign | magnitude |`. Shifting the sign over all bits gives 0 or -1, and
    `(magnitude ^ -1) + 1` is minus the magnitude.
    """
    bits, magnitude_bits = _bits_of(values), 8 * values.itemsize - 1
    sign = bits >> magnitude_bits
    signed = bits & ((1 << magnitude_bits) - 1)
    signed ^= sign
    signed -= sign
    return signed


def _order(
    depths: _Depths, label: Bools, group: Ints | None, groups: int, *, keep_row_index: bool
) -> Order:
    layout = _KeyLayout.of(depths, groups, keep_row_index=keep_row_index)
    group = group if groups > 1 else None
    keys = sort_keys(_packed(depths, label, group, layout, np.empty(len(label), np.uint64)), group)
    group_ends = np.full(groups, len(keys))
    first_keys = np.arange(1, groups, dtype=np.uint64) << layout.group_shift
    group_ends[:-1] = np.searchsorted(keys, first_keys)
    ranked_label, tied, row_index = _unpacked(keys, layout.row_bits)
    ranked = Order(ranked_label, tied, group_ends, row_index)
    if layout.dropped_bits and tied.any():
        in_run = tied.copy()
        in_run[1:] |= tied[:-1]
        places = np.flatnonzero(in_run)
        if row_index is not None:
            rows = row_index[places]
        else:
            tied_keys = keys[places]
            # The sorted keys are done with, so their memory takes the unsorted ones again.
            rows = _rows_of_keys(tied_keys, _packed(depths, label, group, layout, out=keys))
        _settle_ties(ranked, places, rows, depths, layout.dropped_bits)
    return ranked if keep_row_index else replace(ranked, row_index=None)


def _rows_of_keys(wanted: Keys, unsorted: Keys) -> Ints:
    """The rows that have some ascending keys, in that order. `wanted` has a key for each."""
    rows = pl.LazyFrame({"key": unsorted}).with_row_index()
    found = rows.filter(pl.col("key").is_in(pl.Series(wanted).implode())).sort("key")
    return queries.collect(found, len(unsorted))["index"].to_numpy()


def _packed(
    depths: _Depths, label: Bools, group: Ints | None, layout: _KeyLayout, out: Keys
) -> Keys:
    def pack(span: slice, values: Array) -> None:
        key = depths.of(values, out[span])
        if layout.dropped_bits:
            key >>= layout.dropped_bits
        key <<= layout.row_bits + 1
        if layout.row_bits:
            # The label and the row index fit 32 bits, which take half as long.
            low_bits = np.left_shift(label[span], layout.row_bits, dtype=np.uint32)
            low_bits |= np.arange(span.start, span.stop, dtype=np.uint32)
            key |= low_bits
        else:
            key |= label[span]
        if group is not None:
            key |= np.left_shift(group[span], layout.group_shift, dtype=np.uint64, casting="unsafe")

    in_pieces(chunks_of(depths.values), pack)
    return out


def _unpacked(keys: Keys, row_bits: int) -> tuple[Bools, Bools, Ints | None]:
    """Each sorted row's label, whether its key ties with the next, and its row index."""
    label, tied = np.empty(len(keys), np.bool_), np.zeros(len(keys), np.bool_)
    label_bit = 1 << row_bits
    narrowest = np.min_scalar_type(label_bit)

    def read_flags(span: slice) -> None:
        key, following = keys[span], keys[span.start + 1 : span.stop + 1]
        np.not_equal(key.astype(narrowest) & label_bit, 0, out=label[span])
        # Keys tie when they differ in no bit above the label.
        np.less(key[: len(following)] ^ following, 2 * label_bit, out=tied[span][: len(following)])

    in_spans(len(keys), read_flags)
    if not row_bits:
        return label, tied, None
    in_spans(len(keys), lambda span: np.bitwise_and(keys[span], label_bit - 1, out=keys[span]))
    return label, tied, keys.view(np.int64)


def _settle_ties(
    order: Order, places: Ints, rows: Ints, depths: _Depths, dropped_bits: int
) -> None:
    """Rank again, on the bits that were dropped, the `rows` at the `places` where keys tie."""
    label, tied = order.label, order.tied
    linked = tied[places]
    rest = depths.of(depths.values.gather(rows).to_numpy())
    rest &= (1 << dropped_bits) - 1
    if not (linked[:-1] & (rest[:-1] != rest[1:])).any():
        return
    run_starts = np.append(0, np.flatnonzero(~linked[:-1]) + 1)
    run = run_numbers(run_lengths(run_starts, len(places)))
    rest_depths = _depths(pl.Series(~rest))  # The deepest has the lowest score.
    settled = _order(rest_depths, label[places], run, len(run_starts), keep_row_index=True)
    label[places], tied[places] = settled.label, settled.tied
    if order.row_index is not None:
        order.row_index[places] = rows[settled.row_index]
