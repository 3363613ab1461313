"""Metrics of the order of the scores, as expressions over the count table.

A step of that table is a score that some positive has. `pos` and `neg` are the weight at that
score, and `tp` and `fp` the weight at or above it. A term that comes to 0/0 counts as 0.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from plmetrics.metrics.definition import (
    Formula,
    Influence,
    N,
    P,
    Parameter,
    StepTerm,
    metric,
    number,
)

POS, NEG, TP, FP = pl.col("pos"), pl.col("neg"), pl.col("tp"), pl.col("fp")
VALUE = pl.col("value")
RECALL, FPR, PRECISION = TP / P, FP / N, TP / (TP + FP)
# The weight ranked above a step's score, where a tie counts one half.
POSITIVES_ABOVE, NEGATIVES_ABOVE = TP - POS * 0.5, FP - NEG * 0.5
# A bound is met to within this, so that rounding in a sum of weights cannot decide it.
TOLERANCE = 1e-12

_HAS_POSITIVES, _HAS_BOTH_CLASSES = P > 0, (P > 0) & (N > 0)


def _reduced(
    name: str,
    step: pl.Expr,
    defined: pl.Expr,
    reduce: Literal["sum", "max"] = "sum",
    finish: Callable[[pl.Expr], pl.Expr] = lambda total: total,
) -> Formula:
    """A metric that is one term, finished, and null where it is not `defined`."""
    term = StepTerm(name, step, reduce)
    return Formula(pl.when(defined).then(finish(term.total)), (term,))


def _mean_over_positives(name: str, step: pl.Expr, defined: pl.Expr) -> Formula:
    return _reduced(name, step, defined, finish=lambda total: total / P)


def _best_within(name: str, objective: pl.Expr, bound: pl.Expr, defined: pl.Expr) -> Formula:
    """The greatest objective among the steps that meet a bound, or 0 if none does."""
    return _reduced(name, pl.when(bound).then(objective).otherwise(0.0), defined, "max")


def _share(name: str, example: str) -> Parameter:
    return number(name, "a number from 0 to 1", lambda x: 0 <= x <= 1, example)


def binormal_variance(auc: Any, positives: Any, negatives: Any) -> Any:
    """The variance of a ROC area of that size, for normal scores of equal spread.

    `shared` is close to the correlation between two pairs that have a row in common.
    """
    spread = auc * (1 - auc)
    shared = (4 * spread) ** (1 / 3) / 3
    return spread * (1 + (positives + negatives - 2) * shared) / (positives * negatives)


def _precision_variance(value: Any, positives: Any, _: Any) -> Any:
    """The variance of a rate over the positives, fading to a constant relative error near 0."""
    missed = 1 - value
    return value * missed * (1 - missed * missed * missed) / positives


class PrecisionInfluence(Influence):
    """The influence on a mean of precisions, which few rows at the top of the ranking inflate."""


def _roc_area(low: float) -> Formula:
    """The ROC area stretched over [low, 1]. Influence values are DeLong's placements."""
    span = 1 - low
    # Summing the pairs in the wrong order makes a perfect ranking exactly 1, whatever the weights.
    misordered = POS * (NEGATIVES_ABOVE / N)
    formula = _reduced(
        "misordered", misordered, _HAS_BOTH_CLASSES, finish=lambda total: 1 - span * total / P
    )
    influence = Influence(
        gap=(low + span * (TP - POS) / P - VALUE) / N,
        neg=(low + span * POSITIVES_ABOVE / P - VALUE) / N,
        pos=(1 - span * NEGATIVES_ABOVE / N - VALUE) / P,
        prior=binormal_variance,
    )
    return replace(formula, uncertainty=influence)


@metric("ranking")
def roc_auc() -> Formula:
    """Area under the ROC curve: the chance that a positive outranks a negative, ties half."""
    return _roc_area(0)


@metric("ranking", bounds=(-1, 1))
def gini() -> Formula:
    """The Gini coefficient, `2 * roc_auc - 1`."""
    return _roc_area(-1)


@metric("ranking")
def average_precision() -> Formula:
    """Step-wise area under the precision-recall curve: the mean precision at the positives."""
    formula = _mean_over_positives("precision_area", POS * PRECISION, _HAS_POSITIVES)
    # One more row changes the precision of every positive at or below it. By the derivatives of
    # tp / (tp + fp), a positive raises it by (1 - precision) / (tp + fp), and a negative lowers it
    # by precision / (tp + fp).
    raised = StepTerm("raised", POS / (TP + FP) * (1 - PRECISION))
    # A negative that outweighs the positives around it moves their precision by more than a
    # derivative shows, so a paired test takes the difference to the ranking without that `excess`.
    lowered = StepTerm("lowered", POS / (TP + (FP - pl.col("excess")).clip(0)) * PRECISION)
    influence = PrecisionInfluence(
        gap=-lowered.total / P,
        neg=-lowered.total / P,
        pos=(PRECISION - VALUE + raised.total) / P,
        prior=_precision_variance,
        suffix_sums=(raised, lowered),
    )
    return replace(formula, uncertainty=influence)


