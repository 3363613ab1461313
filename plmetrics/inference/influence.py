"""Variances from how much each row moves a metric: DeLong's method, and its like."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from plmetrics.counts.measure import Measured
from plmetrics.counts.ranking import Ranking, squares
from plmetrics.counts.table import SLOTS, CountTable
from plmetrics.counts.totals import ROW, sum_rows, weighted
from plmetrics.execution.arrays import Floats
from plmetrics.execution.sums import cumulative_sum
from plmetrics.inference.formulas import effective_rows, typical_weights
from plmetrics.metrics.definition import Influence, Mean, Rate, Row, StepTerm


def with_slopes(
    measured: Measured, name: str, influence: Influence, value: Floats, *, chords: bool = False
) -> Ranking:
    """Add a metric's slopes to the count table, as the columns `slope_columns(name)`.

    Slopes may read the metric's `value`. They are tangents, unless `chords` lets them read the
    `excess` of a negative's weight over a positive's, which is otherwise 0.
    """
    assert measured.ranking is not None
    typical, tails = typical_weights(measured), influence.tails
    known = {"value": value, "excess": np.maximum(typical["N"] - typical["P"], 0) * chords}
    ranking = measured.ranking.extended(lambda _, steps: steps.adding(totals=known))
    later = {term.name: np.zeros(len(ranking.parts)) for term in tails}
    if tails and len(ranking.parts) > 1:
        sums = list(ranking.compute(lambda part: part.table().reduce(tails)))
        for tail, own in later.items():
            own[:-1] = np.cumsum([part[tail][0] for part in sums[:0:-1]])[::-1]
    return ranking.extended(partial(_add_slopes, name, influence, later))


def slope_columns(name: str) -> list[pl.Expr]:
    """The slopes of a step's `gap`, `neg` and `pos`."""
    return [pl.col(f"{name}:{slot}") for slot in SLOTS]


def _add_slopes(
    name: str,
    influence: Influence,
    later: Mapping[str, Floats],
    part: int,
    steps: CountTable,
) -> CountTable:
    tails = {}
    if influence.tails:
        backwards = (len(steps) - steps.starts - steps.sizes)[::-1]
        for term, own in zip(
            influence.tails, steps.evaluate([t.expr for t in influence.tails]), strict=True
        ):
            tail = cumulative_sum(own[::-1], backwards)[::-1]
            tails[term.name] = tail + later[term.name][part]
    slopes = steps.adding(tails).evaluate([influence.gap, influence.neg, influence.pos])
    return steps.adding({f"{name}:{slot}": own for slot, own in zip(SLOTS, slopes, strict=True)})


def corrected(measured: Measured, spreads: Sequence[Floats], *, by_class: bool) -> list[Floats]:
    """Apply n / (n - 1) to the sums of squared slopes of the positives and the negatives."""
    sizes = [effective_rows(measured, *(name if by_class else "PN")) for name in "PN"]
    return [spread * rows / (rows - 1) for spread, rows in zip(spreads, sizes, strict=True)]


def ranking_variance(measured: Measured, influence: Influence, value: Floats) -> Floats:
    """The variance of a ranking metric."""
    slots = zip(squares(measured.block), slope_columns("own"), strict=True)
    gap, neg, pos = (square * slope * slope for square, slope in slots)
    terms = [StepTerm("P", pos), StepTerm("N", gap + neg)]
    spreads = with_slopes(measured, "own", influence, value).reduce(terms)
    positives, negatives = corrected(measured, [spreads["P"], spreads["N"]], by_class=True)
    return positives + negatives


def row_slope(
    measured: Measured, kind: Rate | Mean, value: Floats, row: Row, name: str
) -> tuple[pl.Expr, dict[str, Floats]]:
    """A row's slope for a ratio of sums, and the columns, named after `name`, that it reads."""
    sums, centre, scale = measured.sums, pl.col(f"{name}:centre"), pl.col(f"{name}:scale")
    if isinstance(kind, Mean):
        known = {f"{name}:centre": value, f"{name}:scale": 1 / (sums["P"] + sums["N"])}
        return (kind.term.of(row).cast(pl.Float64) - centre) * scale, known
    hit, counted = (
        pl.any_horizontal(cell.of(row) for cell in cells).cast(pl.Float64)
        for cells in (kind.hits, kind.hits + kind.misses)
    )
    total = np.sum([sums[cell.name] for cell in kind.hits + kind.misses], axis=0)
    known = {
        f"{name}:centre": value / total if kind.count else value,
        f"{name}:scale": np.ones_like(total) if kind.count else 1 / total,
    }
    return (hit - centre * counted) * scale, known


def row_spreads(
    measured: Measured, slope: pl.Expr, known: Mapping[str, Floats], power: Literal[2, 4] = 2
) -> list[Floats]:
    """Sum a power of the rows' effects over the positives and over the negatives of each group."""
    weights = measured.block.weights
    effect = weighted(slope.pow(2), weights)
    if power == 4:
        # A row with a frequency weight is many rows, and one with a sampling weight is still one.
        effect *= effect if "square" in weights else slope.pow(2)
    sums = sum_rows(measured.block, {"P": effect * ROW.label, "N": effect * ~ROW.label}, known)
    return [sums["P"], sums["N"]]
