"""Every thread that plmetrics starts.

A job's tasks get threads of their own, which end with them: the C library keeps freed memory for
the thread that freed it, so tasks that wandered over a lasting pool would pile it up. Steps on
arrays are too short to pay for starting a thread, and share one pool.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import polars as pl

from plmetrics.execution import interrupts

Item = TypeVar("Item")
Result = TypeVar("Result")

# Seconds that work in the background may go unheard, and may take to wind up once it is stopped.
_HEARTBEAT, _WINDING_UP = 0.1, 0.7
_CORES: ContextVar[int | None] = ContextVar("cores", default=None)


def cores() -> int:
    """The number of cores that this thread may keep busy."""
    return _CORES.get() or pl.thread_pool_size()


def _pool(threads: int, stop: interrupts.Stop) -> ThreadPoolExecutor:
    """Threads that obey a stop, and divide this thread's cores among them."""
    share = max(cores() // threads, 1)

    def prepare() -> None:
        interrupts.obey(stop)
        _CORES.set(share)

    return ThreadPoolExecutor(threads, "plmetrics", prepare)


def in_order(submit: Callable[[Item], Any], items: Iterable[Item], at_once: int) -> Iterator[Any]:
    """Yield the results of the futures that `submit` makes, never far ahead of the consumer."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            # One more task waits behind each that runs, so that no thread is idle.
            if len(pending) == 2 * at_once:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_tasks(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield `work(item)` in order, from several threads. A failure stops the other tasks."""
    if isinstance(items, Sized):
        threads = min(threads, len(items))
    if threads <= 1:
        for item in items:
            interrupts.check()
            yield work(item)
        return
    stop = interrupts.current()

    def task(item: Item) -> Result:
        stop.check()
        return work(item)

    with _pool(threads, stop) as pool:
        try:
            yield from in_order(lambda item: pool.submit(task, item), items, threads)
        finally:
            stop.requested = True


@cache
def _array_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(pl.thread_pool_size(), "plmetrics-arrays", partial(_CORES.set, 1))


def map_arrays(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Do short steps on arrays, on this thread and with the help of others.

    The steps must not call Polars: its own threads may all be waiting for this very call.
    """
    stop = interrupts.current()
    results: list[Any] = [None] * len(items)
    # Each thread takes the next item that is left. The GIL makes that one step.
    remaining = enumerate(items)

    def do_remaining() -> None:
        for index, item in remaining:
            stop.check()
            results[index] = work(item)

    helpers = range(min(threads, len(items), cores()) - 1)
    futures = [_array_pool().submit(do_remaining) for _ in helpers]
    try:
        do_remaining()
        for future in futures:
            if not future.cancel():
                future.result()
    finally:
        stop.requested = True
    return results


def in_background(items: Generator[Item, None, None]) -> Generator[Item | None, None, None]:
    """Yield a generator's items from one other thread, and None at times while it works.

    Polars asks its sources for each frame on another thread, and hears Ctrl-C only between frames.
    """
    stop = interrupts.current()
    thread = _pool(1, stop)
    try:
        while True:
            coming: Future[Item | None] = thread.submit(next, items, None)
            while not wait([coming], _HEARTBEAT).done:
                yield None
            if coming.result() is None:
                return
            yield coming.result()
    finally:
        # After Ctrl-C, Polars closes its source while the signal is pending, and so the first call
        # here raises it a second time. An assignment is no call.
        stop.requested = True
        try:
            _wind_up(thread, items)
        except KeyboardInterrupt:
            _wind_up(thread, items)


def _wind_up(thread: ThreadPoolExecutor, items: Generator[Any, None, None]) -> None:
    """Let a stopped generator remove its scratch files."""
    with suppress(RuntimeError):  # The interpreter is ending, and takes no more work.
        wait([thread.submit(items.close)], _WINDING_UP)
    thread.shutdown(wait=False)
