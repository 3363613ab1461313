"""Taking the needed columns of a Polars, Arrow or pandas table, or of a dict of arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.sources.storage import READ_ERRORS, reason_of
from plmetrics.sources.wanted import Wanted

_CONVERSION_ERRORS = (*READ_ERRORS, ValueError, TypeError, NotImplementedError, OverflowError)


def as_frame(data: Any, wanted: Wanted) -> pl.DataFrame:
    """A DataFrame with at least the needed columns. Others need not be convertible."""
    if isinstance(data, pl.DataFrame):
        wanted.check(data.columns)
        return data
    if isinstance(data, Mapping):
        return _converted([(str(name), values) for name, values in data.items()], wanted)
    if _is_from(data, "pandas") and hasattr(data, "columns"):
        levels = [name for name in data.index.names if name in wanted.names]
        columns = [(str(name), values) for name, values in data.items()]
        columns += [(n, data.index.get_level_values(n)) for n in levels if n not in data.columns]
        return _converted(columns, wanted)
    if _is_from(data, "pyarrow") and hasattr(data, "column_names"):
        return _converted(list(zip(data.column_names, data.columns, strict=True)), wanted)
    is_one_column = type(data).__name__.endswith(("Series", "Array"))
    if hasattr(data, "__arrow_c_stream__") and not is_one_column:
        return as_frame(pl.DataFrame(data), wanted)
    raise InputError(
        f"`data` is a {type(data).__name__}. Pass a Polars, Arrow or pandas table, a dict of "
        "arrays, a LazyFrame, or a path, glob, folder, URL or list of them."
    )


def as_series(name: str, values: Any, *, is_key: bool = False) -> pl.Series:
    """An array, list or Series as a column. The rows of a 2-D array become Array values."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    is_scalar = not isinstance(values, Iterable) and not hasattr(values, "__array__")
    if (
        is_scalar
        or isinstance(values, str | bytes | Mapping | set)
        or getattr(values, "ndim", 1) == 0
    ):
        kind = type(values).__name__
        raise InputError(f"The column {name!r} is a {kind}. Give an array, a list or a Series.")
    try:
        if _is_from(values, "pandas") and values.ndim == 1:
            return _from_pandas(name, values, is_key=is_key)
        if _is_from(values, "pyarrow"):
            return pl.Series(name, values)
        return _from_array(name, values)
    except _CONVERSION_ERRORS as error:
        raise InputError(
            f"Cannot convert the column {name!r}: {reason_of(error)}. Give it one plain type."
        ) from None


def _is_from(value: object, library: str) -> bool:
    return any(cls.__module__.partition(".")[0] == library for cls in type(value).__mro__)


def _converted(columns: list[tuple[str, Any]], wanted: Wanted) -> pl.DataFrame:
    wanted.check([name for name, _ in columns])
    converted: dict[str, pl.Series] = {}
    for name, values in columns:
        if wanted.names and not wanted.selectors and name not in wanted.names:
            continue
        if name in converted:
            raise InputError(f"The table has two columns named {name!r}. Rename one of them.")
        converted[name] = as_series(name, values, is_key=name in wanted.keys)
    lengths = {len(values): name for name, values in converted.items()}
    if len(lengths) > 1:
        found = " and ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise InputError(f"The columns differ in length: {found} values. Give one for each row.")
    return pl.DataFrame(converted)


def _from_array(name: str, values: Any) -> pl.Series:
    import numpy as np

    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]
        if array.dtype.kind == "f" and array.itemsize > 8:
            raise TypeError(f"Polars has no {array.dtype}, and float64 could round its values")
        if array.dtype != object:
            column = pl.Series(name, np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
            if isinstance(values, np.ma.MaskedArray) and array.ndim == 1:
                return column.clone().scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
            return column
        values = array.tolist()
    values = list(values)
    if {float, np.float32} <= set(map(type, values)):
        # Polars would round all of them to the type of a first value that is narrow.
        values = [float(value) if isinstance(value, np.float32) else value for value in values]
    try:
        return pl.Series(name, values)
    except TypeError:
        # Polars takes the type from the first value, and PyArrow widens `[1, 0.5]` to floats.
        from pyarrow import array as arrow_array

        return pl.Series(name, arrow_array(values, from_pandas=True))


def _from_pandas(name: str, values: Any, *, is_key: bool) -> pl.Series:
    """Periods, intervals and ordered categories become Enums: their names, in their order."""
    import pandas as pd

    ranges = pd.PeriodDtype | pd.IntervalDtype
    if isinstance(values.dtype, ranges):
        values = pd.Categorical(values)
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return pl.Series(name, pd.Series(values))
    categorical = pd.Categorical(values)
    categories = categorical.categories
    # Numbers and dates stay what they are, unless they are a key whose order would be lost.
    is_reordered = is_key and not categories.is_monotonic_increasing
    has_order = categorical.ordered and (categories.inferred_type == "string" or is_reordered)
    if not (has_order or isinstance(categories.dtype, ranges)):
        return pl.Series(name, pd.Series(values))
    names = [str(category) for category in categories]
    codes = pl.Series(categorical.codes).replace(-1, None)
    return pl.Series(name, names, pl.Enum(names)).gather(codes)
