"""Finding where the steps of the count table lie among ranked rows."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """Where the steps lie among the ranked rows."""

    counts: tuple[Ints, Ints, Ints]  # The rows in each step's gap, neg and pos.
    ends: Ints  # Where each step's rows end.
    starts: Ints  # Each group's first step.
    row_index: Ints  # Where each ranked row came from; empty unless that was asked for.

    def sum_by_slot(self, ranked: Floats) -> dict[str, Floats]:
        """Sum values of the ranked rows, along the last axis, into each step's slots."""
        sums, first = {}, self.ends.copy()
        for slot, sizes in zip(SLOTS[::-1], self.counts[::-1], strict=True):
            first -= sizes
            sums[slot] = sum_runs(ranked, first, sizes)
        return sums

    def to_rows(self, slots: Sequence[Floats]) -> Floats:
        """Give each row, in its original place, the value of its slot."""
        out = np.empty(len(self.row_index))

        def interleaved(three: Sequence[Array], span: slice) -> Array:
            return np.stack([own[span] for own in three], axis=-1).ravel()

        def place(span: slice) -> None:
            ranked = np.repeat(interleaved(slots, span), interleaved(self.counts, span))
            end = self.ends[span.stop - 1]
            out[self.row_index[end - len(ranked) : end]] = ranked

        # Spans of steps that hold about a span of rows each.
        size = max(SPAN * len(self.ends) // max(len(out), len(self.ends)), 1)
        spans = [slice(at, min(at + size, len(self.ends))) for at in range(0, len(self.ends), size)]
        parallel_map(place, spans, len(out))
        return out


def find_steps(
    rows: pl.DataFrame, groups: int, *, all_scores: bool, keep_row_index: bool
) -> StepRows:
    """Rank rows that have a `score`, a `label` and, if there are several groups, a `group`."""
    group = rows["group"].to_numpy() if groups > 1 else None
    order = order_rows(
        rows["score"], as_bools(rows["label"]), group, groups, keep_row_index=keep_row_index
    )
    found = _every_score(order) if all_scores else _positive_scores(order)
    closing = np.searchsorted(found[0], order.ends.astype(np.int32), side="right")
    starts = np.arange(groups)
    starts[1:] += closing[:-1]
    ordinary = np.ones(len(found[0]) + groups, np.bool_)
    ordinary[closing + np.arange(groups)] = False

    def closed(index: int) -> Ints:
        out = np.zeros(len(ordinary), np.int32)
        if found[index].any():
            out[ordinary if groups > 1 else slice(-1)] = found[index]
        return out

    ends, pos, neg = parallel_map(closed, [0, 2, 1], len(ordinary))
    ends[closing + np.arange(groups)] = order.ends
    gap = ends - neg
    gap -= pos
    gap[1:] -= ends[:-1]
    located = np.empty(0, np.uint32) if order.rows is None else order.rows
    return StepRows((gap, neg, pos), ends, starts, located)


def _differences(running: Ints) -> Ints:
    out = running.copy()
    out[1:] -= running[:-1]
    return out


def _after(flags: Bools) -> Ints:
    """The place after each flag that is set."""
    found = in_spans(
        len(flags), lambda span: (np.flatnonzero(flags[span]) + (span.start + 1)).astype(np.int32)
    )
    return np.concatenate([np.empty(0, np.int32), *found])


def _every_score(order: Order) -> tuple[Ints, Ints, Ints]:
    """The end of each run of equal scores, and its negatives and positives."""
    ends = _after(~order.tied)
    if len(ends) == len(order.label):
        return ends, (~order.label).view(np.int8), order.label.view(np.int8)
    pos = _differences(take(np.cumsum(order.label, dtype=np.int32), ends - 1))
    return ends, _differences(ends) - pos, pos


def _positive_scores(order: Order) -> tuple[Ints, Ints, Ints]:
    """The same, for only the runs that have a positive, and so end with one."""
    ends = _after(order.label)
    if not order.tied.any():
        return ends, np.zeros(len(ends), np.int8), np.ones(len(ends), np.int8)
    final = np.flatnonzero(~take(order.tied, ends - 1))
    ends, pos = ends[final], _differences(final + 1)
    neg = np.zeros(len(ends), np.int32)
    # Before row 0 comes the last row, which is never tied.
    mixed = np.flatnonzero(order.tied.take(ends - pos - 1))
    if len(mixed):
        opens = order.tied.copy()
        opens[1:] &= ~order.tied[:-1]
        runs, first = np.flatnonzero(opens), (ends - pos)[mixed]
        neg[mixed] = first - runs[np.searchsorted(runs, first) - 1]
    return ends, neg, pos
