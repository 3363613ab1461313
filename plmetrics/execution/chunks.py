"""A table held as chunks that are loaded one at a time, and the shuffle that partitions them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from plmetrics.execution import spills
from plmetrics.execution.arrays import Array, Ints
from plmetrics.execution.runner import Runner
from plmetrics.execution.scratch import Folder
from plmetrics.execution.sorting import by_part
from plmetrics.execution.spills import Spill

Result = TypeVar("Result")
Loader = Callable[[], pl.DataFrame]
Transform = Callable[[pl.DataFrame], pl.DataFrame]
# Gives the rows of a chunk that are passed on, and the part that each goes to.
Route = Callable[[pl.DataFrame], tuple[pl.DataFrame, Ints]]
# A stored frame is written in pieces, so that writing never holds a second copy of all of it.
_PIECE_BYTES = 1 << 22


def store(frame: pl.DataFrame, folder: Folder | None) -> Loader:
    """Put a frame aside, in `folder` or in memory, and return the way to get it back."""
    if folder is None:
        return lambda: frame
    piece_rows = max(_PIECE_BYTES * frame.height // max(int(frame.estimated_size()), 1), 1)
    bounds = np.append(np.arange(0, max(frame.height, 1), piece_rows), frame.height)
    spill, offsets = spills.write(folder, frame, bounds)
    return partial(_read, folder, [spill] * (len(offsets) - 1), offsets[:-1], offsets[1:])


def _read(folder: Folder, files: Iterable[Spill], starts: Ints, stops: Ints) -> pl.DataFrame:
    return spills.read(folder, list(zip(files, starts.tolist(), stops.tolist(), strict=True)))


def adopted(load: Loader, folder: Folder | None) -> Loader:
    """Keep a folder alive for a loader that came back from a worker with only a copy of it."""
    return partial(_load_from, load, folder)


def _load_from(load: Loader, _: Folder | None) -> pl.DataFrame:
    return load()


def compact(frame: pl.DataFrame) -> pl.DataFrame:
    """A few rows of a large frame, with no hold on its text, into which gathered rows point."""
    if not any(dtype.is_nested() or dtype in (pl.String, pl.Binary) for dtype in frame.dtypes):
        return frame
    return pl.DataFrame.deserialize(frame.serialize())


def pack(sizes: Array, capacity: float) -> Ints:
    """Cut a sequence into runs of at most `capacity` in all, or of one item; give the bounds."""
    ends, bounds = np.cumsum(sizes), [0]
    while (start := bounds[-1]) < len(sizes):
        room = capacity + (ends[start - 1] if start else 0)
        bounds.append(max(int(np.searchsorted(ends, room, side="right")), start + 1))
    return np.array(bounds)


@dataclass(frozen=True)
class Chunks:
    """The rows of a table, in no order, as chunks that each fit one task of `runner`."""

    loaders: Sequence[Loader]
    runner: Runner

    @classmethod
    def of(cls, frame: pl.DataFrame, runner: Runner | None = None) -> Self:
        """Wrap a frame that is already in memory."""
        return cls([store(frame, None)], runner or Runner())

    @property
    def single(self) -> bool:
        """Whether all rows are in one chunk."""
        return len(self.loaders) == 1

    def collect(self) -> pl.DataFrame:
        """Load all rows here."""
        return self.loaders[0]() if self.single else pl.concat(load() for load in self.loaders)

    def map(self, transform: Transform) -> "Chunks":
        """Transform each chunk: a single one at once, and others whenever they are loaded."""
        if self.single:
            return Chunks.of(transform(self.collect()), self.runner)
        return Chunks([partial(_apply, transform, load) for load in self.loaders], self.runner)

    def compute(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        """Run a task on each chunk."""
        if self.single:
            return iter([work(self.collect())])
        return self.runner.map(partial(_apply, work), self.loaders)

    def stored(self) -> "Chunks":
        """Compute the chunks once, for many passes."""
        if self.single:
            return self
        folder = self.runner.folder()
        loaders = self.compute(partial(store, folder=folder))
        return Chunks([adopted(load, folder) for load in loaders], self.runner)

    def batched(self, count: int) -> list[Sequence[Loader]]:
        """Up to `count` chunks for each task, for work that needs less room per row."""
        # The tasks come in full rounds, so that no thread is left idle at the end.
        rounds = -(-len(self.loaders) // (count * self.runner.threads))
        tasks = min(rounds * self.runner.threads, len(self.loaders))
        bounds = pairwise(len(self.loaders) * task // tasks for task in range(tasks + 1))
        return [self.loaders[start:stop] for start, stop in bounds]

    def shuffle(self, route: Route, parts: int) -> list["Chunks"]:
        """Partition the rows into `parts` tables, through scratch files if there is scratch."""
        folder = self.runner.folder()
        if folder is None:
            pieces = zip(*self.compute(partial(_split, route, parts)), strict=True)
            return [
                Chunks([store(piece, None) for piece in of_part if piece.height], self.runner)
                for of_part in pieces
            ]
        written = self.compute(partial(_spill, route, parts, folder))
        spill_list, offset_list, size_list = zip(*written, strict=True)
        # These have a row for each chunk, and the last two a column for each part.
        files, offsets = np.array(spill_list, dtype=object), np.stack(offset_list)
        sizes = np.stack(size_list)

        def gathered(part: int) -> Chunks:
            used = np.flatnonzero(sizes[:, part])
            loaders = []
            for start, stop in pairwise(pack(sizes[used, part], self.runner.rows)):
                some = used[start:stop]
                starts, stops = offsets[some, part], offsets[some, part + 1]
                loaders.append(partial(_read, folder, files[some], starts, stops))
            return Chunks(loaders, self.runner)

        return [gathered(part) for part in range(parts)]

    def partitioned_by(self, columns: Sequence[str]) -> "Chunks":
        """Partition the rows so that those equal on `columns` share a chunk."""
        if self.single:
            return self
        parts = len(self.loaders)

        def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
            keys = chunk.select(columns)
            # The hash of a Categorical inside a list differs between a cluster's processes.
            keys = keys.cast({name: _as_text(dtype) for name, dtype in keys.schema.items()})
            return chunk, keys.hash_rows().to_numpy() % np.uint64(parts)

        filled = [merged(part.loaders) for part in self.shuffle(route, parts) if part.loaders]
        return Chunks(filled, self.runner) if filled else self


def _split(route: Route, parts: int, chunk: pl.DataFrame) -> list[pl.DataFrame]:
    rows, part = route(chunk)
    order, bounds = by_part(part, parts)
    rows = rows.rechunk().gather(order)
    return [rows.slice(start, stop - start) for start, stop in pairwise(bounds.tolist())]


def _spill(
    route: Route, parts: int, folder: Folder, chunk: pl.DataFrame
) -> tuple[Spill, Ints, Ints]:
    """Write a chunk part by part. Give the file, the parts' offsets in it, and their sizes."""
    rows, part = route(chunk)
    order, bounds = by_part(part, parts)
    spill, offsets = spills.write(folder, rows, bounds, order)
    return spill, offsets, np.diff(bounds).astype(np.int32)


def _as_text(dtype: Any) -> Any:
    """A dtype with text in the place of every Categorical, however deep."""
    if isinstance(dtype, pl.List):
        return pl.List(_as_text(dtype.inner))
    if isinstance(dtype, pl.Array):
        return pl.Array(_as_text(dtype.inner), dtype.size)
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _as_text(field.dtype) for field in dtype.fields})
    return pl.String if isinstance(dtype, pl.Categorical) else dtype


def merged(loaders: Sequence[Loader]) -> Loader:
    """Load several chunks as one."""
    return Chunks(loaders, Runner()).collect


def _apply(work: Callable[[pl.DataFrame], Result], load: Loader) -> Result:
    return work(load())
