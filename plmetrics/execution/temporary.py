"""Temporary files and folders, which go when their owner does or when the process ends."""

import shutil
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_LIVE: set[Path] = set()


def owned(path: Path, owner: object) -> Callable[[], None]:
    """Have a path removed with its owner, and return the way to remove it sooner."""
    _LIVE.add(path)
    return weakref.finalize(owner, _remove, path)


def remove_all() -> None:
    """Remove every temporary path, for a process that is about to end abruptly."""
    for path in _LIVE.copy():
        _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            # Renaming first stops tasks that are still running from adding files.
            _LIVE.add(moved := path.with_suffix(".removed"))
            shutil.rmtree(path.rename(moved), ignore_errors=True)
            _LIVE.discard(moved)
        else:
            path.unlink()
    _LIVE.discard(path)
