"""Intervals, with no resampling, for a smooth function of the confusion matrix such as F1.

The standard error is the delta method's. Bounds made from it alone would fail at the ends of a
curve, where a cell is empty by chance. But the matrix follows from three rates whose intervals
hold there: prevalence, recall and FPR. So each rate is moved to its bounds in turn, and the changes
in the metric are added in squares, as in the method of variance estimates recovery (Zou and Donner
2008).
"""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import polars as pl

from plmetrics.counts.curve import CELLS
from plmetrics.counts.measure import values_of
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import SPAN, Floats
from plmetrics.inference.formulas import where
from plmetrics.inference.influence import gradient
from plmetrics.inference.settings import Interval
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import unbiased
from plmetrics.metrics import Metric, parse_metrics
from plmetrics.metrics.threshold import PREVALENCE, terms_from_cells

BASIC_RATES = [PREVALENCE, *parse_metrics(["recall", "fpr"])]


def _terms(metric: Metric, cells: Columns, cutoff: pl.Series) -> pl.DataFrame:
    """The sums that a metric reads, for some confusion matrices."""
    rows = pl.DataFrame({**{name: cells[name] for name in CELLS}, "cutoff": cutoff})
    if metric is PREVALENCE:
        return rows.with_columns(P=pl.col("tp") + pl.col("fn"), N=pl.col("fp") + pl.col("tn"))
    return rows.with_columns(terms_from_cells([metric], pl.col("cutoff")))


def value_of(metric: Metric, cells: Columns, cutoff: pl.Series) -> Floats:
    """A metric of some confusion matrices, or NaN."""
    return values_of([metric], _terms(metric, cells, cutoff)).to_series().to_numpy()


def delta_method_se(sample: Sample, metric: Metric, cutoff: pl.Series) -> Floats:
    """The standard error of a metric, from its derivatives by the cells."""
    terms = _terms(metric, sample.measured.sums, cutoff)
    by_term = gradient(metric, {name: terms[name].to_numpy() for name in metric.reads})
    influence = {}
    for cell in CELLS:
        one_row = {name: np.full(len(cutoff), float(name == cell)) for name in CELLS}
        added = _terms(metric, one_row, cutoff)
        influence[cell] = np.sum([by_term[name] * added[name].to_numpy() for name in by_term], 0)
    return np.sqrt(unbiased(_sum_of_squares(sample, influence), sample.units("P", "N")))


def _sum_of_squares(sample: Sample, influence: Columns) -> Floats:
    """Sum the squared influence of each row, or of each cluster, given that of each cell."""
    if sample.clusters is not None:
        return sample.clusters.sum_of_squares(influence)
    squares: Floats = np.sum([influence[c] ** 2 * sample.measured.squared(c) for c in influence], 0)
    return squares


def from_basic_rates(
    sample: Sample,
    metric: Metric,
    cutoff: pl.Series,
    value: Floats,
    se: Floats,
    rates: Mapping[str, tuple[Floats, Interval]],
) -> Interval:
    """The interval of a metric's `value`, from the values and intervals of the `BASIC_RATES`."""
    estimates = {name: estimate for name, (estimate, _) in rates.items()}
    moved = [
        estimates | {name: bound}
        for name, (_, interval) in rates.items()
        for bound in (interval.lower, interval.upper)
    ]
    # An evaluation has a fixed cost, so the settings share one unless the groups are many.
    batches = [moved] if len(moved) * len(value) <= SPAN else [[setting] for setting in moved]
    at_bounds = np.concatenate([_values_at(metric, batch, cutoff) for batch in batches])
    changes = np.nan_to_num(at_bounds - value)
    # How far each rate can lower and raise the metric, signed by the way that the rate must move.
    falls, rises = {}, {}
    for name, at_lower, at_upper in zip(rates, changes[::2], changes[1::2], strict=True):
        sign = np.sign(at_upper - at_lower)
        falls[name] = sign * np.minimum(np.minimum(at_lower, at_upper), 0)
        rises[name] = sign * np.maximum(np.maximum(at_lower, at_upper), 0)

    correlations = _correlations(sample, estimates)

    def reach(by_rate: Columns) -> Floats:
        total = sum(by_rate[a] * by_rate[b] * rho for (a, b), rho in correlations.items())
        return np.sqrt(np.maximum(total, 0.0))

    low, high = sample.bounds_of(metric)
    lower, upper = np.maximum(value - reach(falls), low), np.minimum(value + reach(rises), high)
    known = np.all([~np.isnan(interval.lower) for _, interval in rates.values()], axis=0)
    return where(known & ~np.isnan(value + se), Interval(se, lower, upper))


def _values_at(metric: Metric, settings: Sequence[Columns], cutoff: pl.Series) -> Floats:
    """A metric at several settings (rows) of the basic rates, all in one evaluation."""
    prevalence, recall, fpr = (
        np.concatenate([setting[rate.name] for setting in settings]) for rate in BASIC_RATES
    )
    cells = {"tp": prevalence * recall, "fn": prevalence * (1 - recall)}
    cells |= {"fp": (1 - prevalence) * fpr, "tn": (1 - prevalence) * (1 - fpr)}
    values = value_of(metric, cells, pl.concat([cutoff] * len(settings)))
    return values.reshape(len(settings), len(cutoff))


def _correlations(sample: Sample, rates: Columns) -> Mapping[tuple[str, str], Floats | float]:
    """The correlations of the basic rates, which only clusters tie together."""
    if sample.clusters is None:
        return {(name, name): 1.0 for name in rates}
    prevalence, recall, fpr = rates["prevalence"], rates["recall"], rates["fpr"]
    of_positive, of_negative, zero = 1 - prevalence, -prevalence, np.zeros_like(prevalence)
    # The influence of a row of each of the `CELLS`, up to a factor that a correlation ignores.
    influence = {
        "prevalence": np.array([of_positive, of_negative, of_positive, of_negative]),
        "recall": np.array([1 - recall, zero, -recall, zero]),
        "fpr": np.array([zero, 1 - fpr, zero, -fpr]),
    }

    def variance(by_cell: Floats) -> Floats:
        return _sum_of_squares(sample, dict(zip(CELLS, by_cell, strict=True)))

    unit = {name: by_cell / np.sqrt(variance(by_cell)) for name, by_cell in influence.items()}
    # Two variables of variance 1 have a sum of variance 2 + 2 * correlation.
    return {
        (a, b): 1.0 if a == b else np.nan_to_num(variance(unit[a] + unit[b]) / 2 - 1).clip(-1, 1)
        for a, b in product(rates, rates)
    }
