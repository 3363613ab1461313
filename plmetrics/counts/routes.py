"""The one choice of how rows reach a verb's work, as blocks of whole segments in key order.

    The rows                                     Their route
    are one chunk                                one block, sorted in memory
    are only measured, and have few positives    counted in two passes, or one if nothing ranks
    are many chunks that fit in memory together  joined, and then as one chunk
    are only summed, in few groups               one block of many chunks
    are in groups that can be listed             partitioned into runs of groups
    are in more groups than that                 partitioned into ranges of keys

A partition is one chunk, and runs as a task, unless it is a single group too large for that.
`rank` then partitions that group by score, and those ranges are the tasks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.counts.groups import keys_of, number_groups, numbers_in, sort_groups
from plmetrics.counts.ranges import partition_by_range
from plmetrics.counts.two_pass import Counted, count_in_passes
from plmetrics.execution import interrupts, queries
from plmetrics.execution.arrays import Ints, take
from plmetrics.execution.chunks import Chunks, Loader, compact, merged, pack, store
from plmetrics.execution.runner import Runner
from plmetrics.execution.sums import binned_sums, run_numbers
from plmetrics.inputs.values import Weighting

# A listed key is held several times over, in each task's hash table too, so the list may have one
# key for this many rows of a task.
_ROWS_PER_KEY = 8
# A key table up to this long travels with each task of a cluster, and a longer one through scratch.
_SHORT_KEY_TABLE = 10_000
# Work that reads the rows again does so for each block of a count, so those must be few.
_MOST_REREADINGS = 4

PartitionWork = Callable[[Chunks], Iterable[pl.DataFrame]]


@dataclass(frozen=True)
class Input:
    """Checked rows, and cheaper ways to read a part of them."""

    rows: Chunks
    values: pl.Expr  # The columns that are no keys.
    weighting: Weighting
    # Gives only some keys.
    key_rows: Callable[[list[str]], Chunks] | None = None
    # Only the positives. There are none to give where the models differ in their labels.
    positives: Chunks | None = None
    # Gives the rows as they are best read many times.
    stored: Callable[[], Chunks] | None = None


def each_grouping(
    source: Input, groupings: Sequence[list[str]], plan: Plan
) -> Iterator[Iterator[pl.DataFrame]]:
    """For each list of keys, run a plan on its segments, and give the results with their keys."""
    rows, counted = source.rows, None
    if plan.measures and source.positives is not None and not rows.single:
        # Only row sums that need iteration, binning or resampling lead back to the rows.
        only_ranks = all(metric.kind == "ranking" for metric in plan.measures)
        most_groups = rows.runner.rows // _ROWS_PER_KEY
        if not only_ranks:
            most_groups = min(most_groups, _MOST_REREADINGS * plan.max_groups)
        counted = count_in_passes(
            rows, source.positives, groupings, source.weighting, plan.measures, most_groups
        )
    if counted is not None:
        for found in counted:
            yield _run_counted(source, found, plan)
        return
    key_rows = None if rows.single else source.key_rows
    if source.stored is not None and not rows.single:
        rows, key_rows = source.stored(), None
    for keys in groupings:
        only_keys = key_rows(keys) if key_rows and keys else None
        yield each_block(rows, keys, source.values, source.weighting, plan, only_keys)


def each_block(
    rows: Chunks,
    keys: Sequence[str],
    values: pl.Expr,
    weighting: Weighting,
    plan: Plan,
    key_rows: Chunks | None = None,
) -> Iterator[pl.DataFrame]:
    """Run a plan on the `values` columns of each segment, and yield its results with their keys."""
    keys, runner = list(keys), rows.runner
    if rows.single:
        frame = rows.collect()
        numbers, table = number_groups(keys_of(frame, keys))
        numbered = frame.select(values, group=pl.Series(numbers))
        block = Block(Chunks.of(numbered, runner), table, weighting)
        if block.groups <= plan.max_groups:
            return _run(plan.work, block)
        return _run_by_groups(plan, block, np.bincount(numbers))
    if not keys:
        table = pl.DataFrame(height=1)
        return _run(plan.work, Block(_numbered(rows, values, table), table, weighting))

    sizes = (key_rows or rows).compute(partial(_count_keys, keys=keys))
    listed = queries.add_up(sizes, keys, most=runner.rows // _ROWS_PER_KEY + 1)
    if listed is None:
        return _run_by_ranges(rows, keys, values, weighting, plan, key_rows)
    listed = sort_groups(listed, keys)
    block = Block(_numbered(rows, values, listed[keys]), listed[keys], weighting)
    if block.groups <= (1 if plan.needs_sort else plan.max_groups):
        return _run(plan.work, block)
    return _run_by_groups(plan, block, listed["size"].to_numpy())


def within(block: Block, keys: Sequence[str], plan: Plan) -> Iterator[pl.DataFrame]:
    """Run a plan on the subdivisions of a block's groups by more `keys`, held in its rows."""
    outer_keys, negated = block.keys, block.negated

    def work(inner: Block) -> Iterable[pl.DataFrame]:
        outer, *inner_keys = inner.keys.get_columns()
        named = pl.DataFrame([*(key.gather(outer) for key in outer_keys), *inner_keys])
        inner_negated = None if negated is None else negated[outer.to_numpy()]
        return plan.work(replace(inner, keys=named, negated=inner_negated))

    rows = block.rows.map(lambda chunk: chunk.rename({"group": "outer"})).stored()
    keys = ["outer", *keys]
    inner_plan = replace(plan, work=work)
    for frame in each_block(rows, keys, pl.exclude(keys), block.weighting, inner_plan):
        yield frame.rename({"outer": "group"})


