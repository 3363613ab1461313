"""The count table.

Each group has one step per score that a positive has (or per score, if `all_scores` is asked for),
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

from plmetrics.execution import queries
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
        names = {name for expr in exprs for name in expr.meta.root_names()}
        frame = pl.DataFrame([self._series(name) for name in names])
        named = (expr.alias(str(index)) for index, expr in enumerate(exprs))
        return [_nan_as_zero(column.to_numpy()) for column in queries.select(frame, named)]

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


def _nan_as_zero(values: Floats) -> Floats:
    undefined = np.isnan(values)
    return np.where(undefined, 0.0, values) if undefined.any() else values


_REDUCERS: dict[str, np.ufunc] = {"sum": np.add, "max": np.maximum}


def combine(terms: Sequence[StepTerm], partials: Iterable[Columns]) -> dict[str, Floats]:
    """Combine the reduced terms of consecutive parts of the same groups."""
    first, *others = partials
    combined = dict(first)
    for other in others:
        for term in terms:
            combined[term.name] = _REDUCERS[term.reduce](combined[term.name], other[term.name])
    return combined
