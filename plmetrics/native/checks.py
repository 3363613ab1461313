"""Refusing bad values with no Python callback.

A cast of text to a number fails, and Polars' error quotes the text. So a check is a message that is
there only where a condition holds, and that is then cast.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from plmetrics.inputs import checks, vectors
from plmetrics.inputs.values import DEFAULT_THRESHOLD, LABEL_REMEDIES, pair_error
from plmetrics.native.rows import Given, Inputs


class Check(NamedTuple):
    """A fault, and what to say about it."""

    is_bad: pl.Expr
    message: str


def passes(faults: Iterable[Check]) -> pl.Expr:
    """An expression that is true, or else fails the query with the first fault's message."""
    message = pl.lit(None, pl.String)
    for fault in reversed(list(faults)):
        message = pl.when(fault.is_bad).then(pl.lit(fault.message)).otherwise(message)
    return message.cast(pl.Int8).is_null()


def row_checks(inputs: Inputs) -> Iterator[Check]:
    """The faults that one row can show."""
    rules, score = inputs.rules, inputs.score
    if score.dtype is not None and vectors.is_vector(score.dtype):
        message = str(pair_error(score.name, "a row with more or fewer than two scores"))
        yield Check(vectors.length(score.expr, score.dtype) != 2, message)
        if rules.pos_label is not None:
            message = str(
                pair_error(score.name, "two scores in a row, and labels that are not 0/1")
            )
            yield Check(_is_not_binary(inputs, "label"), message)
    inputs = inputs.with_plain_score()

    for role, column in inputs.by_role.items():
        if column.dtype is None and role != "label":
            yield Check(
                ~_holds_numbers(column),
                f"The {role} column {column.name!r} does not hold numbers. Use an integer, float, "
                "Decimal or Boolean column, or cast it to one.",
            )
        if rules.missing == "raise":
            yield Check(
                inputs.is_missing(role),
                f"The {role} column {column.name!r} has missing values (null or NaN). Fill them, "
                "or leave those rows out with missing='drop'.",
            )
    if rules.pos_label is None and inputs.label.dtype != pl.Boolean:
        yield Check(
            _is_not_binary(inputs, "label"),
            f"The label column {rules.label!r} has other values, and labels must be Boolean or "
            f"0/1. {LABEL_REMEDIES}",
        )
    if inputs.weight is not None:
        yield Check(
            _is_outside(inputs.weight, 0, checks.LARGEST_WEIGHT),
            f"The weight column {rules.weight!r} has a value that is negative or above "
            f"{checks.LARGEST_WEIGHT:g}. Correct or drop those rows.",
        )
    if rules.needs_probabilities:
        if rules.probabilities_for is None:
            user, remedy = f"the default threshold of {DEFAULT_THRESHOLD}", "Pass `threshold`."
        else:
            user, remedy = rules.probabilities_for, "Turn the scores into probabilities first."
        yield Check(
            _is_outside(inputs.score, 0, 1),
            f"The score column {score.name!r} has a value outside [0, 1], so {user} does not "
            f"apply. {remedy}",
        )


def label_checks(inputs: Inputs) -> Iterator[Check]:
    """The faults that only the labels of all rows together can show. These are aggregations."""
    rules = inputs.rules
    if rules.pos_label is not None and inputs.label.dtype != pl.Boolean:
        least, greatest = extreme_negative_labels(inputs)
        yield Check(
            least != greatest,
            f"The label column {rules.label!r} has several values beside {rules.pos_label!r}. With "
            "`pos_label` all other labels must be one value. Correct `pos_label` or the labels, or "
            "make `label` a condition that is true for the positives.",
        )


def score_checks(inputs: Inputs) -> Iterator[Check]:
    """The faults that only all of a model's scores together can show. These are aggregations."""
    if may_be_predictions(inputs):
        message = str(checks.predictions_error(inputs.rules, inputs.score.name))
        yield Check(has_only_binary_scores(inputs), message)


def extreme_negative_labels(inputs: Inputs) -> tuple[pl.Expr, pl.Expr]:
    """The least and the greatest label that is not the positive one."""
    negative = pl.when(~inputs.is_positive & ~inputs.is_missing("label")).then(inputs.label.expr)
    return negative.min(), negative.max()


def may_be_predictions(inputs: Inputs) -> bool:
    """Whether scores of only 0 and 1 could be read in two opposite ways."""
    dtype = inputs.score.dtype
    return checks.may_be_predictions(inputs.rules) and not (dtype and dtype.is_nested())


def has_only_binary_scores(inputs: Inputs) -> pl.Expr:
    """Whether all scores are 0 or 1, or null if there are none."""
    has_scores = (~inputs.is_missing("score")).any()
    return pl.when(has_scores).then(~_is_not_binary(inputs, "score").any())


def _holds_numbers(column: Given) -> pl.Expr:
    dtype = pl.dtype_of(column.expr) if column.dtype is None else column.dtype.to_dtype_expr()
    return dtype.matches(cs.numeric() | cs.by_dtype(pl.Boolean, pl.Null))


def _is_not_binary(inputs: Inputs, role: str) -> pl.Expr:
    column = inputs.by_role[role]
    is_binary = _holds_numbers(column) & ((column.number == 0) | (column.number == 1))
    return ~is_binary & ~inputs.is_missing(role)


def _is_outside(column: Given, low: float, high: float) -> pl.Expr:
    return ~column.number.is_between(low, high) & column.number.is_not_nan()
