"""Parsing CSV with PyArrow, a block on each thread.

Polars' reader loses rows where quotes stray from RFC 4180, and overlooks a row with too many
fields. PyArrow parses the fractions itself. It gives any other column as a dictionary, so that
each distinct text is checked and parsed only once.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from plmetrics.errors import InputError
from plmetrics.execution.threads import cores, map_tasks
from plmetrics.sources.storage import File, Storage, map_files, reason_of
from plmetrics.sources.text import blocks
from plmetrics.sources.text.columns import MISSING, TextColumn
from plmetrics.sources.text.header import Dialect
from plmetrics.sources.text.readings import COMMA_FLOAT, FLOAT, Reading

TEXTS = pa.dictionary(pa.int32(), pa.binary())
_LONGEST_ROW_BYTES = 1 << 24  # Past this, an open quote is taken for a mistake.
_MOST_THREADS = 8  # Each holds two blocks, and one thread reads for all.
_WIDE_RATIO = 40  # From here on, cutting off the unused fields beats parsing them.
_EXACT_BELOW = 2.0**53  # From here on, Float64 skips whole numbers.


class _Block(NamedTuple):
    path: str
    data: bytes  # An empty block marks the end of a file.


def decoded(column: TextColumn, reading: Reading, parsed: pa.ChunkedArray) -> pl.Series:
    texts = parsed.combine_chunks()
    values = column.read(reading, pl.Series(texts.dictionary))
    return values.gather(pl.Series(texts.indices.view(pa.uint32()))).alias(column.name)


def _naming(names: Sequence[str]) -> Any:
    """The options to parse a block as a whole, on the calling thread."""
    return csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 30)


class Parser:
    """Turns the blocks of some files into Arrow tables of one schema."""

    def __init__(
        self,
        dialect: Dialect,
        columns: Mapping[str, TextColumn],
        readings: Mapping[str, Reading],
        storage: Storage,
    ) -> None:
        self._dialect, self._columns, self._storage = dialect, columns, storage
        self._separator = dialect.separator
        decided = {name: readings.get(name) for name in columns}
        self._fraction = COMMA_FLOAT if COMMA_FLOAT in decided.values() else FLOAT
        self._fractions = [name for name in decided if decided[name] == self._fraction]
        self._needed = max((dialect.names.index(name) + 1 for name in columns), default=0)
        # At least two, so that a row of missing values is not cut to an empty line.
        self._leading = max(self._needed, 2)
        self._all_fields = _naming(dialect.names)
        self._leading_fields = _naming(dialect.names[: self._leading])
        self._parse_options = csv.ParseOptions(delimiter=self._separator)
        self._as_texts, self._as_fractions = self._converting([]), self._converting(self._fractions)

    def _converting(self, fractions: list[str]) -> Any:
        names = list(self._columns) or self._dialect.names[:1]
        return csv.ConvertOptions(
            include_columns=names,
            column_types={name: pa.float64() if name in fractions else TEXTS for name in names},
            null_values=[*MISSING, *map(str.upper, MISSING), "None"],
            decimal_point="," if self._fraction.decimal_comma else ".",
        )

    def tables(self, files: Sequence[File]) -> Iterator[tuple[str, pa.Table]]:
        """The rows of each block, and its file's path.

        The threads assume that a block holds whole rows, one to a line. Where that proves wrong,
        the block is parsed again here, and an unfinished row is carried over to the next one.
        """
        unfinished = b""
        for (path, block), table in self._tried(files):
            is_last = not block
            if unfinished or (table is None and not is_last):
                with self._storage.reading(path):
                    block = unfinished + block
                    rows, unfinished = blocks.whole_rows(block, self._separator, is_last=is_last)
                    table = self.parse_carefully(rows)
                    if unfinished and (is_last or len(unfinished) > _LONGEST_ROW_BYTES):
                        row = unfinished.splitlines()[0][:60].decode(errors="replace")
                        raise InputError(
                            f"A quote in the row {row!r} is not closed. Close it, and write a "
                            'quote within a value as "".'
                        )
            if table is not None:
                yield path, table

    def _tried(self, files: Sequence[File]) -> Iterator[tuple[_Block, pa.Table | None]]:
        def try_each(task: list[_Block]) -> list[tuple[_Block, pa.Table | None]]:
            return [(block, self._try_plain(block.data) if block.data else None) for block in task]

        threads = min(cores(), _MOST_THREADS)
        return chain.from_iterable(map_tasks(try_each, self._tasks(files), threads))

    def _tasks(self, files: Sequence[File]) -> Iterator[list[_Block]]:
        """The blocks for each thread in turn. Small files go together."""
        storage, skip = self._storage, len(self._dialect.preamble)

        def started(file: File) -> Iterable[bytes]:
            remaining = blocks.line_blocks(file, storage, blocks.BLOCK_BYTES, skip)
            return chain(list(islice(remaining, 1)), remaining)

        task, size = [], 0
        for file, file_blocks in zip(files, map_files(started, files), strict=True):
            for block in chain(file_blocks, [b""]):
                task.append(_Block(file.path, block))
                if (size := size + len(block)) > blocks.BLOCK_BYTES // 8:
                    yield task
                    task, size = [], 0
        yield task

    def _try_plain(self, block: bytes) -> pa.Table | None:
        fields, cut = len(self._dialect.names), None
        if fields >= _WIDE_RATIO * self._leading:
            cut = blocks.leading_fields(block, self._separator, self._leading, fields)
        table = self._try_fractions(cut or block, self._leading_fields if cut else self._all_fields)
        # Rows may be short. With quotes or no last line break, they may not be whole either.
        if table is None and b'"' not in block and block.endswith(b"\n"):
            table = self._try_fractions(*self._padded(block))
        if table is None or not blocks.is_row_per_line(block, len(table), self._separator):
            return None
        may_have_empty_row = all(table[name].null_count for name in self._fractions)
        if may_have_empty_row and blocks.empty_rows(self._separator).search(b"\n" + block):
            return None
        return table

    def _try_fractions(self, rows: bytes, naming: Any) -> pa.Table | None:
        try:
            table = self._parse(rows, naming, self._as_fractions)
        except pa.ArrowInvalid:
            return None
        for name in self._fractions:
            for chunk in table[name].chunks:
                # A null leaves a zero in the buffer of values.
                values = np.frombuffer(chunk.buffers()[1], np.float64, len(chunk))
                if (np.abs(values) >= _EXACT_BELOW).any():
                    return None
        return table

    def parse_carefully(self, rows: bytes) -> pa.Table:
        """Parse whole rows, and explain what is wrong with them."""
        table = self._try_fractions(rows, self._all_fields)
        if table is not None:
            return table
        rows, naming = self._padded(rows)
        try:
            table = self._parse(rows, naming, self._as_texts)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"A row has more fields than the header ({reason_of(error)!r}). Name "
                "every column, and put quotes around the values that hold the separator, with no "
                "space before them."
            ) from None
        for name in self._fractions:
            values = decoded(self._columns[name], self._fraction, table[name])
            table = table.set_column(table.schema.get_field_index(name), name, values.to_arrow())
        return table

    def _padded(self, rows: bytes) -> tuple[bytes, Any]:
        """Rows of equal length, and the options that name their fields."""
        names = self._dialect.names
        rows, width = blocks.padded(rows, self._separator, len(names), self._needed)
        return rows, _naming(names[:width])

    def _parse(self, rows: bytes, naming: Any, converting: Any) -> pa.Table:
        return csv.read_csv(pa.BufferReader(rows), naming, self._parse_options, converting)
