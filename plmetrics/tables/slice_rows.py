"""Making a table of several results that are joined, a few segments at a time if need be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from plmetrics.counts.blocks import Plan
from plmetrics.execution.chunks import Transform
from plmetrics.tables.running import Rows
from plmetrics.tables.segment_ranges import in_ranges, rows_per_range

# What a row of the table takes while it is made: some forty columns, and a few copies of them.
_TABLE_ROW_BYTES = 1200


@dataclass(frozen=True)
class SliceRows:
    """Whole segments of one slice, whose rows have one more key, `inner`."""

    rows: Rows
    name: str | None

    @property
    def keys(self) -> list[str]:
        """The keys of the segments, without the `model` of long format."""
        return [key for key in self.rows.job.keys_of(self.name) if key != "model"]

    def map(self, transform: Transform) -> "SliceRows":
        """The same slice with transformed rows."""
        return replace(self, rows=self.rows.replaced(self.rows.chunks.map(transform)))

    def by_segment(self, plan: Plan) -> pl.DataFrame | None:
        """Run a plan on each segment, and give all its results, if there are any."""
        return self._gathered(self.keys, plan)

    def by_inner(self, plan: Plan) -> pl.DataFrame | None:
        """Run a plan on each `inner` value of each segment."""
        return self._gathered([*self.keys, "inner"], plan)

    def _gathered(self, keys: list[str], plan: Plan) -> pl.DataFrame | None:
        keys = [*keys, "model"] if self.rows.job.long else keys
        frames = list(self.rows.segments(keys, plan, self.name))
        return pl.concat(frames, how="diagonal_relaxed") if frames else None


MakeTable = Callable[[SliceRows], pl.DataFrame | None]


def tables_of_slices(
    rows: Rows, make: MakeTable, metrics: int, inner_values: int
) -> Iterator[pl.DataFrame]:
    """Make the table of each slice, with a row for each segment, `inner` value, model and metric.

    A table too large for memory is made in pieces, each from a range of the segments.
    """
    for name in rows.job.slices:

        def tables(some: Rows, name: str | None = name) -> Iterator[pl.DataFrame]:
            if (table := make(SliceRows(some, name))) is not None:
                yield table.with_columns(slice=pl.lit(name, pl.String))

        range_rows = None
        if keys := SliceRows(rows, name).keys:
            row_bytes = metrics * _TABLE_ROW_BYTES
            range_rows = rows_per_range(rows, rows.job.keys_of(name), row_bytes, inner_values)
        yield from in_ranges(rows, keys, range_rows, tables)


def joined(table: pl.DataFrame, more: pl.DataFrame | None, columns: Sequence[str]) -> pl.DataFrame:
    """Add columns from another result, whose other columns say which rows they belong to."""
    if more is None:
        return table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in columns)
    more = more.drop("dropped", strict=False)
    shared = [name for name in more.columns if name not in columns]
    return table.join(more, shared, "left", nulls_equal=True, maintain_order="left")
