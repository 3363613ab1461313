"""What a verb reads: a frame, or files brought to one schema."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import column
from plmetrics.sources.files import open_files
from plmetrics.sources.frames import as_frame
from plmetrics.sources.paths import as_paths
from plmetrics.sources.scans import Kind, Scan, count_rows
from plmetrics.sources.storage import READ_ERRORS, Storage, reason_of
from plmetrics.sources.wanted import Wanted, plain_name, resolve

__all__ = ["Filtered", "Source", "Wanted", "as_paths", "open_source", "plain_name", "resolve"]


@dataclass(frozen=True)
class Filtered:
    """Data and a condition on its rows, which keeps files apart where a LazyFrame would not."""

    data: Any
    condition: pl.Expr


@dataclass(frozen=True)
class Joined:
    """Data with the columns of `other` beside it, from the row that has the same keys `on`."""

    data: Any
    other: Any
    on: Sequence[str]


def input_paths(data: Any) -> list[str]:
    """All the paths that some data is read from, those of joined tables included."""
    if isinstance(data, Joined):
        return input_paths(data.data) + input_paths(data.other)
    if isinstance(data, Filtered):
        return input_paths(data.data)
    return as_paths(data) or []


def columns_among(
    data: Any, candidates: Sequence[str], storage_options: Mapping[str, Any] | None
) -> set[str]:
    """Which of some texts are the names of columns."""
    if isinstance(data, Joined):
        found = columns_among(data.data, candidates, storage_options)
        return found | columns_among(data.other, candidates, storage_options)
    if isinstance(data, Filtered):
        return columns_among(data.data, candidates, storage_options)
    names = set()
    for name in candidates:
        with suppress(InputError):
            open_source(data, Wanted([column(name)]), storage_options)
            names.add(name)
    return names


@dataclass(frozen=True)
class Source:
    """Rows that are in a `frame` already, or else in `scans`."""

    schema: pl.Schema
    frame: pl.DataFrame | None = None
    scans: Sequence[Scan] = ()
    storage: Storage = field(default_factory=Storage)
    condition: pl.Expr | None = None

    def filtered(self, condition: pl.Expr) -> "Source":
        """Only the rows that also meet a condition on the columns of `schema`."""
        both = condition if self.condition is None else self.condition & condition
        return replace(self, condition=both)

    def height(self) -> int | None:
        """The number of rows, if it is quickly known: for a frame or a single local file."""
        if len(self.scans) == 1 and self.scans[0].kind.sized and "://" not in self.scans[0].path:
            with self.storage.reading(self.scans[0].path):
                return count_rows(self.scans)
        return None if self.frame is None else self.frame.height


def open_source(data: Any, wanted: Wanted, storage_options: Mapping[str, Any] | None) -> Source:
    """Open data of any accepted kind, and check that it has the wanted columns."""
    if isinstance(data, Filtered):
        wanted = replace(wanted, exprs=[*wanted.exprs, data.condition])
        source = open_source(data.data, wanted, storage_options)
        if resolve(data.condition, source.schema).dtypes() != [pl.Boolean]:
            raise InputError(f"The filter {data.condition} is not true or false. Use a condition.")
        return source.filtered(data.condition)
    storage = Storage(storage_options)
    if (paths := as_paths(data)) is not None:
        schema, scans = open_files(paths, wanted, storage)
        return Source(schema, scans=scans, storage=storage)
    if not isinstance(data, pl.LazyFrame):
        frame = as_frame(data, wanted)
        return Source(frame.schema, frame)
    try:
        schema = data.collect_schema()
    except READ_ERRORS as error:
        storage.fail(f"Cannot open the LazyFrame: {reason_of(error)}. Correct its query or files.")
    wanted.check(schema)
    return Source(schema, scans=[Scan("the LazyFrame", Kind(lambda _: data))], storage=storage)
