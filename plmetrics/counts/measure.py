"""Gathering what some metrics need for each group of a block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.ranking import Ranking, rank
from plmetrics.counts.steps import SQUARED, Columns
from plmetrics.counts.totals import ROW, equal_bins, row_count, sum_by, sum_rows, weighted
from plmetrics.execution.arrays import Floats
from plmetrics.metrics.definition import CLASSES, Metric, RowTerm, StepTerm, terms_of


@dataclass(frozen=True)
class Measured:
    """Each group's rows `n` and `positives`, weights `P` and `N`, and the metrics' terms."""

    block: Block
    sums: Columns
    ranking: Ranking | None

    def squared(self, name: str) -> Floats:
        """A sum with the weights squared, as variances need it."""
        return self.sums[name + SQUARED if "square" in self.block.weights else name]


def values_of(metrics: Sequence[Metric], sums: Columns) -> pl.DataFrame:
    """Finish metrics from their terms."""
    return pl.DataFrame(sums).select(metric.value for metric in metrics)


def measure(
    block: Block,
    metrics: Sequence[Metric],
    more: Sequence[RowTerm] = (),
    *,
    locate: bool = False,
) -> Measured:
    """Measure the rows' `score`, with one sort if any metric ranks and none otherwise."""
    step_terms, row_terms = terms_of(metrics, StepTerm), [*terms_of(metrics, RowTerm), *more]
    plain = [term for term in row_terms if term.bins is None]
    ranking = rank(block, locate=locate) if step_terms else None
    sums = {} if ranking is None else {**ranking.totals, **ranking.reduce(step_terms)}

    values = {}
    for term in [*plain, *(CLASSES if ranking is None or "square" in block.weights else ())]:
        if term.name not in sums:
            values[term.name] = weighted(term.of(ROW), block.weights[:1])
        if "square" in block.weights:
            values[term.name + SQUARED] = weighted(term.of(ROW), block.weights)
    if block.weights:
        values |= {"n": row_count(), "positives": ROW.label}
    if values:
        sums |= sum_rows(block, values)
    if not block.weights:
        sums |= {"n": sums["P"] + sums["N"], "positives": sums["P"]}

    for term in row_terms:
        if term.bins is not None:
            value = {"sum": weighted(term.of(ROW), block.weights[:1])}
            bins = sum_by(block, value, {"bin": equal_bins(ROW.score, term.bins)})
            total = np.bincount(bins["group"], bins["sum"].abs(), minlength=block.groups)
            sums[term.name] = total.astype(np.float64)
    return Measured(block, sums, ranking)
