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

import numpy as np
import polars as pl

from plmetrics.counts.order import Order, order_rows
from plmetrics.execution import queries
from plmetrics.execution.arrays import SPAN, Floats, Ints, lengths, run_sums, running_sums, take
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

    @property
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
        tp, fp = (running_sums(own, self.starts, whole=self.whole) for own in (pos, gap + neg))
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
    starts: Ints
    rows: Ints  # Where each ranked row came from; empty unless that was asked for.

    def sums(self, ranked: Floats) -> dict[str, Floats]:
        """Sum values of the ranked rows, along the last axis, into each step's slots."""
        sizes = np.stack(self.counts, axis=-1).ravel()
        sums = run_sums(ranked, np.cumsum(sizes) - sizes)
        return {slot: np.ascontiguousarray(sums[..., i::3]) for i, slot in enumerate(SLOTS)}

    def spread(self, slots: Sequence[Floats]) -> Floats:
        """Give each row, in its original place, the value of its slot."""
        out = np.empty(len(self.rows))
        sizes = np.stack(self.counts, axis=-1).ravel()
        out[self.rows] = np.repeat(np.stack(slots, axis=-1).ravel(), sizes)
        return out


def cut(rows: pl.DataFrame, groups: int, *, every: bool, locate: bool) -> Cuts:
    """Rank rows that have a `score`, a `label` and, if there are several groups, a `group`."""
    group = rows["group"].to_numpy() if groups > 1 else None
    order = order_rows(rows["score"], rows["label"].to_numpy(), group, groups, locate=locate)
    ends, neg, pos = _every_score(order) if every else _positive_scores(order)
    closing = np.searchsorted(ends, order.ends, side="right")
    starts = np.arange(groups)
    starts[1:] += closing[:-1]
    ordinary = np.ones(len(ends) + groups, np.bool_)
    ordinary[closing + np.arange(groups)] = False

    def closed(values: Ints, closers: Ints | int) -> Ints:
        out = np.empty(len(ordinary), np.int32)
        out[ordinary], out[~ordinary] = values, closers
        return out

    ends, neg, pos = closed(ends, order.ends), closed(neg, 0), closed(pos, 0)
    gap = ends - neg - pos
    gap[1:] -= ends[:-1]
    return Cuts(
        (gap, neg, pos), starts, np.empty(0, np.uint32) if order.rows is None else order.rows
    )


def _differences(running: Ints) -> Ints:
    out = running.copy()
    out[1:] -= running[:-1]
    return out


def _every_score(order: Order) -> tuple[Ints, Ints, Ints]:
    """The end of each run of equal scores, and its negatives and positives."""
    last = np.flatnonzero(~order.tied)
    pos = _differences(np.cumsum(order.label, dtype=np.int32)[last])
    ends = last + 1
    return ends, _differences(ends) - pos, pos


def _positive_scores(order: Order) -> tuple[Ints, Ints, Ints]:
    """The same, for only the runs that have a positive, and so end with one."""
    positives = np.flatnonzero(order.label)
    if not order.tied.any():
        return positives + 1, np.zeros(len(positives), np.int32), np.ones(len(positives), np.int32)
    final = np.flatnonzero(~order.tied[positives])
    ends, pos = positives[final] + 1, _differences(final + 1)
    neg = np.zeros(len(ends), np.int32)
    # Before row 0 comes the last row, which is never tied.
    mixed = np.flatnonzero(order.tied[ends - pos - 1])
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
        columns = {slot: n.astype(np.float64) for slot, n in zip(SLOTS, cuts.counts, strict=True)}
    if every:
        scores = np.append(rows["score"].cast(pl.Float64).to_numpy(), 0.0)
        last = np.cumsum(cuts.counts[0] + cuts.counts[1] + cuts.counts[2]) - 1
        columns["threshold"] = take(scores, take(np.append(cuts.rows, np.uint32(0)), last)) + 0.0
    return Steps(columns, cuts.starts, whole)


def count_steps(rows: pl.DataFrame, groups: int, *, every: bool) -> Steps:
    """Build the count table of some rows. With `every`, steps also have their `threshold`."""
    whole = "weight" not in rows.columns
    if _mostly_ties(rows):
        rows = collapse(rows)
    cuts = cut(rows, groups, every=every, locate=every or "weight" in rows.columns)
    return weigh(rows, cuts, whole=whole, every=every)


def collapse(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows that share a group, a score and a label into one weighted row."""
    sums = [pl.col(name).sum() for name in ("weight", "square") if name in rows.columns]
    query = rows.lazy().group_by("group", "score", "label")
    return queries.collect(query.agg(sums or pl.len().cast(pl.Float64).alias("weight")), len(rows))


def _mostly_ties(rows: pl.DataFrame) -> bool:
    """Guess from a sample whether merging equal rows first is cheaper than sorting them."""
    if rows.height < 4 * SPAN:
        return False
    sample = rows.select("group", "score").gather_every(max(rows.height // (SPAN // 2), 16))
    _, seen = np.unique(sample.hash_rows().to_numpy(), return_counts=True)
    once, twice = np.count_nonzero(seen == 1), np.count_nonzero(seen == 2)
    # Chao's estimate of the number of distinct values.
    return bool(len(seen) + once * once / (2 * twice + 1) < rows.height / 30)
