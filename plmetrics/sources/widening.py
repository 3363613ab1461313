"""One dtype for a column whose dtype differs between files, with no value changed."""

from collections.abc import Mapping
from functools import partial
from typing import Final

import polars as pl

from plmetrics.errors import InputError

_UNITS: Final = ("ms", "us", "ns")


def common_dtype(name: str, found: Mapping[pl.DataType, str]) -> pl.DataType:
    """The dtype that holds them all. `found` gives a file that has each."""
    dtypes = [dtype for dtype in found if dtype != pl.Null] or [pl.Null()]
    if len(dtypes) == 1:
        return dtypes[0]
    if all(isinstance(dtype, pl.String | pl.Categorical | pl.Enum) for dtype in dtypes):
        return pl.String()
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in dtypes):
        if any(dtype.is_float() for dtype in dtypes):
            return pl.Float64()
        if scales := [dtype.scale for dtype in dtypes if isinstance(dtype, pl.Decimal)]:
            return pl.Decimal(38, max(scales))
        empties = [pl.DataFrame(schema={"value": dtype}) for dtype in dtypes]
        return pl.concat(empties, how="vertical_relaxed").schema["value"]
    times = [dtype for dtype in dtypes if isinstance(dtype, pl.Datetime | pl.Duration)]
    unit = max([dtype.time_unit for dtype in times] or _UNITS, key=_UNITS.index)
    if all(dtype == pl.Duration for dtype in dtypes):
        return pl.Duration(unit)
    if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
        zones = {dtype.time_zone if isinstance(dtype, pl.Datetime) else None for dtype in dtypes}
        if len(zones) == 1 or None not in zones:
            return pl.Datetime(unit, zones.pop() if len(zones) == 1 else "UTC")
    # Numbers agree with each other, so the two that are shown include one that is not a number.
    first, second = dtypes[0], min(dtypes[1:], key=lambda dtype: dtype.is_numeric())
    raise InputError(
        f"The column {name!r} is {first} in {found[first]!r} but {second} in {found[second]!r}. "
        "Rewrite one of them so that they agree."
    )


def widened(column: pl.Expr, dtype: pl.DataType, target: pl.DataType) -> pl.Expr:
    """Cast a column, checking the casts that can round or overflow."""
    if needs_check(dtype, target):
        return column.map_batches(partial(_exactly, target), target, is_elementwise=True)
    return column if dtype == target else column.cast(target)


def needs_check(dtype: pl.DataType, target: pl.DataType) -> bool:
    """Whether a cast can round or overflow."""
    if dtype == target:
        return False
    if dtype in (pl.Int64, pl.UInt64):
        return target.is_float()
    return dtype in (pl.Int128, pl.UInt128, pl.Decimal) or dtype.is_temporal()


def _exactly(target: pl.DataType, column: pl.Series) -> pl.Series:
    name, column = column.name, column.alias("value")
    values = column.cast(target, strict=False)
    changed = column.filter(values.cast(column.dtype, strict=False).ne_missing(column))
    if len(changed):
        raise InputError(
            f"The column {name!r} has the value {changed[0]}, which {target}, the dtype that "
            "the files share, cannot hold exactly. Rewrite the files with one dtype."
        )
    return values
