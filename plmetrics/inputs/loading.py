"""Reading a source into chunks: one if it fits in memory, and otherwise many."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

import polars as pl

from plmetrics.errors import InputError, ScratchError
from plmetrics.execution import queries
from plmetrics.execution.chunks import Chunks, Loader, adopted, store
from plmetrics.execution.runner import Runner
from plmetrics.execution.scratch import Folder
from plmetrics.inputs.paths import READ_ERRORS, Storage
from plmetrics.inputs.source import Scan, Source

Select = Callable[[pl.LazyFrame], pl.LazyFrame]
Window = tuple[Scan, tuple[int, int] | None]


@dataclass(frozen=True)
class _Reader:
    """Reads the selected columns of the rows that pass the source's condition."""

    select: Select
    condition: pl.Expr | None
    names: Sequence[str]
    storage: Storage

    def query(self, windows: Iterable[Window]) -> pl.LazyFrame:
        rows = pl.concat([scan.rows(window).select(self._columns) for scan, window in windows])
        return self.select(rows if self.condition is None else rows.filter(self.condition))

    @property
    def _columns(self) -> pl.Expr:
        return pl.selectors.by_name(self.names)

    @contextmanager
    def explained(self, windows: Iterable[Window]) -> Iterator[None]:
        """On a failure, find the file that is at fault."""
        try:
            yield
        except ScratchError:
            raise
        except READ_ERRORS as error:
            for scan, window in windows:
                with self.storage.reading(scan.name):
                    scan.rows(window).select(self._columns.hash().max()).collect()
            reason = self.storage.redact(str(error).split("\n\n")[0])
            raise InputError(f"Cannot compute the input columns: {reason}") from None

    def read(
        self, windows: Sequence[Window], rows: int, columns: Sequence[str] | None
    ) -> pl.DataFrame:
        with self.explained(windows):
            query = self.query(windows)
            return queries.collect(query if columns is None else query.select(columns), rows)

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
        windows = [(scan, None) for scan in scans]

        def put_aside(size: int, *, everything: bool) -> None:
            rows = pl.concat(held)
            held.clear()
            while rows.height >= (1 if everything else size):
                chunks.append((store(rows.head(size), folder()), min(size, rows.height)))
                rows = rows.slice(size)
            held.append(rows)

        with self.explained(windows):
            query = self.query(windows)
            held.append(pl.DataFrame(schema=query.collect_schema()))
            for batch in query.collect_batches(maintain_order=False):
                held.append(batch)
                count += batch.height
                if count > max(keep, size if chunks or not keep else 0):
                    put_aside(size, everything=False)
                    count, keep = held[0].height, 0
        if not chunks and count <= keep:
            return [(store(pl.concat(held), None), count)]
        put_aside(size if chunks else -(-count // pieces), everything=True)
        return chunks


def load(
    source: Source, select: Select, exprs: Sequence[pl.Expr], whole: Runner | None, parts: Runner
) -> Callable[[Sequence[str] | None], Chunks]:
    """Read what `select` makes of a source with `exprs`. The result gives some or all columns."""
    reader = _Reader(select, source.condition, source.schema.names(), source.storage)
    fits = -1 if whole is None else whole.rows
    # Every worker of a cluster gets a share, however small the data.
    pieces = 1 if whole is not None else 2 * parts.threads
    whole = whole or parts

    def shared(total: int) -> Runner:
        return replace(parts, rows=max(min(parts.rows, -(-total // pieces)), 1))

    if source.frame is not None:
        frame = reader.read([(Scan("the table", source.frame.lazy), None)], 0, None)
        if frame.height <= max(fits, 1):
            return lambda _: Chunks.of(frame, whole)
        runner = shared(frame.height)
        return lambda _: Chunks([store(s, None) for s in frame.iter_slices(runner.rows)], runner)

    exprs = [*exprs, *([] if source.condition is None else [source.condition])]
    # An expression such as a rank or a mean needs all rows at once, so Polars must stream them.
    separable = all(expr.meta.is_row_separable(schema=source.schema) for expr in exprs)
    scans = _pruned(source) if separable else source.scans
    if separable and all(scan.sized for scan in scans):
        sizes = _count_rows(scans, source.storage)
        if sum(sizes) <= max(fits, 1):
            frame = reader.read([(scan, None) for scan in scans], sum(sizes), None)
            return lambda _: Chunks.of(frame, whole)
        runner = shared(sum(sizes))
        windows = list(_windows(scans, sizes, runner.rows))
        return lambda columns: Chunks(
            [partial(reader.read, own, runner.rows, columns) for own in windows], runner
        )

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
    return lambda _: chunks


def _pruned(source: Source) -> Sequence[Scan]:
    """Leave out the files whose hive keys alone fail the condition."""
    if source.condition is None:
        return source.scans
    names = set(source.condition.meta.root_names())

    def passes(scan: Scan) -> bool:
        fixed = [own for own in scan.columns or () if not own.meta.root_names()]
        fixed = [own for own in fixed if not own.meta.has_multiple_outputs()]
        if not names or not names <= {own.meta.output_name() for own in fixed}:
            return True
        return bool(pl.select(fixed).select(source.condition).item())

    return [scan for scan in source.scans if passes(scan)] or source.scans[:1]


def _count_rows(scans: Sequence[Scan], storage: Storage) -> list[int]:
    sizes = []
    for scan in scans:
        with storage.reading(scan.name):
            sizes.append(queries.collect(scan.open().select(pl.len()), 0).item())
    return sizes


def _windows(scans: Sequence[Scan], sizes: Sequence[int], most: int) -> Iterator[list[Window]]:
    """Cut large files into even row ranges, and gather small files, up to `most` rows each."""
    chunk: list[Window] = []
    held = 0
    for scan, size in zip(scans, sizes, strict=True):
        cuts = -(-size // most)
        for index in range(cuts):
            start, stop = size * index // cuts, size * (index + 1) // cuts
            if held + stop - start > most:
                yield chunk
                chunk, held = [], 0
            chunk.append((scan, None if cuts == 1 else (start, stop - start)))
            held += stop - start
    yield chunk
