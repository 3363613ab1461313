"""Parsing JSON: an array of objects, or an object on each line."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.sources.storage import File, Storage
from plmetrics.sources.text.blocks import line_blocks
from plmetrics.sources.wanted import Schema

Needed = Collection[str] | None  # The names of the fields in use. None stands for all.

BLOCK_BYTES = 1 << 22
_EXACT_BELOW = 2.0**53  # From here on, Float64 skips whole numbers.
_LONG_INTEGER = re.compile(rb"[\s:,\[]-?(\d{16,})[\s,\]}]")


def whole_array(file: File, storage: Storage, needed: Needed) -> pl.DataFrame | None:
    """The rows of a file that is one array, and None for any other file."""
    blocks = line_blocks(file, storage, BLOCK_BYTES)
    start = next(blocks, b"").removeprefix(BOM_UTF8)
    if not start.lstrip().startswith(b"["):
        return None
    text = b"".join([start, *blocks])
    try:
        rows = pl.read_json(text, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        rows = _needed_fields(_loaded(text), needed)
    _refuse_rounding(rows, text, needed)
    return rows


def schema_of_lines(file: File, storage: Storage, needed: Needed) -> pl.Schema:
    """The fields of all lines, since one may come late, or have only whole numbers at first."""
    empties = (
        pl.DataFrame(schema={c.name: c.dtype if _is_in(c.name, needed) else pl.Null for c in rows})
        for rows in batches(file, storage, needed)
    )
    return pl.concat([pl.DataFrame(), *empties], how="diagonal_relaxed").schema


def batches(
    file: File, storage: Storage, needed: Needed, schema: Schema | None = None
) -> Iterator[pl.DataFrame]:
    """JSON Lines block by block, since Polars would hold much of the file whatever the limit."""
    for block in line_blocks(file, storage, BLOCK_BYTES):
        if block.isspace():
            continue
        text = block.removeprefix(BOM_UTF8)
        try:
            rows = pl.read_ndjson(text, schema=schema, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            rows = _needed_fields(
                [_line(line) for line in text.splitlines() if line.strip()], needed
            )
            if schema is not None:
                rows = pl.concat([pl.DataFrame(schema=schema), rows], how="diagonal_relaxed")
                rows = rows[list(schema)]
        _refuse_rounding(rows, text, needed)
        yield rows


def _needed_fields(records: list[object], needed: Needed) -> pl.DataFrame:
    """Rows that Polars refuses: Python writes `NaN`, and an unused field may be of any types."""
    objects = [record for record in records if isinstance(record, dict)]
    if len(objects) < len(records):
        raise InputError('A row is not an object. Write each row as in {"label": 1, "score": 0.9}.')
    names = dict.fromkeys(name for record in objects for name in record)
    columns = []
    for name in names:
        values = [record.get(name) if _is_in(name, needed) else None for record in objects]
        column = pl.Series(name, values, strict=False)
        if column.dtype == pl.Object or column.null_count() > values.count(None):
            raise InputError(f"The column {name!r} has values of several kinds. Give it one type.")
        columns.append(column)
    return pl.DataFrame(columns)


def _line(line: bytes) -> Any:
    try:
        return _loaded(line)
    except json.JSONDecodeError:
        raise InputError(
            f"The line {line[:60].decode(errors='replace')!r} is not a whole JSON value. Write "
            "each row as an object on its own line, or all rows as one array of objects."
        ) from None


def _loaded(text: bytes) -> Any:
    # `NaN` stands for a missing value of any type, also in a column of text.
    return json.loads(text, parse_constant=lambda word: None if word == "NaN" else float(word))


def _is_in(name: str, needed: Needed) -> bool:
    return needed is None or name in needed


def _refuse_rounding(rows: pl.DataFrame, text: bytes, needed: Needed) -> None:
    """Refuse a whole number that has changed, because its column also has fractions."""
    for values in rows:
        if values.dtype != pl.Float64 or not _is_in(values.name, needed):
            continue
        if not (values.abs().drop_nans() >= _EXACT_BELOW).any():
            continue
        sizes = set(values.abs())
        for digits in _LONG_INTEGER.findall(text):
            if float(digits) in sizes and float(digits) != (number := int(digits)):
                raise InputError(
                    f"The column {values.name!r} has the value {number}, which Float64, the dtype "
                    "of the others, cannot hold exactly. Round it."
                )
