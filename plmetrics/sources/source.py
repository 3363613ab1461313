"""What a verb reads: a frame, or files brought to one schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from plmetrics.errors import InputError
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
class Source:
    """Rows that are in a `frame` already, or else in `scans`."""

    schema: pl.Schema
    frame: pl.DataFrame | None = None
    scans: Sequence[Scan] = ()
    storage: Storage = field(default_factory=Storage)
    condition: pl.Expr | None = None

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
        earlier = source.condition
        both = data.condition if earlier is None else earlier & data.condition
        return replace(source, condition=both)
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
