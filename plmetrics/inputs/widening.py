"""One dtype for a column whose dtype differs between files, with no value changed."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from plmetrics.errors import InputError


def common_dtype(name: str, found: Mapping[pl.DataType, str]) -> pl.DataType:
    """The dtype that holds them all. `found` gives a file that has each."""
    dtypes = [dtype for dtype in found if dtype != pl.Null] or [pl.Null()]
    if len(dtypes) == 1:
        return dtypes[0]
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in dtypes):
        return pl.String()
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in dtypes):
        if any(dtype.is_float() for dtype in dtypes):
            return pl.Float64()
        if scales := [dtype.scale for dtype in dtypes if isinstance(dtype, pl.Decimal)]:
            return pl.Decimal(38, max(scales))
        empties = [pl.DataFrame(schema={"value": dtype}) for dtype in dtypes]
        return pl.concat(empties, how="vertical_relaxed").schema["value"]
    times = [dtype for dtype in dtypes if isinstance(dtype, pl.Datetime)]
    zones = {dtype.time_zone for dtype in times}
    if len(zones) == 1 and all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
        return max(times, key=lambda dtype: ("ms", "us", "ns").index(dtype.time_unit))
    first, second = dtypes[0], next((own for own in dtypes if not own.is_numeric()), dtypes[1])
    second = dtypes[1] if second is first else second
    raise InputError(
        f"The column {name!r} is {first} in {found[first]!r} but {second} in {found[second]!r}. "
        "Rewrite one of them so that they agree."
    )


def widened(column: pl.Expr, dtype: pl.DataType, target: pl.DataType, where: str) -> pl.Expr:
    """Cast a column, checking the casts that can round."""
    if dtype == target:
        return column
    if target.is_float() and dtype in (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal):
        return column.map_batches(partial(_exactly, where=where), target, is_elementwise=True)
    return column.cast(target)


def _exactly(column: pl.Series, where: str) -> pl.Series:
    floats = column.cast(pl.Float64)
    changed = column.filter(floats.cast(column.dtype, strict=False).ne_missing(column))
    if len(changed):
        raise InputError(
            f"The column {column.name!r} of {where!r} has the value {changed[0]}, which the floats "
            "of the other files cannot hold exactly. Rewrite the files with one dtype."
        )
    return floats
