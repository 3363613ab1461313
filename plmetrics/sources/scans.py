"""Files as queries: those that are laid out alike are read by a single scan."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import polars as pl

from plmetrics.execution import interrupts
from plmetrics.execution.lazy import lazily
from plmetrics.sources.paths import Format
from plmetrics.sources.storage import File
from plmetrics.sources.wanted import Schema

# The column that says which file a row is from.
PATH = "plmetrics:path"
# Gives the rows of some files, with the column `PATH` if the flag is set.
Open = Callable[[Sequence[File], bool], pl.LazyFrame]


@dataclass(frozen=True, eq=False)
class Kind:
    """What some files have in common."""

    open: Open
    # Parquet or Arrow, where a file has a footer that counts its rows and lets us read a range.
    footer: Format | None = None
    # The dtypes of the needed columns that come from the path.
    keys: Schema = field(default_factory=dict)
    # What brings the rows to the source's schema.
    columns: Sequence[pl.Expr] | None = None
    # Whether reading calls back into Python.
    callbacks: bool = False


@dataclass(frozen=True)
class Scan:
    """One file or LazyFrame, or the `window` of it at an offset and length."""

    file: File
    kind: Kind
    keys: Mapping[str, Any] = field(default_factory=dict)
    height: int | None = None  # The file's number of rows, if it has been counted.
    window: tuple[int, int] | None = None

    @property
    def path(self) -> str:
        """The file's path."""
        return self.file.path


def scan_of(name: str, query: Callable[[], pl.LazyFrame]) -> Scan:
    """A query in the place of a file."""
    return Scan(File(name), Kind(lambda _files, _with_path: query()))


def rows_of(scans: Iterable[Scan]) -> pl.LazyFrame:
    """The rows of some scans, in order."""
    runs = groupby(scans, lambda scan: (scan.kind, scan.window and (scan.file, scan.window)))
    queries = [_query(list(run)) for _, run in runs]
    return queries[0] if len(queries) == 1 else pl.concat(queries)


def count_rows(scans: Sequence[Scan]) -> int:
    """The number of rows in some files that have footers."""
    total = sum(scan.height or 0 for scan in scans)
    for kind, run in groupby((scan for scan in scans if scan.height is None), lambda s: s.kind):
        files = [scan.file for scan in run]
        try:
            total += _count(kind, files)
        except pl.exceptions.PolarsError:
            # Polars refuses to count beyond 32 bits.
            total += sum(_count(kind, [file]) for file in files)
    return total


def _count(kind: Kind, files: Sequence[File]) -> int:
    return int(kind.open(files, False).select(pl.len()).collect().item())


def path_dtype(files: Iterable[File]) -> pl.Enum:
    """The dtype in which `PATH` is a file's number."""
    return pl.Enum(list(dict.fromkeys(file.path for file in files)))


def streamed(batches: Callable[[], Iterable[pl.DataFrame]], schema: Schema) -> pl.LazyFrame:
    """A scan of batches that Python reads."""
    stop = interrupts.current()  # Polars asks for them on its threads, which know of no stop.

    def checked() -> Iterator[pl.DataFrame]:
        for batch in batches():
            stop.check()
            yield batch

    return lazily(checked, pl.Schema(schema))


def file_by_file(read: Callable[[File], Iterable[pl.DataFrame]], schema: Schema) -> Open:
    """Open files that Python reads one after the other, in batches that `schema` describes."""

    def open_files(files: Sequence[File], with_path: bool) -> pl.LazyFrame:
        paths = {PATH: path_dtype(files)} if with_path else {}

        def batches() -> Iterator[pl.DataFrame]:
            for file in files:
                path = {name: pl.lit(file.path, dtype) for name, dtype in paths.items()}
                for batch in read(file):
                    columns = [batch[name].cast(dtype) for name, dtype in schema.items()]
                    yield pl.DataFrame(columns, height=batch.height).with_columns(**path)

        return streamed(batches, {**schema, **paths})

    return open_files


def _query(scans: Sequence[Scan]) -> pl.LazyFrame:
    kind, window, files = scans[0].kind, scans[0].window, [scan.file for scan in scans]
    rows = kind.open(files, bool(kind.keys))
    if window is not None:
        rows = rows.slice(*window)
    if kind.keys:
        keys_by_file = {scan.file.path: scan.keys for scan in scans}.values()
        file_number = pl.col(PATH).cast(path_dtype(files)).to_physical()
        for name, dtype in kind.keys.items():
            values = pl.lit([keys[name] for keys in keys_by_file], pl.List(dtype))
            # Unlike `gather`, a look-up in a list lets filters through to the scan.
            rows = rows.with_columns(values.list.get(file_number).alias(name))
    return rows if kind.columns is None else rows.select(kind.columns)
