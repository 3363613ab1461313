"""Finding the data files behind paths, folders, globs and URLs."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from polars.io._expand_paths import _expand_paths

from plmetrics.errors import InputError
from plmetrics.sources.storage import READ_ERRORS, Storage, without_secrets

Format = Literal["parquet", "ipc", "csv"]

_IPC = (".arrow", ".feather", ".ipc")
_CSV = tuple(kind + packed for kind in (".csv", ".tsv", ".tab") for packed in ("", ".gz", ".zst"))
# Files that sit beside data in a folder. Anything else there must be readable.
_NOT_DATA = (".crc", ".html", ".json", ".log", ".md", ".py", ".txt", ".yaml", ".yml", "$folder$")
_HIDDEN = re.compile(r"(?:^|/)([._][^/=]*)(?=/|$)")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_WEB = re.compile(r"https?://", re.IGNORECASE)


def as_paths(data: Any) -> list[str] | None:
    """The paths that data consists of, if it is a path or a list of them."""
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return None


def format_of(path: str) -> Format:
    """A file's format, by its extension. Parquet is the default."""
    name = without_secrets(path).lower()
    return "csv" if name.endswith(_CSV) else "ipc" if name.endswith(_IPC) else "parquet"


def hive_values(path: str) -> dict[str, str | None]:
    """The `key=value` folders above a file."""
    folders = without_secrets(path).replace(os.sep, "/").split("/")[:-1]
    return dict(_hive_pair(folder) for folder in folders if "=" in folder[1:])


@lru_cache(maxsize=4096)
def _hive_pair(folder: str) -> tuple[str, str | None]:
    key, _, value = folder.partition("=")
    return unquote(key), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def spelt_keys(paths: Sequence[str]) -> set[str]:
    """The hive keys in the part of the paths that is spelt out, before any wildcard."""
    return {key for path in paths for key in hive_values(f"{_split(path)[0]}/")}


def list_files(paths: Sequence[str], storage: Storage) -> list[str]:
    """Expand each path into its files."""
    if not paths or not all(paths):
        raise InputError("The path or list of paths is empty. Give at least one file.")
    return [file for path in paths for file in _expand(path, storage)]


def local_files(paths: Sequence[str]) -> list[str]:
    """The files of the paths that are on this machine."""
    return [file for path in paths if not _URL.match(path) for file in _expand(path, Storage())]


def _split(path: str) -> tuple[str, str]:
    """A path's fixed start, made absolute, and the pattern that follows."""
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"))
    local = not _URL.match(path)
    path = os.path.expanduser(path)  # noqa: PTH111
    literal = os.path.lexists(path) if local else _WEB.match(path)
    magic = None if literal else re.search(r"[^/\\]*[*?[]", path)
    root, pattern = (path[: magic.start()], path[magic.start() :]) if magic else (path, "")
    return Path(root).absolute().as_posix() if local else root, pattern


def _expand(path: str, storage: Storage) -> list[str]:
    if _WEB.match(path):
        return [path]
    root, pattern = _split(path)
    found = _list_store(root, pattern, storage) if _URL.match(root) else _list_disk(root, pattern)
    if found == [root]:
        return found
    if any("/_delta_log/" in file for file in found):
        storage.fail(
            f"{path!r} is a Delta table, whose files include deleted rows. Pass "
            "`pl.scan_delta(...)` instead."
        )
    spelt = set(pattern.split("/"))
    files = [
        file
        for file in found
        if spelt.issuperset(_HIDDEN.findall(file[len(root) :]))
        and not file.lower().endswith((*_NOT_DATA, "/"))
    ]
    if not files:
        storage.fail(f"No data files match {path!r}. Check the path.")
    formats = {format_of(file): file for file in files}
    if len(formats) > 1:
        first, second, *_ = formats.values()
        storage.fail(
            f"{path!r} holds files of different formats, such as {first!r} and {second!r}. Pick "
            "one with a glob, or list the files."
        )
    return files


def _list_store(root: str, pattern: str, storage: Storage) -> list[str]:
    def matches(url: str) -> list[str]:
        return _expand_paths(url, **storage.keywords).collect().to_series().sort().to_list()

    with storage.reading(root + pattern):
        # Only the store knows whether a name is a folder, and it may let us read but not list.
        with suppress(*READ_ERRORS):
            if not pattern and (found := matches(f"{root.rstrip('/')}/**/*")):
                return found
        return matches(root + pattern)


def _list_disk(root: str, pattern: str) -> list[str]:
    matches = [root]
    if pattern:
        found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        matches = [f"{root.rstrip('/')}/{own.replace(os.sep, '/').rstrip('/')}" for own in found]
    elif not os.path.lexists(root):
        return []
    inside = Path(root).resolve()
    folders = set(filter(os.path.isdir, matches))
    files = {match for match in matches if match not in folders}
    return sorted(files.union(*(_walk(folder, inside) for folder in folders)))


def _walk(folder: str, root: Path) -> Iterator[str]:
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except OSError as error:
        message = f"Cannot list {folder!r}: {error.strerror}. Check its permissions."
        raise InputError(message) from None
    for entry in entries:
        path = f"{folder}/{entry.name}"
        if not entry.is_dir():
            yield path
        elif not (entry.is_symlink() and _repeats(Path(path), root)):
            yield from _walk(path, root)


def _repeats(link: Path, root: Path) -> bool:
    """Whether a link, such as `latest`, leads to folders that are read anyway."""
    target = link.resolve()
    return target.is_relative_to(root) or link.parent.resolve().is_relative_to(target)
