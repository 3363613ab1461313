"""Slow, plain definitions of the metrics, which share nothing with the package."""

import math
import sys
from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np

EPSILON = sys.float_info.epsilon
# A bound on a rate is met to within this.
TOLERANCE = 1e-12
ALIASES = {
    "sensitivity": "recall",
    "tpr": "recall",
    "tnr": "specificity",
    "ppv": "precision",
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "auprc": "average_precision",
    "aucpr": "average_precision",
}


def reference(asked, y, s, w=None, threshold=0.5):
    """A metric's value for labels, scores and weights, or None where it is undefined."""
    w = [1] * len(y) if w is None else w
    name, _, parameter = asked.partition(":")
    name = ALIASES.get(name, name)
    rows = [row for row in zip(y, s, w, strict=True) if row[2] > 0]
    if name in (of_scores := _probability_metrics(rows, parameter)):
        return of_scores[name]()
    if name in (of_cells := _threshold_metrics(*cells(y, s, w, threshold), threshold, parameter)):
        return of_cells[name]()
    return _ranking_metric(name, parameter, rows)


def ratio(top, bottom):
    return top / bottom if bottom and top is not None else None


def cells(y, s, w, threshold):
    """The weights tp, fp, fn and tn."""

    def weight_of(is_positive, is_selected):
        return math.fsum(
            weight
            for label, score, weight in zip(y, s, w, strict=True)
            if label == is_positive and (score >= threshold) == is_selected
        )

    return weight_of(1, True), weight_of(0, True), weight_of(1, False), weight_of(0, False)


def points(y, s, w):
    """The (tp, fp) at each threshold, after (0, 0)."""
    scores = {score for score, weight in zip(s, w, strict=True) if weight > 0}
    return [(0, 0)] + [cells(y, s, w, score)[:2] for score in sorted(scores, reverse=True)]


def pair_auc(positives, negatives):
    """The weighted share of correctly ordered pairs of (score, weight)."""
    pairs = [
        (positive_weight * negative_weight, (positive > negative) + (positive == negative) / 2)
        for positive, positive_weight in positives
        for negative, negative_weight in negatives
    ]
    return ratio(sum(weight * won for weight, won in pairs), sum(weight for weight, _ in pairs))


def delong(y, *scores):
    """DeLong's covariance matrix, from the table of all pairs."""
    y = np.asarray(y) == 1
    tables = [(np.sign(np.subtract.outer(s[y], s[~y])) + 1) / 2 for s in map(np.asarray, scores)]
    by_positive, by_negative = ([table.mean(axis) for table in tables] for axis in (1, 0))
    return np.atleast_2d(np.cov(by_positive) / y.sum() + np.cov(by_negative) / (~y).sum())


def _threshold_metrics(tp, fp, fn, tn, threshold, parameter):
    total, positives, negatives = tp + fp + fn + tn, tp + fn, tn + fp
    chance = ratio((tp + fp) * positives + (tn + fn) * negatives, total * total)

    def f_score(beta):
        return ratio((1 + beta**2) * tp, beta**2 * positives + tp + fp)

    def net_benefit():
        return ratio(tp - fp * threshold / (1 - threshold), total) if 0 <= threshold < 1 else None

    return {
        "tp": lambda: tp,
        "fp": lambda: fp,
        "fn": lambda: fn,
        "tn": lambda: tn,
        "accuracy": lambda: ratio(tp + tn, total),
        "balanced_accuracy": lambda: ratio(
            tp * negatives + tn * positives, 2 * positives * negatives
        ),
        "precision": lambda: ratio(tp, tp + fp),
        "recall": lambda: ratio(tp, positives),
        "specificity": lambda: ratio(tn, negatives),
        "fpr": lambda: ratio(fp, negatives),
        "fnr": lambda: ratio(fn, positives),
        "npv": lambda: ratio(tn, tn + fn),
        "selection_rate": lambda: ratio(tp + fp, total),
        "f1": lambda: f_score(1),
        "f_beta": lambda: f_score(float(parameter)),
        "mcc": lambda: ratio(
            tp * tn - fp * fn, math.sqrt((tp + fp) * positives * negatives * (tn + fn))
        ),
        "cohen_kappa": lambda: ratio((tp + tn) / total - chance, 1 - chance) if total else None,
        "jaccard": lambda: ratio(tp, tp + fp + fn),
        "informedness": lambda: ratio(tp * tn - fp * fn, positives * negatives),
        "lift": lambda: ratio(tp * total, (tp + fp) * positives),
        "lr_positive": lambda: ratio(tp * negatives, fp * positives),
        "lr_negative": lambda: ratio(fn * negatives, tn * positives),
        "net_benefit": net_benefit,
    }