def _run(work: Work, block: Block) -> Iterator[pl.DataFrame]:
    for frame in work(block) if block.groups else ():
        keys = (key.gather(frame["group"]) for key in block.keys)
        yield frame.with_columns(keys).drop("group")


def _run_counted(source: Input, counted: Counted, plan: Plan) -> Iterator[pl.DataFrame]:
    """Run a plan on groups that are counted already. Their rows are read only if it asks."""
    rows = _numbered(source.rows, source.values, counted.keys)
    bounds = _runs_of_groups(counted.steps, plan, rows.runner)
    for first, stop in pairwise(bounds.tolist()):
        some = rows if len(bounds) == 2 else rows.map(partial(_of_groups, first, stop))
        block = Block(some, counted.keys.slice(first, stop - first), source.weighting)
        yield from _run(plan.work, replace(block, counts=counted.of_groups(first, stop)))


def _run_by_groups(plan: Plan, block: Block, sizes: Ints) -> Iterator[pl.DataFrame]:
    """Partition a block into runs of whole groups. A group too large for a task is a run alone."""
    runner, weighting = block.rows.runner, block.weighting
    bounds = _runs_of_groups(sizes, plan, runner)
    run_of_group = run_numbers(np.diff(bounds)).astype(np.min_scalar_type(len(bounds)))
    narrowest = np.min_scalar_type(block.groups)

    def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        group = chunk["group"].to_numpy()
        rows = chunk.with_columns(group=group.astype(narrowest, copy=False))
        return rows, take(run_of_group, group)

    def work(first: int, keys: pl.DataFrame, rows: Chunks) -> Iterator[pl.DataFrame]:
        return _run(plan.work, Block(rows.map(partial(_counted_from, first)), keys, weighting))

    partitions = []
    runs = block.rows.shuffle(route, len(bounds) - 1)
    for rows, (first, stop) in zip(runs, pairwise(bounds.tolist()), strict=True):
        if stop - first > 1:
            rows = Chunks([merged(rows.loaders)], runner)
        keys = compact(block.keys.slice(first, stop - first))
        partitions.append((rows, partial(work, first, keys)))
    return each_partition(runner, partitions)


def _run_by_ranges(
    rows: Chunks,
    keys: list[str],
    values: pl.Expr,
    weighting: Weighting,
    plan: Plan,
    key_rows: Chunks | None,
) -> Iterator[pl.DataFrame]:
    """Partition rows into ranges of keys, each of which has few enough groups to list."""
    runner = rows.runner
    if runner.client is None:
        # Hashing so many keys takes about as much memory as a second task.
        runner = replace(runner, threads=1)
    needed = replace(rows, runner=runner).map(
        lambda chunk: chunk.select(values).with_columns(chunk[keys])
    )
    ranges = partition_by_range(needed, keys, key_rows and replace(key_rows, runner=runner))
    work = partial(each_block, keys=keys, values=values, weighting=weighting, plan=plan)
    return each_partition(runner, [(part, work) for part in ranges])


def _runs_of_groups(sizes: Ints, plan: Plan, runner: Runner) -> Ints:
    """Where runs of groups start and end, so that each fits a task."""
    # A group costs about as much memory as a few rows, or as its share of `max_groups`.
    return pack(sizes + max(runner.rows / plan.max_groups, 2), runner.rows)


def each_partition(
    runner: Runner, partitions: Iterable[tuple[Chunks, PartitionWork]]
) -> Iterator[pl.DataFrame]:
    """Work on partitions in order: a single chunk as a task, and others by tasks of their own."""
    for single, some in groupby(partitions, lambda partition: partition[0].single):
        if single and runner.client is None and runner.threads == 1:
            # Unlike a task, this holds no more of a large result than the frame at hand.
            for rows, work in some:
                interrupts.check()
                yield from work(Chunks.of(rows.loaders[0]()))
        elif single:
            for frames in runner.map(_task, [(rows.loaders[0], work) for rows, work in some]):
                yield from frames
        else:
            for rows, work in some:
                yield from work(rows)


def _task(partition: tuple[Loader, PartitionWork]) -> list[pl.DataFrame]:
    load, work = partition
    return list(work(Chunks.of(load())))


def _count_keys(chunk: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    numbers, table = number_groups(chunk.select(keys))
    (sizes,) = binned_sums(len(numbers), table.height, numbers.__getitem__, [None])
    return compact(table).with_columns(size=sizes.astype(np.int64))


def _numbered(rows: Chunks, values: pl.Expr, table: pl.DataFrame) -> Chunks:
    """Rows with the `group` that their keys have in a table, in place of those keys."""
    through_scratch = rows.runner.client is not None and table.height > _SHORT_KEY_TABLE
    load_table = store(table, rows.runner.folder() if through_scratch else None)

    def numbered(chunk: pl.DataFrame) -> pl.DataFrame:
        known = load_table()
        numbers = numbers_in(keys_of(chunk, known.columns), known)
        return chunk.select(values, group=pl.Series(numbers))

    return rows.map(numbered)


def _of_groups(first: int, stop: int, rows: pl.DataFrame) -> pl.DataFrame:
    return _counted_from(first, rows.filter(pl.col("group").is_between(first, stop - 1)))


def _counted_from(first: int, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(group=np.subtract(rows["group"].to_numpy(), first, dtype=np.uint32))
