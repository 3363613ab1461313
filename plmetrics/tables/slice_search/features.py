"""Features as small integer codes, so that every condition is a range of codes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import sum_rows
from plmetrics.errors import InputError
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import Ints
from plmetrics.tables.slice_search.quantiles import Distribution
from plmetrics.tables.slice_search.split_points import as_fractions, as_sortable, quantile_splits
from plmetrics.tables.slice_search.sql import SqlColumn

_TEXT = (pl.String, pl.Categorical, pl.Enum, pl.Null)


class Feature(Protocol):
    """A column of the rows, and the conditions that the search may put on it."""

    @property
    def key(self) -> str:
        """The name of its column in the rows."""

    @property
    def size(self) -> int:
        """The number of codes."""

    @property
    def ranges(self) -> Ints:
        """A row for each condition, with its first code and the code after its last."""

    def encoded(self) -> pl.Expr:
        """The code of each row."""

    def sql(self, first: int, stop: int) -> str:
        """The condition that selects a range of codes."""


@dataclass(frozen=True)
class Categories:
    """A code for each value with enough positives, null included, and a last one for the rest."""

    key: str
    column: SqlColumn
    values: pl.Series

    @property
    def size(self) -> int:
        return len(self.values) + 1

    @cached_property
    def ranges(self) -> Ints:
        return single_codes(len(self.values))

    def encoded(self) -> pl.Expr:
        codes = pl.Series(range(len(self.values)), dtype=code_dtype(self.size))
        category = _as_category(self.key, self.column.dtype)
        return category.replace_strict(
            self.values, codes, default=len(self.values), return_dtype=codes.dtype
        )

    def sql(self, first: int, stop: int) -> str:
        return self.column.equals(self.values[first])


@dataclass(frozen=True)
class Bins:
    """A code for each bin, then one for NaN and one for null if the rows have those."""

    key: str
    column: SqlColumn
    splits: list[Fraction]  # The least value of each bin but the first.
    only_values: list[Fraction] | None  # If each bin is one whole number or one date.
    has_nan: bool
    has_null: bool

    @property
    def _bins(self) -> int:
        return len(self.splits) + 1

    @property
    def size(self) -> int:
        return self._bins + self.has_nan + self.has_null

    @cached_property
    def ranges(self) -> Ints:
        # All bins together are no condition, unless some rows are in none.
        widest = self._bins if self.size > self._bins else self._bins - 1
        ranges = [
            (first, first + width)
            for width in range(1, widest + 1)
            for first in range(self._bins - width + 1)
        ]
        ranges += [(code, code + 1) for code in range(self._bins, self.size)]
        return np.array(ranges, np.intp).reshape(-1, 2)

    def encoded(self) -> pl.Expr:
        # The codes come from the same SQL as the conditions, so that the two cannot disagree.
        column, dtype = replace(self.column, name=self.key), code_dtype(self.size)
        passed = (pl.sql_expr(column.compared(">=", split)).cast(dtype) for split in self.splits)
        code = sum(passed, start=pl.lit(0, dtype))
        if self.has_nan:
            code = pl.when(pl.col(self.key).is_nan()).then(self._bins).otherwise(code)
        if self.has_null:
            code = pl.when(pl.col(self.key).is_null()).then(self.size - 1).otherwise(code)
        return code.cast(dtype)

    def sql(self, first: int, stop: int) -> str:
        column = self.column
        if first >= self._bins:
            return column.is_nan() if self.has_nan and first == self._bins else column.is_null()
        if self.only_values is not None and stop == first + 1:
            return column.compared("=", self.only_values[first])
        parts = []
        if first > 0:
            parts.append(column.compared(">=", self.splits[first - 1]))
        if stop < self._bins:
            parts.append(column.compared("<", self.splits[stop - 1]))
        elif self.has_nan:
            parts.append(column.is_not_nan())
        return " AND ".join(parts) or column.is_not_null()


def single_codes(count: int) -> Ints:
    """The ranges that hold one code each."""
    return np.column_stack([np.arange(count), np.arange(1, count + 1)])


def code_dtype(size: int) -> pl.DataType:
    """The narrowest dtype for some codes."""
    return pl.UInt8() if size < 1 << 8 else pl.UInt32()


def is_binned(dtype: pl.DataType) -> bool:
    """Whether a feature is split into ranges, and not into its values."""
    return dtype.is_numeric() or dtype.is_temporal()


def check_dtype(column: SqlColumn) -> None:
    """Refuse a feature on which there can be no condition."""
    is_category = isinstance(column.dtype, (*_TEXT, pl.Boolean, pl.Binary))
    if not (is_category or is_binned(column.dtype)):
        raise InputError(
            f"The feature {column.name!r} has dtype {column.dtype}. Give `features` only text, "
            "Booleans, numbers, dates and times, or an expression that makes one of those."
        )


def find_features(
    block: Block, columns: dict[str, SqlColumn], bins: int, min_positives: int
) -> list[Feature]:
    """Choose the codes of some columns from a block's rows. Those with no condition drop out."""
    missing = {f"{key}:null": pl.col(key).is_null() for key in columns}
    floats = [key for key, column in columns.items() if column.dtype.is_float()]
    missing |= {f"{key}:nan": pl.col(key).is_nan() for key in floats}
    found = {name for name, count in sum_rows(block, missing).items() if count[0] > 0}

    features: list[Feature] = []
    for key, column in columns.items():
        interrupts.check()
        if is_binned(column.dtype):
            splits, only_values = _splits(block, key, column.dtype, bins)
            has_nan, has_null = f"{key}:nan" in found, f"{key}:null" in found
            features.append(Bins(key, column, splits, only_values, has_nan, has_null))
        else:
            values = frequent_values(block, [_as_category(key, column.dtype)], min_positives)
            features.append(Categories(key, column, values.to_series()))
    return [feature for feature in features if len(feature.ranges)]


def _splits(
    block: Block, key: str, dtype: pl.DataType, bins: int
) -> tuple[list[Fraction], list[Fraction] | None]:
    distribution = Distribution.of(block, as_sortable(pl.col(key), dtype))
    lowest = distribution.lowest(bins + 1)
    if len(lowest) > bins:
        return quantile_splits(distribution, bins, dtype), None
    values = as_fractions(lowest)
    is_exact = lowest.dtype.kind in "iu" and (dtype.is_integer() or dtype == pl.Date)
    return values[1:], values if is_exact and values else None


def _as_category(key: str, dtype: pl.DataType) -> pl.Expr:
    return pl.col(key).cast(pl.String) if isinstance(dtype, _TEXT) else pl.col(key)


def positives_by(block: Block, keys: list[pl.Expr]) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """A task that counts the `positives` in a chunk of a block, for each value of some keys."""
    cases = pl.col("weight").sum() if block.weighting.frequency else pl.len().cast(pl.Int64)
    return lambda rows: rows.lazy().filter("label").group_by(keys).agg(positives=cases).collect()


def frequent_values(block: Block, keys: list[pl.Expr], min_positives: int) -> pl.DataFrame:
    """The values of some keys that have enough positives, in ascending order."""
    names = [key.meta.output_name() for key in keys]

    def frequent(counts: pl.DataFrame) -> pl.DataFrame:
        totals = counts.group_by(names).sum()
        return totals.filter(pl.col("positives").round() >= min_positives).select(names)

    # An identifier has as many values as rows, so no task may hold the counts of them all.
    partitions = block.rows.map(positives_by(block, keys)).partitioned_by(names)
    return pl.concat(partitions.compute(frequent)).sort(names, nulls_last=True)
