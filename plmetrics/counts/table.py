"""The count table.

Each group has one step per score that a positive has (or per score, if `all_scores` is asked for),
in descending order, and then a closing step. A step holds three weights:

    gap  the negatives between the previous step and this one
    neg  the negatives at this step's score
    pos  the positives at this step's score

The closing step has only a gap, the negatives below every other step. With rare positives the
table is a small fraction of the rows, and it still decides every ranking metric exactly.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from plmetrics.execution import interrupts, queries
from plmetrics.execution.arrays import (
    SPAN,
    Floats,
    Ints,
    filled,
)
from plmetrics.execution.sums import cumulative_sum, run_lengths
from plmetrics.metrics.definition import StepTerm

SLOTS = ("gap", "neg", "pos")
# Sampling weights also need the sums of their squares, in columns with this suffix.
SQUARED = "2"
Columns = Mapping[str, Floats]

_REDUCERS: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum}
_START = {"sum": 0.0, "max": -np.inf}
# Expressions run on so many steps at a time, so that their values take the same memory over and
# over. Fresh memory costs about as much as the arithmetic that fills it.
_STEPS_AT_ONCE = 8 * SPAN


@dataclass(frozen=True)
class CountTable:
    """A count table: `columns` have a value per step, and `totals` one per group."""

    columns: Columns
    starts: Ints  # Each group's first step.
    integral: bool  # Whether the weights are all whole numbers.
    totals: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns["pos"])

    @cached_property
    def sizes(self) -> Ints:
        """The number of steps in each group."""
        return run_lengths(self.starts, len(self))

    def adding(self, columns: Columns | None = None, totals: Columns | None = None) -> "CountTable":
        """The table with more columns or totals."""
        columns, totals = {**self.columns, **(columns or {})}, {**self.totals, **(totals or {})}
        return replace(self, columns=columns, totals=totals)

    def accumulated(self) -> "CountTable":
        """Add the running `tp` and `fp`, and their totals `P` and `N`."""
        gap, neg, pos = (self.columns[slot] for slot in SLOTS)
        negatives = gap
        if neg.any():
            negatives = filled(len(self), np.float64, lambda span: gap[span] + neg[span])
        tp = cumulative_sum(pos, self.starts, integral=self.integral)
        fp = cumulative_sum(negatives, self.starts, integral=self.integral)
        last = self.starts + self.sizes - 1
        return self.adding({"tp": tp, "fp": fp}, {"P": tp[last], "N": fp[last]})

    def following(self, tp: Floats, fp: Floats, totals: Columns) -> "CountTable":
        """Place an accumulated table after `tp` and `fp` in groups of the given `totals`."""
        running = {
            "tp": self.columns["tp"] + np.repeat(tp, self.sizes),
            "fp": self.columns["fp"] + np.repeat(fp, self.sizes),
        }
        return self.adding(running, totals)

    def evaluate(self, exprs: Sequence[pl.Expr]) -> list[Floats]:
        """Evaluate expressions on each step, with 0 for 0/0."""
        if len(self) <= _STEPS_AT_ONCE:
            return self._evaluate_span(exprs, slice(0, len(self)))
        columns = [np.empty(len(self)) for _ in exprs]
        for span in self._spans():
            for column, values in zip(columns, self._evaluate_span(exprs, span), strict=True):
                column[span] = values
        return columns

    def reduce(self, terms: Sequence[StepTerm]) -> dict[str, Floats]:
        """Reduce terms over each group."""
        reduced = {term.name: np.full(len(self.starts), _START[term.reduce]) for term in terms}
        for span in self._spans():
            groups, starts = self._groups_in(span)
            columns = self._evaluate_span([term.expr for term in terms], span)
            for term, values in zip(terms, columns, strict=True):
                reducer, so_far = _REDUCERS[term.reduce], reduced[term.name][groups]
                reducer(so_far, reducer.reduceat(values, starts), out=so_far)
        return reduced

    def _spans(self) -> Iterator[slice]:
        for start in range(0, len(self), _STEPS_AT_ONCE):
            interrupts.check()
            yield slice(start, min(start + _STEPS_AT_ONCE, len(self)))

    def _groups_in(self, span: slice) -> tuple[slice, Ints]:
        """The groups that have steps in a span, and where in it each starts."""
        if span.stop - span.start == len(self):
            return slice(None), self.starts
        first, stop = np.searchsorted(self.starts, [span.start + 1, span.stop]) - [1, 0]
        return slice(first, stop), np.maximum(self.starts[first:stop] - span.start, 0)

    def _evaluate_span(self, exprs: Sequence[pl.Expr], span: slice) -> list[Floats]:
        groups, starts = self._groups_in(span)
        sizes = run_lengths(starts, span.stop - span.start)
        inputs = []
        for name in {name for expr in exprs for name in expr.meta.root_names()}:
            if name in self.columns:
                inputs.append(pl.Series(name, self.columns[name][span]))
            else:
                inputs.append(pl.Series(name, np.repeat(self.totals[name][groups], sizes)))
        named = (expr.alias(str(index)) for index, expr in enumerate(exprs))
        values = queries.select(pl.DataFrame(inputs), named)
        return [_nan_as_zero(column.to_numpy()) for column in values]


def _nan_as_zero(values: Floats) -> Floats:
    undefined = np.isnan(values)
    return np.where(undefined, 0.0, values) if undefined.any() else values


def combine(terms: Sequence[StepTerm], partials: Iterable[Columns]) -> dict[str, Floats]:
    """Combine the reduced terms of consecutive parts of the same groups."""
    first, *others = partials
    combined = dict(first)
    for other in others:
        for term in terms:
            combined[term.name] = _REDUCERS[term.reduce](combined[term.name], other[term.name])
    return combined
