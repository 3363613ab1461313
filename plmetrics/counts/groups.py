"""Numbering the segments of a frame in the order of their keys."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.probing import probe
from plmetrics.execution import queries
from plmetrics.execution.arrays import (
    SPAN,
    Array,
    Ints,
    as_bools,
    extremes,
    filled,
    in_pieces,
    in_spans,
    take,
)


def sort_groups(keys: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Put keys in the order of every result: ascending, with null last."""
    return keys.sort(names, nulls_last=True) if names else keys


def keys_of(rows: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Some columns, or none but the height."""
    return rows[list(names)] if names else pl.DataFrame(height=rows.height)


def find_groups(keys: pl.DataFrame, table: pl.DataFrame) -> pl.Series:
    """The row of `table` that each row of `keys` equals, or null."""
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


def numbers_in(keys: pl.DataFrame, table: pl.DataFrame) -> Ints:
    """Give each row's group number in a table that has all of their keys."""
    numbers, own = number_groups(keys)
    return (
        numbers if own.height == table.height else take(find_groups(own, table).to_numpy(), numbers)
    )


def nested(outer: Ints, outers: int, inner: Ints, inners: int) -> Ints:
    """Number the pairs of two numberings, in the order of the outer and then of the inner."""
    dtype = np.uint32 if outers * inners < 1 << 32 else np.uint64
    if outers == 1:
        return inner.astype(dtype, copy=False)
    return filled(len(outer), dtype, lambda span: outer[span] * dtype(inners) + inner[span])


def number_column(column: pl.Series, *, ordered: bool = True) -> tuple[Ints, pl.Series]:
    """Give each row's place among the distinct values, and those values, ascending if `ordered`."""
    physical = column if column.dtype.is_integer() else column.to_physical()
    physical = physical.cast(pl.UInt8) if physical.dtype == pl.Boolean else physical
    countable = physical.dtype.is_integer() and physical.dtype not in (pl.Int128, pl.UInt128)
    if countable and physical.null_count() < len(physical):
        filled_in = physical.fill_null(strategy="min") if physical.has_nulls() else physical
        chunks = [chunk.to_numpy() for chunk in filled_in.get_chunks()]
        lowest, highest = extremes(*chunks).tolist()
        if highest - lowest < max(6 * len(column), SPAN):
            return _number_by_table(column, chunks, lowest, highest - lowest + 1)
    return _number_by_hash(column, ordered=ordered)


def _number_by_table(
    column: pl.Series, chunks: list[Array], lowest: int, spread: int
) -> tuple[Ints, pl.Series]:
    """Number integers that lie close together by looking them up in an array."""
    offsets = np.empty(len(column), np.uint32)

    def offset(span: slice, values: Array) -> None:
        offsets[span] = values  # This wraps around, and so does the difference.
        if lowest:
            offsets[span] -= np.uint32(lowest % (1 << 32))

    in_pieces(chunks, offset)
    if column.has_nulls():
        offsets[as_bools(column.is_null())], spread = spread, spread + 1
    example = np.full(spread, -1, np.int32)

    def mark(span: slice) -> None:
        example[offsets[span]] = np.arange(span.start, span.stop, span.step, dtype=np.int32)

    mark(slice(0, len(offsets), max(len(offsets) // (SPAN // 2), 1)))
    if len(offsets) >= SPAN and example.min() < 0:
        in_spans(len(offsets), mark)
    present = np.flatnonzero(example >= 0)
    distinct = column.gather(example[present])
    if column.dtype == pl.Categorical:
        order = distinct.arg_sort(nulls_last=True).to_numpy()
        present, distinct = present[order], distinct.gather(order)
    elif len(present) == spread:
        return offsets, distinct
    number = np.empty(spread, np.uint32)
    number[present] = np.arange(len(present))
    return take(number, offsets), distinct


def common_values(column: pl.Series) -> pl.Series | None:
    """The distinct values in a sample of a column, if they are few enough to be most of all."""
    if len(column) < SPAN:
        return column.unique()
    glance = column.gather_every(len(column) // 1024)
    if glance.n_unique() > 0.98 * len(glance):
        return None
    sample = column.gather_every(len(column) // (SPAN // 2))
    return values if len(values := sample.unique()) <= len(sample) // 3 else None


def _number_by_hash(column: pl.Series, *, ordered: bool) -> tuple[Ints, pl.Series]:
    """Number any keys. A sample finds the common ones, so most rows are looked up only once."""
    keys = column.to_frame("key")
    common = common_values(keys.to_series())
    table = (
        queries.collect(keys.lazy().unique(), keys.height) if common is None else common.to_frame()
    )
    table = sort_groups(table, ["key"])
    if (probed := probe(column, table.to_series())) is not None:
        numbers, missed = probed
    elif not (found := find_groups(keys, table)).has_nulls():
        return found.to_numpy(), table["key"].alias(column.name)
    else:
        numbers, missed = (
            found.fill_null(0).to_numpy(writable=True),
            found.is_null().arg_true().to_numpy(),
        )
    if len(missed):
        rare = keys.gather(missed)
        known, table = table, pl.concat([table, rare.unique()]).unique(maintain_order=True)
        if ordered and table.height > known.height:
            table = sort_groups(table, ["key"])
            numbers = take(find_groups(known, table).to_numpy(), numbers)
        numbers[missed] = find_groups(rare, table).to_numpy()
    return numbers, table["key"].alias(column.name)
