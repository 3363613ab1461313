"""Choosing a few points that keep the shape of both the ROC and the precision-recall curve."""

import numpy as np
import polars as pl

from plmetrics.counts.curve import CELLS, Points
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import Array, Bools, Floats

# Keeps a point that ends a stretch exactly from entering the next one by rounding.
_ROUNDING = 1e-9


def equal_stretches(points: Points, totals: Columns, max_points: int) -> Array:
    """Number the stretches of a curve, so that the first points of all are at most `max_points`.

    The origin and the last point each have a stretch to themselves, and the others are equally
    long. On a curve that is short enough already, each point is a stretch.
    """
    positives, negatives, steps = (totals[name][points.group] for name in ("P", "N", "steps"))
    inner = max_points - 2
    length = _length_so_far(points.tp, points.fp, positives, negatives, steps)
    stretch = np.ceil(length * inner - _ROUNDING).clip(min(inner, 1), None)
    stretch[(points.tp == positives) & (points.fp == negatives)] = max_points
    stretch[points.tp + points.fp == 0] = 0
    return np.where(steps < max_points, points.index, stretch)


def landmarks(curve: pl.DataFrame, max_points: int) -> Bools:
    """Mark at most `max_points` rows of the table of one curve, with its first and its last."""
    tp, fp, fn, tn = (curve[name].cast(pl.Float64).to_numpy() for name in CELLS)
    points = Points(np.zeros(curve.height, np.intp), np.arange(curve.height), tp, fp)
    totals = {"P": (tp + fn)[-1:], "N": (fp + tn)[-1:], "steps": np.array([curve.height - 1.0])}
    stretch = equal_stretches(points, totals, max_points)
    # A curve at given thresholds may start and end anywhere.
    stretch[0], stretch[-1] = 0, max_points
    stretch[1:-1] = stretch[1:-1].clip(None, max_points - 2)
    return np.append(True, stretch[1:] != stretch[:-1])


def _length_so_far(
    tp: Floats, fp: Floats, positives: Floats, negatives: Floats, steps: Floats
) -> Floats:
    """How far along its curve a point is, from 0 to 1.

    Length counts the change in recall, in FPR, and in the logarithm of the weight selected, which
    bounds the change in precision. So no axis of either curve moves far unseen.
    """
    with np.errstate(invalid="ignore"):
        depth = np.log1p(steps * ((tp + fp) / (positives + negatives))) / np.log1p(steps)
        recall = np.where(positives > 0, tp / positives, depth)
        fpr = np.where(negatives > 0, fp / negatives, depth)
    length: Floats = (recall + fpr + 2 * depth) / 4
    return length
