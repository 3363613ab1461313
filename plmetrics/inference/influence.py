"""Influence values: how much a metric moves when the weight of one row grows by 1.

Each group's influence values, times their weights, add up to 0. To first order, a metric's error
is the sum of its rows' weighted influence values, so their squares estimate its variance. For
ROC AUC that is the method of DeLong et al. (1988).
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import polars as pl

from plmetrics.counts import fitting
from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import Measured
from plmetrics.counts.ranking import Ranking
from plmetrics.counts.table import SLOTS, Columns, CountTable
from plmetrics.counts.totals import ROW
from plmetrics.execution.arrays import Floats
from plmetrics.execution.sums import cumulative_sum
from plmetrics.inference.formulas import typical_weights
from plmetrics.metrics.definition import (
    CLASSES,
    Fitted,
    Influence,
    Mean,
    Metric,
    Rate,
    Row,
    RowTerm,
    terms_of,
)
from plmetrics.metrics.threshold import CELLS

# The step of a numerical derivative, as a share of the sum that it moves.
_STEP = 1e-3


def has_influence(metric: Metric) -> bool:
    """Whether a metric has influence values: by its definition, or as a smooth function of sums."""
    if metric.kind == "ranking":
        return isinstance(metric.formula.uncertainty, Influence)
    return all(term.bins is None for term in terms_of([metric], RowTerm))


def interval_terms(metrics: Sequence[Metric]) -> list[RowTerm]:
    """The sums that intervals and influence values need, beyond those of the metrics."""
    uncertainties = (metric.formula.uncertainty for metric in metrics)
    rates = [uncertainty for uncertainty in uncertainties if isinstance(uncertainty, Rate)]
    cells = [cell for rate in rates for cell in rate.hits + rate.misses]
    return [*cells, *CELLS] if any(metric.kind == "threshold" for metric in metrics) else cells


def per_group(values: Floats) -> pl.Expr:
    """An expression that gives each row the value of its `group`."""
    return pl.lit(values[0]) if len(values) == 1 else pl.lit(pl.Series(values)).gather("group")


def influence_values(
    measured: Measured,
    metrics: Sequence[Metric],
    values: pl.DataFrame,
    *,
    prefix: str = "influence:",
    row: Row = ROW,
    finite_differences: bool = False,
) -> tuple[Block, dict[str, pl.Expr]]:
    """Give the rows and, for metrics that `has_influence`, expressions for their influence values.

    `measured` needs the `interval_terms` and, for ranking metrics, `keep_row_index`. Those add
    columns named with `prefix`, and may reorder the rows. The expressions of other metrics read
    the model's columns through `row`.
    """
    block, ranking = measured.block, measured.ranking
    expressions, slots = {}, {}
    for metric in metrics:
        uncertainty, value = metric.formula.uncertainty, values[metric.name].to_numpy()
        if isinstance(uncertainty, Influence):
            name = prefix + metric.name
            ranked = replace(measured, ranking=ranking)
            ranking = with_step_influence(ranked, name, uncertainty, value, finite_differences)
            expressions[metric.name], slots[name] = pl.col(name), slot_columns(name)
        elif isinstance(uncertainty, Rate):
            expressions[metric.name] = _of_rate(measured, uncertainty, value, row)
        elif isinstance(uncertainty, Mean):
            expressions[metric.name] = _of_mean(measured, uncertainty, value, row)
        elif isinstance(uncertainty, Fitted):
            expressions[metric.name] = _of_fit(measured, uncertainty, row)
        else:
            expressions[metric.name] = _by_delta_method(measured, metric, row)
    if ranking is not None and slots:
        block = replace(block, rows=ranking.annotate(slots))
    return block, expressions


def _of_mean(measured: Measured, mean: Mean, value: Floats, row: Row) -> pl.Expr:
    """A row's influence on a mean: its distance from it, over the total weight."""
    total = measured.sums["P"] + measured.sums["N"]
    return (mean.term.of(row).cast(pl.Float64) - per_group(value)) / per_group(total)


