"""Choosing a few points that keep the shape of both the ROC and the precision-recall curve."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import CELLS, without_weightless
from plmetrics.counts.points import Places, first_of_sections
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import Array, Bools, Floats

# Keeps a point that ends a section exactly from entering the next one by rounding.
_ROUNDING = 1e-9


def thinned_curves(
    block: Block, max_points: int, *, summed: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """Yield at most `max_points` points of each curve."""
    sections = partial(_equal_sections, max_points=max_points)
    return first_of_sections(without_weightless(block), sections, summed=summed)


def _equal_sections(places: Places, totals: Columns, max_points: int) -> Array:
    """Number the sections of a curve, so that the first points of all are at most `max_points`.

    The origin and the last point each have a section to themselves, and the others are equally
    long. On a curve that is short enough already, each point is a section.
    """
    positives, negatives, steps = (totals[name][places.group] for name in ("P", "N", "steps"))
    is_short = steps < max_points
    if is_short.all():
        return places.index
    inner = max_points - 2
    length = _length_so_far(places.tp, places.fp, positives, negatives, steps)
    section = np.ceil(length * inner - _ROUNDING).clip(min(inner, 1), None)
    section[(places.tp == positives) & (places.fp == negatives)] = max_points
    section[places.tp + places.fp == 0] = 0
    return np.where(is_short, places.index, section)


def landmarks(curve: pl.DataFrame, max_points: int) -> Bools:
    """Mark at most `max_points` rows of the table of one curve, with its first and its last."""
    tp, fp, fn, tn = (curve[name].cast(pl.Float64).to_numpy() for name in CELLS)
    places = Places(np.zeros(curve.height, np.intp), np.arange(curve.height), tp, fp)
    totals = {"P": (tp + fn)[-1:], "N": (fp + tn)[-1:], "steps": np.array([curve.height - 1.0])}
    section = _equal_sections(places, totals, max_points).copy()
    # A curve at given thresholds may start and end anywhere.
    section[0], section[-1] = 0, max_points
    section[1:-1] = section[1:-1].clip(None, max_points - 2)
    return np.diff(section, prepend=-1).astype(np.bool_)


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
