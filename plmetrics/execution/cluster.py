"""All that is particular to Dask."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from plmetrics.execution import interrupts, memory
from plmetrics.execution.threads import in_order

# Dask pauses a worker at 80% of its own limit.
_SHARE_OF_WORKER_LIMIT = 0.7
_SECONDS_FOR_A_WORKER = 120
# glibc's `mallopt`: its two options, their values while a job runs, and the second one's default.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_KEPT_BYTES, _MAPPED_FROM, _USUALLY_MAPPED_FROM = 32 << 20, 8 << 20, 128 << 10


class Worker(NamedTuple):
    """The bytes that a worker can spend on rows, and the tasks that it runs at once."""

    room: int
    threads: int


class _Task:
    """A call that Dask sends whole, without searching its item for futures."""

    __name__ = "plmetrics"

    def __init__(self, work: Callable[[Any, Any], object], item: object) -> None:
        self._work, self._item = work, item

    def __call__(self, common: object) -> object:
        return self._work(common, self._item)


def map_tasks(
    client: Any, common: object, work: Callable[[Any, Any], Any], items: Sequence[Any], threads: int
) -> Iterator[Any]:
    """Yield `work(common, item)` in order, from the workers."""
    if common is not None:
        (common,) = client.scatter([common], broadcast=True, hash=False)

    def submit(item: object) -> Any:
        interrupts.check()
        return client.submit(_Task(work, item), common, pure=False)

    return in_order(submit, items, threads)


@contextmanager
def workers_of(client: Any, memory_limit: int | None) -> Iterator[list[Worker]]:
    """Get a cluster's workers ready for a job, and afterwards leave them as they were."""
    client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    try:
        yield list(client.run(partial(_prepare, memory_limit)).values())
    finally:
        with suppress(OSError, RuntimeError):  # The cluster may be what has failed.
            client.run(_keep_freed_memory, keep=False)


def _prepare(memory_limit: int | None, dask_worker: Any) -> Worker:
    _keep_freed_memory(keep=True)
    limits = [] if memory_limit is None else [memory_limit]
    if dask_limit := dask_worker.memory_manager.memory_limit:
        limits.append(int(_SHARE_OF_WORKER_LIMIT * dask_limit))
    return Worker(memory.budget(min(limits, default=None)), dask_worker.state.nthreads)


def _keep_freed_memory(*, keep: bool) -> None:
    """Let the C library keep small freed blocks, or go back to what Dask told it.

    Dask has its workers give every block back at once, and taking those from the system again
    doubles the time of array work.
    """
    dask_setting = os.environ.get("MALLOC_TRIM_THRESHOLD_")
    if sys.platform != "linux" or dask_setting is None:
        return
    import ctypes

    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_TRIM_THRESHOLD, _KEPT_BYTES if keep else int(dask_setting))
        set_option(_MMAP_THRESHOLD, _MAPPED_FROM if keep else _USUALLY_MAPPED_FROM)
