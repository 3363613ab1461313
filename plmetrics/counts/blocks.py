"""Dividing a table into blocks of whole segments, in key order.

A verb is written once, as work on a block. In memory the whole table is one block. Beyond
memory, work that needs a segment's rows together gets either many segments in one chunk, run
as one task, or one giant segment in many chunks, whose own steps are then the tasks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from plmetrics.counts.groups import find_groups, number_groups, sort_groups
from plmetrics.execution import queries
from plmetrics.execution.arrays import Ints, take
from plmetrics.execution.chunks import Chunks, Loader, Transform, merged, pack, store


@dataclass(frozen=True)
class Block:
    """Rows whose `group` column numbers the rows of `keys`."""

    rows: Chunks
    keys: pl.DataFrame
    # The weight columns: none, `weight`, or `weight` and its `square` for sampling weights.
    weights: tuple[str, ...]

    @property
    def groups(self) -> int:
        """The number of groups."""
        return self.keys.height

    def map(self, transform: Transform) -> "Block":
        """The same groups with transformed rows."""
        return replace(self, rows=self.rows.map(transform))


Work = Callable[[Block], Iterable[pl.DataFrame]]


@dataclass(frozen=True)
class Plan:
    """Work on blocks, which yields frames with a `group` column, and what it needs."""

    work: Work
    together: bool  # Whether it ranks rows, and so needs each segment's rows together.
    most_groups: int = 1 << 31  # Per block, for work that holds many values per group.


def each_block(
    rows: Chunks,
    keys: Sequence[str],
    keep: pl.Expr,
    weights: tuple[str, ...],
    plan: Plan,
    key_rows: Chunks | None = None,
) -> Iterator[pl.DataFrame]:
    """Run a plan on the `keep` columns of each segment, and yield its results with their keys.

    `key_rows` is a cheaper way to read only the keys.
    """
    keys = list(keys)
    if rows.single:
        frame = rows.collect()
        numbers, table = number_groups(_keys_of(frame, keys))
        grouped = Chunks.of(frame.select(keep, group=pl.Series(numbers)), rows.runner)
        if table.height <= plan.most_groups:
            yield from _run(plan.work, Block(grouped, table, weights))
        else:
            yield from _run_in_parts(plan, Block(grouped, table, weights), np.bincount(numbers))
        return
    if not keys:
        grouped = rows.map(lambda chunk: chunk.select(keep, group=pl.lit(0, pl.UInt32)))
        yield from _run(plan.work, Block(grouped, pl.DataFrame(height=1), weights))
        return
    counts = (key_rows or rows).each(partial(_count_keys, keys=keys))
    sizes = queries.add_up(counts, keys, most=rows.runner.rows)
    if sizes is None:
        for part in _key_ranges(rows, keys, keep, key_rows or rows):
            yield from each_block(part, keys, keep, weights, plan)
        return
    sizes = sort_groups(sizes, keys)
    known = store(sizes.select(keys), rows.runner.client and rows.runner.folder())
    block = Block(rows.map(partial(_numbered, keep=keep, known=known)), sizes[keys], weights)
    if block.groups <= (1 if plan.together else min(plan.most_groups, rows.runner.rows // 8)):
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
    for frame in each_block(rows, keys, pl.exclude(keys), block.weights, replace(plan, work=work)):
        yield frame.rename({"outer": "group"})


def _keys_of(chunk: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    return chunk.select(keys) if keys else pl.DataFrame(height=chunk.height)


def _count_keys(chunk: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    query = chunk.lazy().group_by(keys).agg(size=pl.len().cast(pl.Int64))
    return queries.collect(query, chunk.height)


def _numbered(chunk: pl.DataFrame, keep: pl.Expr, known: Loader) -> pl.DataFrame:
    table = known()
    numbers, own = number_groups(chunk.select(table.columns))
    return chunk.select(keep, group=pl.Series(take(find_groups(own, table).to_numpy(), numbers)))


def _run(work: Work, block: Block) -> Iterator[pl.DataFrame]:
    for frame in work(block) if block.groups else ():
        keys = (key.gather(frame["group"]) for key in block.keys)
        yield frame.with_columns(keys).drop("group")


def _run_in_parts(plan: Plan, block: Block, sizes: Ints) -> Iterator[pl.DataFrame]:
    """Deal runs of whole groups into parts; a group too large for a task is a part alone."""
    runner, weights = block.rows.runner, block.weights
    # A group costs about as much memory as a few rows, or as its share of `most_groups`.
    bounds = pack(sizes + max(runner.rows / plan.most_groups, 2), runner.rows)
    part_of = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    local = np.arange(block.groups) - bounds[part_of]
    part_of, local = (own.astype(np.min_scalar_type(own.max())) for own in (part_of, local))

    def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        group = chunk["group"].to_numpy()
        return chunk.with_columns(group=take(local, group)), take(part_of, group)

    def task(part: tuple[Loader, pl.DataFrame]) -> list[pl.DataFrame]:
        load, keys = part
        return list(_run(plan.work, Block(Chunks.of(load()), keys, weights)))

    waiting: list[tuple[Loader, pl.DataFrame]] = []

    def finished() -> Iterator[pl.DataFrame]:
        for frames in runner.map(task, waiting):
            yield from frames
        waiting.clear()

    parts = block.rows.shuffle(route, len(bounds) - 1)
    for rows, (first, last) in zip(parts, pairwise(bounds.tolist()), strict=True):
        keys = block.keys.gather(np.arange(first, last))
        if rows.single or last - first > 1:
            waiting.append((merged(rows.loaders), keys))
        else:
            yield from finished()
            yield from _run(plan.work, Block(rows, keys, weights))
    yield from finished()


def _key_ranges(rows: Chunks, keys: list[str], keep: pl.Expr, key_rows: Chunks) -> list[Chunks]:
    """Split a table whose segments are too many to list into ranges of keys that are not."""
    every, per_range = max(rows.runner.rows // 400, 1), max(min(200, rows.runner.rows // 2), 1)

    def sample(chunk: pl.DataFrame) -> pl.DataFrame:
        own = chunk.select(keys).unique()
        return own.filter(own.hash_rows() % every == 0)

    sampled = sort_groups(pl.concat(key_rows.each(sample)).unique(), keys)
    fences = sampled.gather_every(max(min(per_range, sampled.height // 2), 1))[1:]

    def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        numbers, _ = number_groups(pl.concat([fences, chunk.select(keys)]))
        part = np.searchsorted(numbers[: fences.height], numbers[fences.height :], side="right")
        return chunk.select(keep, *keys), part

    return [part for part in rows.shuffle(route, fences.height + 1) if part.loaders]
