"""Where tasks run, and how many rows each may hold."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution import memory
from plmetrics.execution.arrays import work_alone
from plmetrics.execution.scratch import Folder

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

# Row numbers must leave room for the group and the score in a 64-bit sort key.
_MOST_ROWS = 1 << 27
# Tasks larger than this gain nothing, and smaller ones are better run fewer at a time.
_LARGEST_TASK, _SMALL_TASK = 1 << 23, 1 << 19
# The tasks that this process has `known` of and `done`, for a display of progress.
TASKS: Counter[str] = Counter()


@dataclass(frozen=True)
class Runner:
    """Runs tasks of at most `rows` rows, `threads` at a time, here or on a Dask `client`.

    With no `scratch`, what tasks pass on to later ones stays in memory.
    """

    rows: int = _MOST_ROWS
    threads: int = 1
    scratch: Callable[[], Folder] | None = None
    client: "Client | None" = None
    row_bytes: int = 200  # What a task holds for each row.
    room: int = 0  # The bytes that the whole job may hold in this process.

    def folder(self) -> Folder | None:
        """A new folder for one stage's files."""
        return None if self.scratch is None else Folder(self.scratch().path)

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield `work(item)` in order, never running far ahead of the consumer."""
        items = list(items)
        TASKS["known"] += len(items)
        for result in self._results(work, items):
            TASKS["done"] += 1
            yield result

    def _results(self, work: Callable[[T], R], items: list[T]) -> Iterator[R]:
        if self.client is None and min(self.threads, len(items)) <= 1:
            yield from map(work, items)
            return
        pending: deque[Any] = deque()
        busy = min(self.threads, len(items)) >= pl.thread_pool_size()
        with ThreadPoolExecutor(self.threads, initializer=work_alone if busy else None) as pool:
            submit: Callable[..., Any] = pool.submit
            if self.client is not None:
                submit = partial(self.client.submit, pure=False)
            try:
                for item in items:
                    pending.append(submit(_Task(work, item)))
                    if len(pending) > 2 * self.threads - 1:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
            finally:
                for future in pending:
                    future.cancel()


class _Task:
    """A call that Dask sends whole, without searching its argument for futures."""

    __name__ = "plmetrics"

    def __init__(self, work: Callable[[T], object], item: T) -> None:
        self._call = partial(work, item)

    def __call__(self) -> object:
        return self._call()


@dataclass(frozen=True)
class Resources:
    """What the user lets a job use."""

    memory_limit: int | None = None
    executor: "Client | None" = None
    scratch: str | Path | None = None

    def __post_init__(self) -> None:
        if self.executor is not None and not hasattr(self.executor, "nthreads"):
            raise InputError(
                f"`executor` is a {type(self.executor).__name__}. Pass a `distributed.Client`; "
                "to get Dask, run: pip install 'plmetrics[dask]'"
            )

    @contextmanager
    def runners(self, row_bytes: int, height: int | None) -> Iterator[tuple[Runner | None, Runner]]:
        """Give a runner for data that fits in memory as a whole, and one for all other data.

        `row_bytes` is what a task needs per row, and `height` the number of rows if it is known.
        On a cluster there is only the second.
        """
        root = cache(partial(Folder, self.scratch))
        try:
            if self.executor is None:
                needed = None if height is None else height * row_bytes
                room = memory.budget(self.memory_limit, needed)
                rows = min(room // row_bytes, _MOST_ROWS)
                cores = pl.thread_pool_size()
                threads = max(1, min(cores, rows // _SMALL_TASK))
                parts = Runner(
                    min(rows // threads, _LARGEST_TASK), threads, root, None, row_bytes, room
                )
                yield Runner(rows, cores, row_bytes=row_bytes), parts
            else:
                yield None, replace(self._cluster(self.executor, row_bytes), scratch=root)
        finally:
            if root.cache_info().currsize:
                root().remove()

    def _cluster(self, client: Any, row_bytes: int) -> Runner:
        def room(dask_worker: Any) -> tuple[int, int]:
            memory.reuse_freed_memory()
            limits = [own, dask_worker.memory_manager.memory_limit]
            # Dask pauses a worker at 80% of its own limit.
            limits[1] = limits[1] and int(0.7 * limits[1])
            limit = min(filter(None, limits), default=None)
            return memory.budget(limit), dask_worker.state.nthreads

        own = self.memory_limit
        client.wait_for_workers(1, timeout=120)
        rooms = client.run(room).values()
        rows = min(budget // threads for budget, threads in rooms) // row_bytes
        threads = sum(threads for _, threads in rooms)
        return Runner(
            min(max(rows, 1000), _LARGEST_TASK), threads, client=client, row_bytes=row_bytes
        )
