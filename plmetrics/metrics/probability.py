"""Metrics that read the scores as probabilities."""

import math
import sys
from collections.abc import Callable

import polars as pl

from plmetrics.metrics.definition import (
    Fitted,
    FittedTerm,
    Formula,
    Mean,
    N,
    P,
    Parameter,
    Ratio,
    Row,
    RowTerm,
    metric,
    unlisted,
)
from plmetrics.metrics.threshold import PREVALENCE

MOST_BINS = 10_000

_EPSILON = sys.float_info.epsilon


def mean(name: str, of: Callable[[Row], pl.Expr]) -> Formula:
    """The weighted mean of a quantity over the rows."""
    term = RowTerm(name, of)
    return Formula(term.total / (P + N), (term,), Mean(term))


def logit(probability: pl.Expr) -> pl.Expr:
    """The log odds of a probability, which is clipped as in `log_loss` to keep them finite."""
    clipped = probability.clip(_EPSILON, 1 - _EPSILON)
    return (clipped / (1 - clipped)).log()


def _error(row: Row) -> pl.Expr:
    return row.probability - row.label.cast(pl.Float64)


def _surprise(row: Row) -> pl.Expr:
    likelihood = pl.when(row.label).then(row.probability).otherwise(1 - row.probability)
    return -likelihood.clip(_EPSILON, 1 - _EPSILON).log()


@metric("probability", "lower")
def brier() -> Formula:
    """The Brier score: the mean squared difference between the score and the label."""
    return mean("squared_error", lambda row: _error(row).pow(2))


@metric("probability", "lower", bounds=(0, -math.log(_EPSILON)))
def log_loss() -> Formula:
    """The mean negative log of the probability given to the label, clipped at Float64 epsilon."""
    return mean("surprise", _surprise)


_BINS = Parameter(
    "bins",
    f"a whole number from 1 to {MOST_BINS:,}",
    lambda text: bins if 1 <= (bins := int(text)) <= MOST_BINS else None,
    example="20",
    default="10",
)


@metric("probability", "lower", parameter=_BINS)
def ece(bins: int) -> Formula:
    """Expected calibration error: the mean gap of score and prevalence over equal-width bins."""
    term = RowTerm(f"binned_error:{bins}", _error, bins)
    # Chance leaves larger gaps in bins of fewer rows.
    return Formula(term.total / (P + N), (term,), depends_on_size=True)


MEAN_SCORE = unlisted("mean_score", "probability", mean("score_sum", lambda row: row.probability))


@metric("probability", "neither", bounds=(0, math.inf), ideal=1)
def observed_to_expected() -> Formula:
    """The positives over the sum of the scores. Above 1, the scores are too low on the whole."""
    (expected,) = MEAN_SCORE.formula.terms
    value = pl.when(expected.total > 0).then(P / expected.total)
    return Formula(value, (expected,), Ratio(PREVALENCE, MEAN_SCORE))


@metric("probability", "neither", bounds=(-math.inf, math.inf), ideal=1)
def calibration_slope() -> Formula:
    """The slope of a logistic regression of the label on the score's logit (Cox 1958)."""
    slope = FittedTerm("fitted_slope", "slope")
    return Formula(slope.total, (slope,), Fitted(slope))


@metric("probability", "neither", bounds=(-math.inf, math.inf), ideal=0)
def calibration_intercept() -> Formula:
    """The intercept of a logistic regression of the label, with the score's logit as an offset."""
    intercept = FittedTerm("fitted_intercept", "intercept")
    return Formula(intercept.total, (intercept,), Fitted(intercept))
