"""Which way an expression over a curve moves when one more negative is selected.

An objective that can only lose by a negative peaks at a positive's score, so the other points need
not be built. Only plain forms are recognised; any other is searched for on the whole curve.
"""

import operator
from collections.abc import Callable
from enum import Flag

import polars as pl

from plmetrics.metrics import find_definition
from plmetrics.metrics.definition import parse_metric


class Movement(Flag):
    """The ways in which a value may move. For a condition, true is above false."""

    NONE = 0
    UP = 1
    DOWN = 2
    EITHER = UP | DOWN

    def reversed(self) -> "Movement":
        """How minus the value moves."""
        return {Movement.UP: Movement.DOWN, Movement.DOWN: Movement.UP}.get(self, self)


def movement(expr: pl.Expr) -> Movement:
    """How an expression over threshold metrics may move, as FP grows and TP stays."""
    if expr.meta.is_literal():
        return Movement.NONE
    if expr.meta.is_column():
        return _of_column(expr.meta.output_name())
    if len(operands := expr.meta.pop()) != 2:
        return Movement.EITHER
    right, left = operands

    def is_one_of(*operations: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> bool:
        return any(expr.meta.eq(operation(left, right)) for operation in operations)

    if is_one_of(operator.add, operator.and_, operator.or_):
        return movement(left) | movement(right)
    if is_one_of(operator.sub, operator.ge, operator.gt):
        return movement(left) | movement(right).reversed()
    if is_one_of(operator.le, operator.lt):
        return movement(left).reversed() | movement(right)
    if is_one_of(operator.mul):
        for factor, other in ((left, right), (right, left)):
            if factor.meta.is_literal() and pl.select(factor > 0).to_series().all():
                return movement(other)
    return Movement.EITHER


def _of_column(name: str) -> Movement:
    if name in ("tp", "fn", "recall", "fnr"):
        return Movement.NONE
    if name == "selection_rate":
        return Movement.UP
    if find_definition(name) is None or (metric := parse_metric(name)).reads_threshold:
        return Movement.EITHER
    by_direction = {"higher": Movement.DOWN, "lower": Movement.UP}
    return by_direction.get(metric.definition.better, Movement.EITHER)
