"""CSV files as a scan, with the same dtypes in all of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from plmetrics.errors import InputError
from plmetrics.sources.scans import PATH, path_dtype, streamed
from plmetrics.sources.storage import File, Storage
from plmetrics.sources.text import blocks
from plmetrics.sources.text.columns import TextColumn
from plmetrics.sources.text.header import Dialect
from plmetrics.sources.text.parser import TEXTS, Parser, decoded
from plmetrics.sources.text.readings import COMMA_FLOAT, FLOAT, Reading
from plmetrics.sources.wanted import Wanted

_SAMPLE_BYTES = 1 << 16
# Polars works on the columns of many blocks at once, since each of its calls has a fixed cost.
_BATCH_BYTES = 1 << 23


class Batch(NamedTuple):
    """The parsed rows of some blocks, with the file and the number of rows of each block."""

    table: pa.Table
    paths: list[str]
    heights: list[int]


@dataclass
class CsvFiles:
    """Files of one dialect. `readings` has those of the needed `columns` that are decided."""

    dialect: Dialect
    files: Sequence[File]
    storage: Storage
    columns: Mapping[str, TextColumn]
    readings: Mapping[str, Reading]
    # All rows, if they had to be read to decide the dtypes and there was room to keep them.
    kept: Sequence[Batch] = field(default=(), repr=False)

    @property
    def schema(self) -> dict[str, pl.DataType]:
        """The dtypes of the needed columns."""
        return {name: self.readings[name].dtype for name in self.columns}

    def open(self, files: Sequence[File], with_path: bool) -> pl.LazyFrame:
        """The rows of some of the files."""
        schema = self.schema
        paths = {PATH: path_dtype(files)} if with_path else {}

        def frames() -> Iterator[pl.DataFrame]:
            is_kept = self.kept and list(files) == list(self.files)
            for batch in self.kept if is_kept else self.batches(files):
                columns = [self._values(name, batch.table[name]) for name in schema]
                if with_path:
                    block_of_row = np.repeat(np.arange(len(batch.paths)), batch.heights)
                    columns.append(pl.Series(PATH, batch.paths, paths[PATH]).gather(block_of_row))
                yield pl.DataFrame(columns, height=len(batch.table))

        return streamed(frames, schema | paths)

    def batches(self, files: Sequence[File]) -> Iterator[Batch]:
        """Parse whole files."""
        tables: list[pa.Table] = []
        paths, size = [], 0
        for path, table in self._parser().tables(files):
            tables.append(table)
            paths.append(path)
            if (size := size + table.get_total_buffer_size()) > _BATCH_BYTES:
                yield _batch(tables, paths)
                tables, paths, size = [], [], 0
        if tables:
            yield _batch(tables, paths)

    def sample(self) -> Batch:
        """Parse the first rows of the first file."""
        file, skip = self.files[0], len(self.dialect.preamble)
        block = next(blocks.line_blocks(file, self.storage, _SAMPLE_BYTES, skip), b"")
        rows, _ = blocks.whole_rows(block, self.dialect.separator)
        with self.storage.reading(file.path):
            return _batch([self._parser().parse_carefully(rows)], [file.path])

    def observe(self, batch: Batch) -> None:
        """Show a batch's texts to the columns that are not decided."""
        for name in self.columns.keys() - self.readings.keys():
            texts = batch.table[name].combine_chunks()
            try:
                self.columns[name].observe(pl.Series(texts.dictionary))
            except InputError:
                # Meet the error again a block at a time, so that it names the file.
                for path, height in zip(batch.paths, batch.heights, strict=True):
                    with self.storage.reading(path):
                        self.columns[name].observe(pl.Series(texts[:height].dictionary_decode()))
                    texts = texts[height:]

    def _parser(self) -> Parser:
        return Parser(self.dialect, self.columns, self.readings, self.storage)

    def _values(self, name: str, parsed: pa.ChunkedArray) -> pl.Series:
        if parsed.type != TEXTS:
            return pl.Series(name, parsed)
        return decoded(self.columns[name], self.readings[name], parsed)


def _batch(tables: list[pa.Table], paths: list[str]) -> Batch:
    # This also merges the dictionaries.
    return Batch(pa.concat_tables(tables).combine_chunks(), paths, [len(t) for t in tables])


def open_csv(
    groups: Sequence[tuple[Dialect, Sequence[File]]],
    wanted: Wanted,
    storage: Storage,
    room: Callable[[], int],
) -> list[CsvFiles]:
    """Decide the dtypes: from the first rows, or where later ones could matter, in one pass.

    The rows of that pass are kept if they take at most `room` bytes.
    """
    names = dict.fromkeys(name for dialect, _ in groups for name in dialect.names)
    decimal_comma = all(dialect.separator != "," for dialect, _ in groups)
    columns = {
        name: TextColumn(name, wanted, numerals=True, decimal_comma=decimal_comma)
        for name in wanted.possible_among(names)
    }
    readings: dict[str, Reading] = {}

    def columns_in(dialect: Dialect) -> dict[str, TextColumn]:
        return {name: columns[name] for name in dialect.names if name in columns}

    sources = [
        CsvFiles(dialect, files, storage, columns_in(dialect), readings)
        for dialect, files in groups
    ]

    def decide(path: str, choose: Callable[[TextColumn], Reading | None]) -> None:
        with storage.reading(path):
            for name, column in columns.items():
                if name not in readings and (reading := choose(column)) is not None:
                    readings[name] = reading
        if COMMA_FLOAT in readings.values():
            # Beside decimal commas, `1.200` is more likely twelve hundred: refuse it.
            for name, reading in readings.items():
                if reading == FLOAT and name not in wanted.keys and not columns[name].decimal_marks:
                    readings[name] = COMMA_FLOAT

    for source in sources:
        source.observe(source.sample())
    decide(sources[0].files[0].path, TextColumn.early_reading)
    if len(readings) < len(columns):
        free = room()
        for source in sources:
            kept: list[Batch] = []
            for batch in source.batches(source.files):
                source.observe(batch)
                free -= batch.table.get_total_buffer_size()
                kept.append(batch)
                if free < 0:
                    kept.clear()
            source.kept = kept
        decide(sources[0].files[0].path, TextColumn.reading)
    return sources
