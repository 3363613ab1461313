"""Reading Parquet and Arrow in small pieces, where Polars would hold too many rows at once.

Polars reads a whole row group or record batch, however few of its rows are asked for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from plmetrics.execution.runner import Runner
from plmetrics.sources import arrow
from plmetrics.sources.room import varying_columns
from plmetrics.sources.scans import Scan, count_rows, file_by_file
from plmetrics.sources.storage import File, Storage, is_single_url

# Polars may read a row group or batch of this size whole, whatever the memory limit.
_HARMLESS_BYTES = 1 << 24
_MOST_COMPRESSION = 100  # How much larger than on disk long, similar texts can be.
_MOST_OPEN_COLUMNS = 12  # PyArrow holds a few megabytes for each column that it reads.
_VALUE_BYTES = 8  # What a value takes in memory, however well it is encoded on disk.


def paged(scan: Scan, runner: Runner, storage: Storage) -> Scan:
    """The scan of a file, made a stream if a part of it is too large for a task of `runner`."""
    allowed = max(runner.rows * runner.row_bytes // 4, _HARMLESS_BYTES)
    file, kind = scan.file, scan.kind
    needed = {name for column in kind.columns or () for name in column.meta.root_names()}
    height = count_rows([scan])
    largest = max(_MOST_COMPRESSION * file.size, height * len(needed) * _VALUE_BYTES)
    if is_single_url(file.path) or largest <= allowed:
        return scan
    from pyarrow import ArrowException

    stored = kind.open([file], False).collect_schema()
    schema = {name: dtype for name, dtype in stored.items() if name in needed}
    names = list(schema)
    try:
        if kind.footer == "Parquet":
            part_bytes, part_rows = _largest_row_group(file, storage, names)
        else:
            part_rows = height // _record_batch_count(file, storage)
            # A column of text may be most of the file.
            text_bytes = file.size // max(height, 1) if varying_columns(schema) else 0
            part_bytes = part_rows * max(len(names) * _VALUE_BYTES, text_bytes)
    except ArrowException:
        return scan  # Polars has types that PyArrow lacks.
    if part_bytes <= allowed:
        return scan

    def batches(file: File) -> Iterator[pl.DataFrame]:
        if kind.footer == "Arrow":
            return arrow.pieces(file, storage, names)
        if len(names) > _MOST_OPEN_COLUMNS:
            share = allowed / part_bytes / 2
            at_once, piece_rows = (max(int(share * count), 1) for count in (len(names), part_rows))
            return _wide_pieces(kind.open([file], False), names, height, piece_rows, at_once)
        piece_rows = max(part_rows * arrow.PIECE_BYTES // part_bytes, 1)
        return _parquet_pieces(file, storage, names, piece_rows)

    return replace(scan, kind=replace(kind, open=file_by_file(batches, schema), footer=None))


def _largest_row_group(file: File, storage: Storage, names: Sequence[str]) -> tuple[int, int]:
    """The bytes that it takes to hold the needed columns of a row group, and its rows."""
    from pyarrow import parquet

    with storage.open(file) as stream:
        footer = parquet.read_metadata(stream)
    columns = [
        index
        for index, column in enumerate(footer.schema)
        if column.path in names or column.path.partition(".")[0] in names
    ]

    def size(group: Any) -> tuple[int, int]:
        chunks = map(group.column, columns)
        total = sum(max(c.total_uncompressed_size, c.num_values * _VALUE_BYTES) for c in chunks)
        return total, group.num_rows

    return max((size(footer.row_group(i)) for i in range(footer.num_row_groups)), default=(0, 0))


def _record_batch_count(file: File, storage: Storage) -> int:
    """The footer does not give each batch's size, so the batches are taken to be even."""
    from pyarrow import ipc

    with storage.open(file) as stream:
        return max(int(ipc.open_file(stream).num_record_batches), 1)


def _parquet_pieces(
    file: File, storage: Storage, names: Sequence[str], rows: int
) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    from pyarrow import parquet

    options = {"buffer_size": 1 << 20, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    with storage.open(file) as stream, parquet.ParquetFile(stream, **options) as reader:
        for batch in reader.iter_batches(rows, columns=names, use_threads=False):
            for index, dtype in enumerate(batch.schema.types):
                if pa.types.is_decimal256(dtype):  # Polars has only 128 bits.
                    narrower = batch[index].cast(pa.decimal128(dtype.precision, dtype.scale))
                    batch = batch.set_column(index, batch.schema.names[index], narrower)
            yield pl.DataFrame(batch)


def _wide_pieces(
    rows: pl.LazyFrame, names: Sequence[str], height: int, piece_rows: int, at_once: int
) -> Iterator[pl.DataFrame]:
    """Read each piece a few columns at a time, since every open column holds its buffers."""
    subsets = [names[start : start + at_once] for start in range(0, len(names), at_once)]
    for start in range(0, height, piece_rows):
        piece = rows.slice(start, piece_rows)
        parts = (piece.select(pl.selectors.by_name(subset)).collect() for subset in subsets)
        yield pl.DataFrame([column for part in parts for column in part])
