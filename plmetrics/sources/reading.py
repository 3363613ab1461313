"""Running the query of a source on some of its scans, and explaining why that failed."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from plmetrics.errors import ScratchError
from plmetrics.execution import interrupts, queries
from plmetrics.execution.chunks import Loader, store
from plmetrics.execution.scratch import Folder
from plmetrics.sources.room import Room, long_value_bytes
from plmetrics.sources.scans import Scan, count_rows, rows_of
from plmetrics.sources.storage import READ_ERRORS, FileError, Storage, reason_of

Select = Callable[[pl.LazyFrame], pl.LazyFrame]


@dataclass
class Streamed:
    """The chunks that a stream was cut into, their rows in all, and the most that text adds."""

    loaders: list[Loader] = field(default_factory=list)
    height: int = 0
    long_value_bytes: float = 0


@dataclass(frozen=True)
class Reader:
    """Reads the selected columns of the rows that pass the source's condition."""

    select: Select
    condition: pl.Expr | None
    storage: Storage
    checks_files: bool  # Whether to refuse rows from a file that has changed.

    def query(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Filter and select."""
        return self.select(rows if self.condition is None else rows.filter(self.condition))

    def count(self, scans: Sequence[Scan]) -> int:
        """The number of rows before the filter."""
        with self.explained(scans):
            return count_rows(scans)

    def read(self, scans: Sequence[Scan], height: int, narrow: Select | None) -> pl.DataFrame:
        """Read at most `height` rows at once."""
        with self.explained(scans):
            query = self.query(rows_of(scans))
            rows = queries.collect(query if narrow is None else narrow(query), height)
        self._check_files(scans)
        return rows

    def stream(
        self, scans: Sequence[Scan], room: Room, folder: Callable[[], Folder | None]
    ) -> Streamed:
        """Read rows of unknown number: into memory while they fit, and then into `folder`."""
        result = Streamed()
        held: list[pl.DataFrame] = []
        spilled = 0
        # Polars calls `take` on its threads, which know of no stop.
        stop = interrupts.current()

        def spill(chunk_rows: int, *, least: int) -> None:
            nonlocal spilled
            rows = pl.concat(held)
            held.clear()
            while rows.height >= least:
                result.loaders.append(store(rows.head(chunk_rows), folder()))
                spilled += min(chunk_rows, rows.height)
                rows = rows.slice(chunk_rows)
            held.append(rows)

        def take(batch: pl.DataFrame) -> None:
            stop.check()
            held.append(batch)
            result.height += batch.height
            if room.surely_holds(result.height):
                return
            result.long_value_bytes = max(result.long_value_bytes, long_value_bytes(batch))
            left = room.with_more_bytes(result.long_value_bytes)
            if not left.holds(result.height) and result.height - spilled >= left.parts.rows:
                spill(left.parts.rows, least=left.parts.rows)

        with self.explained(scans):
            query = self.query(rows_of(scans))
            held.append(pl.DataFrame(schema=query.collect_schema()))
            query.sink_batches(take, maintain_order=True, lazy=False, engine="streaming")
        self._check_files(scans)
        if (pyarrow := sys.modules.get("pyarrow")) is not None:
            pyarrow.default_memory_pool().release_unused()  # Polars could not reuse it.
        room = room.with_more_bytes(result.long_value_bytes)
        if room.holds(result.height) and not result.loaders:
            result.loaders.append(store(pl.concat(held), None))
        else:
            spill(room.runner(result.height).rows, least=1)
        return result

    @contextmanager
    def explained(self, scans: Sequence[Scan]) -> Iterator[None]:
        """On a failure, find the file that is at fault."""
        try:
            yield
        except ScratchError:
            raise
        except (*READ_ERRORS, ValueError) as error:
            interrupts.check()
            self._check_files(scans)
            if isinstance(error, FileError):
                raise
            for scan in scans:
                if scan.kind.columns is not None:
                    with self.storage.reading(scan.file.path):
                        rows_of([scan]).select(pl.all().hash().max()).collect()
            if isinstance(error, ValueError):
                raise
            self.storage.fail(
                f"Cannot compute the input columns: {reason_of(error)}. Correct the expression or "
                "the data."
            )

    def _check_files(self, scans: Sequence[Scan]) -> None:
        if self.checks_files:
            self.storage.check_unchanged({scan.file for scan in scans})
