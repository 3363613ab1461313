"""What the user lets a job use, and the size of task that follows from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution import cluster, costs, memory
from plmetrics.execution.runner import Runner
from plmetrics.execution.scratch import Scratch

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Resources:
    """The keywords `memory_limit`, in bytes, `executor` and `scratch`."""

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
        with Scratch(self.scratch) as scratch:
            if self.executor is None:
                yield self._on_this_machine(scratch, row_bytes, height)
                return
            workers = scratch.enter_context(cluster.workers_of(self.executor, self.memory_limit))
            room = min(worker.room // worker.threads for worker in workers)
            rows = min(max(room // row_bytes, costs.LEAST_TASK), costs.LARGEST_TASK)
            threads = sum(worker.threads for worker in workers)
            yield None, Runner(rows, threads, scratch, self.executor, row_bytes, room)

    def _on_this_machine(
        self, scratch: Scratch, row_bytes: int, height: int | None
    ) -> tuple[Runner, Runner]:
        room = memory.budget(self.memory_limit, None if height is None else height * row_bytes)
        self.require(row_bytes * min(height or costs.LEAST_TASK, costs.LEAST_TASK), room)
        rows, cores = min(room // row_bytes, costs.MOST_ROWS), pl.thread_pool_size()
        threads = max(min(cores, rows // costs.SMALL_TASK), 1)
        task_rows = max(min(rows // threads, costs.LARGEST_TASK), 1)
        return (
            Runner(rows, cores, row_bytes=row_bytes, room=room // cores),
            Runner(task_rows, threads, scratch, row_bytes=row_bytes, room=room // threads),
        )

    def require(self, needed: int, room: int) -> None:
        """Refuse a job whose smallest task needs more bytes than the limit leaves `room` for."""
        if self.memory_limit is not None and needed > room:
            megabytes = (memory.resident() + costs.OVERHEAD + needed) // 10**7 * 10 + 20
            raise InputError(
                f"`memory_limit` is {self.memory_limit // 10**6}MB, and this job needs "
                f"'{megabytes}MB' at the least. Raise it, or ask for fewer models at a time."
            )
