"""Reading a source into chunks: one if it fits in memory, and otherwise many."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import polars as pl

from plmetrics.execution import costs, queries
from plmetrics.execution.chunks import Chunks, Loader, adopted, store
from plmetrics.execution.runner import Runner
from plmetrics.sources.opened import Source
from plmetrics.sources.reading import Reader, Select
from plmetrics.sources.room import (
    Room,
    long_value_bytes,
    may_have_long_values,
    sample_of,
    size_of,
)
from plmetrics.sources.scans import Scan, scan_of, streamed
from plmetrics.sources.storage import is_url, map_files
from plmetrics.sources.wanted import Schema

# Gives the chunks of a source. With a filter or a choice of columns, which goes into the scan of
# each chunk, it gives only those rows and columns.
Read = Callable[[Select | None], Chunks]

# The rows of a joined table that are few enough to send to a worker with each task.
_BROADCAST_ROWS = 100_000
# What importing and using PyArrow takes from a budget that was measured before.
_PYARROW_BYTES = 40 * 10**6


def load(
    source: Source,
    select: Select,
    exprs: Sequence[pl.Expr],
    whole: Runner | None,
    parts: Runner,
    *,
    prefers_chunks: bool = False,
) -> Read:
    """Read what `select` makes of a source with `exprs`.

    A frame is sliced, files with footers are read range by range whenever a chunk is wanted, and
    all else is streamed once, into memory or scratch. With `prefers_chunks`, large local files are
    read in ranges even if they fit in memory, and their runner then has no scratch.
    """
    room = Room(whole, parts)
    if source.join is not None:
        source = _joined(source, room)
    # The versions of files are compared on the machine that listed them.
    reader = Reader(select, source.condition, source.storage, checks_files=parts.client is None)
    if source.frame is not None:
        return _sliced(source.frame, reader, room)
    # An expression such as a rank or a mean needs all rows at once, and in their order.
    if not source.is_row_separable(exprs):
        return _streamed([source.needed_scans()], reader, room)
    scans = _alike_together(source.needed_scans())
    if all(scan.kind.footer for scan in scans):
        return _in_ranges(scans, source.schema, reader, room, prefers_chunks=prefers_chunks)
    return _streamed([[scan] for scan in scans], reader, room)


def _sliced(frame: pl.DataFrame, reader: Reader, room: Room) -> Read:
    with reader.explained([]):
        frame = queries.collect(reader.query(frame.lazy()), 0)
    if not room.surely_holds(frame.height):
        room = room.with_more_bytes(long_value_bytes(frame))
    runner = room.runner(frame.height)
    slices = [frame] if room.holds(frame.height) else frame.iter_slices(runner.rows)
    return partial(_narrowed, Chunks([store(rows, None) for rows in slices], runner))


def _in_ranges(
    scans: Sequence[Scan], schema: Schema, reader: Reader, room: Room, *, prefers_chunks: bool
) -> Read:
    """Read files with footers, unless a row group is so large that they must be streamed."""
    total = reader.count(scans)
    needs_sample = may_have_long_values(scans, schema) and not room.surely_holds(total)
    with reader.explained(scans):
        # A sample holds a row group as it is on disk, so large files are first checked for those.
        if needs_sample and room.holds(total + 4 * size_of(scans) // room.parts.row_bytes):
            room, needs_sample = room.with_more_bytes(long_value_bytes(sample_of(scans))), False
        if needs_sample or not room.holds(total):
            scans, room = _paged(scans, reader, room)
        if needs_sample and all(scan.kind.footer for scan in scans):
            room = room.with_more_bytes(long_value_bytes(sample_of(scans)))
    if not all(scan.kind.footer for scan in scans):
        return _streamed([[scan] for scan in scans], reader, room)
    runner = room.runner(total)
    if room.holds(total):
        small_tasks = replace(runner, rows=min(room.parts.rows, costs.STREAMED_TASK))
        if not (prefers_chunks and _are_read_faster_in_chunks(scans, total, reader, small_tasks)):
            return partial(_narrowed, Chunks.of(reader.read(scans, total, None), runner))
        runner = small_tasks
    windows = list(_windows(list(map_files(partial(_counted, reader), scans)), runner.rows))
    return lambda narrow: Chunks(
        [partial(reader.read, window, runner.rows, narrow) for window in windows], runner
    )


def _are_read_faster_in_chunks(
    scans: Sequence[Scan], total: int, reader: Reader, runner: Runner
) -> bool:
    """Whether reading files twice, into the same memory over and over, beats holding them."""
    if total * runner.row_bytes < costs.STREAMED_FROM or any(is_url(scan.path) for scan in scans):
        return False
    paged_scans, _ = _paged(scans, reader, Room(None, runner))
    return all(scan.kind.footer for scan in paged_scans)


def _paged(scans: Sequence[Scan], reader: Reader, room: Room) -> tuple[list[Scan], Room]:
    from plmetrics.sources.paging import paged  # Most jobs start without it.

    had_pyarrow = "pyarrow" in sys.modules
    runner, storage = room.parts, reader.storage
    scans = list(map_files(lambda scan: paged(_counted(reader, scan), runner, storage), scans))
    is_imported = not had_pyarrow and "pyarrow" in sys.modules
    return scans, room.without(_PYARROW_BYTES) if is_imported else room


def _counted(reader: Reader, scan: Scan) -> Scan:
    return scan if scan.height is not None else replace(scan, height=reader.count([scan]))


def _streamed(tasks: Sequence[Sequence[Scan]], reader: Reader, room: Room) -> Read:
    """Stream all scans here, or on a cluster each of the `tasks` on a worker."""
    if room.parts.client is None:
        scans = [scan for task in tasks for scan in task]
        streams = [reader.stream(scans, room, cache(room.parts.folder))]
        loaders = streams[0].loaders
    else:
        folder = room.parts.folder()
        on_worker = Room(None, replace(room.parts, client=None, scratch=None))
        stream = partial(reader.stream, room=on_worker, folder=lambda: folder)
        streams = list(room.parts.map(stream, tasks))
        loaders = [adopted(loader, folder) for found in streams for loader in found.loaders]
    room = room.with_more_bytes(max(found.long_value_bytes for found in streams))
    return partial(_narrowed, Chunks(loaders, room.runner(sum(found.height for found in streams))))


def _joined(source: Source, room: Room) -> Source:
    """A source whose scans are the chunks of a join."""
    assert source.join is not None
    join, (left, right) = source.join, source.sides()
    # Both sides and their result are held at once.
    room = room.with_more_bytes(2 * room.parts.row_bytes)
    small = room.whole or Runner(min(_BROADCAST_ROWS, room.parts.rows))
    right_chunks = load(right, join.select_right, (), small, room.parts)(None)
    left_chunks = load(left, join.select_left, (), room.whole, room.parts)(None)
    chunks = join.joined(left_chunks, right_chunks)
    if chunks.single:
        return replace(source, join=None, frame=chunks.collect())
    scans = [scan_of("the join", partial(_loaded, load, source.schema)) for load in chunks.loaders]
    return replace(source, join=None, scans=scans)


def _loaded(loader: Loader, schema: pl.Schema) -> pl.LazyFrame:
    return streamed(lambda: [loader()], schema)


def _narrowed(chunks: Chunks, narrow: Select | None) -> Chunks:
    return chunks if narrow is None else chunks.map(lambda rows: narrow(rows.lazy()).collect())


def _alike_together(scans: Sequence[Scan]) -> list[Scan]:
    order = {kind: index for index, kind in enumerate(dict.fromkeys(scan.kind for scan in scans))}
    return sorted(scans, key=lambda scan: order[scan.kind])


def _windows(scans: Sequence[Scan], most: int) -> Iterator[list[Scan]]:
    """Cut large files into even row ranges, and gather small files, up to `most` rows each."""
    chunk: list[Scan] = []
    held = 0
    for scan in scans:
        height = scan.height or 0
        ranges = -(-height // most)
        for index in range(ranges):
            start, stop = height * index // ranges, height * (index + 1) // ranges
            if held + stop - start > most:
                yield chunk
                chunk, held = [], 0
            chunk.append(scan if ranges == 1 else replace(scan, window=(start, stop - start)))
            held += stop - start
    yield chunk
