"""Intervals in closed form, from sums that are already known."""

import numpy as np

from plmetrics.counts.measure import Measured
from plmetrics.execution.arrays import Bools, Floats
from plmetrics.inference.settings import Interval
from plmetrics.metrics.definition import Rate, RowTerm

# The weights in a cell with fewer rows than about this are judged by those of its whole class.
_PRIOR_ROWS = 3


def effective_rows(measured: Measured, *classes: str) -> Floats:
    """How many equally weighted rows would carry as much information (Kish 1965)."""
    weight = np.sum([measured.sums[name] for name in classes], axis=0)
    squares = np.sum([measured.squared(name) for name in classes], axis=0)
    rows: Floats = np.nan_to_num(weight * (weight / squares))
    return rows


def typical_weights(measured: Measured) -> dict[str, Floats]:
    """What a row of each class weighs. A class with no rows takes after the other."""
    with np.errstate(invalid="ignore"):
        typical = {name: measured.squared(name) / measured.sums[name] for name in "PN"}
    either = np.fmax(*typical.values())
    return {name: np.where(np.isnan(own), either, own) for name, own in typical.items()}


def several(rows: Floats) -> Bools:
    """Whether an effective number of rows is enough to show any spread."""
    return rows > 1 + 1e-9


def where(defined: Bools, interval: Interval) -> Interval:
    """Keep an interval only where it is defined."""
    return Interval(*(np.where(defined, own, np.nan) for own in interval))


def wilson(hits: Floats, misses: Floats, z: float) -> tuple[Floats, Floats]:
    """Wilson's (1927) score interval for a proportion."""
    rows = hits + misses
    reach = z * np.sqrt(hits * (misses / rows) + z * z / 4) + z * z / 2
    return hits * (hits / rows) / (hits + reach), 1 - misses * (misses / rows) / (misses + reach)


def rate_interval(measured: Measured, rate: Rate, z: float) -> Interval:
    """Wilson's interval on the effective numbers of hits and misses, carried back to weights.

    Keeping the two sides apart is what makes it right for down-sampled negatives, where one
    false positive stands for many.
    """
    typical = typical_weights(measured)

    def side(cells: tuple[RowTerm, ...]) -> tuple[Floats, Floats, Floats]:
        """The weight of some cells, its variance, and what one more row of theirs would weigh."""
        weight = np.sum([measured.sums[cell.name] for cell in cells], axis=0)
        squares = np.sum([measured.squared(cell.name) for cell in cells], axis=0)
        usual = np.array([typical["P" if c.name in ("tp", "fn", "P") else "N"] for c in cells])
        prior, prior2 = (_PRIOR_ROWS * own.mean(axis=0) for own in (usual, usual * usual))
        return weight, squares, (squares + prior2) / (weight + prior)

    (hits, hits2, hit), (misses, misses2, miss) = side(rate.hits), side(rate.misses)
    total = hits + misses
    scale = total if rate.count else 1.0
    se = np.sqrt(hits2 * (misses / total) ** 2 + misses2 * (hits / total) ** 2) / total
    bounds = wilson(hits / hit, misses / miss, z)
    lower, upper = (share * hit / (share * hit + (1 - share) * miss) for share in bounds)
    return Interval(se * scale, lower * scale, upper * scale)


def log_interval(value: Floats, se: Floats, z: float) -> Interval:
    """An interval that is symmetric in the logarithm, as suits the mean of a skewed loss."""
    factor = np.exp(z * np.where(value > 0, se / value, 0.0))
    return Interval(se, value / factor, value * factor)
