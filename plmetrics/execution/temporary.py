"""Temporary files and folders, which go when their owner does or when the process ends."""

import shutil
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_LIVE: set[Path] = set()
# Held while a path is made or removed, so that `remove_all` misses none that is half done.
LOCK = threading.RLock()
_SWEEP = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


def owned(path: Path, owner: object) -> Callable[[], None]:
    """Have a path removed with its owner, and return the way to remove it sooner."""
    _LIVE.add(path)
    return weakref.finalize(owner, _remove, path)


def remove_all() -> None:
    """Remove every temporary path, for a process that is about to end abruptly."""
    with LOCK:
        for path in _LIVE.copy():
            _remove(path)


def sweep_after_death(folder: Path) -> Callable[[], object]:
    """Have a folder removed even if a signal kills this process. The result calls that off.

    A small second process waits on a pipe, which the system closes however this one ends.
    """
    sweeper = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _SWEEP, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def call_off() -> None:
        sweeper.kill()
        sweeper.communicate()

    return call_off


def _remove(path: Path) -> None:
    with LOCK, suppress(OSError):
        if path.is_dir():
            # Renaming first stops tasks that are still running from adding files.
            _LIVE.add(moved := path.with_suffix(".removed"))
            shutil.rmtree(path.rename(moved), ignore_errors=True)
            _LIVE.discard(moved)
        else:
            path.unlink()
    _LIVE.discard(path)
