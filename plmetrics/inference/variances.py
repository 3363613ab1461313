"""Variances from sums of squared influence values, by row or by cluster."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import Measured
from plmetrics.counts.ranking import squares
from plmetrics.counts.totals import ROW, sum_rows, weighted
from plmetrics.execution import queries
from plmetrics.execution.arrays import Floats
from plmetrics.inference.clusters import ClusterSums, cell_values, sum_by_cluster
from plmetrics.inference.formulas import effective_rows
from plmetrics.inference.influence import slot_columns, with_step_influence
from plmetrics.inference.sizes import Sample
from plmetrics.metrics.definition import Influence, Metric, StepTerm


class Moments(NamedTuple):
    """For each group, the sums of the second and fourth powers of its units' influence."""

    second: Floats  # The variance, before any correction for small samples.
    fourth: Floats

    @property
    def freedom(self) -> Floats:
        """The degrees of freedom of the variance, which are few when a few units make most of it.

        A chi-square with f degrees of freedom has a relative variance of 2 / f, and a sum of
        squares has one of about `fourth / second^2`.
        """
        with np.errstate(all="ignore"):
            return np.nan_to_num(2 * self.second**2 / self.fourth, nan=1.0)


def moments(
    block: Block, influence: Mapping[str, pl.Expr], *, clustered: bool = False
) -> dict[str, Moments]:
    """Sum powers of the rows' influence values, or of each cluster's total, over each group."""
    if clustered:
        return moments(sum_by_cluster(block, influence), {name: pl.col(name) for name in influence})
    powers: dict[str, pl.Expr] = {}
    for name, value in influence.items():
        second, fourth = _powers(block, value)
        powers |= {f"second:{name}": second, f"fourth:{name}": fourth}
    sums = sum_rows(block, powers) if powers else {}
    return {name: Moments(sums[f"second:{name}"], sums[f"fourth:{name}"]) for name in influence}


def _powers(block: Block, influence: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    second = weighted(influence.pow(2), block.weights)
    # A row with a frequency weight is many rows, and one with a sampling weight is still one.
    return second, second * (influence.pow(2) if block.weighting.frequency else second)


def sums_of_squares(block: Block, influence: Mapping[str, pl.Expr]) -> dict[str, Floats]:
    """The `second` of the rows' `moments` alone."""
    squared = {name: _powers(block, value)[0] for name, value in influence.items()}
    return sum_rows(block, squared) if squared else {}


def by_class(block: Block, influence: pl.Expr) -> tuple[dict[str, Floats], Floats]:
    """The `second` of the rows' `moments` for each class, `P` and `N`, and the `fourth` of both."""
    rows = block.map(
        lambda chunk: chunk.hstack(queries.select(chunk, [influence.alias("influence")]))
    )
    second, fourth = _powers(block, pl.col("influence"))
    sums = sum_rows(rows, {"P": second * ROW.label, "N": second * ~ROW.label, "fourth": fourth})
    return {"P": sums["P"], "N": sums["N"]}, sums["fourth"]


def by_cluster(
    measured: Measured, rows: Block, metrics: Sequence[Metric], influence: Mapping[str, pl.Expr]
) -> tuple[Sample, Block, dict[str, Moments]]:
    """Sum influence values by cluster, together with the weights that count the clusters.

    The block that this gives has a row for each cluster, with the columns `influence:{name}`.
    """
    cells = cell_values(metrics)
    totals = sum_by_cluster(rows, cells | {f"influence:{m}": x for m, x in influence.items()})
    powers = moments(totals, {name: pl.col(f"influence:{name}") for name in influence})
    return Sample(measured, ClusterSums.of(totals, cells)), totals, powers


def unbiased(sum_of_squares: Floats, units: Floats) -> Floats:
    """Bessel's correction, n / (n - 1), for a sum of squares about an estimated mean."""
    return sum_of_squares * units / (units - 1)


def ranking_variances(measured: Measured, influence: Influence, value: Floats) -> dict[str, Floats]:
    """What each class adds to a ranking metric's variance on independent rows.

    That needs only the count table, since the rows of a slot have the same influence.
    """
    slots = zip(squares(measured.block), slot_columns("influence"), strict=True)
    gap, neg, pos = (weight * slot * slot for weight, slot in slots)
    terms = [StepTerm("P", pos), StepTerm("N", gap + neg)]
    sums = with_step_influence(measured, "influence", influence, value).reduce(terms)
    return {name: unbiased(sums[name], effective_rows(measured, name)) for name in "PN"}
