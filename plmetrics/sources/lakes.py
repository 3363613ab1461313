"""Tables whose log says which of their files count: Delta, Iceberg, Hudi and Spark streams."""

import os
import re
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from typing import Literal, NamedTuple

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution.threads import map_tasks
from plmetrics.sources.storage import REQUESTS_AT_ONCE, File, Storage, is_url, reason_of
from plmetrics.sources.trees import Tree

Lake = Literal["Delta", "Iceberg", "Hudi", "Spark streaming"]

_LOG_FOLDERS: dict[Lake, str] = {
    "Delta": "_delta_log",
    "Hudi": ".hoodie",
    "Spark streaming": "_spark_metadata",
}
# `v3.metadata.json`, or `00003-<uuid>.metadata.json` where a catalog keeps the table.
_ICEBERG_METADATA = re.compile(r"(?:v(\d+)|(\d+)-[0-9a-f-]{36})(?:\.gz)?\.metadata\.json")
_PYICEBERG_OPTIONS = {
    "access_key_id": "s3.access-key-id",
    "secret_access_key": "s3.secret-access-key",
    "session_token": "s3.session-token",
    "region": "s3.region",
    "endpoint": "s3.endpoint",
    "endpoint_url": "s3.endpoint",
}


class LakeTable(NamedTuple):
    """A Delta table by its folder, or an Iceberg table by its metadata file."""

    path: str
    lake: Lake

    def scan(self, storage: Storage) -> pl.LazyFrame:
        """The current rows."""
        package = "deltalake" if self.lake == "Delta" else "pyiceberg"
        if find_spec(package) is None:
            extra = self.lake.lower()
            storage.fail(f"{self.path!r} is {_a(self.lake)}. Run: pip install 'plmetrics[{extra}]'")
        try:
            if self.lake == "Delta":
                rows = pl.scan_delta(self.path, **storage.keywords)
            else:
                options = {
                    _PYICEBERG_OPTIONS.get(name.lower().removeprefix("aws_"), name): value
                    for name, value in (storage.options or {}).items()
                }
                rows = pl.scan_iceberg(self.path, storage_options=options or None)
            rows.collect_schema()
        except Exception as error:  # Each library has its own classes of errors.
            storage.fail(f"Cannot read the table {self.path!r}: {reason_of(error)}. Repair it.")
        return rows


def table_named(path: str, tree: Tree) -> LakeTable | None:
    """The Delta or Iceberg table that a path names, if it names one."""
    if _ICEBERG_METADATA.fullmatch(path.rpartition("/")[2]):
        return LakeTable(path, "Iceberg")
    lake = _lake_at(path, tree) if tree.is_folder(path) else None
    if lake == "Iceberg":
        return LakeTable(_latest_metadata(path, tree), lake)
    return LakeTable(path, lake) if lake == "Delta" else None


def refuse_parts(
    given: str, files: Sequence[File], tree: Tree, storage: Storage, checked_folders: set[str]
) -> None:
    """Refuse files that lie in a table, since they can hold deleted and uncommitted rows."""
    remote = is_url(files[0].path)
    paths = [file.path for file in files]
    paths += map(os.path.realpath, filter(os.path.islink, [] if remote else list(paths)))
    parents = {path.rpartition("/")[0] for path in paths} - checked_folders
    if not remote:
        parents |= {os.path.realpath(folder) for folder in parents}
    folders = []
    for folder in parents:
        # This ends at the root of the disk, or at the `s3:/` before a bucket.
        while folder and not folder.endswith(":/") and folder not in checked_folders:
            checked_folders.add(folder)
            folders.append(folder)
            folder = folder.rpartition("/")[0]
    lakes = map_tasks(partial(_lake_at, tree=tree), folders, REQUESTS_AT_ONCE if remote else 1)
    for folder, lake in zip(folders, lakes, strict=True):
        if lake is not None:
            remedy = "Read it with Spark, and write its rows as Parquet to another folder"
            if lake in ("Delta", "Iceberg"):
                remedy = "Pass the table's folder, and choose rows with a filter"
            storage.fail(
                f"{given!r} reaches the files of {_a(lake)}, {folder!r}, which can hold deleted "
                f"or uncommitted rows. {remedy}."
            )


def _a(lake: Lake) -> str:
    return "an Iceberg table" if lake == "Iceberg" else f"a {lake} table"


def _lake_at(folder: str, tree: Tree) -> Lake | None:
    for lake, log in _LOG_FOLDERS.items():
        if tree.peek(f"{folder}/{log}"):
            return lake
    if any(map(_ICEBERG_METADATA.fullmatch, tree.peek(f"{folder}/metadata"))):
        return "Iceberg"
    return None


def _latest_metadata(folder: str, tree: Tree) -> str:
    matches = filter(None, map(_ICEBERG_METADATA.fullmatch, tree.peek(f"{folder}/metadata")))
    versions = {match[0]: int(match[1] or match[2]) for match in matches}
    highest = max(versions.values())
    latest = sorted(name for name, version in versions.items() if version == highest)
    # A table that was dropped and made again in the same folder counts from 0 once more.
    if len(latest) > 1 or list(versions.values()).count(0) > 1:
        raise InputError(
            f"The Iceberg table {folder!r} has several metadata files of one version, and only its "
            f"catalog knows which counts. Pass that file, as in '{folder}/metadata/{latest[0]}'."
        )
    return f"{folder}/metadata/{latest[0]}"
