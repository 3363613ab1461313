"""Charts with a line for each model and a panel for each segment."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from plmetrics.counts.curve import curve_schema, landmarks
from plmetrics.inputs.values import column
from plmetrics.plot.figure import Chart, Figure, bounds, guide, number
from plmetrics.plot.results import collected, keys_of
from plmetrics.tables.running import Table

# A curve gets about a point for each pixel of its panel, and fewer in a crowded chart.
MOST_POINTS = 400
_POINTS_PER_CHART = 8000
_CURVE = list(curve_schema(weighted=False))
_COUNT = ",.2~f"


def roc(table: Table, *, max_segments: int = 12) -> Chart:
    """Draw ROC curves from the table of `plm.curves`, with the diagonal of a random model.

    Args:
        max_segments: Draw a panel for at most this many segments, the largest.
    """
    figure, points = _curves(table, max_segments)
    x, y = _axis(alt.X, "fpr", "False positive rate"), _axis(alt.Y, "recall", "Recall")
    layers = [_diagonal(1), *_curve_layers(figure, points, x, y, "linear")]
    return _panels(figure, layers, points, "ROC curve")


def pr(table: Table, *, max_segments: int = 12) -> Chart:
    """Draw precision-recall curves from the table of `plm.curves`, with the no-skill line.

    Each gain in recall is drawn at the precision that it ends with, so the area under the steps
    is the average precision.

    Args:
        max_segments: Draw a panel for at most this many segments, the largest.
    """
    figure, points = _curves(table, max_segments)
    points = points.with_columns(
        step=pl.col("precision").backward_fill().over("segment", "model"),
        prevalence=(pl.col("tp") + pl.col("fn")) / pl.sum_horizontal("tp", "fp", "fn", "tn"),
    )
    x, y = _axis(alt.X, "recall", "Recall"), _axis(alt.Y, "step", "Precision")
    no_skill = guide("prevalence", y=_axis(alt.Y, "prevalence", "Precision"))
    layers = [no_skill, *_curve_layers(figure, points, x, y, "step-before")]
    return _panels(figure, layers, points, "Precision-recall curve")


def calibration(table: Table, *, max_segments: int = 12) -> Chart:
    """Draw the share of positives against the mean score, from the table of `plm.calibration`.

    Args:
        max_segments: Draw a panel for at most this many segments, the largest.
    """
    figure = Figure(collected(table, "calibration", ["bin", "n", "mean_score", "prevalence"]))
    figure.limit(max_segments, pl.col("n").sum(), "segments: the largest")
    rows = figure.results.rows.sort("segment", "model", "bin")
    points = rows.select(
        *("segment", "model", "n", "mean_score", "prevalence"),
        **bounds(rows, "prevalence"),
    )
    highest = points.select(pl.max_horizontal("mean_score", "prevalence", "upper").max()).item()
    top = min(1.05 * (highest or 1), 1)
    x = _axis(alt.X, "mean_score", "Mean score", top)
    y, lower = (_axis(alt.Y, own, "Share of positives", top) for own in ("prevalence", "lower"))
    looks = figure.looks(lines=True)
    marks = alt.Chart().encode(x=x, color=looks["color"])
    tooltip = figure.tooltip(
        number("n", "Rows", _COUNT),
        number("mean_score", "Mean score"),
        number("prevalence", "Share of positives"),
        number("lower", "Lower bound"),
        number("upper", "Upper bound"),
    )
    layers = [
        _diagonal(top),
        marks.mark_line(strokeWidth=1.5).encode(y=y, **looks),
        marks.mark_circle(size=40, opacity=1).encode(y=y, tooltip=tooltip),
    ]
    if points["lower"].count():
        layers.append(marks.mark_rule(opacity=0.45).encode(y=lower, y2="upper:Q"))
    return _panels(figure, layers, points, "Calibration")


def _curves(table: Table, max_segments: int) -> tuple[Figure, pl.DataFrame]:
    """Choose the curves to draw, and the points of each."""
    rows = collected(table, "curves", _CURVE)
    keys = map(column, [*keys_of(rows), "model"])
    # A curve's places and weight take the names of result columns, which no key can have.
    curves = (
        rows.with_columns(threshold=pl.row_index())
        .group_by(keys, maintain_order=True)
        .agg("threshold", tp=pl.sum_horizontal(pl.col("tp", "fp", "fn", "tn").first()))
    )
    figure = Figure(curves)
    figure.limit(max_segments, pl.col("tp").max(), "segments: the largest")
    shown = figure.results.rows
    most = min(max(_POINTS_PER_CHART // shown.height, 40), MOST_POINTS)
    points = pl.concat(
        _thinned(rows[_CURVE], places, most).with_columns(segment=segment, model=model)
        for segment, model, places in zip(*shown["segment", "model", "threshold"], strict=True)
    )
    if points["recall"].has_nulls() or points["fpr"].has_nulls():
        figure.notes.append("A curve may be undefined where the labels have only one class.")
    # As text, a threshold keeps every digit, and may be infinite.
    return figure, points.with_columns(pl.col("threshold").cast(pl.String).fill_null("above all"))


def _thinned(rows: pl.DataFrame, places: pl.Series, most: int) -> pl.DataFrame:
    """At most `most` of the points at some places in a table, in the order of the curve."""
    count = len(places)
    curve = rows.slice(places[0], count) if places[-1] - places[0] < count else rows[places]
    if not curve["threshold"].is_sorted(descending=True):
        curve = curve.sort("threshold", descending=True)
    keep = landmarks(curve, np.full(count, count - 1), most)
    keep[[0, -1]] = True
    return curve.filter(keep).with_row_index("point")


def _curve_layers(
    figure: Figure, points: pl.DataFrame, x: alt.X, y: alt.Y, interpolate: Any
) -> list[alt.Chart]:
    looks = figure.looks(lines=True)
    line = alt.Chart().mark_line(interpolate=interpolate, strokeWidth=1.8, strokeJoin="round")
    hover = alt.selection_point(
        name="hover", on="pointerover", clear="pointerout", empty=False, toggle=False
    )
    # A curve at a few chosen thresholds shows them, and a single one would have no line.
    few = (points["point"] < 12).all()
    tooltip = figure.tooltip(
        alt.Tooltip("threshold:N", title="Threshold"),
        number("recall", "Recall"),
        number("precision", "Precision"),
        number("fpr", "False positive rate"),
        number("tp", "True positives", _COUNT),
        number("fp", "False positives", _COUNT),
        number("fn", "False negatives", _COUNT),
        number("tn", "True negatives", _COUNT),
    )
    opacity = alt.when(hover).then(alt.value(1)).otherwise(alt.value(int(few)))
    dots = alt.Chart().mark_circle(size=50, aria=False).add_params(hover)
    return [
        line.encode(x=x, y=y, order="point:Q", **looks),
        dots.encode(x=x, y=y, color=looks["color"], opacity=opacity, tooltip=tooltip),
    ]


def _axis(channel: Any, field: str, title: str, top: float = 1) -> Any:
    scale = alt.Scale(domain=[0, top], nice=False)
    return channel(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5, grid=True))


def _diagonal(top: float) -> alt.Chart:
    start, end = alt.datum(0), alt.datum(top)
    return guide(x=start, y=start, x2=end, y2=end)


def _panels(figure: Figure, layers: list[alt.Chart], points: pl.DataFrame, title: str) -> Chart:
    """Repeat layers in a panel for each segment."""
    count = figure.results.segments
    side = 340 if count <= 2 else 220
    chart = alt.layer(*layers, data=figure.data(points)).properties(width=side, height=side)
    if not figure.results.keys.width:
        return figure.finish(chart, title)
    panel = alt.Facet(
        "segment:N",
        title=None,
        sort=alt.EncodingSortField("position", op="min"),
        header=alt.Header(labelLimit=side, labelPadding=4),
    )
    return figure.finish(chart.facet(panel, columns=min(count, 3 if count < 10 else 4)), title)
