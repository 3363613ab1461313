"""Numbering the segments of a frame in the order of their keys."""

import numpy as np
import polars as pl

from plmetrics.execution import queries
from plmetrics.execution.arrays import SPAN, Ints, in_spans, take


def sort_groups(keys: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Put keys in the order of every result: ascending, with null last."""
    return keys.sort(names, nulls_last=True) if names else keys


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
    numbers, values = _number_column(keys.to_series(0))
    table = values.to_frame()
    for column in keys.get_columns()[1:]:
        inner, values = _number_column(column)
        wide = np.uint32 if table.height * len(values) < 1 << 32 else np.uint64
        numbers, pairs = _number_column(pl.Series(numbers.astype(wide) * len(values) + inner))
        table = table.gather(pairs // len(values)).with_columns(values.gather(pairs % len(values)))
    return numbers, table


def _number_column(column: pl.Series) -> tuple[Ints, pl.Series]:
    physical = column.cast(pl.UInt8) if column.dtype == pl.Boolean else column.to_physical()
    countable = physical.dtype.is_integer() and physical.dtype not in (pl.Int128, pl.UInt128)
    if countable and physical.null_count() < len(physical):
        lowest, highest = physical.to_frame("key").select(_EXTREMES).row(0)
        if highest - lowest < max(len(column), SPAN) and highest < 1 << 62:
            return _number_by_table(column, physical, lowest, highest - lowest + 1)
    return _number_by_hash(column)


_EXTREMES = (pl.col("key").min().alias("lowest"), pl.col("key").max().alias("highest"))


def _number_by_table(
    column: pl.Series, physical: pl.Series, lowest: int, spread: int
) -> tuple[Ints, pl.Series]:
    """Number integers that lie close together by looking them up in an array."""
    if physical.has_nulls():
        physical = physical.cast(pl.Int64).fill_null(lowest + spread)
    values, offsets = physical.to_numpy(), np.empty(len(column), np.uint32)
    example = np.full(spread + 1, -1, np.int32)

    def mark(span: slice) -> None:
        offsets[span] = own = np.subtract(values[span], lowest, dtype=np.int64, casting="unsafe")
        example[own] = np.arange(span.start, span.stop, dtype=np.int32)

    in_spans(len(values), mark)
    present = np.flatnonzero(example >= 0)
    distinct = column.gather(example[present])
    if column.dtype == pl.Categorical:
        order = distinct.arg_sort(nulls_last=True).to_numpy()
        present, distinct = present[order], distinct.gather(order)
    elif present[-1] == len(present) - 1:
        return offsets, distinct
    number = np.empty(spread + 1, np.uint32)
    number[present] = np.arange(len(present))
    return take(number, offsets), distinct


def _number_by_hash(column: pl.Series) -> tuple[Ints, pl.Series]:
    """Number any keys. A sample finds the common ones, so most rows are hashed only once."""
    keys = column.to_frame("key")
    sample = keys.gather_every(max(keys.height // SPAN, 1))
    table = sample.unique()
    if table.height > sample.height // 4 and sample.height < keys.height:
        table = queries.collect(keys.lazy().unique(), keys.height)
    table = sort_groups(table, ["key"])
    found = find_groups(keys, table)
    if not found.has_nulls():
        return found.to_numpy(), table["key"].alias(column.name)
    missed = found.is_null()
    rare = keys.filter(missed)
    full = sort_groups(pl.concat([table, rare.unique()]), ["key"])
    numbers = take(find_groups(table, full).to_numpy(), found.fill_null(0).to_numpy())
    numbers[missed.arg_true().to_numpy()] = find_groups(rare, full).to_numpy()
    return numbers, full["key"].alias(column.name)
