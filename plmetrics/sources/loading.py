"""Reading a source into chunks: one if it fits in memory, and otherwise many."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress

import polars as pl

from plmetrics.errors import InputError, ScratchError
from plmetrics.execution import queries
from plmetrics.execution.chunks import Chunks, Loader, adopted, store
from plmetrics.execution.runner import Runner
from plmetrics.execution.scratch import Folder
from plmetrics.sources.paging import paged
from plmetrics.sources.scans import Scan, count_rows, rows_of
from plmetrics.sources.source import Source
from plmetrics.sources.storage import READ_ERRORS, Storage, each, reason_of
from plmetrics.sources.wanted import Wanted

Select = Callable[[pl.LazyFrame], pl.LazyFrame]
# Gives the chunks of a source. With a filter or a choice of columns, which goes into the scan of
# each chunk, it gives only those rows and columns.
Read = Callable[[Select | None], Chunks]


@dataclass(frozen=True)
class _Reader:
    """Reads the selected columns of the rows that pass the source's condition."""

    select: Select
    condition: pl.Expr | None
    storage: Storage

    def query(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return self.select(rows if self.condition is None else rows.filter(self.condition))

    @contextmanager
    def explained(self, scans: Sequence[Scan]) -> Iterator[None]:
        """On a failure, find the file that is at fault."""
        try:
            yield
        except ScratchError:
            raise
        except (*READ_ERRORS, InputError) as error:
            for scan in scans:
                if scan.kind.columns is not None:
                    with self.storage.reading(scan.path):
                        rows_of([scan]).select(pl.all().hash().max()).collect()
            if isinstance(error, InputError):
                raise
            self.storage.fail(
                f"Cannot compute the input columns: {reason_of(error)}. Correct the expression or "
                "the data."
            )

    def count(self, scans: Sequence[Scan]) -> int:
        with self.explained(scans):
            return count_rows(scans)

    def read(self, scans: Sequence[Scan], rows: int, narrow: Select | None) -> pl.DataFrame:
        with self.explained(scans):
            query = self.query(rows_of(scans))
            return queries.collect(query if narrow is None else narrow(query), rows)

    def stream(
        self,
        scans: Sequence[Scan],
        keep: int,
        size: int,
        pieces: int,
        folder: Callable[[], Folder | None],
    ) -> list[tuple[Loader, int]]:
        """Read rows of unknown number: into memory up to `keep`, else into chunks of `size`."""
        chunks: list[tuple[Loader, int]] = []
        held: list[pl.DataFrame] = []
        count = 0

        def put_aside(size: int, *, everything: bool) -> None:
            rows = pl.concat(held)
            held.clear()
            while rows.height >= (1 if everything else size):
                chunks.append((store(rows.head(size), folder()), min(size, rows.height)))
                rows = rows.slice(size)
            held.append(rows)

        def take_in(batch: pl.DataFrame) -> None:
            nonlocal count, keep
            held.append(batch)
            count += batch.height
            if count > max(keep, size if chunks or not keep else 0):
                put_aside(size, everything=False)
                count, keep = held[0].height, 0

        with self.explained(scans):
            query = self.query(rows_of(scans))
            held.append(pl.DataFrame(schema=query.collect_schema()))
            query.sink_batches(take_in, maintain_order=True, lazy=False, engine="streaming")
        if not chunks and count <= keep:
            return [(store(pl.concat(held), None), count)]
        put_aside(size if chunks else -(-count // pieces), everything=True)
        return chunks


def load(
    source: Source, select: Select, exprs: Sequence[pl.Expr], whole: Runner | None, parts: Runner
) -> Read:
    """Read what `select` makes of a source with `exprs`. The result gives some or all columns."""
    reader = _Reader(select, source.condition, source.storage)
    fits = -1 if whole is None else whole.rows
    # Every worker of a cluster gets a share, however small the data.
    pieces = 1 if whole is not None else 2 * parts.threads
    whole = whole or parts

    def shared(total: int) -> Runner:
        return replace(parts, rows=max(min(parts.rows, -(-total // pieces)), 1))

    if source.frame is not None:
        with reader.explained([]):
            frame = queries.collect(reader.query(source.frame.lazy()), 0)
        if frame.height <= max(fits, 1):
            return partial(_narrowed, Chunks.of(frame, whole))
        runner = shared(frame.height)
        return partial(
            _narrowed, Chunks([store(s, None) for s in frame.iter_slices(runner.rows)], runner)
        )

    exprs = [*exprs, *([] if source.condition is None else [source.condition])]
    # An expression such as a rank or a mean needs all rows at once, so Polars must stream them.
    separable = all(expr.meta.is_row_separable(schema=source.schema) for expr in exprs)
    scans = _alike_together(_pruned(source)) if separable else source.scans
    if separable and all(scan.kind.sized for scan in scans):
        total = reader.count(scans)
        if total <= max(fits, 1):
            frame = reader.read(scans, total, None)
            return partial(_narrowed, Chunks.of(frame, whole))
        runner = shared(total)
        sizes = each(reader.count, ([scan] for scan in scans), scans[0].path)
        with reader.explained(scans):
            scans = [paged(own, size, parts.rows) for own, size in zip(scans, sizes, strict=True)]
        if all(scan.kind.sized for scan in scans):
            windows = list(_windows(scans, sizes, runner.rows))
            return lambda narrow: Chunks(
                [partial(reader.read, own, runner.rows, narrow) for own in windows], runner
            )
        fits = 0 if fits > 0 else fits

    if parts.client is None:
        folder = cache(parts.folder)
        stored = reader.stream(scans, fits, parts.rows, pieces, folder)
    else:
        made = parts.folder()
        stream = partial(reader.stream, keep=0, size=parts.rows, pieces=pieces, folder=lambda: made)
        streams = parts.map(stream, [[scan] for scan in scans] if separable else [scans])
        stored = [(adopted(load, made), size) for own in streams for load, size in own]
    total = sum(size for _, size in stored)
    chunks = Chunks([load for load, _ in stored], whole if total <= fits else shared(total))
    return partial(_narrowed, chunks)


def _narrowed(chunks: Chunks, narrow: Select | None) -> Chunks:
    return chunks if narrow is None else chunks.map(lambda rows: narrow(rows.lazy()).collect())


def _alike_together(scans: Sequence[Scan]) -> list[Scan]:
    order = {kind: index for index, kind in enumerate(dict.fromkeys(own.kind for own in scans))}
    return sorted(scans, key=lambda scan: order[scan.kind])


def _pruned(source: Source) -> Sequence[Scan]:
    """Leave out the files whose hive keys alone fail the condition."""
    if source.condition is None:
        return source.scans
    scans = source.scans
    keys = {key for key in scans[0].keys if all(key in scan.keys for scan in scans)}
    tests = [
        term
        for term in _terms(source.condition)
        if (names := Wanted([term])).names and not names.selectors and keys >= {*names.names}
    ]
    if not tests:
        return scans
    table = pl.DataFrame({key: [scan.keys[key] for scan in scans] for key in keys})
    table = table.cast({key: source.schema[key] for key in keys})
    try:
        passed = table.select(pl.all_horizontal(tests)).to_series()
    except pl.exceptions.PolarsError:
        # Reading the rows meets the same error, and explains it.
        return scans
    return list(compress(scans, passed)) or scans[:1]


def _terms(condition: pl.Expr) -> Iterator[pl.Expr]:
    """The parts of a condition that are joined by `and`."""
    parts = condition.meta.pop()
    if len(parts) == 2 and condition.meta.eq(parts[1] & parts[0]):
        for part in parts:
            yield from _terms(part)
    else:
        yield condition


def _windows(scans: Sequence[Scan], sizes: Sequence[int], most: int) -> Iterator[list[Scan]]:
    """Cut large files into even row ranges, and gather small files, up to `most` rows each."""
    chunk: list[Scan] = []
    held = 0
    for scan, size in zip(scans, sizes, strict=True):
        cuts = -(-size // most)
        for index in range(cuts):
            start, stop = size * index // cuts, size * (index + 1) // cuts
            if held + stop - start > most:
                yield chunk
                chunk, held = [], 0
            chunk.append(scan if cuts == 1 else replace(scan, window=(start, stop - start)))
            held += stop - start
    yield chunk
