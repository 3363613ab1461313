"""Making a table of several results that are joined, a few segments at a time if need be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from plmetrics.counts.blocks import Plan
from plmetrics.counts.ranges import partition_by_range
from plmetrics.counts.routes import each_partition
from plmetrics.execution import costs, queries
from plmetrics.execution.chunks import Chunks, Transform, compact
from plmetrics.execution.runner import Runner
from plmetrics.tables.running import Rows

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
    # This goes to the workers, so it holds no rows.
    emptied = rows.replaced(Chunks([], Runner()))
    for name in rows.job.slices:

        def tables(chunks: Chunks, name: str | None = name) -> Iterator[pl.DataFrame]:
            if (table := make(SliceRows(emptied.replaced(chunks), name))) is not None:
                yield table.with_columns(slice=pl.lit(name, pl.String))

        ranges = _ranges_that_fit(SliceRows(rows, name), metrics, inner_values)
        if ranges is None:
            yield from tables(rows.chunks)
        else:
            yield from each_partition(rows.chunks.runner, [(part, tables) for part in ranges])


def _ranges_that_fit(rows: SliceRows, metrics: int, inner_values: int) -> list[Chunks] | None:
    """Partition the rows into ranges of segments, or give None if the whole table fits."""
    chunks, keys, job = rows.rows.chunks, rows.keys, rows.rows.job
    if not keys:
        return None
    runner, segment_keys = chunks.runner, job.keys_of(rows.name)

    def segment_sizes(chunk: pl.DataFrame) -> pl.DataFrame:
        return compact(chunk.group_by(segment_keys).agg(rows=pl.len().cast(pl.Int64)))

    sizes = queries.add_up(chunks.compute(segment_sizes), segment_keys, most=runner.rows // 8 + 1)
    # The table may take half of a task's memory: so many `inner` values of any segments.
    fitting = runner.room // 2 // (metrics * job.series * _TABLE_ROW_BYTES)
    rows_per_value = 1.0
    if sizes is not None:
        # A segment has no more `inner` values than it has rows.
        values = sizes["rows"].clip(upper_bound=inner_values).sum()
        if values <= fitting:
            return None
        rows_per_value = float(sizes["rows"].sum()) / float(values)
    task_rows = min(max(int(fitting * rows_per_value), costs.LEAST_TASK), runner.rows // 2 + 1)
    return partition_by_range(replace(chunks, runner=replace(runner, rows=task_rows)), keys)


def joined(table: pl.DataFrame, more: pl.DataFrame | None, columns: Sequence[str]) -> pl.DataFrame:
    """Add columns from another result, whose other columns say which rows they belong to."""
    if more is None:
        return table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in columns)
    more = more.drop("dropped", strict=False)
    shared = [name for name in more.columns if name not in columns]
    return table.join(more, shared, "left", nulls_equal=True, maintain_order="left")
