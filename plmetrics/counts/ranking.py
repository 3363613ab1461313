"""The count table of a block, as parts that can be worked on apart.

Rows in one chunk make one part. A group too large for that is partitioned into ranges of score.
Each range is ranked alone, and its `tp` and `fp` then start from the weight of the ranges above.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.counting import collapse, count_by_sorting, weigh
from plmetrics.counts.ranges import partition_by_range
from plmetrics.counts.steps import StepRows, find_steps
from plmetrics.counts.table import SLOTS, SQUARED, Columns, CountTable, combine
from plmetrics.execution.arrays import Floats
from plmetrics.execution.chunks import Chunks, Loader, adopted, store
from plmetrics.execution.runner import Runner
from plmetrics.execution.scratch import Folder
from plmetrics.metrics.definition import StepTerm

Result = TypeVar("Result")
# Loads some rows, and says where the steps of their count table lie among them.
Batch = Callable[[], tuple[pl.DataFrame, StepRows]]


@dataclass(frozen=True)
class Stretch:
    """What consecutive parts of one group's count table come to."""

    steps: int = 0  # Not counting closing steps.
    tp: float = 0.0
    fp: float = 0.0
    threshold: float = math.nan  # Of the last step, in a table that has thresholds.
    # The negatives below the last step, and the sum of their squared weights.
    gap: float = 0.0
    squared_gap: float = 0.0

    @classmethod
    def of(cls, table: CountTable) -> "Stretch":
        """Sum up the accumulated table of one part."""
        columns, steps = table.columns, len(table) - 1
        return cls(
            steps=steps,
            tp=table.totals["P"][0],
            fp=table.totals["N"][0],
            threshold=columns["threshold"][-2] if steps and "threshold" in columns else math.nan,
            gap=columns["gap"][-1],
            squared_gap=columns["gap" + SQUARED][-1] if "gap" + SQUARED in columns else 0.0,
        )

    def followed_by(self, below: "Stretch") -> "Stretch":
        """This stretch and the next together."""
        tp, fp = self.tp + below.tp, self.fp + below.fp
        if below.steps:
            return replace(below, steps=self.steps + below.steps, tp=tp, fp=fp)
        # With no step to end it, the gap runs on.
        gap, squared_gap = self.gap + below.gap, self.squared_gap + below.squared_gap
        return replace(self, tp=tp, fp=fp, gap=gap, squared_gap=squared_gap)


@dataclass(frozen=True)
class Part:
    """Consecutive steps of a count table. Each part ends with a closing step of its own."""

    table: Callable[[], CountTable]
    # The rows behind the steps. Only a part that is all one score has several batches.
    batches: Sequence[Batch]
    above: Stretch = Stretch()  # All earlier parts.
    last: bool = True


@dataclass(frozen=True)
class Ranking:
    """A count table in parts, with each group's `P`, `N` and number of `steps`."""

    parts: Sequence[Part]
    totals: Columns
    runner: Runner

    def compute(self, work: Callable[[Part], Result]) -> Iterator[Result]:
        """Run a task on each part."""
        return self.runner.map(work, self.parts)

    def reduce(self, terms: Sequence[StepTerm]) -> dict[str, Floats]:
        """Reduce terms over each group."""
        return combine(terms, self.compute(lambda part: part.table().reduce(terms)))

    def extended(self, extend: Callable[[int, CountTable], CountTable]) -> "Ranking":
        """Add columns to the table of each part, which `extend` is given with its index."""
        if len(self.parts) == 1:
            table = extend(0, self.parts[0].table())
            return replace(self, parts=[replace(self.parts[0], table=lambda: table)])
        parts = [
            replace(part, table=partial(_extended, partial(extend, index), part.table))
            for index, part in enumerate(self.parts)
        ]
        return replace(self, parts=parts)

    def annotate(self, columns: Mapping[str, Sequence[pl.Expr]]) -> Chunks:
        """The rows, with columns valued by expressions for a step's `gap`, `neg` and `pos`."""

        def annotated(load_table: Callable[[], CountTable], batch: Batch) -> pl.DataFrame:
            table = load_table()
            rows, steps = batch()
            values = {name: steps.to_rows(table.evaluate(slots)) for name, slots in columns.items()}
            return rows.with_columns(**values)

        loaders = [
            partial(annotated, part.table, batch) for part in self.parts for batch in part.batches
        ]
        if len(loaders) == 1:
            return Chunks.of(loaders[0](), self.runner)
        return Chunks(loaders, self.runner).stored()