def _probability_metrics(rows, parameter):
    def total(value):
        return math.fsum(weight * value(label, score) for label, score, weight in rows)

    def mean(value):
        return ratio(total(value), total(lambda label, score: 1))

    def ece(bins):
        edges, errors = [float(Fraction(index, bins)) for index in range(1, bins)], {}
        for label, score, weight in rows:
            index = sum(score >= edge for edge in edges)
            errors[index] = errors.get(index, 0) + weight * (score - label)
        return ratio(sum(map(abs, errors.values())), total(lambda label, score: 1))

    return {
        "brier": lambda: mean(lambda label, score: (score - label) ** 2),
        "log_loss": lambda: mean(
            lambda label, score: -math.log(_clipped(score if label else 1 - score))
        ),
        "ece": lambda: ece(int(parameter or 10)),
        "observed_to_expected": lambda: ratio(
            total(lambda label, score: label), total(lambda label, score: score)
        ),
        "calibration_intercept": lambda: _calibration_fit(rows, free_slope=False),
        "calibration_slope": lambda: _calibration_fit(rows, free_slope=True),
    }


def _clipped(probability):
    return min(max(probability, EPSILON), 1 - EPSILON)


def _calibration_fit(rows, free_slope):
    """The intercept at a slope of 1, or the best slope: where the likelihood's gradient is 0."""
    from scipy.optimize import brentq
    from scipy.special import expit

    if {label for label, _, _ in rows} != {0, 1}:
        return None
    label, score, weight = np.array(rows, float).T
    clipped = score.clip(EPSILON, 1 - EPSILON)
    logit, is_positive = np.log(clipped / (1 - clipped)), label == 1

    def root(falling):
        reach = 1.0
        while not falling(-reach) >= 0 >= falling(reach):
            reach *= 4
        return brentq(falling, -reach, reach, xtol=1e-14, maxiter=1000)

    def gradient(log_odds, by=1.0):
        # A residual of nearly 1 is summed as 1 and a small rest, which would else be rounded away.
        mistakes, rest = label - (log_odds > 0), expit(-abs(log_odds))
        parts = np.concatenate(
            [weight * by * mistakes, weight * by * np.where(log_odds > 0, rest, -rest)]
        )
        return math.fsum(parts)

    def best_intercept(offset):
        return root(lambda intercept: gradient(intercept + offset))

    if not free_slope:
        return best_intercept(logit)
    low = max(logit[is_positive].min(), logit[~is_positive].min())
    high = min(logit[is_positive].max(), logit[~is_positive].max())
    if logit[is_positive].min() >= logit[~is_positive].max():
        return None
    if logit[~is_positive].min() >= logit[is_positive].max():
        return None
    logit = logit - (low + high) / 2
    return root(lambda slope: gradient(best_intercept(slope * logit) + slope * logit, logit))


