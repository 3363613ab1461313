"""Making a table that is too large for memory in pieces, each from a range of whole segments."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from plmetrics.counts.groups import number_groups
from plmetrics.counts.ranges import partition_by_range
from plmetrics.counts.routes import each_partition
from plmetrics.execution import costs, queries
from plmetrics.execution.chunks import Chunks, compact
from plmetrics.execution.runner import Runner
from plmetrics.tables.running import Rows


def rows_per_range(
    rows: Rows, keys: list[str], row_bytes: int, inner_values: int = 1
) -> int | None:
    """How many rows of data make a piece of a table that fits, or None if the whole table does.

    The table has a row of `row_bytes` for each group of `keys`, each model and class, and each of
    up to `inner_values` values within the group.
    """
    source, runner = rows.input, rows.input.rows.runner
    # The table may take half of a task's memory.
    fitting = runner.room // 2 // (row_bytes * rows.job.series)
    if source.rows.single and source.rows.collect().height <= fitting:
        return None

    def group_sizes(chunk: pl.DataFrame) -> pl.DataFrame:
        # With many groups, `group_by` takes several times the memory of this.
        numbers, groups = number_groups(chunk.select(keys))
        return compact(groups).with_columns(rows=np.bincount(numbers, minlength=groups.height))

    key_rows = rows.chunks if source.key_rows is None else source.key_rows(keys)
    sizes = queries.add_up(key_rows.compute(group_sizes), keys, most=runner.rows // 8 + 1)
    rows_per_value = 1.0  # The worst case, for groups that are too many to count.
    if sizes is not None:
        # A group has no more values than it has rows.
        values = sizes["rows"].clip(upper_bound=inner_values).sum()
        if values <= fitting:
            return None
        rows_per_value = float(sizes["rows"].sum()) / float(values)
    return min(max(int(fitting * rows_per_value), costs.LEAST_TASK), runner.rows // 2 + 1)


def in_ranges(
    rows: Rows,
    keys: list[str],
    range_rows: int | None,
    make: Callable[[Rows], Iterable[pl.DataFrame]],
) -> Iterator[pl.DataFrame]:
    """Yield what `make` gives for each range of `keys` in order, or with no size for all rows."""
    if range_rows is None:
        yield from make(rows)
        return
    # This goes to the workers, so it holds no rows.
    emptied = rows.replaced(Chunks([], Runner()))

    def make_piece(part: Chunks) -> Iterable[pl.DataFrame]:
        return make(emptied.replaced(part))

    chunks = rows.chunks
    ranges = partition_by_range(
        replace(chunks, runner=replace(chunks.runner, rows=range_rows)), keys
    )
    yield from each_partition(chunks.runner, [(part, make_piece) for part in ranges])
