"""Reading `threshold` when it is a table, and matching its columns to a job's keys."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.inputs.threshold_table import CLASS, MODEL, ThresholdTable
from plmetrics.inputs.values import Rules, is_text
from plmetrics.sources.source import Wanted, open_source
from plmetrics.sources.storage import READ_ERRORS, reason_of
from plmetrics.tables.layout import Layout


def is_table(threshold: object) -> bool:
    """Whether `threshold` is a frame or the path of a file, and not one or more numbers."""
    if isinstance(threshold, str):
        return Path(threshold).suffix[1:].isalpha()
    is_frame = hasattr(type(threshold), "columns") and hasattr(threshold, "__arrow_c_stream__")
    return is_frame or isinstance(threshold, pl.LazyFrame | os.PathLike)


def threshold_tables(
    given: Any,
    rules: Rules,
    layout: Layout,
    slices: Mapping[str | None, Sequence[str]],
    storage_options: Mapping[str, Any] | None,
) -> list[ThresholdTable]:
    """The table for all rows, or one for each slice if it has a column `slice`.

    `slices` has the internal names of each slice's keys.
    """
    names = {key: layout.names[key] for keys in slices.values() for key in keys}
    texts = [name for key, name in names.items() if is_text(layout.dtypes[key])]
    table = _read(given, [*names.values(), "slice", "model", "class"], texts, storage_options)

    def matched(rows: pl.DataFrame, keys: Sequence[str], name: str | None) -> ThresholdTable:
        return ThresholdTable.of(_matched_columns(rows, keys, rules, layout), names, name)

    if "slice" not in table.columns or "slice" in names.values():
        return [matched(table, list(names), None)]
    table = table.cast({"slice": pl.String})
    if None in slices:
        return [matched(_finest_slice(table, [*names.values()]), list(names), None)]
    return [matched(table.filter(slice=name), keys, name) for name, keys in slices.items()]


def _read(
    given: Any, keys: list[str], texts: list[str], storage_options: Mapping[str, Any] | None
) -> pl.DataFrame:
    columns = pl.selectors.by_name(*dict.fromkeys([*keys, "threshold"]), require_all=False)
    wanted = Wanted([columns], keys=keys, numbers=["threshold"], texts=texts)
    source = open_source(given, wanted, storage_options)
    if "threshold" not in source.schema:
        raise InputError(
            "`threshold` is a table with no column 'threshold'. Give it one, as the result of "
            "operating_point has."
        )
    try:
        table = source.query().select(columns).collect()
    except READ_ERRORS as error:
        source.storage.fail(f"Cannot read `threshold`: {reason_of(error)}. Correct the table.")
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() == ".csv":
        # `--out` puts an apostrophe before text that a spreadsheet would run as a formula.
        table = table.with_columns(pl.col(pl.String).str.replace(r"^'(\s*[=+@-])", "$1"))
    threshold = table["threshold"]
    if not (threshold.dtype.is_numeric() or threshold.dtype == pl.Null):
        raise InputError(f"`threshold` has the values {listing(threshold.head(7))}. Use numbers.")
    if threshold.dtype.is_integer():
        return table
    return table.with_columns(threshold.cast(pl.Float64).fill_nan(None))


def _finest_slice(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """For a call with no slices, keep the table's slice that uses the most of the call's keys."""
    sizes = {}
    for name in table["slice"].drop_nulls().unique():
        slice_keys = [] if name == "overall" else name.split(",")
        if set(slice_keys) <= set(keys):
            sizes[name] = len(slice_keys)
    finest = [name for name, size in sizes.items() if size == max(sizes.values())]
    return table.filter(pl.col("slice").is_in(finest)) if finest else table


def _matched_columns(
    table: pl.DataFrame, keys: Sequence[str], rules: Rules, layout: Layout
) -> pl.DataFrame:
    """The `threshold`, and what it is matched on under the data's internal names and dtypes."""
    given = {key: layout.names[key] for key in keys if layout.names[key] in table.columns}
    dtypes = {key: layout.dtypes[key] for key in given}
    if "model" in table.columns and "model" not in given:
        given[MODEL], dtypes[MODEL] = "model", pl.String()
    if "class" in table.columns and rules.classes is not None:
        given[CLASS], dtypes[CLASS] = "class", rules.classes.dtype

    columns = {"threshold": table["threshold"]}
    # A value that the data's dtype cannot hold matches no row.
    possible = pl.repeat(value=True, n=table.height, eager=True)
    for internal, name in given.items():
        columns[internal] = _converted(table[name], dtypes[internal])
        possible &= columns[internal].is_not_null() | table[name].is_null()
    if CLASS in columns and rules.classes is not None:
        numbers = range(len(rules.classes))
        columns[CLASS] = columns[CLASS].replace_strict(rules.classes, numbers, default=None)
        possible &= columns[CLASS].is_not_null()
    return pl.DataFrame(columns).filter(possible)


def _converted(keys: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Keys in the data's dtype, which a text file has lost, and null where they do not fit it."""
    dtype = pl.String() if is_text(dtype) else dtype
    keys = keys.cast(pl.String) if is_text(keys.dtype) else keys
    if keys.dtype == dtype:
        return keys
    try:
        if keys.dtype == pl.String and dtype.is_temporal():
            keys = keys.str.to_time() if dtype == pl.Time else keys.str.to_datetime()
        converted = keys.cast(dtype, strict=False)
        if keys.dtype == pl.String or dtype.is_float() or dtype == pl.String:
            return converted
        return converted.set(converted.cast(keys.dtype).ne_missing(keys), None)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"`threshold` has the key {keys.name!r} as {keys.dtype}, and the data has it as "
            f"{dtype}. Cast one to the other, or keep the thresholds in a Parquet file."
        ) from None
