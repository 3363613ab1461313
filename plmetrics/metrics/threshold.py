"""Metrics of the confusion matrix at one threshold."""

import math
from collections.abc import Iterable
from functools import reduce
from operator import add

import polars as pl

from plmetrics.metrics.definition import (
    CLASSES,
    Formula,
    Mean,
    Metric,
    Rate,
    Row,
    RowTerm,
    metric,
    number,
    ratio_of,
    terms_of,
    unlisted,
)

TP = RowTerm("tp", lambda row: row.label & row.selected)
FP = RowTerm("fp", lambda row: ~row.label & row.selected)
FN = RowTerm("fn", lambda row: row.label & ~row.selected)
TN = RowTerm("tn", lambda row: ~row.label & ~row.selected)
CELLS = (TP, FP, FN, TN)


def _total(cells: tuple[RowTerm, ...]) -> pl.Expr:
    return reduce(add, (cell.total for cell in cells))


def rate(hits: tuple[RowTerm, ...], misses: tuple[RowTerm, ...]) -> Formula:
    """The share of some cells of the confusion matrix among those and others."""
    hit, missed = _total(hits), _total(misses)
    return Formula(hit / (hit + missed), hits + misses, Rate(hits, misses))


def _count(cell: RowTerm) -> Formula:
    others = tuple(other for other in CELLS if other is not cell)
    return Formula(cell.total, (cell,), Rate((cell,), others, count=True))


def _shares() -> list[pl.Expr]:
    """The cells as shares of their total, so that products of them cannot overflow."""
    return [cell.total / _total(CELLS) for cell in CELLS]


@metric("threshold", bounds=(0, None))
def tp() -> Formula:
    """True positives: the positives that are selected."""
    return _count(TP)


@metric("threshold", "lower", bounds=(0, None))
def fp() -> Formula:
    """False positives: the negatives that are selected."""
    return _count(FP)


@metric("threshold", "lower", bounds=(0, None))
def fn() -> Formula:
    """False negatives: the positives that are not selected."""
    return _count(FN)


@metric("threshold", bounds=(0, None))
def tn() -> Formula:
    """True negatives: the negatives that are not selected."""
    return _count(TN)


@metric("threshold")
def accuracy() -> Formula:
    """The share of rows that are classed correctly."""
    return rate((TP, TN), (FP, FN))


@metric("threshold")
def balanced_accuracy() -> Formula:
    """The mean of recall and specificity."""
    return Formula((recall().value + specificity().value) / 2, CELLS)


@metric("threshold")
def precision() -> Formula:
    """The share of selected rows that are positive."""
    return rate((TP,), (FP,))


@metric("threshold")
def recall() -> Formula:
    """The share of positives that are selected: sensitivity, or the true positive rate."""
    return rate((TP,), (FN,))


@metric("threshold")
def specificity() -> Formula:
    """The share of negatives that are not selected."""
    return rate((TN,), (FP,))


@metric("threshold", "lower")
def fpr() -> Formula:
    """The false positive rate: the share of negatives that are selected."""
    return rate((FP,), (TN,))


@metric("threshold", "lower")
def fnr() -> Formula:
    """The false negative rate: the share of positives that are not selected."""
    return rate((FN,), (TP,))


@metric("threshold")
def npv() -> Formula:
    """The negative predictive value: the share of unselected rows that are negative."""
    return rate((TN,), (FN,))


@metric("threshold", "neither")
def selection_rate() -> Formula:
    """The share of rows that are selected."""
    return rate((TP, FP), (FN, TN))


@metric("threshold")
def f1() -> Formula:
    """The harmonic mean of precision and recall."""
    return f_beta(1)


def _has_usable_square(beta: float) -> bool:
    return beta > 0 and 0 < beta * beta < math.inf


@metric("threshold", parameter=number("beta", "above 0", _has_usable_square, "2"))
def f_beta(beta: float) -> Formula:
    """The F-score in which recall counts `beta` times as much as precision."""
    found = (1 + beta**2) * TP.total
    return Formula(found / (found + beta**2 * FN.total + FP.total), (TP, FP, FN))


