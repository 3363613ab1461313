"""A line of progress on standard error, when that is a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def progress() -> Iterator[None]:
    """Show the time taken and the tasks done, and leave no trace."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner

    from plmetrics.execution.runner import TASKS

    start, spinner = time.monotonic(), Spinner("dots")

    def line() -> Spinner:
        done, known = TASKS["done"], TASKS["known"]
        tasks = f", {done:,} of {known:,} tasks so far" if known else ""
        spinner.update(text=f"Working: {time.monotonic() - start:.0f} s{tasks}")
        return spinner

    console = Console(stderr=True)
    with Live(console=console, get_renderable=line, transient=True, redirect_stdout=False):
        yield
