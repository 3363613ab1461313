"""Taking the needed columns of a Polars, Arrow or pandas table."""

from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.sources.storage import READ_ERRORS, reason_of
from plmetrics.sources.wanted import Wanted

_CONVERSION_ERRORS = (*READ_ERRORS, ValueError, TypeError, NotImplementedError, OverflowError)
_ONE_COLUMN = ("Series", "Array")


def as_frame(data: Any, wanted: Wanted) -> pl.DataFrame:
    """A DataFrame with at least the needed columns. Others need not be convertible."""
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, pl.DataFrame):
        wanted.check(data.columns)
        return data
    if library == "pandas" and hasattr(data, "columns"):
        levels = [name for name in data.index.names if name in wanted.names]
        columns = [(str(name), own) for name, own in data.items()]
        columns += [(n, data.index.get_level_values(n)) for n in levels if n not in data.columns]
        return _converted(columns, wanted)
    if library == "pyarrow" and hasattr(data, "column_names"):
        return _converted(list(zip(data.column_names, data.columns, strict=True)), wanted)
    if hasattr(data, "__arrow_c_stream__") and not type(data).__name__.endswith(_ONE_COLUMN):
        return as_frame(pl.DataFrame(data), wanted)
    raise InputError(
        f"`data` is a {type(data).__name__}. Pass a Polars, Arrow or pandas table, a LazyFrame, or "
        "a path, glob, folder, URL or list of them."
    )


def _converted(columns: list[tuple[str, Any]], wanted: Wanted) -> pl.DataFrame:
    wanted.check([name for name, _ in columns])
    converted = {}
    for name, values in columns:
        if wanted.names and not wanted.selectors and name not in wanted.names:
            continue
        if name in converted:
            raise InputError(f"The table has two columns named {name!r}. Rename one of them.")
        try:
            converted[name] = pl.Series(name, values)
        except _CONVERSION_ERRORS as error:
            raise InputError(
                f"Cannot convert the column {name!r}: {reason_of(error)}. Give it one plain type."
            ) from None
    return pl.DataFrame(converted)
