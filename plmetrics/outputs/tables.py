"""Writing a table that arrives in batches as Parquet, CSV or JSON."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution.queries import lazily
from plmetrics.outputs.files import replacing

Batches = Iterable[pl.DataFrame]
Writer = Callable[[Batches, pl.Schema, BinaryIO], None]

# What a spreadsheet would run, unless it is no more than a signed number.
_FORMULA, _NUMBER = r"^(\s*[=+@-]|[\t\r])", r"^[+-]\d+(\.\d+)?$"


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
        columns = (_guarded(_as_text(own, nested=True)) for own in batch)
        pl.DataFrame(columns).write_csv(file, include_header=False)


def write_json(batches: Batches, schema: pl.Schema, file: BinaryIO) -> None:
    """Write an array of objects. JSON has no infinity, so that becomes null."""
    opening = b"["
    for batch in batches:
        for rows in batch.iter_slices(100_000):
            text = pl.DataFrame(_as_text(own, nested=False) for own in rows).write_json()
            file.write(opening + text[1:-1].encode())
            opening = b","
    file.write(b"[]\n" if opening == b"[" else b"]\n")


def _as_text(column: pl.Series, *, nested: bool) -> pl.Series:
    """Spell out the keys that a text format has no form for."""
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype.is_nested() and (nested or "Binary" in str(column.dtype)):
        texts = [own if own is None else json.dumps(own, default=str) for own in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column


def _guarded(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    return (
        ("'" + text)
        .zip_with(text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER), text)
        .alias(column.name)
    )


_WRITERS: dict[str, Writer] = {".parquet": write_parquet, ".csv": write_csv, ".json": write_json}


def format_for(path: str) -> Writer:
    """The writer that a path's extension asks for."""
    if (writer := _WRITERS.get(Path(path).suffix.lower())) is None:
        raise InputError(f"The output {path!r} has no known format. Use {', '.join(_WRITERS)}.")
    return writer


def write(batches: Batches, schema: pl.Schema, path: str) -> None:
    """Write a file, which appears whole or not at all."""
    with replacing(path) as draft, draft.open("wb") as file:
        format_for(path)(batches, schema, file)
