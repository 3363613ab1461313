"""Opening data of any accepted kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution import memory
from plmetrics.execution.resources import Resources
from plmetrics.inputs.values import column
from plmetrics.sources.files import column_names, open_files
from plmetrics.sources.frames import as_frame
from plmetrics.sources.opened import Source
from plmetrics.sources.paths import as_paths
from plmetrics.sources.scans import scan_of
from plmetrics.sources.storage import READ_ERRORS, Storage, reason_of
from plmetrics.sources.wanted import Wanted, plain_name, resolve

__all__ = [
    "Filtered",
    "Joined",
    "Source",
    "Wanted",
    "as_paths",
    "columns_among",
    "input_paths",
    "open_source",
    "plain_name",
    "resolve",
]

# The share of a job's memory in which the call may keep the CSV rows that it had to read.
_KEPT_SHARE = 1 / 8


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


def open_source(
    data: Any,
    wanted: Wanted,
    storage_options: Mapping[str, Any] | None,
    resources: Resources | None = None,
) -> Source:
    """Open data of any accepted kind, and check that it has the wanted columns."""
    reopen = partial(open_source, storage_options=storage_options, resources=resources)
    if isinstance(data, Filtered):
        source = reopen(data.data, replace(wanted, exprs=[*wanted.exprs, data.condition]))
        if resolve(data.condition, source.schema).dtypes() != [pl.Boolean]:
            raise InputError(f"The filter {data.condition} is not true or false. Use a condition.")
        return source.filtered(data.condition)
    storage = Storage(storage_options)
    if isinstance(data, Joined):
        from plmetrics.sources import joins

        on = list(dict.fromkeys([data.on] if isinstance(data.on, str) else data.on))
        left = reopen(data.data, joins.wanted_of_side(wanted, on, joins.LEFT_SUFFIX))
        right = reopen(data.other, joins.wanted_of_side(wanted, on, joins.RIGHT_SUFFIX))
        if not wanted.optional:
            joins.check_names(wanted, on, left, right, partial(_all_names, data, wanted, storage))
        join = joins.Join.of(left, right, on, wanted)
        return Source(join.schema, join=join, storage=storage)
    if (paths := as_paths(data)) is not None:
        schema, scans = open_files(paths, wanted, storage, partial(_room_to_keep, resources))
        return Source(schema, scans=scans, storage=storage)
    if not isinstance(data, pl.LazyFrame):
        frame = as_frame(data, wanted)
        return Source(frame.schema, frame)
    schema = _lazy_schema(data, storage)
    wanted.check(schema)
    return Source(schema, scans=[scan_of("the LazyFrame", data.lazy)], storage=storage)


def input_paths(data: Any) -> list[str]:
    """All the paths that some data is read from, those of joined tables included."""
    return [path for table in _tables_of(data) for path in as_paths(table) or []]


def columns_among(
    data: Any, candidates: Sequence[str], storage_options: Mapping[str, Any] | None
) -> set[str]:
    """Which of some texts are the names of columns. It reads little more than a header."""
    wanted = Wanted([column(name) for name in candidates])
    return _all_names(data, wanted, Storage(storage_options)) & set(candidates)


def _all_names(data: Any, wanted: Wanted, storage: Storage) -> set[str]:
    names: set[str] = set()
    for table in _tables_of(data):
        if (paths := as_paths(table)) is not None:
            names |= column_names(paths, wanted, storage)
        elif isinstance(table, pl.LazyFrame):
            names.update(_lazy_schema(table, storage))
        else:
            names.update(as_frame(table, replace(wanted, optional=True)).columns)
    return names


def _tables_of(data: Any) -> list[Any]:
    if isinstance(data, Joined):
        return _tables_of(data.data) + _tables_of(data.other)
    return _tables_of(data.data) if isinstance(data, Filtered) else [data]


def _lazy_schema(rows: pl.LazyFrame, storage: Storage) -> pl.Schema:
    try:
        return rows.collect_schema()
    except READ_ERRORS as error:
        storage.fail(f"Cannot open the LazyFrame: {reason_of(error)}. Correct its query or files.")


def _room_to_keep(resources: Resources | None) -> int:
    if resources is None or resources.executor is not None:
        return 0  # Workers read their files themselves.
    return int(memory.budget(resources.memory_limit) * _KEPT_SHARE)
