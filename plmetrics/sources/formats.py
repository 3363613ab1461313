"""Each format: finding the columns of a file, and scanning the files that have the same."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from plmetrics.sources import arrow
from plmetrics.sources.lakes import LakeTable
from plmetrics.sources.paths import Format, extension_of, format_of
from plmetrics.sources.scans import PATH, Open, file_by_file
from plmetrics.sources.storage import File, Located, Storage, is_polars_only, is_url
from plmetrics.sources.text import header, records
from plmetrics.sources.text.blocks import line_blocks
from plmetrics.sources.text.header import Dialect
from plmetrics.sources.wanted import Schema, Wanted

_HEAD_BYTES = 1 << 20
# From this many files on, PyArrow's faster reading of footers repays the time to import it.
_MANY_FILES = 500
_GUESSED_PARQUET = (
    "It was taken for Parquet. If it is not, give it the extension of its format, such as .csv, "
    ".csv.gz, .jsonl or .arrow, or leave it out."
)


@dataclass(frozen=True)
class Stored:
    """The columns of a file that says what their dtypes are."""

    format: Format | None  # None for a lake table.
    columns: tuple[tuple[str, pl.DataType], ...] = field(hash=False)
    names: tuple[str, ...]
    has_footer: bool = False
    # A lake table, a workbook or a JSON array is opened only once, and so is like no other file.
    path: str | None = None
    rows: pl.LazyFrame | None = field(default=None, compare=False)

    @classmethod
    def of(cls, format: Format | None, schema: Schema, **more: Any) -> "Stored":
        """Describe a file by its schema."""
        return cls(format, tuple(schema.items()), tuple(schema), **more)

    @classmethod
    def held(cls, format: Format | None, file: Located, rows: pl.LazyFrame) -> "Stored":
        """Describe a file by the query that gives its rows."""
        return cls.of(format, rows.collect_schema(), path=file.path, rows=rows)

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        """The dtypes by name."""
        return dict(self.columns)

    def opener(self, needed: Sequence[str], storage: Storage) -> Open:
        """The way to scan such files for at least the `needed` columns."""
        schema = {name: self.schema[name] for name in needed or self.names[:1]}
        if self.rows is None and self.format == "JSON":
            return file_by_file(lambda file: records.batches(file, storage, schema, schema), schema)
        if self.rows is None and not self.has_footer:
            return file_by_file(lambda file: arrow.pieces(file, storage, needed), schema)

        def open_files(files: Sequence[File], with_path: bool) -> pl.LazyFrame:
            if self.rows is not None:
                rows = (
                    self.rows.with_columns(pl.lit(self.path).alias(PATH))
                    if with_path
                    else self.rows
                )
                return pl.concat([rows] * len(files))
            return _scan(self.format, files, storage, self.schema, PATH if with_path else None)

        return open_files


class Describer:
    """Finds the columns of files, quickly where they are like those of the file before."""

    def __init__(self, wanted: Wanted, storage: Storage, file_count: int) -> None:
        self._wanted, self._storage, self._many = wanted, storage, file_count >= _MANY_FILES
        self._dialect: Dialect | None = None
        self._footer: tuple[Any, Any, Stored] | None = None

    def describe(self, file: File | LakeTable) -> tuple[Stored | Dialect, int | None]:
        """A file's columns, and its number of rows if that comes at no cost."""
        if isinstance(file, LakeTable):
            return Stored.held(None, file, file.scan(self._storage)), None
        with self._storage.reading(file.path):
            match format_of(file.path):
                case "CSV":
                    return self._csv(file), None
                case "JSON":
                    return self._json(file), None
                case "Excel":
                    return self._workbook(file), None
                case "Arrow":
                    return self._arrow(file), None
        is_guess = extension_of(file.path) != "parquet" and not is_url(file.path)
        with self._storage.reading(file.path, _GUESSED_PARQUET if is_guess else None):
            if self._many and not is_url(file.path):
                return self._one_of_many_parquet(file)
            return self._parquet(file), None

    def _csv(self, file: File) -> Dialect:
        known = self._dialect
        if known is not None and known.preamble.endswith(b"\n"):
            start = next(line_blocks(file, self._storage, len(known.preamble)), b"")
            if start == known.preamble:
                return known
        head = next(line_blocks(file, self._storage, _HEAD_BYTES), b"")
        self._dialect = dialect = header.find_header(head, self._wanted.names)
        return dialect

    def _json(self, file: File) -> Stored:
        needed = None if self._wanted.selectors else self._wanted.names or None
        if (rows := records.whole_array(file, self._storage, needed)) is not None:
            return Stored.held("JSON", file, rows.lazy())
        return Stored.of("JSON", records.schema_of_lines(file, self._storage, needed))

    def _workbook(self, file: File) -> Stored:
        from plmetrics.sources.workbooks import read_workbook

        with self._storage.open(file) as stream:
            return Stored.held("Excel", file, read_workbook(stream.read(), self._wanted).lazy())

    def _arrow(self, file: File) -> Stored:
        if is_polars_only(file.path) or arrow.has_footer(file, self._storage):
            schema = _scan("Arrow", [file], self._storage).collect_schema()
            return Stored.of("Arrow", schema, has_footer=True)
        return Stored.of("Arrow", arrow.stream_schema(file, self._storage))

    def _parquet(self, file: File) -> Stored:
        schema = dict(_scan("Parquet", [file], self._storage).collect_schema())
        for name, dtype in schema.items():
            if dtype == pl.Datetime("ns") and (
                self._wanted.selectors or name in self._wanted.names
            ):
                # Spark's INT96 reaches the year 9999, and nanoseconds only 2262. Polars lets us
                # ask for another unit for just that type.
                wider = schema | {name: pl.Datetime("us")}
                with suppress(pl.exceptions.SchemaError):
                    rows = _scan("Parquet", [file], self._storage, wider)
                    rows.select(pl.selectors.by_name(name)).head(1).collect()
                    schema[name] = wider[name]
        return Stored.of("Parquet", schema, has_footer=True)

    def _one_of_many_parquet(self, file: File) -> tuple[Stored, int | None]:
        from pyarrow import ArrowException, OSFile, parquet

        reader = parquet.ParquetReader()
        try:
            with OSFile(file.path) as stream:
                reader.open(stream)
        except ArrowException:
            return self._parquet(file), None  # Polars has types that PyArrow lacks.
        footer = reader.metadata
        # The Arrow schema tells apart the dtypes that Parquet stores alike.
        columns, arrow_schema = footer.schema, (footer.metadata or {}).get(b"ARROW:schema")
        if self._footer is None or self._footer[:2] != (columns, arrow_schema):
            self._footer = (columns, arrow_schema, self._parquet(file))
        return self._footer[2], footer.num_rows


def _scan(
    format: Format | None,
    files: Sequence[File],
    storage: Storage,
    schema: Schema | None = None,
    path_column: str | None = None,
) -> pl.LazyFrame:
    paths = [file.path for file in files]
    options = {"glob": False, "hive_partitioning": False, **storage.keywords}
    if format == "Arrow":
        return pl.scan_ipc(paths, include_file_paths=path_column, **options)
    return pl.scan_parquet(paths, schema=schema or None, include_file_paths=path_column, **options)
