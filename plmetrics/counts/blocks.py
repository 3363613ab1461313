"""Dividing a table into blocks of whole segments, in key order.

A verb is written once, as work on a block. In memory the whole table is one block. Beyond
memory, work that needs a segment's rows together gets either many segments in one chunk, run
as one task, or one giant segment in many chunks, whose own steps are then the tasks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np
import polars as pl

from plmetrics.counts.groups import keys_of, number_groups, numbers_in, sort_groups
from plmetrics.counts.ranges import key_ranges
from plmetrics.counts.table import CountTable
from plmetrics.execution import queries
from plmetrics.execution.arrays import Bools, Ints, take
from plmetrics.execution.chunks import Chunks, Loader, Transform, merged, pack, store
from plmetrics.execution.runner import Runner
from plmetrics.execution.sums import binned_sums, run_numbers
from plmetrics.inputs.rows import of_model
from plmetrics.inputs.values import Weighting
from plmetrics.metrics import Metric


@dataclass(frozen=True)
class Block:
    """Rows whose `group` column numbers the rows of `keys`."""

    rows: Chunks
    keys: pl.DataFrame
    weighting: Weighting
    # For each group, whether its `score` is minus the user's, as `lower_is_positive` makes it.
    negated: Bools | None = None
    # The count table of each score column, where those are known already.
    tables: Sequence[CountTable] = ()

    @property
    def groups(self) -> int:
        """The number of groups."""
        return self.keys.height

    @property
    def weights(self) -> tuple[str, ...]:
        """The weight columns of the rows."""
        return self.weighting.columns

    def of_model(self, index: int) -> "Block":
        """The rows that one model scores, with its columns named `score`, `selected` and so on."""
        rows = self.rows.map(partial(of_model, index=index))
        return replace(self, rows=rows, tables=self.tables[index : index + 1])

    def map(self, transform: Transform) -> "Block":
        """The same groups with transformed rows."""
        return replace(self, rows=self.rows.map(transform))


Work = Callable[[Block], Iterable[pl.DataFrame]]
PartWork = Callable[[Chunks], Iterable[pl.DataFrame]]


@dataclass(frozen=True)
class Plan:
    """Work on blocks, which yields frames with a `group` column, and what it needs."""

    work: Work
    needs_sort: bool  # Whether it ranks rows, and so needs each segment's rows together.
    max_groups: int = 1 << 31  # Per block, for work that holds many values per group.
    row_bytes: int = 0  # The working memory of a row, beyond that of ranking it.
    # The metrics that the work measures, if it ranks the rows for nothing else.
    measures: Sequence[Metric] = ()
    # Whether the work takes all models' columns at once, and not one model's at a time.
    all_models: bool = False


def each_block(
    rows: Chunks,
    keys: Sequence[str],
    keep: pl.Expr,
    weighting: Weighting,
    plan: Plan,
    key_rows: Chunks | None = None,
) -> Iterator[pl.DataFrame]:
    """Run a plan on the `keep` columns of each segment, and yield its results with their keys.

    `key_rows` is a cheaper way to read only the keys.
    """
    keys = list(keys)
    if rows.single:
        frame = rows.collect()
        numbers, table = number_groups(keys_of(frame, keys))
        grouped = Chunks.of(frame.select(keep, group=pl.Series(numbers)), rows.runner)
        if table.height <= plan.max_groups:
            yield from _run(plan.work, Block(grouped, table, weighting))
        else:
            yield from _run_in_parts(plan, Block(grouped, table, weighting), np.bincount(numbers))
        return
    if not keys:
        grouped = rows.map(lambda chunk: chunk.select(keep, group=pl.lit(0, pl.UInt32)))
        yield from _run(plan.work, Block(grouped, pl.DataFrame(height=1), weighting))
        return
    counts = (key_rows or rows).compute(partial(_count_keys, keys=keys))
    sizes = queries.add_up(counts, keys, most=rows.runner.rows)
    if sizes is None:
        if rows.runner.client is None:
            # Hashing so many keys takes about as much memory as a second task.
            rows = replace(rows, runner=replace(rows.runner, threads=1))
        work = partial(each_block, keys=keys, keep=keep, weighting=weighting, plan=plan)
        parts = key_ranges(rows, keys, keep, replace(key_rows or rows, runner=rows.runner))
        yield from _each_part(rows.runner, ((own, own.single, work) for own in parts))
        return
    sizes = sort_groups(sizes, keys)
    known = store(sizes.select(keys), None if rows.runner.client is None else rows.runner.folder())
    block = Block(rows.map(partial(_numbered, keep=keep, known=known)), sizes[keys], weighting)
    if block.groups <= (1 if plan.needs_sort else min(plan.max_groups, rows.runner.rows // 8)):
        yield from _run(plan.work, block)
    else:
        yield from _run_in_parts(plan, block, sizes["size"].to_numpy())


def within(block: Block, keys: Sequence[str], plan: Plan) -> Iterator[pl.DataFrame]:
    """Run a plan on the subdivisions of a block's groups by more `keys`, held in its rows."""
    outer = block.keys

    def work(inner: Block) -> Iterable[pl.DataFrame]:
        own = inner.keys.get_columns()
        named = pl.DataFrame([*(key.gather(own[0]) for key in outer), *own[1:]])
        return plan.work(replace(inner, keys=named))

    rows = block.rows.map(lambda chunk: chunk.rename({"group": "outer"})).stored()
    keys = ["outer", *keys]
    for frame in each_block(
        rows, keys, pl.exclude(keys), block.weighting, replace(plan, work=work)
    ):
        yield frame.rename({"outer": "group"})


