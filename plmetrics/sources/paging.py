"""Reading Parquet and Arrow in small pieces, where Polars would hold too many rows at once.

Polars reads a whole row group or record batch, however few of its rows are asked for.
"""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from plmetrics.execution.runner import Runner
from plmetrics.sources.scans import Scan, count_rows, file_by_file
from plmetrics.sources.storage import File, Storage, is_url, is_web

_PIECE_BYTES = 1 << 22
# Polars may read a row group or batch of this size whole, whatever the memory limit.
_HARMLESS_BYTES = 1 << 24
_MOST_COMPRESSION = 100  # How much larger than on disk long, similar texts can be.
_VALUE_BYTES = 8  # What a value takes in memory, however well it is encoded on disk.


def paged(scan: Scan, runner: Runner, storage: Storage) -> Scan:
    """The scan of a file, made a stream if a part of it is too large for a task of `runner`."""
    allowed = max(runner.rows * runner.row_bytes // 4, _HARMLESS_BYTES)
    file, kind = scan.file, scan.kind
    needed = {name for column in kind.columns or () for name in column.meta.root_names()}
    height = count_rows([scan])
    largest = max(_MOST_COMPRESSION * file.size, height * len(needed) * _VALUE_BYTES)
    if is_web(file.path) or largest <= allowed:
        return scan
    from pyarrow import ArrowException

    stored = kind.open([file], False).collect_schema()
    schema = {name: dtype for name, dtype in stored.items() if name in needed}
    try:
        if kind.footer == "Parquet":
            part_bytes, part_rows = _largest_row_group(file, storage, list(schema))
        else:
            part_bytes, part_rows = _mean_record_batch(file, storage, height, len(schema))
    except ArrowException:
        return scan  # Polars has types that PyArrow lacks.
    if part_bytes <= allowed:
        return scan

    def batches(file: File) -> Iterator[pl.DataFrame]:
        if kind.footer == "Arrow":
            return arrow_batches(file, storage, list(schema))
        piece_rows = max(part_rows * _PIECE_BYTES // part_bytes, 1)
        return _parquet_batches(file, storage, list(schema), piece_rows)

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


def _mean_record_batch(file: File, storage: Storage, height: int, width: int) -> tuple[int, int]:
    """The bytes and the rows of a batch. The footer does not give those of each."""
    from pyarrow import ipc

    with storage.open(file) as stream:
        count = max(ipc.open_file(stream).num_record_batches, 1)
    return max(file.size, height * width * _VALUE_BYTES) // count, height // count


def _parquet_batches(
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


def arrow_stream_schema(file: File, storage: Storage) -> pl.Schema:
    """The columns of a file in Arrow's streaming format."""
    from pyarrow import ipc

    with storage.open(file) as stream:
        return pl.Schema(ipc.open_stream(stream).schema)


def arrow_batches(file: File, storage: Storage, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Some columns of an Arrow file or stream."""
    import pyarrow as pa
    from pyarrow import ipc

    with storage.open(file) as stream:
        # A file is the name of the format, padded to 8 bytes, and then a stream with a footer.
        has_footer = stream.read(6) == b"ARROW1"
    open_reader = ipc.open_file if has_footer else ipc.open_stream
    with storage.open(file) as stream:
        columns = open_reader(stream).schema.names
    options = ipc.IpcReadOptions(included_fields=[columns.index(name) for name in names] or [0])
    with storage.open(file) as stream:
        mapped = (
            None if is_url(file.path) else mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        )
        reader = open_reader(stream if mapped is None else pa.py_buffer(mapped), options=options)
        for batch in (
            map(reader.get_batch, range(reader.num_record_batches)) if has_footer else reader
        ):
            rows = max(len(batch) * _PIECE_BYTES // max(batch.get_total_buffer_size(), 1), 1)
            for start in range(0, len(batch), rows):
                # A copy, since a slice would keep the whole batch or the mapping in use.
                yield pl.DataFrame(pa.concat_batches([batch.slice(start, rows)]))
                if mapped is not None and hasattr(mapped, "madvise"):
                    # The pages that were read would otherwise count as the process's memory.
                    mapped.madvise(mmap.MADV_DONTNEED)