@metric("ranking")
def pr_auc() -> Formula:
    """Exact area under the precision-recall curve, interpolated as by Davis and Goadrich (2006)."""
    # At a depth x into a step, precision is (tp_above + rate * x) / (above + x), and tp rises by
    # rate * dx. Over the step, that integrates to
    #     rate * (pos + (tp_above - rate * above) * ln(1 + size / above))
    size, tp_above = POS + NEG, TP - POS
    rate, above = POS / size, tp_above + (FP - NEG)
    log_term = pl.when(above > 0).then((tp_above - above * rate) * (size / above).log1p())
    return _mean_over_positives(
        "interpolated_area", rate * (POS + log_term.otherwise(0.0)), _HAS_POSITIVES
    )


@metric("ranking", parameter=number("prevalence", "between 0 and 1", lambda p: 0 < p < 1, "0.01"))
def average_precision_at_prevalence(prevalence: float) -> Formula:
    """Average precision with the negatives reweighted so that positives have this prevalence."""
    precision = RECALL / (RECALL + FPR * ((1 - prevalence) / prevalence))
    return _mean_over_positives(f"precision_area:{prevalence}", POS * precision, _HAS_BOTH_CLASSES)


@metric(
    "ranking", parameter=number("max_fpr", "above 0 and at most 1", lambda f: 0 < f <= 1, "0.1")
)
def partial_roc_auc(max_fpr: float) -> Formula:
    """ROC area up to a false positive rate, standardised so that chance is 0.5 (McClish 1989)."""
    # A step's positives add a strip to the area, from the curve across to `max_fpr`. Along the tied
    # negatives the curve is a diagonal, so the strip is a triangle and then a rectangle.
    tie_width, rectangle = NEG / N, max_fpr - FPR
    tie_inside = (rectangle + tie_width).clip(0, tie_width)
    triangle = pl.when(tie_width > 0).then(tie_inside * tie_inside / (2 * tie_width)).otherwise(0.0)
    chance = max_fpr**2 / 2
    return _reduced(
        f"partial_area:{max_fpr}",
        POS * (rectangle.clip(0) + triangle),
        _HAS_BOTH_CLASSES,
        finish=lambda area: 0.5 + 0.5 * (area / P - chance) / (max_fpr - chance),
    )


@metric("ranking")
def ks() -> Formula:
    """The Kolmogorov-Smirnov statistic: the largest absolute gap between recall and FPR."""
    # Recall leads by most just after a step, and FPR just before one.
    gap = pl.max_horizontal(RECALL - FPR, (FP - NEG) / N - (TP - POS) / P)
    formula = _reduced("largest_gap", gap, _HAS_BOTH_CLASSES, "max")
    return replace(formula, critical_value=_smirnov_limit)


def _smirnov_limit(chance: float, positives: Any, negatives: Any) -> Any:
    """The critical value of the two-sample test, from the first term of Kolmogorov's series."""
    return (-math.log(chance / 2) / 2 * (1 / positives + 1 / negatives)) ** 0.5


@metric("ranking", parameter=_share("recall", "0.8"))
def precision_at_recall(recall: float) -> Formula:
    """The best precision among the thresholds with at least this recall."""
    return _best_within(
        f"precision_from:{recall}", PRECISION, RECALL.ge(recall - TOLERANCE), _HAS_POSITIVES
    )


@metric("ranking", parameter=_share("precision", "0.9"))
def recall_at_precision(precision: float) -> Formula:
    """The best recall among the thresholds with at least this precision, or 0 if none has."""
    return _best_within(
        f"recall_from:{precision}", RECALL, PRECISION.ge(precision - TOLERANCE), _HAS_POSITIVES
    )


@metric("ranking", parameter=_share("fpr", "0.01"))
def recall_at_fpr(fpr: float) -> Formula:
    """The best recall among the thresholds with at most this false positive rate."""
    return _best_within(f"recall_within:{fpr}", RECALL, FPR.le(fpr + TOLERANCE), _HAS_BOTH_CLASSES)


@metric("ranking", parameter=_share("recall", "0.9"))
def specificity_at_recall(recall: float) -> Formula:
    """The best specificity among the thresholds with at least this recall."""
    # Selecting nothing meets a recall of 0, and is not a step of the table.
    specificity = 1 - FPR if recall > TOLERANCE else pl.lit(1.0)
    return _best_within(
        f"specificity_from:{recall}", specificity, RECALL.ge(recall - TOLERANCE), _HAS_BOTH_CLASSES
    )


@metric("ranking")
def best_f1() -> Formula:
    """The best F1 score over all thresholds."""
    return _reduced("largest_f1", 2 * TP / (TP + FP + P), P + N > 0, "max")


@metric("ranking", "lower")
def equal_error_rate() -> Formula:
    """The rate at which the FPR equals the FNR, on the ROC curve drawn with straight lines."""
    # Along the curve, recall + FPR rises from 0 to 2, and the two error rates meet where it is 1.
    # The share of the positives that comes after that point is the FNR there.
    beyond = ((RECALL + FPR - 1) / (POS / P + NEG / N)).clip(0, 1)
    return _mean_over_positives("missed_at_equal_error", POS * beyond, _HAS_BOTH_CLASSES)
