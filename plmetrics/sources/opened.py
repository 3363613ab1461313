"""What a verb reads: a frame, files brought to one schema, or two sources that are joined."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING

import polars as pl

from plmetrics.execution.queries import conjuncts
from plmetrics.sources.paths import format_of
from plmetrics.sources.room import (
    long_value_bytes,
    may_have_long_values,
)
from plmetrics.sources.scans import Scan, count_rows, rows_of
from plmetrics.sources.storage import File, Storage, is_url
from plmetrics.sources.wanted import reads_only

if TYPE_CHECKING:
    from plmetrics.sources.joins import Join


@dataclass(frozen=True)
class Source:
    """The rows that meet a `condition`: in a `frame` already, in `scans`, or from a `join`."""

    schema: pl.Schema
    frame: pl.DataFrame | None = None
    scans: Sequence[Scan] = ()
    join: "Join | None" = None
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
        if may_have_long_values(self.scans, self.schema):
            return None
        with self.unchanged(), self.storage.reading(self.scans[0].path):
            return count_rows(self.scans)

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
