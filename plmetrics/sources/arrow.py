"""Reading an Arrow file or stream in small pieces, however large its record batches are."""

import mmap
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from plmetrics.sources.storage import File, Storage, is_url

# Polars may queue a hundred pieces or so ahead of their consumer, so each must be small.
PIECE_BYTES = 1 << 19
# A file starts with its format's name, padded to 8 bytes. Most writers put a whole stream behind
# that, whose first message starts with this mark.
_FILE_START, _STREAM_OFFSET, _MESSAGE_START = b"ARROW1", 8, b"\xff" * 4


def has_footer(file: File, storage: Storage) -> bool:
    """Whether a file is in Arrow's file format, and not its streaming format."""
    with storage.open(file) as stream:
        return stream.read(len(_FILE_START)) == _FILE_START


def stream_schema(file: File, storage: Storage) -> pl.Schema:
    """The columns of a file in the streaming format."""
    from pyarrow import ipc

    with storage.open(file) as stream:
        return pl.Schema(ipc.open_stream(stream).schema)


def pieces(file: File, storage: Storage, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Some columns of a file in either format."""
    import pyarrow as pa

    with storage.open(file) as stream:
        mapped = None
        if is_url(file.path):
            contents: Any = stream if stream.seekable() else stream.read()
        else:
            contents = mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        for batch in _record_batches(contents, names):
            rows = max(len(batch) * PIECE_BYTES // max(batch.get_total_buffer_size(), 1), 1)
            for start in range(0, len(batch), rows):
                # A copy, since a slice would keep the whole batch in use.
                yield pl.DataFrame(pa.concat_batches([batch.slice(start, rows)]))
                if mapped is not None and hasattr(mapped, "madvise"):
                    # The pages that were read would otherwise count as the process's memory.
                    mapped.madvise(mmap.MADV_DONTNEED)


def _record_batches(contents: Any, names: Sequence[str]) -> Iterator[Any]:
    import pyarrow as pa

    is_in_memory = isinstance(contents, mmap.mmap | bytes)
    source = pa.BufferReader(contents) if is_in_memory else pa.PythonFile(contents, "r")
    start = source.read(_STREAM_OFFSET + len(_MESSAGE_START))
    is_file = start.startswith(_FILE_START)
    # The file reader copies the columns that it is asked for, and the stream reader does not.
    by_footer = is_file and not (is_in_memory and start.endswith(_MESSAGE_START))

    def reader(**options: Any) -> Any:
        source.seek(_STREAM_OFFSET if is_file else 0)
        open_reader = pa.ipc.open_file if by_footer else pa.ipc.open_stream
        return open_reader(source, options=pa.ipc.IpcReadOptions(**options))

    columns = reader().schema.names
    batches = reader(included_fields=[columns.index(name) for name in names] or [0])
    return map(batches.get_batch, range(batches.num_record_batches)) if by_footer else iter(batches)