def _of_rate(measured: Measured, rate: Rate, value: Floats, row: Row) -> pl.Expr:
    """A rate is the mean of being a hit, among the rows that it counts."""
    cells = rate.hits + rate.misses
    is_hit = pl.any_horizontal(cell.of(row) for cell in rate.hits).cast(pl.Float64)
    is_counted = pl.any_horizontal(cell.of(row) for cell in cells).cast(pl.Float64)
    total = np.sum([measured.sums[cell.name] for cell in cells], axis=0)
    if rate.count:
        with np.errstate(invalid="ignore"):
            return is_hit - per_group(value / total) * is_counted
    return (is_hit - per_group(value) * is_counted) / per_group(total)


def _of_fit(measured: Measured, fitted: Fitted, row: Row) -> pl.Expr:
    return fitting.influence(fitted.term, lambda name: per_group(measured.sums[name]), row)


def _by_delta_method(measured: Measured, metric: Metric, row: Row) -> pl.Expr:
    """A row moves each sum by its term, and the metric by that times the derivative."""
    terms = {term.name: term for term in (*CLASSES, *terms_of([metric], RowTerm))}
    moves = [
        terms[name].of(row).cast(pl.Float64) * per_group(derivative)
        for name, derivative in gradient(metric, measured.sums).items()
    ]
    return reduce(operator.add, moves)


def gradient(metric: Metric, sums: Columns) -> dict[str, Floats]:
    """The derivative of a smooth metric by each sum that it reads, or 0 where that sum is 0.

    Five-point differences allow a step so long that rounding does not matter, and are still
    right to about 12 digits.
    """
    names = sorted(metric.reads)
    frame = pl.DataFrame({name: sums[name] for name in names})

    def change(name: str, steps: int) -> Floats:
        factors = (1 + steps * _STEP, 1 - steps * _STEP)
        moved = (frame.with_columns(pl.col(name) * factor) for factor in factors)
        above, below = (rows.select(metric.formula.value).to_series() for rows in moved)
        return (above - below).to_numpy()

    slopes = {name: (8 * change(name, 1) - change(name, 2)) / (12 * _STEP) for name in names}
    with np.errstate(all="ignore"):
        return {name: np.where(sums[name] == 0, 0.0, slopes[name] / sums[name]) for name in names}


def with_step_influence(
    measured: Measured,
    name: str,
    influence: Influence,
    value: Floats,
    finite_differences: bool = False,
) -> Ranking:
    """Add a ranking metric's influence values to the count table, as `slot_columns(name)`.

    Their expressions may read the metric's `value`, and the `excess` of a negative's weight over
    a positive's. That is 0, which gives derivatives, unless `finite_differences` are asked for.
    """
    assert measured.ranking is not None
    excess = np.zeros_like(value)
    if finite_differences:
        typical = typical_weights(measured)
        excess = np.maximum(typical["N"] - typical["P"], 0)
    totals = {"value": value, "excess": excess}
    ranking = measured.ranking.extended(lambda _, table: table.adding(totals=totals))

    # A suffix sum runs to the end of the group, and so through all later parts of its table.
    later_parts = {term.name: np.zeros(len(ranking.parts)) for term in influence.suffix_sums}
    if later_parts and len(ranking.parts) > 1:
        part_sums = list(ranking.compute(lambda part: part.table().reduce(influence.suffix_sums)))
        for term, later in later_parts.items():
            later[:-1] = np.cumsum([sums[term][0] for sums in part_sums[:0:-1]])[::-1]
    return ranking.extended(partial(_add_slot_columns, name, influence, later_parts))


def slot_columns(name: str) -> list[pl.Expr]:
    """The influence values of the rows in a step's `gap`, `neg` and `pos`."""
    return [pl.col(f"{name}:{slot}") for slot in SLOTS]


def _add_slot_columns(
    name: str, influence: Influence, later_parts: Mapping[str, Floats], part: int, table: CountTable
) -> CountTable:
    suffix_sums = {}
    if influence.suffix_sums:
        reversed_starts = (len(table) - table.starts - table.sizes)[::-1]
        summands = table.evaluate([term.expr for term in influence.suffix_sums])
        for term, summand in zip(influence.suffix_sums, summands, strict=True):
            within_part = cumulative_sum(summand[::-1], reversed_starts)[::-1]
            suffix_sums[term.name] = within_part + later_parts[term.name][part]
    slots = table.adding(suffix_sums).evaluate([influence.gap, influence.neg, influence.pos])
    return table.adding(dict(zip((f"{name}:{slot}" for slot in SLOTS), slots, strict=True)))
