"""How much memory a job may use."""

import os
import re
import sys
from pathlib import Path

from plmetrics.errors import InputError

SMALLEST_LIMIT = 150 * 10**6
# What Polars' code pages, buffers and allocator hold beside the rows of a task.
_OVERHEAD = 80 * 10**6
_LEAST_BUDGET = 20 * 10**6
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def parse_limit(limit: str | int | None) -> int | None:
    """Turn `"1GB"`, `"512 MiB"` or a number of bytes into bytes."""
    if limit is None:
        return None
    match = _SIZE.fullmatch(str(limit))
    if match is None:
        raise InputError(f"`memory_limit` is {limit!r}. Use a size such as '500MB' or '2GB'.")
    number, prefix, binary = match.groups()
    power = " kmgt".index((prefix or " ").lower())
    size = int(float(number) * (1024 if binary else 1000) ** power)
    if size < SMALLEST_LIMIT:
        raise InputError(
            f"`memory_limit` is {limit!r}, which is too small to work in: Python and Polars "
            f"need most of that to start. Use at least '{SMALLEST_LIMIT // 10**6}MB'."
        )
    return size


def container_room(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int | None:
    """The bytes left under the tightest limit of the control groups around this process."""
    if not membership.exists():
        return None
    rooms = []
    for line in membership.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        top = root / "memory" if controllers else root
        limit, used = ("limit_in_bytes", "total_rss") if controllers else ("max", "anon")
        own = Path(group.lstrip("/"))
        for folder in (top / level for level in (own, *own.parents)):
            try:
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                rooms.append(int((folder / f"memory.{limit}").read_text()) - int(stats[used]))
            except (OSError, ValueError, KeyError):
                continue  # This level is not mounted here, or sets no limit.
    return min(rooms, default=None)


def reuse_freed_memory() -> None:
    """Let the C library keep small freed blocks, where it was told to give all back at once.

    Dask tells its workers so, and taking them from the system again doubles the time of array work.
    """
    if sys.platform == "linux" and "MALLOC_TRIM_THRESHOLD_" in os.environ:
        import ctypes

        trim_threshold, mmap_threshold = -1, -3
        set_option = getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)
        set_option(trim_threshold, 32 << 20)
        set_option(mmap_threshold, 8 << 20)


def budget(limit: int | None, needed: int | None = None) -> int:
    """The bytes that this process can still spend on rows, within `limit` if there is one."""
    if needed is not None and needed <= _LEAST_BUDGET:
        return _LEAST_BUDGET  # Looking it up would take longer than so small a job.
    import psutil

    if limit is None:
        rooms = (psutil.virtual_memory().available, container_room())
        room = int(0.7 * min(room for room in rooms if room is not None))
    else:
        room = limit - psutil.Process().memory_info().rss
    return max(room - _OVERHEAD, _LEAST_BUDGET)
