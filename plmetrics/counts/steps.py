"""The count table of rows that are in memory.

Each group has one step per score that a positive has (or per score, if `every` is asked for),
in descending order, and then a closing step. A step holds three weights:

    gap  the negatives between the previous step and this one
    neg  the negatives at this step's score
    pos  the positives at this step's score

The closing step has only a gap, the negatives below every other step. With rare positives the
table is a small fraction of the rows, and it still decides every ranking metric exactly.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from plmetrics.counts.cells import by_flags
from plmetrics.counts.groups import common_values, number_column
from plmetrics.counts.order import Order, order_rows
from plmetrics.execution import queries
from plmetrics.execution.arrays import (
    SPAN,
    Array,
    Bools,
    Floats,
    Ints,
    as_bools,
    each,
    filled,
    in_spans,
    take,
)
from plmetrics.execution.sums import lengths, run_sums, running_sums
from plmetrics.metrics.definition import StepTerm

SLOTS = ("gap", "neg", "pos")
# Sampling weights also need the sums of their squares, in columns with this suffix.
SQUARED = "2"
Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class Steps:
    """A count table: `columns` have a value per step, and `totals` one per group."""

    columns: Columns
    starts: Ints  # Each group's first step.
    whole: bool  # Whether the weights are all whole numbers.
    totals: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns["pos"])

    @cached_property
    def sizes(self) -> Ints:
        """The number of steps in each group."""
        return lengths(self.starts, len(self))

    def adding(self, columns: Columns | None = None, totals: Columns | None = None) -> "Steps":
        """The table with more columns or totals."""
        columns, totals = {**self.columns, **(columns or {})}, {**self.totals, **(totals or {})}
        return replace(self, columns=columns, totals=totals)

    def accumulated(self) -> "Steps":
        """Add the running `tp` and `fp`, and their totals `P` and `N`."""
        gap, neg, pos = (self.columns[slot] for slot in SLOTS)
        negatives = filled(len(self), np.float64, lambda span: gap[span] + neg[span])
        tp, fp = (running_sums(own, self.starts, whole=self.whole) for own in (pos, negatives))
        last = self.starts + self.sizes - 1
        return self.adding({"tp": tp, "fp": fp}, {"P": tp[last], "N": fp[last]})

    def following(self, tp: Floats, fp: Floats, totals: Columns) -> "Steps":
        """Place an accumulated table after `tp` and `fp` in groups of the given `totals`."""
        sizes, own = self.sizes, self.columns
        running = {"tp": own["tp"] + np.repeat(tp, sizes), "fp": own["fp"] + np.repeat(fp, sizes)}
        return self.adding(running, totals)

    def evaluate(self, exprs: Sequence[pl.Expr]) -> list[Floats]:
        """Evaluate expressions on each step, with 0 for 0/0."""
        names = {name for expr in exprs for name in expr.meta.root_names()}
        frame = pl.DataFrame([self._series(name) for name in names])
        named = (expr.alias(str(index)) for index, expr in enumerate(exprs))
        values = (series.to_numpy() for series in queries.select(frame, named))
        return [np.where(bad, 0.0, own) if (bad := np.isnan(own)).any() else own for own in values]

    def _series(self, name: str) -> pl.Series:
        if name in self.columns:
            return pl.Series(name, self.columns[name])
        return pl.Series(name, np.repeat(self.totals[name], self.sizes))

    def reduce(self, terms: Sequence[StepTerm]) -> dict[str, Floats]:
        """Reduce terms over each group."""
        reduced = {}
        # A long table takes a few terms at a time, which bounds the memory for their values.
        at_once = max(16 * SPAN // len(self), 2)
        for first in range(0, len(terms), at_once):
            some = terms[first : first + at_once]
            for term, values in zip(some, self.evaluate([t.expr for t in some]), strict=True):
                reduced[term.name] = _REDUCERS[term.reduce].reduceat(values, self.starts)
        return reduced


_REDUCERS: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum}


def combine(terms: Sequence[StepTerm], partials: Iterable[Columns]) -> dict[str, Floats]:
    """Combine the reduced terms of consecutive parts of the same groups."""
    first, *others = partials
    combined = dict(first)
    for other in others:
        for term in terms:
            combined[term.name] = _REDUCERS[term.reduce](combined[term.name], other[term.name])
    return combined


@dataclass(frozen=True)
class Cuts:
    """Where the steps lie among the ranked rows."""

    counts: tuple[Ints, Ints, Ints]  # The rows in each step's gap, neg and pos.
    ends: Ints  # Where each step's rows end.
    starts: Ints  # Each group's first step.
    rows: Ints  # Where each ranked row came from; empty unless that was asked for.

    def sums(self, ranked: Floats) -> dict[str, Floats]:
        """Sum values of the ranked rows, along the last axis, into each step's slots."""
        sums, first = {}, self.ends.copy()
        for slot, sizes in zip(SLOTS[::-1], self.counts[::-1], strict=True):
            first -= sizes
            sums[slot] = run_sums(ranked, first, sizes)
        return sums

    def spread(self, slots: Sequence[Floats]) -> Floats:
        """Give each row, in its original place, the value of its slot."""
        out = np.empty(len(self.rows))

        def interleaved(three: Sequence[Array], span: slice) -> Array:
            return np.stack([own[span] for own in three], axis=-1).ravel()

        def place(span: slice) -> None:
            ranked = np.repeat(interleaved(slots, span), interleaved(self.counts, span))
            end = self.ends[span.stop - 1]
            out[self.rows[end - len(ranked) : end]] = ranked

        # Spans of steps that hold about a span of rows each.
        size = max(SPAN * len(self.ends) // max(len(out), len(self.ends)), 1)
        spans = [slice(at, min(at + size, len(self.ends))) for at in range(0, len(self.ends), size)]
        each(place, spans, len(out))
        return out


def cut(rows: pl.DataFrame, groups: int, *, every: bool, locate: bool) -> Cuts:
    """Rank rows that have a `score`, a `label` and, if there are several groups, a `group`."""
    group = rows["group"].to_numpy() if groups > 1 else None
    order = order_rows(rows["score"], as_bools(rows["label"]), group, groups, locate=locate)
    found = _every_score(order) if every else _positive_scores(order)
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

    ends, pos, neg = each(closed, [0, 2, 1], len(ordinary))
    ends[closing + np.arange(groups)] = order.ends
    gap = ends - neg
    gap -= pos
    gap[1:] -= ends[:-1]
    located = np.empty(0, np.uint32) if order.rows is None else order.rows
    return Cuts((gap, neg, pos), ends, starts, located)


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


def weigh(rows: pl.DataFrame, cuts: Cuts, *, whole: bool, every: bool) -> Steps:
    """Fill the steps with the rows' `weight` and `square` where they have those, else counts."""
    columns: dict[str, Floats] = {}
    for name, suffix in (("weight", ""), ("square", SQUARED)):
        if name in rows.columns:
            sums = cuts.sums(take(rows[name].to_numpy(), cuts.rows))
            columns |= {slot + suffix: values for slot, values in sums.items()}
    if not columns:
        columns = {
            slot: filled(len(n), np.float64, n.__getitem__)
            for slot, n in zip(SLOTS, cuts.counts, strict=True)
        }
    if every:
        scores = rows["score"].cast(pl.Float64).to_numpy()
        columns["threshold"] = filled(
            len(cuts.ends),
            np.float64,
            lambda span: (
                scores.take(cuts.rows.take(cuts.ends[span] - 1)) + 0.0 if len(scores) else 0.0
            ),
        )
    return Steps(columns, cuts.starts, whole)


def count_steps(rows: pl.DataFrame, groups: int, *, every: bool) -> Steps:
    """Build the count table of some rows. With `every`, steps also have their `threshold`."""
    whole = "weight" not in rows.columns
    if rows.height >= 4 * SPAN and (common := common_values(rows["score"])) is not None:
        if 8 * groups * len(common) <= rows.height:
            rows = collapse(rows, groups)
        elif not every and rows["score"].dtype == pl.Float64:
            # Ranks fit a sort key whole, which spares telling each tie from a near miss.
            rows = rows.with_columns(score=number_column(rows["score"])[0])
    cuts = cut(rows, groups, every=every, locate=every or "weight" in rows.columns)
    return weigh(rows, cuts, whole=whole, every=every)


def collapse(rows: pl.DataFrame, groups: int) -> pl.DataFrame:
    """Merge the rows that share a group, a score and a label into one weighted row."""
    place, scores = number_column(rows["score"], ordered=False)
    if groups * len(scores) > max(rows.height, SPAN):
        return rows
    outer, names = rows["group"].to_numpy(), [n for n in ("weight", "square") if n in rows.columns]

    def cell(span: slice) -> Ints:
        return place[span] if groups == 1 else outer[span] * np.uint32(len(scores)) + place[span]

    tallied = by_flags(rows, cell, groups * len(scores), ["label"], names)
    counts, *sums = tallied.reshape(1 + len(names), -1)
    used = np.flatnonzero(counts)
    group, score = np.divmod(used >> 1, len(scores))
    weights = {
        name: own[used] for name, own in zip(names or ["weight"], sums or [counts], strict=True)
    }
    return pl.DataFrame(
        {"group": group, "score": scores.gather(score), "label": used & 1 == 1, **weights}
    )
