"""A table held as chunks that are loaded one at a time, and the shuffle that re-deals them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np
import polars as pl

from plmetrics.execution import spills
from plmetrics.execution.arrays import Array, Ints
from plmetrics.execution.runner import Runner
from plmetrics.execution.scratch import Folder
from plmetrics.execution.sorting import by_part
from plmetrics.execution.spills import Spill

R = TypeVar("R")
Loader = Callable[[], pl.DataFrame]
Transform = Callable[[pl.DataFrame], pl.DataFrame]


def store(frame: pl.DataFrame, folder: Folder | None) -> Loader:
    """Put a frame aside, in `folder` or in memory, and return the way to get it back."""
    if folder is None:
        return lambda: frame
    # In pieces, so that writing never holds a second copy of the whole.
    bounds = np.append(np.arange(0, max(frame.height, 1), 1 << 17), frame.height)
    spill, at = spills.write(folder, frame, bounds)
    return partial(_read, folder, [spill] * (len(at) - 1), at[:-1], at[1:])


def _read(folder: Folder, files: Iterable[Spill], starts: Ints, stops: Ints) -> pl.DataFrame:
    return spills.read(folder, list(zip(files, starts.tolist(), stops.tolist(), strict=True)))


def adopted(load: Loader, folder: Folder | None) -> Loader:
    """Keep a folder alive for a loader that came back from a worker with only a copy of it."""
    return partial(_load_from, load, folder)


def _load_from(load: Loader, _: Folder | None) -> pl.DataFrame:
    return load()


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

    def compute(self, work: Callable[[pl.DataFrame], R]) -> Iterator[R]:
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

    def shuffle(
        self, route: Callable[[pl.DataFrame], tuple[pl.DataFrame, Ints]], parts: int
    ) -> list["Chunks"]:
        """Deal the rows into `parts` tables. `route` gives a chunk's rows and the part of each."""
        folder, runner = self.runner.folder(), self.runner

        if folder is None:

            def deal(chunk: pl.DataFrame) -> list[pl.DataFrame]:
                rows, part = route(chunk)
                order, bounds = by_part(part, parts)
                rows = rows.rechunk().gather(order)
                return [rows.slice(a, b - a) for a, b in pairwise(bounds.tolist())]

            dealt = zip(*self.compute(deal), strict=True)
            return [Chunks([store(p, None) for p in own if p.height], runner) for own in dealt]

        def spill(chunk: pl.DataFrame) -> tuple[Spill, Ints, Ints]:
            rows, part = route(chunk)
            order, bounds = by_part(part, parts)
            return *spills.write(folder, rows, bounds, order), np.diff(bounds).astype(np.int32)

        written, offsets, sizes = zip(*self.compute(spill), strict=True)
        files, at, rows = np.array(written, dtype=object), np.stack(offsets), np.stack(sizes)

        def gather(part: int) -> Chunks:
            used = np.flatnonzero(rows[:, part])
            batches = (used[a:b] for a, b in pairwise(pack(rows[used, part], runner.rows)))
            reads = [(files[batch], at[batch, part], at[batch, part + 1]) for batch in batches]
            return Chunks([partial(_read, folder, *read) for read in reads], runner)

        return [gather(part) for part in range(parts)]

    def partitioned_by(self, columns: Sequence[str]) -> "Chunks":
        """Re-deal the rows so that those equal on `columns` share a chunk."""
        if self.single:
            return self
        parts = len(self.loaders)

        def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
            return chunk, chunk.select(columns).hash_rows().to_numpy() % np.uint64(parts)

        filled = [merged(part.loaders) for part in self.shuffle(route, parts) if part.loaders]
        return Chunks(filled, self.runner) if filled else self


def merged(loaders: Sequence[Loader]) -> Loader:
    """Load several chunks as one."""
    return Chunks(loaders, Runner()).collect


def _apply(work: Callable[[pl.DataFrame], R], load: Loader) -> R:
    return work(load())
