"""How many rows fit in memory, and in one task, given how long their text is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from plmetrics.execution.runner import Runner
from plmetrics.sources.scans import Scan, count_rows, rows_of
from plmetrics.sources.wanted import Schema

SAMPLE_ROWS = 300
# A runner's `row_bytes` allows for this much in each value of a column of varying width.
_ASSUMED_BYTES = 16
# Text is held as it was read, in its partition and as the result's keys, each made by a copy.
# The allocator keeps freed copies for a while, so this is measured, and more than those.
_COPIES = 20
# Longer rows are too rare to be worth a sample of data that would fit even with these.
_LONG_ROW_BYTES = 1 << 13
_SMALL_FILES_BYTES = 1 << 21


@dataclass(frozen=True)
class Room:
    """A runner for rows that fit in memory as a `whole`, and one for the `parts` of any others.

    On a cluster there is only the second.
    """

    whole: Runner | None
    parts: Runner

    def holds(self, rows: int) -> bool:
        """Whether so many rows can be a single chunk."""
        return rows <= 1 or (self.whole is not None and rows <= self.whole.rows)

    def surely_holds(self, rows: int) -> bool:
        """Whether so many rows can be a single chunk even if their text is long."""
        return self.holds(rows * _LONG_ROW_BYTES // self.parts.row_bytes)

    def runner(self, rows: int) -> Runner:
        """The runner for so many rows."""
        if self.holds(rows):
            return self.whole or self.parts
        if self.whole is not None:
            return self.parts
        # Every worker of a cluster gets a share, however small the data.
        share = -(-rows // (2 * self.parts.threads))
        return replace(self.parts, rows=min(self.parts.rows, share))

    def without(self, taken: int) -> Self:
        """The room that is left when something else has `taken` some bytes, but at least half."""
        if self.whole is None:
            return self
        share = max(1 - taken / (self.whole.rows * self.whole.row_bytes), 0.5)

        def lowered(runner: Runner) -> Runner:
            return replace(
                runner, rows=max(int(runner.rows * share), 1), room=int(runner.room * share)
            )

        return replace(self, whole=lowered(self.whole), parts=lowered(self.parts))

    def with_more_bytes(self, extra: float) -> Self:
        """The room for rows that each take `extra` bytes more."""
        if extra < 1:
            return self

        def lowered(runner: Runner) -> Runner:
            row_bytes = runner.row_bytes + int(extra)
            rows = max(runner.rows * runner.row_bytes // row_bytes, 1)
            return replace(runner, rows=rows, row_bytes=row_bytes)

        return replace(self, whole=self.whole and lowered(self.whole), parts=lowered(self.parts))


def varying_columns(schema: Schema) -> list[str]:
    """The columns whose values can be of any length."""
    return [
        name
        for name, dtype in schema.items()
        if isinstance(dtype, pl.String | pl.Binary | pl.List | pl.Struct)
    ]


def may_have_long_values(scans: Sequence[Scan], schema: Schema) -> bool:
    """Whether files could hold enough text to matter."""
    return bool(varying_columns(schema)) and size_of(scans) > _SMALL_FILES_BYTES


def size_of(scans: Sequence[Scan]) -> int:
    """The bytes of some files."""
    return sum(scan.file.size for scan in scans)


def sample_of(scans: Sequence[Scan]) -> pl.DataFrame:
    """Some rows from the start of the first file and the end of the last."""
    # A negative offset, or both windows in one query, would have Polars read far more.
    last_start = max(count_rows(scans[-1:]) - SAMPLE_ROWS, 0)
    first = replace(scans[0], window=(0, SAMPLE_ROWS))
    last = replace(scans[-1], window=(last_start, SAMPLE_ROWS))
    return pl.concat(rows_of([scan]).collect(engine="streaming") for scan in (first, last))


def long_value_bytes(rows: pl.DataFrame) -> float:
    """The working memory of a row that its long values add, by the first, middle and last rows."""
    total = 0.0
    for name in varying_columns(rows.schema):
        samples = [
            rows[name].slice(start, SAMPLE_ROWS) for start in (0, len(rows) // 2, -SAMPLE_ROWS)
        ]
        width = sum(sample.estimated_size() for sample in samples) / max(sum(map(len, samples)), 1)
        total += _COPIES * max(width - _ASSUMED_BYTES, 0)
    return total
