"""Stopping a job between its steps, after Ctrl-C or an error on another thread.

Python raises `KeyboardInterrupt` on the main thread alone, and a job also runs on others. Each of
those is given a `Stop`, which its work looks at as it goes.
"""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Stop:
    """A request to stop some work. Stopping the `outer` work, which started it, stops it too."""

    outer: "Stop | None" = None
    requested: bool = False

    def check(self) -> None:
        """Give up if the work has been stopped."""
        if self.requested:
            raise KeyboardInterrupt
        if self.outer is not None:
            self.outer.check()


_STOP: ContextVar[Stop | None] = ContextVar("stop", default=None)


def current() -> Stop:
    """A stop within this thread's. A callback on one of Polars' threads can `check` it."""
    return Stop(_STOP.get())


def obey(stop: Stop) -> None:
    """Make `check` on this thread look at a stop."""
    _STOP.set(stop)


def check() -> None:
    """Give up if the work that this thread does has been stopped."""
    if (stop := _STOP.get()) is not None:
        stop.check()
