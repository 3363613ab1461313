"""The stages that give a curve, as a column `point` of structs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from plmetrics.metrics.definition import N, P, parse_metrics
from plmetrics.metrics.ranking import FP, TP
from plmetrics.native.checks import Check, passes
from plmetrics.native.counts import (
    NEGATIVES,
    POSITIVES,
    class_totals,
    distinct,
    preceded_by,
    sorted_classes,
    weight_down_to,
)
from plmetrics.native.rows import Scored
from plmetrics.native.stages import Stage

THRESHOLD = pl.col("threshold")
_CELLS = ("tp", "fp", "fn", "tn")
_RATES = parse_metrics(["recall", "fpr", "precision"])
# Keeps a point that ends a stretch exactly from entering the next one by rounding.
_ROUNDING = 1e-9
# Beyond every Int64 and UInt64, and within Int128.
_FAR_INTEGER = 2**126


def curve_at_scores(rows: Scored, max_points: int | None = None) -> list[Stage]:
    """A point at each distinct score, after an origin at which nothing is selected."""
    every_score = POSITIVES.append(NEGATIVES).sort(descending=rows.descending)
    threshold = THRESHOLD.cast(pl.Float64)
    # Adding 0 would be optimised away, so this is how -0.0 becomes 0.0.
    threshold = pl.when(threshold == 0).then(0.0).otherwise(threshold)
    merged = Check(
        threshold == threshold.shift(),
        "Different scores become the same Float64 threshold. Subtract an offset from the score "
        "column, or use its rank.",
    )
    # No threshold selects nothing where a score is infinite, so that origin's is null.
    beyond = math.inf if rows.descending else -math.inf
    origin = pl.when(threshold.first().ne_missing(beyond)).then(beyond)
    with_origin = {
        "threshold": preceded_by(origin, threshold.filter(passes([merged]))),
        "tp": preceded_by(0.0, TP),
        "fp": preceded_by(0.0, FP),
    }
    stages = [
        sorted_classes(rows),
        Stage({"threshold": every_score}),
        Stage({"threshold": distinct(THRESHOLD)}),
        Stage(_selected(rows, THRESHOLD), class_totals(rows)),
        Stage(with_origin),
    ]
    if max_points is not None:
        stages.append(Stage({"is_kept": _starts_a_stretch(max_points)}))
        stages.append(Stage({name: pl.col(name).filter("is_kept") for name in with_origin}))
    return stages + _points(rows)


def curve_at_thresholds(
    rows: Scored, dtype: pl.DataType, ascending: Sequence[float]
) -> list[Stage]:
    """A point at each of some thresholds, with the strictest first. `dtype` is the score's."""
    thresholds = ascending[::-1] if rows.descending else ascending
    shown = pl.Series([float(threshold) for threshold in thresholds])
    # The scores and the edges among them are compared in one dtype, by the rule of `is_selected`.
    if dtype.is_float() or dtype.is_decimal():
        edges = shown.cast(dtype if dtype.is_float() else pl.Float64)
    else:
        rounded = math.ceil if rows.descending else math.floor
        near = (min(max(threshold, -_FAR_INTEGER), _FAR_INTEGER) for threshold in thresholds)
        edges = pl.Series([rounded(threshold) for threshold in near], dtype=pl.Int128)
    return [
        sorted_classes(replace(rows, score=rows.score.cast(edges.dtype))),
        Stage({"threshold": pl.lit(edges)}),
        Stage(_selected(rows, THRESHOLD) | {"threshold": pl.lit(shown)}, class_totals(rows)),
        *_points(rows),
    ]


def _selected(rows: Scored, thresholds: pl.Expr) -> dict[str, pl.Expr]:
    return {
        "tp": weight_down_to(thresholds, rows, "positives"),
        "fp": weight_down_to(thresholds, rows, "negatives"),
    }


def _points(rows: Scored) -> list[Stage]:
    count = pl.Int64 if rows.weight is None else pl.Float64
    cells = [pl.col(name).cast(count).alias(name) for name in _CELLS]
    rates = [metric.value for metric in _RATES]
    return [
        Stage({"fn": P - TP, "tn": N - FP}),
        Stage({"point": pl.struct(THRESHOLD.alias("threshold"), *cells, *rates)}),
    ]


def _starts_a_stretch(max_points: int) -> pl.Expr:
    """Mark the points that thinning keeps. `counts/thinning.py` explains the stretches."""
    steps, inner = TP.len() - 1, max_points - 2
    depth = (steps * ((TP + FP) / (P + N))).log1p() / steps.log1p()
    recall, fpr = (TP / P).fill_nan(depth), (FP / N).fill_nan(depth)
    length = (recall + fpr + 2 * depth) / 4
    stretch = (
        pl.when(TP + FP == 0)
        .then(0)
        .when((TP == P) & (FP == N))
        .then(max_points)
        .otherwise((length * inner - _ROUNDING).ceil().clip(min(inner, 1)))
    )
    return stretch.ne_missing(stretch.shift()) | (steps < max_points)
