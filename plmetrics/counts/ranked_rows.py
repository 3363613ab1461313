"""Rows in the order of their curves, from which any point can be counted when it is wanted."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import curve_points, in_score_units, threshold_of_origin
from plmetrics.counts.groups import common_values
from plmetrics.counts.order import order_rows
from plmetrics.execution.arrays import SPAN, Array, Floats, Ints, as_bools, take
from plmetrics.execution.sums import cumulative_sum, run_lengths, run_numbers, sum_runs

# A binary search takes about as long as a running sum over this many rows.
_SEARCH_COST = 16


class RankedRows:
    """The rows of a block, by group and then by descending score. A row is named by its place."""

    @staticmethod
    def suit(block: Block) -> bool:
        """Whether the rows are in memory, with scores that are thresholds and seldom tied."""
        if not block.rows.single:
            return False
        score = block.rows.collect()["score"]
        if score.is_empty() or not score.dtype.is_float():
            return False
        return len(score) < 4 * SPAN or common_values(score) is None

    def __init__(self, block: Block) -> None:
        rows = block.rows.collect()
        group = rows["group"].to_numpy() if block.groups > 1 else None
        label = as_bools(rows["label"])
        order = order_rows(rows["score"], label, group, block.groups, keep_row_index=True)
        assert order.row_index is not None
        self._block, self._rows, self._row_index = block, rows, order.row_index
        self._label, self._tied = order.label, order.tied
        self._positives = np.flatnonzero(order.label)
        self._tied_to_next = np.flatnonzero(order.tied)
        self.group_ends = order.group_ends
        self.group_starts = np.append(0, order.group_ends[:-1])
        # Where each group starts among the positives, and among the negatives.
        positive_starts = np.searchsorted(self._positives, self.group_starts)
        self._class_starts = (positive_starts, self.group_starts - positive_starts)
        self._running_weights = self._accumulated_weights() if block.weights else None
        positives, negatives = self.counts(np.arange(block.groups), self.group_ends)
        self.totals = {"P": positives.astype(np.float64), "N": negatives.astype(np.float64)}

    def _accumulated_weights(self) -> list[Floats]:
        """For each class, the running weight of its rows within their groups."""
        weight = take(self._rows["weight"].to_numpy(), self._row_index)
        by_class = (weight[self._positives], weight[~self._label])
        return [
            cumulative_sum(weights, np.unique(starts[starts < len(weights)]))
            if len(weights)
            else np.zeros(1)
            for weights, starts in zip(by_class, self._class_starts, strict=True)
        ]

    def counts(self, group: Ints, end: Ints) -> tuple[Array, Array]:
        """The TP and the FP of some groups, when their rows before `end` are selected."""
        if len(end) < len(self._label) // _SEARCH_COST:
            positives_before = np.searchsorted(self._positives, end)
        else:
            positives_before = take(self._positives_before, end)
        class_ends = (positives_before, end - positives_before)
        tp, fp = (
            ends - starts[group]
            for ends, starts in zip(class_ends, self._class_starts, strict=True)
        )
        if self._running_weights is None:
            return tp, fp
        of_positives, of_negatives = self._running_weights
        return (
            np.where(tp > 0, of_positives[class_ends[0] - 1], 0.0),
            np.where(fp > 0, of_negatives[class_ends[1] - 1], 0.0),
        )

    @cached_property
    def _positives_before(self) -> Ints:
        running = np.zeros(len(self._label) + 1, np.int32)
        np.cumsum(self._label, out=running[1:])
        return running

    def distinct_scores(self) -> Floats:
        """The number of each group's distinct scores."""
        repeats = np.diff(np.searchsorted(self._tied_to_next, self.group_ends), prepend=0)
        return (self.group_ends - self.group_starts - repeats).astype(np.float64)

    def positives_and_first_negatives(self) -> Ints:
        """The places of all positives, and of the first negative of each group."""
        # A group's first negative is its first row, or else the first that follows a positive.
        is_wanted = self._label.copy()
        after_positives = np.flatnonzero(self._label[:-1] & ~self._label[1:]) + 1
        following = np.searchsorted(after_positives, self.group_starts, side="right")
        is_wanted[after_positives[following[following < len(after_positives)]]] = True
        is_wanted[self.group_starts[self.group_starts < len(is_wanted)]] = True
        return np.flatnonzero(is_wanted)

    def points(self, places: Ints, summed: Sequence[str] = ()) -> pl.DataFrame:
        """The origin of each curve, and the points at the scores of some ascending places."""
        lasts = self._last_of_ties(places)
        earlier_points = np.searchsorted(lasts, self.group_starts)
        ends = np.insert(lasts + 1, earlier_points, self.group_starts)
        origins = earlier_points + np.arange(len(earlier_points))
        sizes = run_lengths(origins, len(ends))

        # An origin's score is that of the first row of its group, which it does not select.
        rows = take(self._row_index, ends - 1)
        rows[origins] = self._row_index.take(self.group_starts, mode="clip")
        # Adding 0 turns -0.0, which ties with 0.0, into it.
        score = take(self._rows["score"].to_numpy(), rows).astype(np.float64, copy=False) + 0.0
        score[origins] = threshold_of_origin(np.where(sizes > 1, score[origins], 0.0))
        threshold = in_score_units(score, self._block.negated, sizes)
        tp, fp = self.counts(run_numbers(sizes), ends)
        points = curve_points(sizes, threshold, tp, fp, self.totals)

        for name in summed:
            ranked = take(self._rows[name].to_numpy(), self._row_index)
            starts = np.append(0, ends[:-1])
            starts[origins] = self.group_starts
            running = cumulative_sum(sum_runs(ranked, starts, ends - starts), origins)
            points = points.with_columns(pl.Series(name, running))
        return points

    def _last_of_ties(self, places: Ints) -> Ints:
        """Move each ascending place to the last row that has its score, and drop the repeats."""
        tied = self._tied_to_next
        if not len(tied):
            return places
        last_rows = tied[~self._tied[tied + 1]] + 1
        in_tie = np.flatnonzero(self._tied[places])
        places = places.copy()
        places[in_tie] = last_rows[np.searchsorted(last_rows, places[in_tie])]
        return places[np.diff(places, prepend=-1) > 0]
