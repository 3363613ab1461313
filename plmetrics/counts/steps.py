"""Finding where the steps of the count table lie among ranked rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from plmetrics.counts.order import Order, order_rows
from plmetrics.counts.table import SLOTS
from plmetrics.execution.arrays import (
    SPAN,
    Array,
    Bools,
    Floats,
    Ints,
    as_bools,
    in_spans,
    parallel_map,
    take,
)
from plmetrics.execution.sums import sum_runs


@dataclass(frozen=True)
class StepRows:
    """Where the steps lie among the ranked rows, which run gap, neg, pos, gap, neg, pos..."""

    counts: tuple[Ints, Ints, Ints]  # The rows in each step's gap, neg and pos.
    ends: Ints  # Where each step's rows end.
    starts: Ints  # Each group's first step.
    row_index: Ints  # Where each ranked row came from; empty unless that was asked for.

    def sum_by_slot(self, ranked: Floats) -> dict[str, Floats]:
        """Sum values of the ranked rows, along the last axis, into each step's slots."""
        sums, first_rows = {}, self.ends.copy()
        for slot, sizes in zip(SLOTS[::-1], self.counts[::-1], strict=True):
            first_rows -= sizes
            sums[slot] = sum_runs(ranked, first_rows, sizes)
        return sums

    def to_rows(self, slots: Sequence[Floats]) -> Floats:
        """Give each row, in its original place, the value of its slot."""
        out = np.empty(len(self.row_index))

        def interleaved(three: Sequence[Array], span: slice) -> Array:
            return np.stack([slot[span] for slot in three], axis=-1).ravel()

        def scatter(span: slice) -> None:
            ranked = np.repeat(interleaved(slots, span), interleaved(self.counts, span))
            end = self.ends[span.stop - 1]
            out[self.row_index[end - len(ranked) : end]] = ranked

        # Spans of steps that hold about a span of rows each.
        steps = len(self.ends)
        size = max(SPAN * steps // max(len(out), steps), 1)
        spans = [slice(start, min(start + size, steps)) for start in range(0, steps, size)]
        parallel_map(scatter, spans, len(out))
        return out


class _Ties(NamedTuple):
    """The runs of equal scores that become steps: where each ends, and its rows of each class."""

    ends: Ints
    neg: Ints
    pos: Ints


def find_steps(
    rows: pl.DataFrame, groups: int, *, all_scores: bool, keep_row_index: bool
) -> StepRows:
    """Rank rows that have a `score`, a `label` and, if there are several groups, a `group`."""
    group = rows["group"].to_numpy() if groups > 1 else None
    label = as_bools(rows["label"])
    order = order_rows(rows["score"], label, group, groups, keep_row_index=keep_row_index)
    ties = _all_ties(order) if all_scores else _ties_with_positives(order)

    # A group's closing step follows its other steps, and all steps of the groups before it.
    closing = np.searchsorted(ties.ends, order.group_ends.astype(np.int32), side="right")
    closing += np.arange(groups)
    is_tie = np.ones(len(ties.ends) + groups, np.bool_)
    is_tie[closing] = False

    def with_closing_steps(values: Ints) -> Ints:
        out = np.zeros(len(is_tie), np.int32)
        if values.any():  # Zeros that are never written take no memory.
            out[is_tie if groups > 1 else slice(-1)] = values
        return out

    ends, neg, pos = parallel_map(with_closing_steps, ties, len(is_tie))
    ends[closing] = order.group_ends
    gap = ends - neg
    gap -= pos
    gap[1:] -= ends[:-1]
    row_index = np.empty(0, np.int64) if order.row_index is None else order.row_index
    return StepRows((gap, neg, pos), ends, np.append(0, closing[:-1] + 1), row_index)


def _all_ties(order: Order) -> _Ties:
    ends = _places_after(~order.tied)
    if len(ends) == len(order.label):
        return _Ties(ends, (~order.label).view(np.int8), order.label.view(np.int8))
    pos = _differences(take(np.cumsum(order.label, dtype=np.int32), ends - 1))
    return _Ties(ends, _differences(ends) - pos, pos)


def _ties_with_positives(order: Order) -> _Ties:
    """Negatives come first in a tie, so one that has a positive ends with a positive."""
    label, tied = order.label, order.tied
    ends = _places_after(label > tied)
    neg, pos = np.zeros(len(ends), np.int32), np.ones(len(ends), np.int32)
    if not tied.any():
        return _Ties(ends, neg, pos)
    # Only the steps of several rows need more work, and those are often few.
    changes = _places_after(tied[1:] != tied[:-1])
    if tied[0]:
        changes = np.append(np.int32(0), changes)
    first_rows, last_rows = changes[::2], changes[1::2]
    has_positive = label.take(last_rows)
    first_rows, run_ends = first_rows[has_positive], last_rows[has_positive] + 1
    # Each positive that is tied with the next row lies in one of these runs.
    more_positives = _differences(np.searchsorted(_places_after(label & tied), run_ends))
    steps = np.searchsorted(ends, run_ends)
    pos[steps] += more_positives
    neg[steps] = run_ends - first_rows - 1 - more_positives
    return _Ties(ends, neg, pos)


def _differences(running: Ints) -> Ints:
    out = running.copy()
    out[1:] -= running[:-1]
    return out


def _places_after(flags: Bools) -> Ints:
    """The place after each flag that is set."""

    def in_span(span: slice) -> Ints:
        places = np.flatnonzero(flags[span]).astype(np.int32)
        places += span.start + 1
        return places

    return np.concatenate([np.empty(0, np.int32), *in_spans(len(flags), in_span, 4 * SPAN)])
