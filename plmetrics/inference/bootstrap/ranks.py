"""Resampled values of ranking metrics, from resampled count tables."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from plmetrics.counts.ranking import Part, Ranking
from plmetrics.counts.table import SLOTS, SQUARED, Columns, CountTable, combine
from plmetrics.execution.arrays import Keys
from plmetrics.execution.sums import sums_before
from plmetrics.inference.bootstrap.batches import (
    Replicates,
    each_resampled,
    few_at_a_time,
    finished,
    stacked,
)
from plmetrics.inference.bootstrap.draws import Units, mix
from plmetrics.inference.bootstrap.units import units_of
from plmetrics.metrics.definition import Metric, StepTerm, terms_of

# Yields a part's resampled `gap`, `neg` and `pos`, a few resamples at a time.
Resampler = Callable[[Part, range], Iterator[Columns]]


def of_steps(salt: Keys, part: Part, resamples: range) -> Iterator[Columns]:
    """Resample each slot of the count table as a unit."""
    steps = part.table()
    columns, sizes = dict(steps.columns), steps.sizes
    for name in {"gap", "gap" + SQUARED} & {*columns}:
        # A gap that spans parts is one unit, and belongs to the step that ends it.
        columns[name] = gap = columns[name].copy()
        gap[0] += part.above.gap if name == "gap" else part.above.squared_gap
        gap[-1] *= part.last
    number = np.arange(len(steps)) - np.repeat(steps.starts, sizes) + part.above.steps
    units = {
        slot: Units(
            mix(np.repeat(salt, sizes), 3 * number + index),
            columns[slot],
            columns.get(slot + SQUARED),
        )
        for index, slot in enumerate(SLOTS)
    }
    for few in few_at_a_time(resamples, len(steps)):
        yield {slot: own.draw(few) for slot, own in units.items()}


def of_rows(part: Part, resamples: range) -> Iterator[Columns]:
    """Resample the rows behind the count table, which are units with an `id`."""

    def batch(index: int) -> Iterator[Columns]:
        rows, cuts = part.batches[index]()
        units = units_of(rows.gather(cuts.row_index))
        for few in few_at_a_time(resamples, rows.height + len(cuts.counts[0])):
            yield cuts.sum_by_slot(units.draw(few))

    if len(part.batches) == 1:
        yield from batch(0)
    else:
        batches = [stacked(batch(index)) for index in range(len(part.batches))]
        yield {slot: np.sum([own[slot] for own in batches], axis=0) for slot in SLOTS}


def ranking_replicates(
    ranking: Ranking, resample: Resampler, metrics: Sequence[Metric], resamples: int
) -> Replicates:
    """Evaluate metrics on each resample of a count table."""
    terms = terms_of(metrics, StepTerm)

    def classes(part: Part, own: range) -> Columns:
        return stacked(
            {"P": slots["pos"].sum(axis=1), "N": (slots["gap"] + slots["neg"]).sum(axis=1)}
            for slots in resample(part, own)
        )

    def reduce(item: tuple[Part, Columns | None], own: range) -> Columns:
        (part, place), pieces, done = item, [], 0
        table = part.table()
        for slots in resample(part, own):
            count = len(slots["pos"])
            starts = np.add.outer(np.arange(count) * len(table), table.starts).ravel()
            steps = CountTable(
                {slot: slots[slot].ravel() for slot in SLOTS}, starts, table.integral
            )
            steps = steps.accumulated()
            if place is not None:
                here = {name: values[done : done + count] for name, values in place.items()}
                steps = steps.following(here.pop("tp"), here.pop("fp"), here)
            pieces.append({**steps.totals, **steps.reduce(terms)})
            done += count
        return stacked(pieces)

    places: list[Columns | None] = [None]
    if len(ranking.parts) > 1:
        own = list(each_resampled(ranking.runner, classes, ranking.parts, resamples))
        tp, fp = (sums_before([o[name] for o in own]) for name in "PN")
        places = [{"tp": a, "fp": b, "P": tp[-1], "N": fp[-1]} for a, b in zip(tp, fp, strict=True)]
    items = list(zip(ranking.parts, places, strict=False))
    return finished(
        metrics, combine(terms, each_resampled(ranking.runner, reduce, items, resamples)), resamples
    )
