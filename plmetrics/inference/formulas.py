"""Small formulas on arrays that several kinds of interval share."""

from functools import reduce

import numpy as np

from plmetrics.counts.measure import Measured
from plmetrics.execution.arrays import Bools, Floats
from plmetrics.inference.settings import Interval


def effective_rows(measured: Measured, *cells: str) -> Floats:
    """How many equally weighted rows would carry as much information (Kish 1965)."""
    weight = reduce(np.add, (measured.sums[name] for name in cells))
    squares = reduce(np.add, map(measured.squared, cells))
    return np.where(squares > 0, weight * (weight / squares), 0.0)


def typical_weights(measured: Measured) -> dict[str, Floats]:
    """What a row of each class, `P` and `N`, weighs. A class with no rows takes after the other."""
    with np.errstate(invalid="ignore"):
        typical = {name: measured.squared(name) / measured.sums[name] for name in "PN"}
    either = np.fmax(*typical.values())
    return {name: np.where(np.isnan(weight), either, weight) for name, weight in typical.items()}


def several(rows: Floats) -> Bools:
    """Whether an effective number of rows is enough to show any spread."""
    return rows > 1 + 1e-9


def where(defined: Bools, interval: Interval) -> Interval:
    """Keep an interval only where it is defined."""
    return Interval(*(np.where(defined, figure, np.nan) for figure in interval))


def wilson(hits: Floats, misses: Floats, z: float | Floats) -> tuple[Floats, Floats]:
    """Wilson's (1927) score interval for a proportion.

    The usual formula is rearranged so that it subtracts no nearly equal numbers, and gives
    exactly 0 with no hits and exactly 1 with no misses.
    """
    rows = hits + misses
    reach = z * np.sqrt(hits * (misses / rows) + z * z / 4) + z * z / 2
    return hits * (hits / rows) / (hits + reach), 1 - misses * (misses / rows) / (misses + reach)