@metric("threshold", bounds=(-1, 1))
def mcc() -> Formula:
    """The Matthews correlation between the label and the selection."""
    tp, fp, fn, tn = _shares()
    spread = ((tp + fp) * (tn + fn)) * ((tp + fn) * (tn + fp))
    return Formula((tp * tn - fp * fn) / spread.sqrt(), CELLS)


@metric("threshold", bounds=(-1, 1))
def cohen_kappa() -> Formula:
    """Cohen's kappa: the agreement of label and selection beyond what chance gives."""
    tp, fp, fn, tn = _shares()
    return Formula(2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)), CELLS)


@metric("threshold")
def jaccard() -> Formula:
    """The share of true positives among the rows that are positive or selected."""
    return rate((TP,), (FP, FN))


@metric("threshold", bounds=(-1, 1))
def informedness() -> Formula:
    """Youden's J: recall plus specificity, less one."""
    return Formula(recall().value - fpr().value, CELLS)


@metric("threshold", bounds=(0, math.inf))
def lift() -> Formula:
    """Precision over prevalence: how many times as often a selected row is positive."""
    prevalence = _total((TP, FN)) / _total(CELLS)
    uncertainty = ratio_of("threshold", recall=recall(), selection_rate=selection_rate())
    return Formula(precision().value / prevalence, CELLS, uncertainty)


@metric("threshold", bounds=(0, math.inf))
def lr_positive() -> Formula:
    """The positive likelihood ratio: recall over the false positive rate."""
    value = pl.when(FP.total > 0).then(recall().value / fpr().value)
    return Formula(value, CELLS, ratio_of("threshold", recall=recall(), fpr=fpr()))


@metric("threshold", "lower", bounds=(0, math.inf))
def lr_negative() -> Formula:
    """The negative likelihood ratio: the false negative rate over specificity."""
    value = pl.when(TN.total > 0).then(fnr().value / specificity().value)
    return Formula(value, CELLS, ratio_of("threshold", fnr=fnr(), specificity=specificity()))


def _benefit(row: Row) -> pl.Expr:
    """A true positive gains 1, and a false positive loses the odds of the threshold."""
    has_odds = row.cutoff.is_between(0, 1, closed="left")
    gain = pl.when(row.label).then(1.0).otherwise(-row.cutoff / (1 - row.cutoff))
    return pl.when(~has_odds).then(math.nan).otherwise(gain * row.selected)


@metric("threshold", bounds=(-math.inf, 1))
def net_benefit() -> Formula:
    """True positives less false ones at the threshold's odds, per row (Vickers and Elkin 2006)."""
    benefit = RowTerm("benefit", _benefit)
    return Formula(benefit.total / _total(CELLS), (*CELLS, benefit), Mean(benefit))


def terms_from_cells(metrics: Iterable[Metric], cutoff: pl.Expr) -> list[pl.Expr]:
    """The columns that threshold metrics read beside `tp`, `fp`, `fn` and `tn`, made from those.

    This is how a row of a curve gives a metric. `cutoff` is the row's threshold as the chance of
    a positive: `1 - threshold` where lower scores are positive.
    """
    yes, no, unread = pl.lit(value=True), pl.lit(value=False), pl.lit(None)
    row_of_cell = {
        TP: Row(yes, unread, yes, cutoff),
        FP: Row(no, unread, yes, cutoff),
        FN: Row(yes, unread, no, cutoff),
        TN: Row(no, unread, no, cutoff),
    }
    return [
        reduce(add, (cell.total * term.of(row) for cell, row in row_of_cell.items())).alias(
            term.name
        )
        for term in terms_of(metrics, RowTerm)
        if term not in CELLS
    ]


PREVALENCE = unlisted("prevalence", "label", rate(CLASSES[:1], CLASSES[1:]))
FAVORABLE_RATES = {
    "selected": unlisted("favorable_rate", "threshold", selection_rate()),
    "unselected": unlisted("favorable_rate", "threshold", rate((FN, TN), (TP, FP))),
}
