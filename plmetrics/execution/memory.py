"""How much memory a job may use."""

import re
from pathlib import Path
from typing import NamedTuple

from plmetrics.errors import InputError
from plmetrics.execution.costs import LEAST_BUDGET, OVERHEAD

SMALLEST_LIMIT = 150 * 10**6
# With no limit, a job leaves the rest of the free memory to other programs.
_SHARE_OF_FREE = 0.7
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


class _Accounting(NamedTuple):
    """Where one version of control groups keeps its limits and its use."""

    mount: str
    limits: tuple[str, ...]
    # What cannot be dropped to make room: a program's own memory, and files in a tmpfs.
    used: tuple[str, ...]


_VERSION_1 = _Accounting("memory", ("limit_in_bytes",), ("total_rss", "total_shmem"))
# Past `high`, the kernel does not kill a process but slows it to a crawl.
_VERSION_2 = _Accounting(".", ("max", "high"), ("anon", "shmem"))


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
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        accounting = _VERSION_1 if controllers else _VERSION_2
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            rooms += _rooms_in(root / accounting.mount / level, accounting)
    return min(rooms, default=None)


def _rooms_in(folder: Path, accounting: _Accounting) -> list[int]:
    """The bytes left under each limit that one control group sets."""
    files = [folder / f"memory.{name}" for name in accounting.limits]
    try:
        limits = [file.read_text().strip() for file in files if file.exists()]
        stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
    except OSError:
        return []  # This level is not mounted here.
    used = sum(int(stats.get(name, 0)) for name in accounting.used)
    return [int(limit) - used for limit in limits if limit != "max"]


def resident() -> int:
    """The bytes that this process holds."""
    import psutil

    return psutil.Process().memory_info().rss


def budget(limit: int | None, needed: int | None = None) -> int:
    """The bytes that this process can still spend on rows, within `limit` if there is one."""
    if needed is not None and needed <= LEAST_BUDGET:
        return LEAST_BUDGET  # Looking it up would take longer than so small a job.
    if limit is None:
        import psutil

        rooms = (psutil.virtual_memory().available, container_room())
        room = int(_SHARE_OF_FREE * min(room for room in rooms if room is not None))
    else:
        room = limit - resident()
    return max(room - OVERHEAD, LEAST_BUDGET)
