"""What a path says by its spelling: a format, a glob, and hive keys."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from plmetrics.sources.storage import is_polars_only, is_single_url, is_url, without_secrets

Format = Literal["Parquet", "Arrow", "CSV", "JSON", "Excel"]

_TEXT_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt"), "CSV"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "JSON"),
}
_BINARY_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), "Arrow"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "Excel"),
}
_CODECS = {"gz": "gzip", "zst": "zstd"}
_FIRST_WILDCARD_NAME = re.compile(r"[^/\\]*[*?[]")


def as_paths(data: Any) -> list[str] | None:
    """The paths that data consists of, if it is a path or a list of them."""
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return None


def extension_of(path: str) -> str:
    """What follows the last point of a name, in lower case."""
    return without_secrets(path).rpartition(".")[2].lower()


def codec_of(path: str) -> str | None:
    """How a text file is compressed when it is opened, in PyArrow's words."""
    return None if is_polars_only(path) else _CODECS.get(extension_of(path))


def format_of(path: str) -> Format:
    """A file's format, by its extension. Parquet is the default."""
    extension = extension_of(path)
    if extension in _CODECS:
        return _TEXT_FORMATS.get(extension_of(without_secrets(path).rpartition(".")[0]), "Parquet")
    return _TEXT_FORMATS.get(extension) or _BINARY_FORMATS.get(extension, "Parquet")


def split_glob(path: str) -> tuple[str, list[str]]:
    """A path's fixed start, made absolute, and the patterns for the names that follow it."""
    if is_single_url(path):
        return path, []
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"))
    path = os.path.expanduser(path)  # noqa: PTH111
    wildcard = None if os.path.lexists(path) else _FIRST_WILDCARD_NAME.search(path)
    start = wildcard.start() if wildcard else len(path)
    root, patterns = path[:start], path[start:].replace(os.sep, "/").split("/")
    root = root if is_url(root) else Path(root).absolute().as_posix()
    return root.rstrip("/"), [pattern for pattern in patterns if pattern not in ("", ".")]


def hive_values(path: str) -> dict[str, str | None]:
    """The `key=value` folders above a file."""
    if "=" not in path:
        return {}
    folders = without_secrets(path).replace(os.sep, "/").split("/")[:-1]
    return dict(_hive_pair(folder) for folder in folders if "=" in folder[1:])


@lru_cache(maxsize=4096)
def _hive_pair(folder: str) -> tuple[str, str | None]:
    key, _, value = folder.partition("=")
    return unquote(key), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def spelt_keys(paths: Sequence[str]) -> set[str]:
    """The hive keys in the part of the paths that is spelt out, before any wildcard."""
    return {key for path in paths for key in hive_values(f"{split_glob(path)[0]}/")}
