"""Finding the data files behind paths, folders, globs and URLs."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from plmetrics.errors import InputError
from plmetrics.sources import lakes
from plmetrics.sources.lakes import LakeTable
from plmetrics.sources.paths import extension_of, format_of, split_glob
from plmetrics.sources.storage import File, Storage, is_single_url, is_url, map_files
from plmetrics.sources.text.header import HEAD_LINES, SEPARATORS
from plmetrics.sources.trees import DiskTree, StoreTree, Tree
from plmetrics.sources.wanted import Wanted

# Files that sit beside data in a folder. Anything else there must be readable.
_NOT_DATA = (".crc", ".html", ".log", ".md", ".py", ".yaml", ".yml", "$folder$")
# Files that may be notes and settings, or data.
_PERHAPS_DATA = ("txt", "json")
_PEEK_BYTES = 1 << 16
_NUMBER = re.compile(r"[-+.eE\d]*\d")


def list_files(paths: Sequence[str], wanted: Wanted, storage: Storage) -> list[File | LakeTable]:
    """Expand each path into its files. The wanted columns help to tell data from notes."""
    if not paths or not all(paths):
        raise InputError("The path or list of paths is empty. Give at least one file.")
    checked_folders: set[str] = set()
    return [file for path in paths for file in _expand(path, wanted, storage, checked_folders)]


def local_files(paths: Sequence[str]) -> list[str]:
    """The files of the paths that are on this machine."""
    local = [path for path in paths if not is_url(path.removeprefix("file://"))]
    return [found.path for found in list_files(local, Wanted([]), Storage())] if local else []


def _expand(
    path: str, wanted: Wanted, storage: Storage, checked_folders: set[str]
) -> Sequence[File | LakeTable]:
    root, patterns = split_glob(path)
    if is_single_url(root):
        with storage.reading(root):
            return [storage.look_up(root)]
    tree: Tree = DiskTree(storage)
    if is_url(root):
        tree = StoreTree(root, storage, may_be_file=not patterns)
    if not patterns and (table := lakes.table_named(root, tree)) is not None:
        return [table]

    files = []
    if tree.is_folder(root):
        files = _data_files(tree, root, patterns, wanted, storage)
    elif not patterns and (is_url(root) or os.path.lexists(root)):
        files = [_looked_up(tree, root, storage)]
    if not files:
        storage.fail(f"No data files match {path!r}. Check the path.")
    lakes.refuse_parts(path, files, tree, storage, checked_folders)

    formats = {format_of(file.path): file.path for file in files}
    if len(formats) > 1:
        first, second, *_ = formats.values()
        storage.fail(
            f"{path!r} holds files of different formats, such as {first!r} and {second!r}. Pick "
            "one with a glob, or list the files."
        )
    return files if is_url(root) else _without_repeats(files, root)


def _data_files(
    tree: Tree, root: str, patterns: Sequence[str], wanted: Wanted, storage: Storage
) -> list[File]:
    # A glob such as `*.txt` names its files, and so they are data.
    named = extension_of(patterns[-1]) if patterns else None
    files = [
        _looked_up(tree, path, storage)
        for path in sorted(set(_matches(tree, root, patterns)))
        if not path.lower().endswith(_NOT_DATA) or extension_of(path) == named
    ]
    if named in _PERHAPS_DATA:
        return files
    unsure = [file for file in files if extension_of(file.path) in _PERHAPS_DATA]
    has_rows = map_files(lambda file: _has_rows(file, wanted, storage), unsure)
    notes = {file for file, is_data in zip(unsure, has_rows, strict=True) if not is_data}
    return [file for file in files if file not in notes]


def _looked_up(tree: Tree, path: str, storage: Storage) -> File:
    with storage.reading(path):
        return tree.file(path)


def _matches(tree: Tree, folder: str, patterns: Sequence[str]) -> Iterator[str]:
    """The files that patterns match below a folder. A folder stands for all that is in it."""
    pattern, *rest = patterns or ["*"]
    if pattern == "**":
        yield from _matches(tree, folder, rest)
    entries = tree.entries(folder)
    if pattern == "..":
        entries = {"..": True}
    if pattern in entries:
        names = [pattern]
    else:
        names = [name for name in entries if _is_match(name, pattern)]
    for name in names:
        if pattern == "**":
            if rest and entries[name]:
                yield from _matches(tree, f"{folder}/{name}", patterns)
        elif entries[name]:
            yield from _matches(tree, f"{folder}/{name}", rest)
        elif not rest:
            yield f"{folder}/{name}"


def _is_match(name: str, pattern: str) -> bool:
    # `~$` starts the lock file of an open workbook.
    hidden = name.startswith((".", "_", "~$")) and "=" not in name
    pattern = pattern.replace("[^", "[!")  # Shells take both for "not", and Python only the second.
    return (not hidden or pattern[0] == name[0]) and (pattern == "*" or fnmatchcase(name, pattern))


def _has_rows(file: File, wanted: Wanted, storage: Storage) -> bool:
    """Whether a text file starts like a table, and not like prose or settings."""
    with storage.reading(file.path), storage.open(file) as stream:
        text = stream.read(_PEEK_BYTES).decode(errors="replace").replace("\0", "")
    lines = [line for line in text.lstrip("\ufeff\ufffd").splitlines() if line.strip()][:HEAD_LINES]
    names = {name.casefold() for name in wanted.names}
    keys = {name.casefold() for name in wanted.keys}

    def is_header(fields: Iterable[str]) -> bool:
        found = names.intersection(field.casefold() for field in fields)
        return len(found) > 1 and not found <= keys  # A table of results has the keys too.

    if extension_of(file.path) == "json":
        is_lines = len(lines) > 1 and all(line.startswith("{") for line in lines)
        return is_lines or is_header(re.findall(r'"([^"]*)"\s*:', text))
    rows = [[field.strip(' "') for field in re.split(f"[{SEPARATORS}]", line)] for line in lines]
    return any(map(is_header, rows)) or 2 * sum(map(_is_data, rows)) > len(rows)


def _is_data(fields: Sequence[str]) -> bool:
    """Whether a line has a number among its fields, or is numbers with spaces between them."""
    if len(fields) > 1:
        return any(map(_NUMBER.fullmatch, fields))
    words = fields[0].split()
    return len(words) > 1 and all(map(_NUMBER.fullmatch, words))


def _without_repeats(files: list[File], root: str) -> list[File]:
    """Each file once, by its direct path if links such as `latest` lead to it as well."""
    versions = Counter(file.version for file in files)
    if len(versions) == len(files):
        return files
    real_root = os.path.realpath(root or "/")
    by_target: dict[str, File] = {}
    for file in files:
        target = os.path.realpath(file.path) if versions[file.version] > 1 else file.path
        if target not in by_target or target == real_root + file.path[len(root) :]:
            by_target[target] = file
    return sorted(by_target.values())
