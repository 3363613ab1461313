"""Numbering the segments of a frame in the order of their keys."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.hash_lookup import look_up
from plmetrics.execution import queries
from plmetrics.execution.arrays import (
    SPAN,
    Array,
    Ints,
    as_bools,
    chunks_of,
    extremes,
    filled,
    in_pieces,
    in_spans,
    take,
)

# An array with a place for each integer in a range beats hashing up to so many places per row.
_PLACES_PER_ROW = 6
# The rows of a first glance at a column, and of the sample that finds its common values.
_GLANCE, _SAMPLE = 1024, SPAN // 2


def sort_groups(keys: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Put keys in the order of every result: ascending, with null last."""
    return keys.sort(names, nulls_last=True) if names else keys


def keys_of(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Some columns, or none but the height."""
    return rows[list(names)] if names else pl.DataFrame(height=rows.height)


def find_groups(keys: pl.DataFrame, table: pl.DataFrame) -> pl.Series:
    """The row of `table` that each row of `keys` equals, or null."""
    if not keys.width:
        return pl.zeros(keys.height, pl.UInt32, eager=True)
    numbered = table.lazy().with_row_index("number")
    query = keys.lazy().join(
        numbered, keys.columns, "left", nulls_equal=True, maintain_order="left"
    )
    return queries.collect(query.select("number"), keys.height).to_series()


def number_groups(keys: pl.DataFrame) -> tuple[Ints, pl.DataFrame]:
    """Give each row's group number, and the table of the groups' keys."""
    if not keys.width:
        return np.zeros(keys.height, np.uint32), pl.DataFrame(height=1)
    numbers, values = number_column(keys.to_series(0))
    table = values.to_frame()
    for column in keys.get_columns()[1:]:
        inner, values = number_column(column)
        numbers, pairs = number_column(pl.Series(nested(numbers, table.height, inner, len(values))))
        table = table.gather(pairs // len(values)).with_columns(values.gather(pairs % len(values)))
    return numbers, table


def merge_numberings(parts: Sequence[tuple[Ints, pl.DataFrame]]) -> tuple[Ints, pl.DataFrame]:
    """What `number_groups` would give for some frames end to end, from what it gave for each."""
    new_numbers, table = number_groups(pl.concat(keys for _, keys in parts))
    new_numbers = new_numbers.astype(np.min_scalar_type(table.height))
    by_part = np.split(new_numbers, np.cumsum([keys.height for _, keys in parts])[:-1])
    renumbered = [
        numbers if len(new) == table.height else take(new, numbers)
        for (numbers, _), new in zip(parts, by_part, strict=True)
    ]
    return np.concatenate(renumbered, dtype=new_numbers.dtype, casting="unsafe"), table


def numbers_in(keys: pl.DataFrame, table: pl.DataFrame) -> Ints:
    """Give each row's group number in a table that has all of their keys."""
    numbers, present = number_groups(keys)
    if present.height == table.height:
        return numbers
    return take(find_groups(present, table).to_numpy(), numbers)


def nested(outer: Ints, outers: int, inner: Ints, inners: int) -> Ints:
    """Number the pairs of two numberings, in the order of the outer and then of the inner."""
    dtype = np.uint32 if outers * inners < 1 << 32 else np.uint64
    if outers == 1:
        return inner.astype(dtype, copy=False)
    return filled(len(outer), dtype, lambda span: outer[span] * dtype(inners) + inner[span])


def number_column(column: pl.Series, *, ordered: bool = True) -> tuple[Ints, pl.Series]:
    """Give each row's place among the distinct values, and those values, ascending if `ordered`."""
    physical = column if column.dtype.is_integer() else column.to_physical()
    if physical.dtype == pl.Boolean:
        physical = physical.cast(pl.UInt8)
    is_integer = physical.dtype.is_integer() and physical.dtype not in (pl.Int128, pl.UInt128)
    if is_integer and physical.null_count() < len(physical):
        chunks = chunks_of(physical.fill_null(strategy="min") if physical.has_nulls() else physical)
        lowest, highest = extremes(*chunks).tolist()
        if highest - lowest < max(_PLACES_PER_ROW * len(column), SPAN):
            return _number_by_array(column, chunks, lowest, highest - lowest + 1)
    return _number_by_hash(column, ordered=ordered)


def _number_by_array(
    column: pl.Series, chunks: list[Array], lowest: int, places: int
) -> tuple[Ints, pl.Series]:
    """Number integers that lie close together, through an array with a place for each."""
    offsets = np.empty(len(column), np.uint32)

    def subtract_lowest(span: slice, values: Array) -> None:
        offsets[span] = values  # This wraps around, and so does the difference.
        if lowest:
            offsets[span] -= np.uint32(lowest % (1 << 32))

    in_pieces(chunks, subtract_lowest)
    if column.has_nulls():
        offsets[as_bools(column.is_null())] = places
        places += 1

    example_row = _example_rows(offsets, places)
    present = np.flatnonzero(example_row >= 0)
    distinct = column.gather(example_row[present])
    if isinstance(column.dtype, pl.Categorical):
        # Its codes are in order of first appearance, and its values sort as text.
        order = distinct.arg_sort(nulls_last=True).to_numpy()
        present, distinct = present[order], distinct.gather(order)
    elif len(present) == places:
        return offsets, distinct
    number = np.empty(places, np.uint32)
    number[present] = np.arange(len(present))
    return take(number, offsets), distinct


def _example_rows(offsets: Ints, places: int) -> Ints:
    """For each place, some row that has it, or -1. A sample often shows that all are taken."""
    example_row = np.full(places, -1, np.int32)

    def note(span: slice) -> None:
        example_row[offsets[span]] = np.arange(span.start, span.stop, span.step, dtype=np.int32)

    stride = max(len(offsets) // _SAMPLE, 1)
    note(slice(0, len(offsets), stride))
    if stride > 1 and example_row.min() < 0:
        in_spans(len(offsets), note)
    return example_row


def common_values(column: pl.Series) -> pl.Series | None:
    """The distinct values in a sample of a column, if they are few enough to be most of all."""
    if len(column) < SPAN:
        return column.unique()
    glance = column.gather_every(len(column) // _GLANCE)
    if glance.n_unique() > 0.98 * len(glance):
        return None
    sample = column.gather_every(len(column) // _SAMPLE)
    values = sample.unique()
    return values if len(values) <= len(sample) // 3 else None


def _number_by_hash(column: pl.Series, *, ordered: bool) -> tuple[Ints, pl.Series]:
    """Number any keys. A sample finds the common ones, so most rows are looked up only once."""
    keys = column.to_frame("key")
    if (common := common_values(keys.to_series())) is None:
        table = queries.collect(keys.lazy().unique(), keys.height)
    else:
        table = common.to_frame()
    table = sort_groups(table, ["key"])
    numbers, unknown_rows = look_up(column, table.to_series()) or _look_up_by_join(keys, table)
    if len(unknown_rows):
        rare_keys, common_keys = keys.gather(unknown_rows), table
        table = pl.concat([common_keys, rare_keys.unique()]).unique(maintain_order=True)
        if ordered and table.height > common_keys.height:
            table = sort_groups(table, ["key"])
            numbers = take(find_groups(common_keys, table).to_numpy(), numbers)
        numbers[unknown_rows] = find_groups(rare_keys, table).to_numpy()
    return numbers, table["key"].alias(column.name)


def _look_up_by_join(keys: pl.DataFrame, table: pl.DataFrame) -> tuple[Ints, Ints]:
    found = find_groups(keys, table)
    if not found.has_nulls():
        return found.to_numpy(), np.empty(0, np.uint32)
    return found.fill_null(0).to_numpy(writable=True), found.is_null().arg_true().to_numpy()