def _ranking_metric(name, parameter, rows):
    curve = points(*zip(*rows, strict=True)) if rows else [(0, 0)]
    positives, negatives = curve[-1]
    if name == "best_f1":
        return max((2 * tp / (tp + fp + positives) for tp, fp in curve[1:]), default=None)
    if name.endswith("_at_top"):
        return _at_top(name, parameter, curve)
    if not positives:
        return None
    bound = float(parameter) if parameter else None
    precisions = [(tp / positives, tp / (tp + fp)) for tp, fp in curve[1:]]
    if name == "average_precision":
        return _average_precision(curve)
    if name == "pr_auc":
        return _interpolated_area(curve)
    if name == "ndcg":
        return _ndcg(int(bound), curve)
    if name == "precision_at_recall":
        return max(precision for recall, precision in precisions if recall >= bound - TOLERANCE)
    if name == "recall_at_precision":
        met = (recall for recall, precision in precisions if precision >= bound - TOLERANCE)
        return max(met, default=0)
    if not negatives:
        return None

    roc = [(fp / negatives, tp / positives) for tp, fp in curve]
    if name in ("roc_auc", "gini"):
        classes = ([row[1:] for row in rows if row[0] == label] for label in (1, 0))
        auc = pair_auc(*classes)
        return auc if name == "roc_auc" else 2 * auc - 1
    if name == "ks":
        return max(abs(recall - fpr) for fpr, recall in roc)
    if name == "recall_at_fpr":
        return max(recall for fpr, recall in roc if fpr <= bound + TOLERANCE)
    if name == "specificity_at_recall":
        return max(1 - fpr for fpr, recall in roc if recall >= bound - TOLERANCE)
    if name == "equal_error_rate":
        excess_of_fpr = [fpr - (1 - recall) for fpr, recall in roc]
        return np.interp(0, excess_of_fpr, [fpr for fpr, _ in roc])
    if name == "average_precision_at_prevalence":
        return _average_precision([(bound * recall, (1 - bound) * fpr) for fpr, recall in roc])
    assert name == "partial_roc_auc", f"{name} needs a reference in oracles.py"
    return _partial_area(bound, roc)


def _at_top(name, parameter, curve):
    positives, total = curve[-1][0], sum(curve[-1])
    k = min(total * float(parameter[:-1]) / 100 if "%" in parameter else float(parameter), total)
    found = np.interp(k, [tp + fp for tp, fp in curve], [tp for tp, _ in curve])
    if name == "lift_at_top":
        return ratio(found * total, k * positives)
    return ratio(found, k if name == "precision_at_top" else positives)


def _average_precision(curve):
    gains = ((tp - earlier) * tp / (tp + fp) for (earlier, _), (tp, fp) in pairwise(curve))
    return sum(gains) / curve[-1][0]


@cache
def _quadrature():
    return np.polynomial.legendre.leggauss(200)


def _interpolated_area(curve):
    """The area under precision, with tp and fp linear between points, by Gaussian quadrature."""
    nodes, weights = _quadrature()
    along, area = (nodes + 1) / 2, 0
    for (first_tp, first_fp), (last_tp, last_fp) in pairwise(curve):
        tp, fp = first_tp + along * (last_tp - first_tp), first_fp + along * (last_fp - first_fp)
        area += (last_tp - first_tp) * np.dot(weights / 2, tp / (tp + fp))
    return area / curve[-1][0]


def _partial_area(max_fpr, roc):
    area = 0
    for (left, bottom), (right, top) in pairwise(roc):
        width = min(right, max_fpr) - left
        if width > 0:
            area += width * (bottom + (top - bottom) * width / (right - left) / 2)
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def _ndcg(k, curve):
    """Place by place: the positives in each are read off the curve, drawn with straight lines."""
    places = np.arange(min(k, math.ceil(sum(curve[-1]))) + 1)
    found = np.interp(places, [tp + fp for tp, fp in curve], [tp for tp, _ in curve])
    ideal, discounts = np.minimum(places, curve[-1][0]), 1 / np.log2(places[1:] + 1)
    return np.diff(found) @ discounts / (np.diff(ideal) @ discounts)
