"""Stopping a job between its steps, when Ctrl-C has reached another thread.

Python raises `KeyboardInterrupt` on the main thread alone, and a job also runs on others. Those
share the job's `Stop`, which its tasks look at as they go.
"""

import threading
from contextvars import ContextVar

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)


def check() -> None:
    """Give up if the job that this thread works for has been stopped."""
    stop = STOP.get()
    if stop is not None and stop.is_set():
        raise KeyboardInterrupt
