"""Resampled values of ranking metrics, from resampled count tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from plmetrics.counts.ranking import Part, Ranking
from plmetrics.counts.table import SLOTS, SQUARED, Columns, CountTable, combine
from plmetrics.execution.arrays import Floats, Keys
from plmetrics.execution.sums import sums_before
from plmetrics.inference.bootstrap.batches import (
    Replicates,
    batches,
    map_resamples,
    stacked,
    values_by_resample,
)
from plmetrics.inference.bootstrap.draws import Units
from plmetrics.inference.bootstrap.runs import resampled_sums
from plmetrics.inference.bootstrap.units import units_of
from plmetrics.inference.hashing import mix
from plmetrics.metrics.definition import Metric, StepTerm, terms_of

# Yields the resampled `gap`, `neg` and `pos` of a part's steps, a batch of resamples at a time.
Draw = Callable[[Part, range], Iterator[Columns]]


def draw_slots(seeds: Keys, part: Part, resamples: range) -> Iterator[Columns]:
    """Resample each slot of the count table as a unit, given the `seeds` of the groups."""
    table = part.table()
    columns = dict(table.columns)
    # A gap that spans parts is one unit, and belongs to the step that ends it.
    for name, above in (("gap", part.above.gap), ("gap" + SQUARED, part.above.squared_gap)):
        if name in columns:
            columns[name] = gap = columns[name].copy()
            gap[0] += above
            if not part.last:
                gap[-1] = 0
    step = np.arange(len(table)) - np.repeat(table.starts, table.sizes) + part.above.steps
    step_seeds = np.repeat(seeds, table.sizes)
    units = {
        slot: Units(mix(step_seeds, 3 * step + index), columns[slot], columns.get(slot + SQUARED))
        for index, slot in enumerate(SLOTS)
    }
    for batch in batches(resamples, len(table)):
        yield {slot: units[slot].draw(batch) for slot in SLOTS}


def draw_rows(part: Part, resamples: range) -> Iterator[Columns]:
    """Resample the rows behind the count table, which are units with an `id`."""

    def draw(index: int) -> Iterator[Columns]:
        rows, steps = part.batches[index]()
        units = units_of(rows.gather(steps.row_index))
        sizes = np.stack(steps.counts, axis=-1).ravel()  # gap, neg, pos, gap, neg, pos...
        for (sums,) in resampled_sums(units, sizes, [None], resamples):
            yield {slot: sums[:, offset :: len(SLOTS)] for offset, slot in enumerate(SLOTS)}

    if len(part.batches) == 1:
        yield from draw(0)
    else:
        # The part is all one score, so that its table is small enough to hold for all resamples.
        drawn = [stacked(draw(index)) for index in range(len(part.batches))]
        yield {slot: np.sum([slots[slot] for slots in drawn], axis=0) for slot in SLOTS}


@dataclass(frozen=True)
class _Position:
    """For each resample, the weight above one part of a group's table, and that of the group."""

    tp: Floats
    fp: Floats
    positives: Floats
    negatives: Floats

    def place(self, table: CountTable, resamples: slice) -> CountTable:
        totals = {"P": self.positives[resamples], "N": self.negatives[resamples]}
        return table.following(self.tp[resamples], self.fp[resamples], totals)


def ranking_replicates(
    ranking: Ranking, draw: Draw, metrics: Sequence[Metric], resamples: int
) -> Replicates:
    """Evaluate metrics on each resample of a count table."""
    terms = terms_of(metrics, StepTerm)
    parts = list(zip(ranking.parts, _positions(ranking, draw, resamples), strict=True))
    reduced = map_resamples(ranking.runner, partial(_reduce, draw, terms), parts, range(resamples))
    return values_by_resample(metrics, combine(terms, reduced), resamples)


def _positions(ranking: Ranking, draw: Draw, resamples: int) -> Sequence[_Position | None]:
    """Where each part lies in each resample. A table in one part needs no position."""
    if len(ranking.parts) == 1:
        return [None]

    def class_weights(part: Part, resamples: range) -> Columns:
        return stacked(
            {"P": slots["pos"].sum(axis=1), "N": (slots["gap"] + slots["neg"]).sum(axis=1)}
            for slots in draw(part, resamples)
        )

    weights = list(map_resamples(ranking.runner, class_weights, ranking.parts, range(resamples)))
    tp, fp = (sums_before([part[name] for part in weights]) for name in "PN")
    return [_Position(tp[index], fp[index], tp[-1], fp[-1]) for index in range(len(weights))]


def _reduce(
    draw: Draw, terms: Sequence[StepTerm], placed: tuple[Part, _Position | None], resamples: range
) -> Columns:
    """Reduce terms over one part in some resamples, which stand end to end as groups."""
    part, position = placed
    original, pieces, first = part.table(), [], resamples.start
    for slots in draw(part, resamples):
        count = len(slots["pos"])
        starts = np.add.outer(np.arange(count) * len(original), original.starts).ravel()
        columns = {slot: slots[slot].ravel() for slot in SLOTS}
        table = CountTable(columns, starts, original.integral).accumulated()
        if position is not None:
            table = position.place(table, slice(first, first + count))
        pieces.append({**table.totals, **table.reduce(terms)})
        first += count
    return stacked(pieces)