def _extended(
    extend: Callable[[CountTable], CountTable], table: Callable[[], CountTable]
) -> CountTable:
    return extend(table())


def rank(block: Block, *, all_scores: bool = False, keep_row_index: bool = False) -> Ranking:
    """Give the count table of a block's `score`.

    With `all_scores` there is a step, with its `threshold`, for every score and not only for those
    of the positives. Only with `keep_row_index` do the parts lead back to the rows.
    """
    batches: list[Batch] = []
    counted = block.counts[0].table if block.counts else None
    if counted is not None and not (all_scores or keep_row_index):
        table = counted
    elif not block.rows.single:
        return _rank_by_ranges(block, all_scores=all_scores)
    elif keep_row_index:
        rows = block.rows.collect()
        steps = find_steps(rows, block.groups, all_scores=all_scores, keep_row_index=True)
        table = weigh(rows, steps, integral=not block.weights, all_scores=all_scores)
        batches.append(lambda: (rows, steps))
    else:
        table = count_by_sorting(block.rows.collect(), block.groups, all_scores=all_scores)
    table = table.accumulated().adding(totals={"steps": table.sizes.astype(np.float64) - 1})
    # One part is worked on where it is, whatever runs the tasks of larger tables.
    runner = block.rows.runner if block.rows.runner.client is None else Runner()
    return Ranking([Part(lambda: table, batches)], table.totals, runner)


def _rank_by_ranges(block: Block, *, all_scores: bool) -> Ranking:
    """Rank one group whose rows are in many chunks."""
    runner, integral = block.rows.runner, not block.weights
    assert block.groups == 1, "Only a plan that needs a sort gets each group's rows together."
    folder = runner.folder()
    ranges = [list(part.loaders) for part in partition_by_range(block.rows, ["score"])[::-1]]
    count = partial(_count_range, folder=folder, integral=integral, all_scores=all_scores)
    tables, stretches = zip(*runner.map(count, ranges), strict=True)

    above = [Stretch()]
    for stretch in stretches:
        above.append(above[-1].followed_by(stretch))
    group = above.pop()
    totals = {
        "P": np.array([group.tp]),
        "N": np.array([group.fp]),
        "steps": np.array([float(group.steps)]),
    }

    parts = []
    for index, chunks in enumerate(ranges):
        # A batch of one score has that score's step even if its positives are in another batch.
        has_step = all_scores or (len(chunks) > 1 and stretches[index].steps > 0)
        load = adopted(tables[index], folder)
        part = Part(
            table=partial(_placed_table, load, above[index], totals, integral=integral),
            batches=[partial(_ranked_rows, chunk, all_scores=has_step) for chunk in chunks],
            above=above[index],
            last=index == len(ranges) - 1,
        )
        parts.append(part)
    return Ranking(parts, totals, runner)


def _count_range(
    chunks: list[Loader], folder: Folder | None, *, integral: bool, all_scores: bool
) -> tuple[Loader, Stretch]:
    """Count one range of score, and put its table aside."""
    # Several chunks are all one score, and so collapse to a row for each class.
    rows = chunks[0]() if len(chunks) == 1 else pl.concat(collapse(load(), 1) for load in chunks)
    table = count_by_sorting(rows, 1, all_scores=all_scores)
    table = replace(table, integral=integral).accumulated()
    return store(pl.DataFrame(table.columns), folder), Stretch.of(table)


def _placed_table(load: Loader, above: Stretch, totals: Columns, *, integral: bool) -> CountTable:
    columns = {column.name: column.to_numpy() for column in load()}
    table = CountTable(columns, np.zeros(1, int), integral)
    return table.following(np.array([above.tp]), np.array([above.fp]), totals)


def _ranked_rows(load: Loader, *, all_scores: bool) -> tuple[pl.DataFrame, StepRows]:
    rows = load()
    return rows, find_steps(rows, 1, all_scores=all_scores, keep_row_index=True)


def squares(block: Block) -> list[pl.Expr]:
    """A step's `gap`, `neg` and `pos` in the weights that variances use."""
    suffix = SQUARED if "square" in block.weights else ""
    return [pl.col(slot + suffix) for slot in SLOTS]
