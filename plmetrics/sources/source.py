"""What a verb reads: a frame, files brought to one schema, or two sources that are joined."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution import memory
from plmetrics.execution.costs import LEAST_BUDGET
from plmetrics.execution.queries import conjuncts
from plmetrics.execution.resources import Resources
from plmetrics.inputs.values import column
from plmetrics.sources import joins
from plmetrics.sources.files import column_names, open_files
from plmetrics.sources.frames import as_frame
from plmetrics.sources.paths import as_paths, format_of
from plmetrics.sources.room import (
    LONG_ROW_BYTES,
    are_small,
    long_value_bytes,
    sample_of,
    varying_columns,
)
from plmetrics.sources.scans import Scan, count_rows, rows_of, scan_of
from plmetrics.sources.storage import READ_ERRORS, File, Storage, is_url, reason_of
from plmetrics.sources.wanted import Wanted, plain_name, reads_only, resolve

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


@dataclass(frozen=True)
class Source:
    """The rows that meet a `condition`: in a `frame` already, in `scans`, or from a `join`."""

    schema: pl.Schema
    frame: pl.DataFrame | None = None
    scans: Sequence[Scan] = ()
    join: "joins.Join | None" = None
    storage: Storage = field(default_factory=Storage)
    condition: pl.Expr | None = None

    @property
    def is_csv(self) -> bool:
        """Whether the dtypes of the rows, or of the left side of a join, were found from text."""
        if self.join is not None:
            return self.join.left.is_csv
        return any(format_of(scan.path) == "CSV" for scan in self.scans[:1])

    def filtered(self, condition: pl.Expr) -> "Source":
        """Only the rows that also meet a condition on the columns of `schema`."""
        both = condition if self.condition is None else self.condition & condition
        return replace(self, condition=both)

    def height(self) -> int | None:
        """The number of rows of a frame or a single local file, if that tells their size.

        A job with few rows does not look up how much memory it has, which long text would need.
        """
        if self.frame is not None:
            return None if long_value_bytes(self.frame) else self.frame.height
        if len(self.scans) != 1 or not self.scans[0].kind.footer or is_url(self.scans[0].path):
            return None
        with self.unchanged(), self.storage.reading(self.scans[0].path):
            height = count_rows(self.scans)
            if height * LONG_ROW_BYTES <= LEAST_BUDGET or not varying_columns(self.schema):
                return height
            is_short = are_small(self.scans) and not long_value_bytes(sample_of(self.scans))
        return height if is_short else None

    def is_row_separable(self, exprs: Sequence[pl.Expr] = ()) -> bool:
        """Whether the condition and some expressions each need only one row at a time."""
        exprs = exprs if self.condition is None else [*exprs, self.condition]
        return all(expr.meta.is_row_separable(schema=self.schema) for expr in exprs)

    def needed_scans(self) -> Sequence[Scan]:
        """The scans but for the files whose hive keys alone fail the condition."""
        if self.condition is None or not self.scans or not self.is_row_separable():
            return self.scans
        keys = [key for key in self.scans[0].keys if all(key in scan.keys for scan in self.scans)]
        terms = [term for term in conjuncts(self.condition) if reads_only(term, keys)]
        if not terms:
            return self.scans
        table = pl.DataFrame({key: [scan.keys[key] for scan in self.scans] for key in keys})
        table = table.cast({key: self.schema[key] for key in keys})
        try:
            passed = table.select(pl.all_horizontal(terms)).to_series()
        except pl.exceptions.PolarsError:
            return self.scans  # Reading the rows meets the same error, and explains it.
        return list(compress(self.scans, passed)) or self.scans[:1]

    def sides(self) -> tuple["Source", "Source"]:
        """The two sources of a join, the left with the part of the condition that is its alone."""
        assert self.join is not None
        left = self.join.left
        if self.condition is not None and self.is_row_separable() and left.is_row_separable():
            for term in conjuncts(self.condition):
                if reads_only(term, left.schema):
                    left = left.filtered(term)
        return left, self.join.right

    def files(self) -> list[File]:
        """The files that are read."""
        if self.join is not None:
            return [file for side in self.sides() for file in side.files()]
        return list(dict.fromkeys(scan.file for scan in self.needed_scans()))

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse what is made of files that change. A change also explains any other failure."""
        try:
            yield
        except (Exception, pl.exceptions.PanicException):
            self.storage.check_unchanged(self.files())
            raise
        self.storage.check_unchanged(self.files())

    def query(self) -> pl.LazyFrame:
        """The rows as a query, with no limit on the memory that it takes."""
        if self.frame is not None:
            rows = self.frame.lazy()
        elif self.join is not None:
            rows = self.join.query(*(side.query() for side in self.sides()))
        else:
            rows = rows_of(self.needed_scans())
        return rows if self.condition is None else rows.filter(self.condition)

    def plain_scan(self) -> pl.LazyFrame:
        """The rows as a query of built-in Polars alone. What only Python can read is read now."""
        if self.join is None and not any(scan.kind.callbacks for scan in self.scans):
            return self.query()
        with self.unchanged():
            return self.query().collect().lazy()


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
