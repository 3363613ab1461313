"""Numbering the segments of a frame in the order of their keys."""

import numpy as np
import polars as pl

from plmetrics.counts.probing import probe
from plmetrics.execution import queries
from plmetrics.execution.arrays import SPAN, Ints, extremes, filled, in_spans, take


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
    numbers, values = number_column(keys.to_series(0))
    table = values.to_frame()
    for column in keys.get_columns()[1:]:
        inner, values = number_column(column)
        numbers, pairs = number_column(pl.Series(nested(numbers, table.height, inner, len(values))))
        table = table.gather(pairs // len(values)).with_columns(values.gather(pairs % len(values)))
    return numbers, table


def nested(outer: Ints, outers: int, inner: Ints, inners: int) -> Ints:
    """Number the pairs of two numberings, in the order of the outer and then of the inner."""
    dtype = np.uint32 if outers * inners < 1 << 32 else np.uint64
    if outers == 1:
        return inner.astype(dtype, copy=False)
    return filled(len(outer), dtype, lambda span: outer[span] * dtype(inners) + inner[span])


def number_column(column: pl.Series) -> tuple[Ints, pl.Series]:
    """Give each row's place among the distinct values, and those values."""
    physical = column.cast(pl.UInt8) if column.dtype == pl.Boolean else column.to_physical()
    countable = physical.dtype.is_integer() and physical.dtype not in (pl.Int128, pl.UInt128)
    if countable and physical.null_count() < len(physical):
        lowest, highest = extremes(physical.drop_nulls().to_numpy()).tolist()
        if highest - lowest < max(len(column), SPAN) and highest < 1 << 62:
            return _number_by_table(column, physical, lowest, highest - lowest + 1)
    return _number_by_hash(column)


def _number_by_table(
    column: pl.Series, physical: pl.Series, lowest: int, spread: int
) -> tuple[Ints, pl.Series]:
    """Number integers that lie close together by looking them up in an array."""
    if physical.has_nulls():
        physical, spread = physical.cast(pl.Int64).fill_null(lowest + spread), spread + 1
    values, example = physical.to_numpy(), np.full(spread, -1, np.int32)

    def offset(span: slice) -> Ints:
        return np.subtract(values[span], lowest, dtype=np.int64, casting="unsafe")

    def mark(span: slice) -> None:
        example[offset(span)] = np.arange(span.start, span.stop, span.step, dtype=np.int32)

    mark(slice(0, len(values), max(len(values) // SPAN, 1)))
    if len(values) >= 2 * SPAN and example.min() < 0:
        in_spans(len(values), mark)
    present = np.flatnonzero(example >= 0)
    distinct = column.gather(example[present])
    if column.dtype == pl.Categorical:
        order = distinct.arg_sort(nulls_last=True).to_numpy()
        present, distinct = present[order], distinct.gather(order)
    elif len(present) == spread:
        ready = lowest == 0 and values.dtype == np.uint32
        return values if ready else filled(len(values), np.uint32, offset), distinct
    number = np.empty(spread, np.uint32)
    number[present] = np.arange(len(present))
    return filled(len(values), np.uint32, lambda span: number.take(offset(span))), distinct


def common_values(column: pl.Series) -> pl.Series | None:
    """The distinct values in a sample of a column, if they are few enough to be most of all."""
    sample = column.gather_every(max(len(column) // (SPAN // 2), 1))
    values = sample.unique()
    return values if len(values) <= len(sample) // 3 or len(sample) == len(column) else None


def _number_by_hash(column: pl.Series) -> tuple[Ints, pl.Series]:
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
        known, table = table, sort_groups(pl.concat([table, rare.unique()]).unique(), ["key"])
        if table.height > known.height:
            numbers = take(find_groups(known, table).to_numpy(), numbers)
        numbers[missed] = find_groups(rare, table).to_numpy()
    return numbers, table["key"].alias(column.name)
