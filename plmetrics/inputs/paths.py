"""Finding the data files behind paths, folders, globs and URLs."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal
from urllib.parse import unquote

import polars as pl
from polars.io._expand_paths import _expand_paths

from plmetrics.errors import InputError

Format = Literal["parquet", "ipc", "csv"]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".arrow", ".feather", ".ipc"), "ipc"),
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
}
# Files that sit beside data in a folder. Anything else there must be readable.
_NOT_DATA = (".crc", ".html", ".json", ".log", ".md", ".py", ".txt", ".yaml", ".yml", "$folder$")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_URL_SECRETS = re.compile(r"(?<=://)[^/\s@]*:[^/\s@]*@|\?[^\s'\"]*=[^\s'\"]*")
_PUBLIC_OPTIONS = re.compile(r"region|endpoint|allow|retr|timeout|style|skip", re.IGNORECASE)
READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


@dataclass(frozen=True)
class Storage:
    """Options for an object store, which are kept out of every message."""

    options: Mapping[str, Any] | None = field(default=None, repr=False)

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords for a Polars reader."""
        return {"storage_options": dict(self.options)} if self.options else {}

    def redact(self, text: str) -> str:
        """Remove credentials from text."""
        for key, value in (self.options or {}).items():
            if isinstance(value, str) and len(value) > 3 and not _PUBLIC_OPTIONS.search(key):
                text = text.replace(value, "***")
        return _URL_SECRETS.sub("", text)

    @contextmanager
    def reading(self, path: str) -> Iterator[None]:
        """Turn a failure to read into an error that names the file."""
        try:
            yield
        except READ_ERRORS as error:
            reason = str(error).split("\n\n")[0].rstrip(". ")
            message = f"Cannot read {path!r}: {reason}. Repair or replace it, or leave it out."
            raise InputError(self.redact(message)) from None


def format_of(path: str) -> Format:
    """A file's format, by its extension. Parquet is the default."""
    name = (path.partition("?")[0] if _URL.match(path) else path).lower()
    return _FORMATS.get(PurePosixPath(re.sub(r"\.(gz|zst)$", "", name)).suffix, "parquet")


def hive_values(path: str) -> dict[str, str | None]:
    """The `key=value` folders above a file."""
    folders = (_URL_SECRETS.sub("", path) if _URL.match(path) else path.replace(os.sep, "/")).split(
        "/"
    )
    pairs = (folder.split("=", 1) for folder in folders[:-1] if "=" in folder)
    return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, v in pairs}


def list_files(paths: Sequence[str], storage: Storage) -> list[str]:
    """Expand each path into its files."""
    return [file for path in paths for file in _expand(path, storage)]


def local_files(paths: Sequence[str]) -> list[str]:
    """The files of the paths that are on this machine."""
    return list_files([path for path in paths if not _URL.match(path)], Storage())


def _expand(path: str, storage: Storage) -> list[str]:
    if _URL.match(path):
        if path.lower().startswith("http"):
            return [path]
        folder = not glob.has_magic(path) and not PurePosixPath(path).suffix
        with storage.reading(path):
            found = _list_store(f"{path.rstrip('/')}/**/*", storage) if folder else []
            found = found or _list_store(path, storage)
    else:
        path = str(Path(path).expanduser().absolute())
        matches = [path] if Path(path).exists() else sorted(glob.glob(path, recursive=True))  # noqa: PTH207
        found = list(dict.fromkeys(file for match in matches for file in _walk(match)))
    if found == [path]:
        return found
    if any("/_delta_log/" in file for file in found):
        raise InputError(
            f"{storage.redact(path)!r} is a Delta table, whose files include deleted rows. Pass "
            "`pl.scan_delta(...)` instead."
        )
    root = os.path.commonprefix([path, *found]).rfind("/") + 1
    depth = len(path) if all(file.startswith(path) for file in found) else root
    files = [file for file in found if _is_data(file[depth:])]
    if not files:
        raise InputError(f"No data files match {storage.redact(path)!r}. Check the path.")
    kinds = {format_of(file): file for file in files}
    if len(kinds) > 1:
        first, second, *_ = map(storage.redact, kinds.values())
        raise InputError(
            f"{storage.redact(path)!r} holds files of different formats, such as {first!r} and "
            f"{second!r}. Pick one with a glob, or list the files."
        )
    return files


def _list_store(pattern: str, storage: Storage) -> list[str]:
    return _expand_paths(pattern, **storage.keywords).collect().to_series().sort().to_list()


def _walk(path: str) -> list[str]:
    def fail(error: OSError) -> None:
        raise InputError(
            f"Cannot list {error.filename!r}: {error.strerror}. Check its permissions."
        )

    if not Path(path).is_dir():
        return [path]
    tree = os.walk(path, onerror=fail, followlinks=True)
    return sorted(f"{folder}{os.sep}{name}" for folder, _, names in tree for name in names)


def _is_data(relative: str) -> bool:
    parts = re.split(r"[/\\]", relative)
    hidden = any(part.startswith((".", "_")) and "=" not in part for part in parts)
    return not hidden and not relative.lower().endswith((*_NOT_DATA, "/"))
