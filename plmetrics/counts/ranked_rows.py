"""Rows in the order of their curves, from which any point can be counted when it is wanted."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import curve_points, in_score_units, threshold_of_origin
from plmetrics.counts.groups import common_values
from plmetrics.counts.order import order_rows
from plmetrics.execution.arrays import SPAN, Array, Floats, Ints, as_bools, in_spans, take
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
        """The TP and the FP of groups whose rows before `end`, which ascends, are selected."""
        positives_before = self._positives_before(end)
        class_ends = (positives_before, end - positives_before)
        if self._block.groups == 1:
            tp, fp = class_ends
        else:
            tp = class_ends[0] - self._class_starts[0].take(group)
            fp = class_ends[1] - self._class_starts[1].take(group)
        if self._running_weights is None:
            return tp, fp
        of_positives, of_negatives = self._running_weights
        return (
            np.where(tp > 0, of_positives[class_ends[0] - 1], 0.0),
            np.where(fp > 0, of_negatives[class_ends[1] - 1], 0.0),
        )

    def _positives_before(self, end: Ints) -> Ints:
        """Count the positives before some ascending places, by a search unless those lie close."""
        if not len(end) or end[-1] - end[0] > _SEARCH_COST * len(end):
            return np.searchsorted(self._positives, end)
        running = np.empty(end[-1] - end[0] + 1, np.intp)
        running[0], running[1:] = (
            np.searchsorted(self._positives, end[0]),
            self._label[end[0] : end[-1]],
        )
        before: Ints = np.cumsum(running, out=running).take(end - end[0])
        return before

    def distinct_scores(self) -> Floats:
        """The number of each group's distinct scores."""
        repeats = np.diff(np.searchsorted(self._tied_to_next, self.group_ends), prepend=0)
        return np.asarray(self.group_ends - self.group_starts - repeats, np.float64)

    def positives_and_first_negatives(self) -> Ints:
        """The places of all positives, and of the first negative of each group."""
        # A group's first negative is its first row, or else the first that follows a positive.
        is_wanted = self._label.copy()
        after_positives = np.flatnonzero(self._label[:-1] & ~self._label[1:]) + 1
        following = np.searchsorted(after_positives, self.group_starts, side="right")
        is_wanted[after_positives[following[following < len(after_positives)]]] = True
        is_wanted[self.group_starts[self.group_starts < len(is_wanted)]] = True
        return np.flatnonzero(is_wanted)

    def all_points(self, summed: Sequence[str] = ()) -> pl.DataFrame:
        """The whole curves."""
        return self._points(np.flatnonzero(~self._tied), summed)

    def points_at(self, places: Ints, summed: Sequence[str] = ()) -> pl.DataFrame:
        """The origin of each curve, and the points at the scores of some ascending places."""
        return self._points(self._last_of_ties(places), summed)

    def _points(self, last_rows: Ints, summed: Sequence[str]) -> pl.DataFrame:
        """The origins, and the points that select the rows down to each of the `last_rows`."""
        earlier_points = np.searchsorted(last_rows, self.group_starts)
        origins = earlier_points + np.arange(len(earlier_points))
        # An origin's last row is the one before its group.
        last_rows = np.insert(last_rows, earlier_points, self.group_starts - 1)
        sizes = run_lengths(origins, len(last_rows))
        group, scores = run_numbers(sizes), self._rows["score"].to_numpy()

        threshold = np.empty(len(last_rows))
        count = np.int64 if self._running_weights is None else np.float64
        tp, fp = np.empty(len(last_rows), count), np.empty(len(last_rows), count)

        def fill(span: slice) -> None:
            # Adding 0 turns -0.0, which ties with 0.0, into it.
            np.add(scores.take(self._row_index.take(last_rows[span])), 0.0, out=threshold[span])
            tp[span], fp[span] = self.counts(group[span], last_rows[span] + 1)

        in_spans(len(last_rows), fill)
        highest = scores[self._row_index.take(self.group_starts, mode="clip")]
        threshold[origins] = threshold_of_origin(np.where(sizes > 1, highest, 0.0))
        threshold = in_score_units(threshold, self._block.negated, sizes)
        points = curve_points(sizes, threshold, tp, fp, self.totals)
        return points.with_columns(self._running_sum(name, last_rows, origins) for name in summed)

    def _running_sum(self, name: str, last_rows: Ints, origins: Ints) -> pl.Series:
        """Sum a column over the rows that each point selects."""
        # A point adds the rows after those of the point before, and an origin adds none.
        added = np.diff(last_rows, prepend=0)
        added[origins] = 0
        ranked = take(self._rows[name].to_numpy(), self._row_index)
        by_point = sum_runs(ranked, last_rows + 1 - added, added)
        return pl.Series(name, cumulative_sum(by_point, origins))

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
