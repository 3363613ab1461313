"""Intervals in closed form, from sums that are already known."""

from collections.abc import Callable

import numpy as np

from plmetrics.counts.measure import Measured
from plmetrics.execution.arrays import Bools, Floats, in_spans
from plmetrics.inference.settings import Interval
from plmetrics.metrics.definition import Rate, RowTerm

# Below about this many rows of the rarer class, a variance leans on its prior.
_PRIOR_ROWS = 10


def effective_rows(measured: Measured, *classes: str) -> Floats:
    """How many equally weighted rows would carry as much information (Kish 1965)."""
    weight = np.sum([measured.sums[name] for name in classes], axis=0)
    squares = np.sum([measured.squared(name) for name in classes], axis=0)
    rows: Floats = np.nan_to_num(weight * (weight / squares))
    return rows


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

    def side(cells: tuple[RowTerm, ...]) -> tuple[Floats, Floats, Floats]:
        """The weight of some cells, its variance, and what a typical row of theirs weighs."""
        weight = np.sum([measured.sums[cell.name] for cell in cells], axis=0)
        squares = np.sum([measured.squared(cell.name) for cell in cells], axis=0)
        typical = np.mean([units["P" if c.name in ("tp", "fn", "P") else "N"] for c in cells], 0)
        return weight, squares, np.where(weight > 0, squares / weight, typical)

    units = {name: measured.squared(name) / measured.sums[name] for name in "PN"}
    units = {
        name: np.where(np.isnan(own), np.fmax(*units.values()), own) for name, own in units.items()
    }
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


def score_interval(
    value: Floats,
    variance: Floats,
    positives: Floats,
    negatives: Floats,
    prior: Callable[[Floats, Floats, Floats], Floats],
    z: float,
) -> tuple[Floats, Floats]:
    """All true values in [0, 1] from which `value` lies within `z` standard errors.

    The variance at each candidate is `prior`'s, times the ratio of the measured `variance` to
    the prior's at `value`, with that ratio shrunk towards 1 on few rows. Unlike value ± z se,
    this leans away from the ends of the range and has width at a perfect score.
    """
    expected, rows = prior(value, positives, negatives), np.minimum(positives, negatives)
    ratio = np.where(expected > 1e-12 / rows, variance / expected, 1.0)
    reach = z * z * (rows * np.nan_to_num(ratio, nan=1.0) + _PRIOR_ROWS) / (rows + _PRIOR_ROWS)
    bounds = np.empty((2, len(value)))

    def solve(span: slice) -> None:
        own, sizes = value[span], (positives[span], negatives[span])
        bound, step = np.stack([own, own]), np.stack([-own, 1 - own])
        with np.errstate(all="ignore"):
            for _ in range(50):
                step *= 0.5
                candidate = bound + step
                bound += step * ((own - candidate) ** 2 <= reach[span] * prior(candidate, *sizes))
        bounds[:, span] = bound

    in_spans(len(value), solve)
    return bounds[0], bounds[1]
