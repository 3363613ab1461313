"""A quick score of how suspect each slice is, from its histogram of outcomes.

The score decides only which slices are measured exactly, and in what order.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import measure, values_of
from plmetrics.counts.totals import ROW
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import Floats
from plmetrics.execution.chunks import Chunks
from plmetrics.inputs.values import Weighting
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import Rate
from plmetrics.tables.slice_search.groupings import Grouping
from plmetrics.tables.slice_search.histograms import (
    CASES,
    SLICES_AT_ONCE,
    WEIGHT,
    SliceHistograms,
    count_cells,
    slice_histograms,
)
from plmetrics.tables.slice_search.significance import deviance, is_worse

Item = TypeVar("Item")

# The cells whose histograms one pass over the rows fills.
_CELLS_AT_ONCE = 8192


class Suspect(NamedTuple):
    """A slice and its score, which grows as its z statistic does."""

    score: float
    grouping: int
    slice_index: int


def most_suspect_first(suspects: Iterable[Suspect]) -> list[Suspect]:
    """Sort by score. Of equal slices, the one with fewer or narrower conditions comes first."""
    return sorted(
        suspects, key=lambda suspect: (-suspect.score, suspect.grouping, suspect.slice_index)
    )


@dataclass(frozen=True)
class Screened:
    """The number of a grouping's slices that have enough positives, and the most suspect."""

    searched: int
    suspects: list[Suspect]


@dataclass(frozen=True)
class Screen:
    """Scores slices against the metric's `overall` value on the same bands of score."""

    metric: Metric
    typical_rows: pl.DataFrame  # One for each outcome.
    overall: float
    min_positives: int
    most_suspects: int  # For each grouping.

    @classmethod
    def of(
        cls,
        block: Block,
        metric: Metric,
        typical_rows: pl.DataFrame,
        min_positives: int,
        most_suspects: int,
    ) -> Self:
        """Prepare to score the slices of rows that have an `outcome`."""
        (histogram,) = count_cells(block, [Grouping([])], typical_rows.height)
        (overall,) = _values(metric, typical_rows, histogram[None, WEIGHT])
        return cls(metric, typical_rows, overall, min_positives, most_suspects)

    def run(self, block: Block, groupings: Mapping[int, Grouping]) -> dict[int, Screened]:
        """Score the slices of some groupings, which are given by their numbers."""
        found = dict.fromkeys(groupings, Screened(0, []))
        histograms = self._histograms(block, groupings)
        sized = (((number, some), len(some.slices)) for number, some in histograms)
        # Measuring has a fixed cost, so the slices of small groupings are scored together.
        for batch in _batches(sized, SLICES_AT_ONCE):
            interrupts.check()
            scores = self._scores(np.concatenate([some.histograms for _, some in batch]))
            for number, some in batch:
                slice_scores, scores = np.split(scores, [len(some.slices)])
                best = np.argsort(-slice_scores, kind="stable")[: self.most_suspects]
                best = best[slice_scores[best] > 0]
                pairs = zip(slice_scores[best].tolist(), some.slices[best].tolist(), strict=True)
                suspects = [Suspect(score, number, index) for score, index in pairs]
                found[number] = Screened(
                    found[number].searched + len(some.slices),
                    most_suspect_first(found[number].suspects + suspects)[: self.most_suspects],
                )
        return found

    def _histograms(
        self, block: Block, groupings: Mapping[int, Grouping]
    ) -> Iterator[tuple[int, SliceHistograms]]:
        sized = ((number, math.prod(grouping.shape)) for number, grouping in groupings.items())
        outcomes = self.typical_rows.height
        for numbers in _batches(sized, _CELLS_AT_ONCE):
            tables = count_cells(block, [groupings[number] for number in numbers], outcomes)
            for number, cells in zip(numbers, tables, strict=True):
                for some in slice_histograms(groupings[number], cells, self.min_positives):
                    yield number, some

    def _scores(self, histograms: Floats) -> Floats:
        values = _values(self.metric, self.typical_rows, histograms[:, WEIGHT])
        trials = self._trials(histograms[:, CASES])
        scores = np.sqrt(trials * deviance(self.metric, values, self.overall))
        # Rounding in a sum of weights must not decide between slices that have the same rows.
        rounded = scores.astype(np.float32).astype(np.float64)
        return np.where(is_worse(self.metric, values, self.overall), rounded, 0.0)

    def _trials(self, cases: Floats) -> Floats:
        """The number of cases that a slice's value rests on, up to a factor that all share."""
        uncertainty = self.metric.formula.uncertainty
        if isinstance(uncertainty, Rate):
            terms = uncertainty.hits + uncertainty.misses
            in_rate = pl.any_horizontal(term.of(ROW) for term in terms)
            trials = cases[:, self.typical_rows.select(in_rate).to_series().to_numpy()].sum(axis=1)
        elif self.metric.kind == "probability":
            trials = cases.sum(axis=1)
        else:
            negatives, positives = (half.sum(axis=1) for half in np.split(cases, 2, axis=1))
            trials = positives * negatives / (positives + negatives)
        return np.asarray(trials)


def _values(metric: Metric, typical_rows: pl.DataFrame, weights: Floats) -> Floats:
    """Measure each histogram as a group of typical rows, weighted by its outcomes."""
    group, outcome = np.nonzero(weights)
    rows = typical_rows.gather(outcome).with_columns(
        group=group.astype(np.uint32), weight=weights[group, outcome]
    )
    block = Block(Chunks.of(rows), pl.DataFrame(height=len(weights)), Weighting(("weight",)))
    return values_of([metric], measure(block, [metric]).sums).to_series().to_numpy()


def _batches(sized: Iterable[tuple[Item, int]], full: int) -> Iterator[list[Item]]:
    """Gather items until their sizes add up to `full`."""
    batch: list[Item] = []
    total = 0
    for item, size in sized:
        batch.append(item)
        total += size
        if total >= full:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
