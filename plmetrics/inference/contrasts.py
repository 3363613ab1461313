"""Differences and ratios between independent groups, with intervals built from the groups' own.

This is the method of variance estimates recovery (Newcombe 1998; Donner and Zou 2012). It keeps
the asymmetry of each group's interval, and so holds up on small groups and extreme rates.
"""

from typing import NamedTuple

import polars as pl


class Estimate(NamedTuple):
    """A value with its standard error and interval."""

    value: pl.Expr
    se: pl.Expr
    lower: pl.Expr
    upper: pl.Expr


def _hypot(first: pl.Expr, second: pl.Expr) -> pl.Expr:
    return (first.pow(2) + second.pow(2)).sqrt()


def difference(own: Estimate, other: Estimate) -> Estimate:
    """`own` minus `other`."""
    value = own.value - other.value
    return Estimate(
        value,
        _hypot(own.se, other.se),
        value - _hypot(own.value - own.lower, other.upper - other.value),
        value + _hypot(own.upper - own.value, other.value - other.lower),
    )


def ratio(own: Estimate, other: Estimate) -> Estimate:
    """`own` over `other`. A bound is null where the intervals do not limit it."""
    value = pl.when(other.value != 0).then(own.value / other.value)
    product = own.value * other.value

    def pull(estimate: Estimate, bound: pl.Expr) -> pl.Expr:
        return bound * (2 * estimate.value - bound)

    def root(first: pl.Expr, second: pl.Expr) -> pl.Expr:
        return product + (product.pow(2) - pull(own, first) * pull(other, second)).clip(0).sqrt()

    lower = (pull(own, own.lower) / root(own.lower, other.upper)).fill_nan(0.0)
    upper = root(own.upper, other.lower) / pull(other, other.lower)
    signed = (own.lower >= 0) & (other.lower >= 0) & (other.value > 0)
    return Estimate(
        value,
        _hypot(own.se, value * other.se) / other.value.abs(),
        pl.when(signed).then(lower),
        pl.when(signed & (other.lower > 0)).then(upper),
    )
