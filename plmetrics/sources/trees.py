"""A disk and an object store as the same tree of folders, so that one glob serves both."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Protocol

from plmetrics.errors import InputError
from plmetrics.sources.storage import File, Storage


class Tree(Protocol):
    """The folders and files at and below some root."""

    def is_folder(self, path: str) -> bool:
        """Whether a path is a folder."""

    def entries(self, folder: str) -> Mapping[str, bool]:
        """Each name in a folder, and whether it is that of a folder."""

    def peek(self, folder: str) -> Iterable[str]:
        """The names in a folder that may be absent, closed to us, or outside the tree."""

    def file(self, path: str) -> File:
        """A file's size and version."""


class DiskTree:
    """The folders of this machine. Links are followed, unless they lead in a circle."""

    def __init__(self, storage: Storage) -> None:
        self.file = storage.look_up

    def is_folder(self, path: str) -> bool:
        return Path(path or "/").is_dir()

    def entries(self, folder: str) -> Mapping[str, bool]:
        try:
            with os.scandir(folder or "/") as listing:
                return {
                    entry.name: entry.is_dir()
                    for entry in listing
                    if not (entry.is_symlink() and entry.is_dir() and _is_circle(Path(entry)))
                }
        except OSError as error:
            message = f"Cannot list {folder!r}: {error.strerror}. Check its permissions."
            raise InputError(message) from None

    def peek(self, folder: str) -> Iterable[str]:
        try:
            return os.listdir(folder)  # noqa: PTH208
        except OSError:
            return []


def _is_circle(link: Path) -> bool:
    target = link.resolve()
    return any(folder.resolve().is_relative_to(target) for folder in link.parents)


class StoreTree:
    """The objects below a URL, from a single listing. A store has only keys, and no folders."""

    def __init__(self, root: str, storage: Storage, *, may_be_file: bool) -> None:
        self._root, self._storage = root, storage
        self._files: dict[str, File] = {}
        self._folders: dict[str, dict[str, bool]] = defaultdict(dict)
        with storage.reading(root):
            try:
                for url, size, version in storage.buckets.objects(root, recursive=True):
                    self._add(File(url, size, version))
            except OSError:
                # A store may let us read an object, and not list it.
                if self._files or not may_be_file:
                    raise

    def _add(self, file: File) -> None:
        self._files[file.path] = file
        path, is_folder = file.path, False
        while len(path) > len(self._root):
            path, _, name = path.rpartition("/")
            self._folders[path][name] = is_folder or self._folders[path].get(name, False)
            is_folder = True

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def entries(self, folder: str) -> Mapping[str, bool]:
        return {
            name: is_folder or self._is_folder_marker(f"{folder}/{name}")
            for name, is_folder in self._folders.get(folder, {}).items()
        }

    def _is_folder_marker(self, url: str) -> bool:
        """Tools mark a folder by an empty object `name/`, which is listed without its slash."""
        if self._files[url].size:
            return False
        try:
            self._storage.look_up(url)
        except FileNotFoundError:
            return True
        return False

    def peek(self, folder: str) -> Iterable[str]:
        if folder.startswith(f"{self._root}/"):
            return self._folders.get(folder, ())
        try:
            found = self._storage.buckets.objects(folder, recursive=False)
            return [url.rpartition("/")[2] for url, _, _ in found]
        except OSError:
            return []

    def file(self, path: str) -> File:
        return self._files.get(path) or self._storage.look_up(path)
