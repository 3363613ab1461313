"""Differences and ratios of two estimates, with intervals built from the estimates' intervals.

This is the method of variance estimates recovery (Newcombe 1998; Donner and Zou 2012): the
distance from an estimate to a bound gives its variance near that bound. It keeps the asymmetry of
each interval, and so holds up on small groups and extreme rates.
"""

from typing import NamedTuple

import polars as pl

Correlation = pl.Expr | float


class Estimate(NamedTuple):
    """A value with its standard error and interval."""

    value: pl.Expr
    se: pl.Expr
    lower: pl.Expr
    upper: pl.Expr


def _combined(first: pl.Expr, second: pl.Expr, correlation: Correlation) -> pl.Expr:
    """The standard error of a difference, from those of its two sides, or any multiple of them."""
    return ((first - second).pow(2) + 2 * (1 - correlation) * first * second).sqrt()


def difference(first: Estimate, second: Estimate, correlation: Correlation = 0.0) -> Estimate:
    """`first` minus `second`."""
    value = first.value - second.value
    return Estimate(
        value,
        _combined(first.se, second.se, correlation),
        value - _combined(first.value - first.lower, second.upper - second.value, correlation),
        value + _combined(first.upper - first.value, second.value - second.lower, correlation),
    )


def ratio(top: Estimate, bottom: Estimate, correlation: Correlation = 0.0) -> Estimate:
    """`top` over `bottom`. A bound is null where the intervals do not limit it.

    As in Fieller's theorem, the bounds are the ratios r at which the interval for
    `top - r * bottom` ends at 0. Each is a root of `a r^2 - 2 b r + c`.
    """

    def quadratic(top_bound: pl.Expr, bottom_bound: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
        """The coefficients `a` and `c`, and `b + sqrt(b^2 - a c)`."""
        reaches = ((top.value - top_bound) * (bottom.value - bottom_bound)).abs()
        a = bottom_bound * (2 * bottom.value - bottom_bound)
        b = top.value * bottom.value - correlation * reaches
        c = top_bound * (2 * top.value - top_bound)
        return a, c, b + (b.pow(2) - a * c).clip(0).sqrt()

    value = pl.when(bottom.value != 0).then(top.value / bottom.value)
    # The smaller root, in the form that does not divide by `a`, which may be 0 or below.
    _, c, root = quadratic(top.lower, bottom.upper)
    lower = (c / root).fill_nan(0.0)
    a, _, root = quadratic(top.upper, bottom.lower)
    upper = root / a
    not_negative = (top.lower >= 0) & (bottom.lower >= 0) & (bottom.value > 0)
    return Estimate(
        value,
        _combined(top.se, value.abs() * bottom.se, value.sign() * correlation) / bottom.value.abs(),
        pl.when(not_negative).then(lower),
        pl.when(not_negative & (bottom.lower > 0)).then(upper),
    )
