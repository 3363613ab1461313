"""Gathering what some metrics need for each group of a block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.fitting import fit
from plmetrics.counts.ranking import Ranking, rank
from plmetrics.counts.table import SQUARED, Columns
from plmetrics.counts.totals import (
    ROW,
    binned_magnitudes,
    reads_score,
    sum_cells,
    sum_rows,
    weighted,
)
from plmetrics.execution.arrays import Floats
from plmetrics.metrics.definition import CLASSES, FittedTerm, Metric, RowTerm, StepTerm, terms_of


@dataclass(frozen=True)
class Measured:
    """Each group's rows `n` and `positives`, weights `P` and `N`, and the metrics' terms."""

    block: Block
    sums: Columns
    ranking: Ranking | None

    def squared(self, name: str) -> Floats:
        """A sum with the weights squared, as variances need it."""
        return self.sums[name + SQUARED if "square" in self.block.weights else name]


def values_of(metrics: Sequence[Metric], sums: Columns | pl.DataFrame) -> pl.DataFrame:
    """Finish metrics from their terms, as `Metric.value` does but with less overhead."""
    if not isinstance(sums, pl.DataFrame):
        names = {name for metric in metrics for name in metric.reads}
        sums = pl.DataFrame([pl.Series(name, sums[name]) for name in names])
    found = sums.select_seq(metric.formula.value.alias(metric.name) for metric in metrics)
    return pl.DataFrame(
        [
            pl.Series(own.name, own.to_numpy().clip(*metric.definition.bounds), nan_to_null=True)
            for metric, own in zip(metrics, found.get_columns(), strict=True)
        ]
    )


def measure(
    block: Block,
    metrics: Sequence[Metric],
    more: Sequence[RowTerm] = (),
    *,
    keep_row_index: bool = False,
) -> Measured:
    """Measure the rows' `score`, with one sort if any metric ranks and none otherwise."""
    step_terms, row_terms = terms_of(metrics, StepTerm), [*terms_of(metrics, RowTerm), *more]
    ranking = rank(block, keep_row_index=keep_row_index) if step_terms else None
    sums = {} if ranking is None else {**ranking.totals, **ranking.reduce(step_terms)}

    counted = [term for term in row_terms if not reads_score(term) and term not in CLASSES]
    rows = sums
    if counted or block.weights or ranking is None:
        # A count table has the weights of the classes already.
        lacking = counted or ranking is None or "square" in block.weights
        rows, *weighed = sum_cells(block, [*CLASSES, *counted], block.weights if lacking else ())
        sums = (weighed[0] if weighed else rows) | sums
        sums |= {name + SQUARED: own for squares in weighed[1:] for name, own in squares.items()}
    cases = sums if block.weighting.frequency else rows
    sums |= {"n": np.rint(cases["P"] + cases["N"]), "positives": np.rint(cases["P"])}

    values = {}
    for term in filter(reads_score, row_terms):
        value = weighted(term.of(ROW), block.weights[:1])
        if term.bins is None:
            values[term.name] = value
        else:
            sums[term.name] = binned_magnitudes(block, value, term.bins)
    sums |= sum_rows(block, values) if values else {}
    sums |= fit(block, terms_of(metrics, FittedTerm), sums)
    return Measured(block, sums, ranking)
