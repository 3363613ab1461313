"""Writing a table that arrives in batches as Parquet, CSV, JSON or Markdown."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution.lazy import lazily
from plmetrics.outputs.cells import columns_of
from plmetrics.outputs.files import replacing

Batches = Iterable[pl.DataFrame]
Writer = Callable[[Batches, pl.Schema, BinaryIO], None]

# What a spreadsheet would run, unless it is no more than a signed number.
_FORMULA, _NUMBER = r"^(\s*[=+@-]|[\t\r])", r"^[+-]\d+(\.\d+)?$"
# What Markdown would read as markup. An underscore within a word is none.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# So many rows are turned into text at a time.
_TEXT_ROWS = 100_000


def write_parquet(batches: Batches, schema: pl.Schema, file: BinaryIO) -> None:
    """Write Parquet, which keeps every dtype."""
    try:
        lazily(lambda: batches, schema).sink_parquet(file)
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition("IO error: ")[2]) from None


def write_csv(batches: Batches, schema: pl.Schema, file: BinaryIO) -> None:
    """Write CSV. An apostrophe goes before text that a spreadsheet would run as a formula."""
    header = _guarded(pl.Series(schema.names()))
    pl.DataFrame([header.to_list()], orient="row").write_csv(file, include_header=False)
    for batch in batches:
        columns = (_guarded(_as_text(column, nested=True)) for column in batch)
        pl.DataFrame(columns).write_csv(file, include_header=False)


def write_json(batches: Batches, schema: pl.Schema, file: BinaryIO) -> None:
    """Write an array of objects. JSON has no infinity, so that becomes null."""
    opening = b"["
    for batch in batches:
        for rows in batch.iter_slices(_TEXT_ROWS):
            text = pl.DataFrame(_as_text(column, nested=False) for column in rows).write_json()
            file.write(opening + text[1:-1].encode())
            opening = b","
    file.write(b"[]\n" if opening == b"[" else b"]\n")


def write_markdown(batches: Batches, schema: pl.Schema, file: BinaryIO) -> None:
    """Write a table for people to read: rounded, and with each interval beside its value."""

    def write_row(cells: Iterable[str]) -> None:
        file.write(f"| {' | '.join(cells)} |\n".encode())

    def plain(text: str) -> str:
        return _MARKUP.sub(r"\\\g<0>", text)

    columns = columns_of(pl.DataFrame(schema=schema))
    write_row(plain(column.heading) for column in columns)
    write_row("---:" if column.is_number else "---" for column in columns)
    for batch in batches:
        for rows in batch.iter_slices(_TEXT_ROWS):
            texts = (
                column.texts if column.is_number else map(plain, column.texts)
                for column in columns_of(rows)
            )
            for row in zip(*texts, strict=True):
                write_row(row)


def _as_text(column: pl.Series, *, nested: bool) -> pl.Series:
    """Spell out the keys that a text format has no form for, `nested` ones too if it is flat."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype.is_nested() and (nested or _holds_bytes(column.dtype)):
        values = column.to_list()
        texts = [None if value is None else json.dumps(value, default=str) for value in values]
        return pl.Series(column.name, texts, pl.String)
    return column


def _holds_bytes(dtype: object) -> bool:
    if isinstance(dtype, pl.Struct):
        return any(_holds_bytes(field.dtype) for field in dtype.fields)
    return (
        _holds_bytes(dtype.inner) if isinstance(dtype, pl.List | pl.Array) else dtype == pl.Binary
    )


def _guarded(column: pl.Series) -> pl.Series:
    if not isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        return column
    text = column.cast(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(is_formula, text).alias(column.name)


_WRITERS: dict[str, Writer] = {
    ".parquet": write_parquet,
    ".csv": write_csv,
    ".json": write_json,
    ".md": write_markdown,
}


def format_for(path: str) -> Writer:
    """The writer that a path's extension asks for."""
    if (writer := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"The output {path!r} has no known format. Use {', '.join(_WRITERS)}.")
    return writer


def write(batches: Batches, schema: pl.Schema, path: str) -> None:
    """Write a file, which appears whole or not at all."""
    with replacing(path) as draft, draft.open("wb") as file:
        format_for(path)(batches, schema, file)
