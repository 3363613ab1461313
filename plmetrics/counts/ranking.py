"""The count table of a block, as parts that can be worked on apart.

Rows in one chunk make one part. A giant group is dealt into ranges of score; each range is
ranked alone, and then placed after the weight of the ranges above it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.counting import collapse, count_steps, weigh
from plmetrics.counts.cuts import Cuts, cut
from plmetrics.counts.ranges import score_ranges
from plmetrics.counts.steps import SLOTS, SQUARED, Columns, Steps, combine
from plmetrics.execution.arrays import Floats
from plmetrics.execution.chunks import Chunks, Loader, adopted, store
from plmetrics.execution.runner import Runner
from plmetrics.metrics.definition import StepTerm

R = TypeVar("R")
Batch = Callable[[], tuple[pl.DataFrame, Cuts]]


@dataclass(frozen=True)
class Part:
    """Consecutive steps of a count table. Each part ends with a closing step of its own."""

    table: Callable[[], Steps]
    # The rows behind the steps. Only a part that is all one score has several batches.
    batches: Sequence[Batch]
    offset: int = 0  # The steps in earlier parts, not counting closing ones.
    last: bool = True
    # Of all earlier parts: `P`, `N`, the last `threshold`, and the `gap` that they end on.
    before: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranking:
    """A count table in parts, with each group's `P`, `N` and number of `steps`."""

    parts: Sequence[Part]
    totals: Columns
    runner: Runner

    def each(self, work: Callable[[Part], R]) -> Iterator[R]:
        """Run a task on each part."""
        return self.runner.map(work, self.parts)

    def reduce(self, terms: Sequence[StepTerm]) -> dict[str, Floats]:
        """Reduce terms over each group."""
        return combine(terms, self.each(lambda part: part.table().reduce(terms)))

    def extended(self, extend: Callable[[int, Steps], Steps]) -> "Ranking":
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

        def load(table: Callable[[], Steps], batch: Batch) -> pl.DataFrame:
            steps, (rows, cuts) = table(), batch()
            values = {name: cuts.spread(steps.evaluate(slots)) for name, slots in columns.items()}
            return rows.with_columns(**values)

        loaders = [
            partial(load, part.table, batch) for part in self.parts for batch in part.batches
        ]
        if len(loaders) == 1:
            return Chunks.of(loaders[0](), self.runner)
        return Chunks(loaders, self.runner).stored()


def _extended(extend: Callable[[Steps], Steps], table: Callable[[], Steps]) -> Steps:
    return extend(table())


def rank(block: Block, *, every: bool = False, locate: bool = False) -> Ranking:
    """Rank a block by its `score`. Only with `locate` will the parts lead back to the rows."""
    batches: list[Batch] = []
    if block.tables:
        (steps,) = block.tables
    elif not block.rows.single:
        return _rank_giant(block, every=every)
    elif locate:
        rows = block.rows.collect()
        cuts = cut(rows, block.groups, every=every, locate=True)
        steps = weigh(rows, cuts, whole=not block.weights, every=every)
        batches.append(lambda: (rows, cuts))
    else:
        steps = count_steps(block.rows.collect(), block.groups, every=every)
    table = steps.accumulated().adding(totals={"steps": steps.sizes.astype(np.float64) - 1})
    # One part is worked on where it is, whatever runs the tasks of larger tables.
    runner = block.rows.runner if block.rows.runner.client is None else Runner()
    return Ranking([Part(lambda: table, batches)], table.totals, runner)


def _rank_giant(block: Block, *, every: bool) -> Ranking:
    runner, whole = block.rows.runner, not block.weights
    folder, ranges = runner.folder(), score_ranges(block.rows)

    def count(loaders: list[Loader]) -> tuple[Loader, dict[str, float]]:
        rows = (
            loaders[0]() if len(loaders) == 1 else pl.concat(collapse(own(), 1) for own in loaders)
        )
        steps = replace(count_steps(rows, 1, every=every), whole=whole).accumulated()
        facts = {name: own[0] for name, own in steps.totals.items()} | {"steps": len(steps) - 1}
        for name, index in (("gap", -1), ("gap" + SQUARED, -1), ("threshold", -2)):
            if name in steps.columns and len(steps) >= -index:
                facts[name] = steps.columns[name][index]
        return store(pl.DataFrame(steps.columns), folder), facts

    stored, facts = zip(*runner.map(count, ranges), strict=True)
    running = {
        name: np.cumsum([0.0, *(own[name] for own in facts)]) for name in ("P", "N", "steps")
    }
    totals = {name: own[-1:] for name, own in running.items()}

    def table(load: Loader, tp: Floats, fp: Floats) -> Steps:
        steps = Steps({own.name: own.to_numpy() for own in load()}, np.zeros(1, int), whole)
        return steps.following(tp, fp, totals)

    def batch(load: Loader, *, every: bool) -> tuple[pl.DataFrame, Cuts]:
        rows = load()
        return rows, cut(rows, 1, every=every, locate=True)

    parts: list[Part] = []
    before: dict[str, float] = {}
    for i, (loaders, load, own) in enumerate(zip(ranges, stored, facts, strict=True)):
        # A batch of one score has that score's step even if its positives are in another batch.
        stepped = every or (len(loaders) > 1 and own["steps"] > 0)
        tp, fp = running["P"][i : i + 1], running["N"][i : i + 1]
        part = Part(
            table=partial(table, adopted(load, folder), tp, fp),
            batches=[partial(batch, rows, every=stepped) for rows in loaders],
            offset=int(running["steps"][i]),
            last=i == len(ranges) - 1,
            before={**before, "P": tp[0], "N": fp[0]},
        )
        parts.append(part)
        gaps = {name: own[name] + before.get(name, 0.0) for name in own if name.startswith("gap")}
        before = own if own["steps"] else before | gaps
    return Ranking(parts, totals, runner)


def squares(block: Block) -> list[pl.Expr]:
    """A step's `gap`, `neg` and `pos` in the weights that variances use."""
    return [pl.col(slot + (SQUARED if "square" in block.weights else "")) for slot in SLOTS]