def _count_keys(chunk: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    numbers, table = number_groups(chunk.select(keys))
    (sizes,) = binned_sums(len(numbers), table.height, numbers.__getitem__, [None])
    return table.with_columns(size=sizes.astype(np.int64))


def _numbered(chunk: pl.DataFrame, keep: pl.Expr, known: Loader) -> pl.DataFrame:
    table = known()
    return chunk.select(keep, group=pl.Series(numbers_in(chunk.select(table.columns), table)))


def _run(work: Work, block: Block) -> Iterator[pl.DataFrame]:
    for frame in work(block) if block.groups else ():
        keys = (key.gather(frame["group"]) for key in block.keys)
        yield frame.with_columns(keys).drop("group")


def _run_in_parts(plan: Plan, block: Block, sizes: Ints) -> Iterator[pl.DataFrame]:
    """Deal runs of whole groups into parts; a group too large for a task is a part alone."""
    runner, weighting = block.rows.runner, block.weighting
    # A group costs about as much memory as a few rows, or as its share of `max_groups`.
    bounds = pack(sizes + max(runner.rows / plan.max_groups, 2), runner.rows)
    part_of = run_numbers(np.diff(bounds)).astype(np.min_scalar_type(len(bounds)))
    narrow = np.min_scalar_type(block.groups)

    def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        group = chunk["group"].to_numpy()
        return chunk.with_columns(group=group.astype(narrow, copy=False)), take(part_of, group)

    def run(first: int, keys: pl.DataFrame, rows: Chunks) -> Iterator[pl.DataFrame]:
        return _run(plan.work, Block(rows.map(partial(_counted_from, first)), keys, weighting))

    dealt = zip(block.rows.shuffle(route, len(bounds) - 1), pairwise(bounds.tolist()), strict=True)
    parts = (
        (rows, rows.single or b - a > 1, partial(run, a, block.keys.gather(np.arange(a, b))))
        for rows, (a, b) in dealt
    )
    return _each_part(runner, parts)


def _counted_from(first: int, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(group=np.subtract(rows["group"].to_numpy(), first, dtype=np.uint32))


def _each_part(
    runner: Runner, parts: Iterable[tuple[Chunks, bool, PartWork]]
) -> Iterator[pl.DataFrame]:
    """Work on parts in order: each that fits as one task, and others through tasks of their own."""
    for fits, some in groupby(parts, lambda part: part[1]):
        if fits:
            for frames in runner.map(_task, [(merged(own.loaders), work) for own, _, work in some]):
                yield from frames
        else:
            for own, _, work in some:
                yield from work(own)


def _task(part: tuple[Loader, PartWork]) -> list[pl.DataFrame]:
    load, work = part
    return list(work(Chunks.of(load())))
