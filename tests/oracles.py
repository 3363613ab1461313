"""Slow, plain definitions of the metrics, which share nothing with the package."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np


def ratio(top, bottom):
    return top / bottom if bottom else None


def cells(y, s, w, threshold):
    def weight(label, selected):
        return math.fsum(
            c
            for a, b, c in zip(y, s, w, strict=True)
            if (a == label) and (b >= threshold) == selected
        )

    return weight(1, True), weight(0, True), weight(1, False), weight(0, False)


def points(y, s, w):
    """The (tp, fp) at each threshold, after (0, 0)."""
    thresholds = sorted({b for b, c in zip(s, w, strict=True) if c > 0}, reverse=True)
    return [(0, 0)] + [cells(y, s, w, threshold)[:2] for threshold in thresholds]


def pair_auc(positives, negatives):
    """The weighted share of correctly ordered pairs of (score, weight)."""
    pairs = [(u * v, (a > b) + (a == b) / 2) for a, u in positives for b, v in negatives]
    return ratio(sum(w * won for w, won in pairs), sum(w for w, _ in pairs))


def delong(y, *scores):
    """DeLong's covariance matrix, from the table of all pairs."""
    y = np.asarray(y) == 1
    tables = [(np.sign(np.subtract.outer(s[y], s[~y])) + 1) / 2 for s in map(np.asarray, scores)]
    by_positive, by_negative = ([table.mean(axis) for table in tables] for axis in (1, 0))
    return np.atleast_2d(np.cov(by_positive) / y.sum() + np.cov(by_negative) / (~y).sum())


def _ranking(name, x, y, s, w):
    curve = points(y, s, w)
    P, N = curve[-1]
    steps = list(pairwise(curve))
    if name == "best_f1":
        return max((2 * tp / (tp + fp + P) for tp, fp in curve[1:]), default=None)
    if name.endswith("_at_top"):
        k = min((P + N) * float(x[:-1]) / 100 if x.endswith("%") else float(x), P + N)
        found = np.interp(k, [tp + fp for tp, fp in curve], [tp for tp, _ in curve])
        return ratio(found, k if name == "precision_at_top" else P)
    x = x and float(x)
    if not P:
        return None
    if name == "average_precision":
        return sum((tp - tp0) * tp / (tp + fp) for (tp0, _), (tp, fp) in steps) / P
    if name == "pr_auc":
        nodes, weights = np.polynomial.legendre.leggauss(200)
        t = (nodes + 1) / 2
        return (
            sum(
                (d - a) * np.dot(weights / 2, (a + t * (d - a)) / (a + b + t * (d + e - a - b)))
                for (a, b), (d, e) in steps
            )
            / P
        )
    if name == "precision_at_recall":
        return max(tp / (tp + fp) for tp, fp in curve[1:] if tp / P >= x - 1e-12)
    if name == "recall_at_precision":
        return max((tp / P for tp, fp in curve[1:] if tp / (tp + fp) >= x - 1e-12), default=0)
    if not N:
        return None
    if name in ("roc_auc", "gini"):
        rows = list(zip(y, s, w, strict=True))
        auc = pair_auc(*([(b, c) for a, b, c in rows if a == label] for label in (1, 0)))
        return auc if name == "roc_auc" else 2 * auc - 1
    if name == "ks":
        return max(abs(tp / P - fp / N) for tp, fp in curve)
    if name == "recall_at_fpr":
        return max(tp / P for tp, fp in curve if fp / N <= x + 1e-12)
    if name == "average_precision_at_prevalence":
        factor = P * (1 - x) / (x * N)
        return _ranking(
            "average_precision",
            "",
            y,
            s,
            [c if a else c * factor for a, c in zip(y, w, strict=True)],
        )
    assert name == "partial_roc_auc", f"{name} needs a reference in oracles.py"
    area = 0
    for (a, b), (d, e) in steps:
        if e > b and (width := min(e, x * N) - b) > 0:
            area += width * (a + (d - a) * width / (e - b) / 2) / (P * N)
    return (1 + (area - x * x / 2) / (x - x * x / 2)) / 2


def reference(asked, y, s, w=None, threshold=0.5):
    """A metric's value, or None where it is undefined."""
    w = [1] * len(y) if w is None else w
    name, _, x = asked.partition(":")
    tp, fp, fn, tn = cells(y, s, w, threshold)
    total, rows = tp + fp + fn + tn, list(zip(y, s, w, strict=True))
    if name == "ece":
        bins = {}
        for a, b, c in rows:
            index = sum(b >= float(Fraction(i, int(x))) for i in range(1, int(x)))
            bins[index] = bins.get(index, 0) + c * (b - a)
        return ratio(sum(map(abs, bins.values())), total)
    chance = ratio((tp + fp) * (tp + fn) + (tn + fn) * (tn + fp), total * total)
    beta = float(x) if name == "f_beta" else 1
    eps = np.finfo(float).eps
    formulas = {
        "tp": lambda: tp,
        "fp": lambda: fp,
        "fn": lambda: fn,
        "tn": lambda: tn,
        "accuracy": lambda: ratio(tp + tn, total),
        "balanced_accuracy": lambda: ratio(
            tp * (tn + fp) + tn * (tp + fn), 2 * (tp + fn) * (tn + fp)
        ),
        "precision": lambda: ratio(tp, tp + fp),
        "recall": lambda: ratio(tp, tp + fn),
        "specificity": lambda: ratio(tn, tn + fp),
        "fpr": lambda: ratio(fp, tn + fp),
        "fnr": lambda: ratio(fn, tp + fn),
        "npv": lambda: ratio(tn, tn + fn),
        "selection_rate": lambda: ratio(tp + fp, total),
        "f1": lambda: ratio(2 * tp, 2 * tp + fp + fn),
        "f_beta": lambda: ratio((1 + beta**2) * tp, beta**2 * (tp + fn) + tp + fp),
        "mcc": lambda: ratio(
            tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        ),
        "cohen_kappa": lambda: ratio((tp + tn) / total - chance, 1 - chance) if total else None,
        "jaccard": lambda: ratio(tp, tp + fp + fn),
        "brier": lambda: ratio(sum(c * (b - a) ** 2 for a, b, c in rows), total),
        "log_loss": lambda: ratio(
            -sum(c * math.log(min(max(b if a else 1 - b, eps), 1 - eps)) for a, b, c in rows), total
        ),
    }
    return formulas[name]() if name in formulas else _ranking(name, x, y, s, w)
