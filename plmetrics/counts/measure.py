"""Gathering what some metrics need for each group of a block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.counts.bins import binned_magnitudes
from plmetrics.counts.blocks import Block
from plmetrics.counts.fitting import fit
from plmetrics.counts.ranking import Ranking, rank
from plmetrics.counts.table import SQUARED, Columns
from plmetrics.counts.totals import ROW, sum_terms, weighted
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
    values = sums.select_seq(metric.formula.value.alias(metric.name) for metric in metrics)
    columns = []
    for metric, value in zip(metrics, values.get_columns(), strict=True):
        within_range = value.to_numpy().clip(*metric.definition.bounds)
        columns.append(pl.Series(metric.name, within_range, nan_to_null=True))
    return pl.DataFrame(columns)


def measure(
    block: Block,
    metrics: Sequence[Metric],
    more: Sequence[RowTerm] = (),
    *,
    keep_row_index: bool = False,
) -> Measured:
    """Measure one model's rows, with one sort if any metric ranks and none otherwise."""
    sums = dict(block.counts[0].sums) if block.counts else {}
    ranking = None
    if step_terms := terms_of(metrics, StepTerm):
        ranking = rank(block, keep_row_index=keep_row_index)
        sums |= {**ranking.totals, **ranking.reduce(step_terms)}
        if not block.weights:
            sums |= {"rows": sums["P"] + sums["N"], "positive_rows": sums["P"]}

    lacking = [
        term for term in (*CLASSES, *terms_of(metrics, RowTerm), *more) if term.name not in sums
    ]
    plain = [term for term in lacking if term.bins is None]
    if plain or "rows" not in sums:
        sums = sum_terms(block, plain, weigh=bool(plain) or "square" in block.weights) | sums
    for term in lacking:
        if term.bins is not None:
            value = weighted(term.of(ROW), block.weights[:1])
            sums[term.name] = binned_magnitudes(block, value, term.bins)
    sums |= fit(block, terms_of(metrics, FittedTerm), sums)

    if block.weighting.frequency:
        sums |= {"n": np.rint(sums["P"] + sums["N"]), "positives": np.rint(sums["P"])}
    else:
        sums |= {"n": sums["rows"], "positives": sums["positive_rows"]}
    return Measured(block, sums, ranking)


def plain_estimates(block: Block, metrics: Sequence[Metric]) -> tuple[pl.DataFrame, Measured]:
    """Give a row for each group, with the metrics, `n` and `positives`, and no intervals."""
    measured = measure(block, metrics)
    sizes = pl.DataFrame({name: measured.sums[name] for name in ("n", "positives")})
    return values_of(metrics, measured.sums).hstack(sizes), measured
