"""Charts of the table of `curves`: a line for each model and a panel for each segment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from plmetrics.errors import InputError
from plmetrics.plot.figure import Figure, bounds
from plmetrics.plot.panels import RECALL_TITLE, axis, diagonal, in_panels, side_of
from plmetrics.plot.points import (
    CURVE_COLUMNS,
    PREVALENCE,
    THRESHOLD_TEXT,
    area_text,
    average_precision,
    curves_in,
    figure_of,
    points_of,
    roc_area,
    with_band,
)
from plmetrics.plot.results import Results, collected
from plmetrics.plot.style import (
    BAND_OPACITY,
    COLOURS,
    COUNT_FORMAT,
    GREY,
    TEXT_LINE_HEIGHT,
    Chart,
    guide,
    number,
)
from plmetrics.tables.running import Table

# A curve with no more points than this shows them, since a single one would have no line.
_FEW_POINTS = 12


@dataclass(frozen=True)
class _Kind:
    """What sets the ROC chart and the precision-recall chart apart."""

    x: str
    y: str
    metric: str
    abbreviation: str
    area: Callable[[], tuple[pl.Expr, pl.Expr]]


def roc(table: Table, *, areas: Table | None = None, max_segments: int = 12) -> Chart:
    """Draw ROC curves from the table of `plm.curves`, with the diagonal of a random model.

    A table with bounds (`ci=`) gets a band around each curve.

    Args:
        areas: The table of `plm.evaluate` for the same segments, whose areas the legend then
            gives. By default they are the areas under the points in `table`.
        max_segments: Draw a panel for at most this many segments, the largest.
    """
    kind = _Kind("fpr", "recall", "roc_auc", "AUC", roc_area)
    figure, points = _curves(table, areas, max_segments, kind)
    x = axis(alt.X, "fpr", "False positive rate (1 - specificity)")
    layers = _curve_layers(figure, points, x, axis(alt.Y, "recall", RECALL_TITLE), "linear")
    layers += _area_layers(figure, points, at_top=False)
    return in_panels(figure, [diagonal(), *layers], points, "ROC curve")


def pr(table: Table, *, areas: Table | None = None, max_segments: int = 12) -> Chart:
    """Draw precision-recall curves from the table of `plm.curves`, with the no-skill line.

    Each gain in recall is drawn at the precision that it ends with, so the area under the steps
    is the average precision (AP). The keywords and the bands are those of `roc`.
    """
    kind = _Kind("recall", "precision", "average_precision", "AP", average_precision)
    figure, points = _curves(table, areas, max_segments, kind)
    points = points.with_columns(
        step=pl.col("precision").backward_fill().over("segment", "model"), prevalence=PREVALENCE
    )
    title = "Precision (positive predictive value)"
    x, y = axis(alt.X, "recall", "Recall (true positive rate)"), axis(alt.Y, "step", title)
    no_skill = guide("prevalence", y=axis(alt.Y, "prevalence", title))
    layers = _curve_layers(figure, points, x, y, "step-before")
    layers += _area_layers(figure, points, at_top=True)
    return in_panels(figure, [no_skill, *layers], points, "Precision-recall curve")


def decision(table: Table, *, max_segments: int = 12) -> Chart:
    """Draw decision curves from the table of `plm.curves(metrics="net_benefit")`.

    A model is of use at a threshold where its line is above those of treating all and none.

    Args:
        max_segments: Draw a panel for at most this many segments, the largest.
    """
    rows = collected(table, "curves(metrics='net_benefit')", [*CURVE_COLUMNS, "net_benefit"])
    figure = figure_of(rows, max_segments)
    drawn = []
    for curve in curves_in(figure, rows):
        # Thresholds ascend where lower scores are positive, and the risk is then 1 minus the score.
        threshold = pl.col("threshold")
        risk = (
            pl.when(threshold.first() < threshold.last()).then(1 - threshold).otherwise(threshold)
        )
        defined = curve.rows.with_columns(risk=risk).drop_nulls("net_benefit")
        if defined.height:
            drawn.append(points_of(figure, curve._replace(rows=defined)))
    if not drawn:
        raise InputError("`table` has no net benefit. It needs thresholds from 0 to below 1.")
    points = pl.concat(drawn).select(
        *("segment", "model", "point", "risk", "net_benefit", *CURVE_COLUMNS),
        treat_all=PREVALENCE - (1 - PREVALENCE) * pl.col("risk") / (1 - pl.col("risk")),
        **(bounds(rows, "net_benefit") if "net_benefit_lower" in rows.columns else {}),
    )
    top = 1.1 * (points.select(pl.max_horizontal(PREVALENCE, "net_benefit").max()).item() or 1)
    # Net benefit falls without limit, and is of no interest far below 0.
    benefits = (-top / 4, top)
    risks = points.select(least=pl.col("risk").min(), most=pl.col("risk").max()).row(0)
    x = axis(alt.X, "risk", "Threshold probability", risks)
    y, y_all = (axis(alt.Y, name, "Net benefit", benefits) for name in ("net_benefit", "treat_all"))
    treat_all = alt.Chart().mark_line(color=GREY, strokeWidth=1.2, clip=True)
    layers = [
        guide(y=alt.YDatum(0)),
        treat_all.encode(x=x, y=y_all, detail=alt.Detail("model:N")),
        *_curve_layers(figure, points, x, y, "linear", number("net_benefit", "Net benefit")),
    ]
    figure.notes.append("Solid grey: treat all. Dashed grey: treat none.")
    return in_panels(figure, layers, points.with_columns(THRESHOLD_TEXT), "Decision curve")


def _curves(
    table: Table, areas: Table | None, max_segments: int, kind: _Kind
) -> tuple[Figure, pl.DataFrame]:
    """Choose the curves to draw, and the points of each. The first point has the `area`."""
    rows = collected(table, "curves", CURVE_COLUMNS)
    figure = figure_of(rows, max_segments)
    given = None if areas is None else _given_areas(areas, kind.metric)
    segments, drawn = figure.results.names(), []
    for curve in curves_in(figure, rows):
        if given is None:
            area = area_text(curve, kind.area)
        else:
            area = given.get((segments[curve.segment], figure.results.models[curve.model]))
        points = with_band(points_of(figure, curve), kind.x, kind.y)
        points = points.select(
            "segment", "model", "point", *CURVE_COLUMNS, pl.col("^(lower|upper)$")
        )
        if area is not None and len(segments) == 1:
            figure.remarks[curve.model] = f" ({kind.abbreviation} {area})"
        if len(segments) > 1:
            text = pl.lit(area and f"{kind.abbreviation} {area}", pl.String)
            points = points.with_columns(area=pl.when(point=0).then(text))
        drawn.append(points)
    points = pl.concat(drawn)
    if points["recall"].has_nulls() or points["fpr"].has_nulls():
        figure.notes.append("A curve may be undefined where the labels have only one class.")
    return figure, points.with_columns(THRESHOLD_TEXT)


def _given_areas(table: Table, metric: str) -> dict[tuple[str, str], str]:
    """A metric's values as text, by the names of their segment and model."""
    results = Results.of(collected(table, "evaluate", [metric]))
    segments = results.names()
    return {
        (segments[segment], results.models[model]): f"{value:.3f}"
        for segment, model, value in results.rows["segment", "model", metric].drop_nulls().rows()
    }


def _curve_layers(
    figure: Figure, points: pl.DataFrame, x: alt.X, y: alt.Y, interpolate: Any, *more: alt.Tooltip
) -> list[alt.Chart]:
    """Each curve's band if it has one, its line, and its points, which show under the pointer."""
    looks = figure.looks(lines=True)
    layers = []
    if "lower" in points.columns:
        band = alt.Chart().mark_area(
            interpolate=interpolate, opacity=BAND_OPACITY, clip=True, aria=False
        )
        y_lower = y.copy()
        y_lower["shorthand"] = "lower:Q"
        layers.append(band.encode(x=x, y=y_lower, y2=alt.Y2("upper:Q"), color=looks["color"]))
    line = alt.Chart().mark_line(
        interpolate=interpolate, strokeWidth=1.8, strokeJoin="round", clip=bool(more)
    )
    hover = alt.selection_point(
        name="hover", on="pointerover", clear="pointerout", empty=False, toggle=False
    )
    resting_opacity = 1 if (points["point"] < _FEW_POINTS).all() else 0
    opacity = alt.OpacityValue(
        resting_opacity, condition={"param": "hover", "value": 1, "empty": False}
    )
    tooltip = figure.tooltip(
        alt.Tooltip("threshold:N", title="Threshold"),
        *more,
        number("recall", "Recall"),
        number("precision", "Precision"),
        number("fpr", "False positive rate"),
        number("tp", "True positives", COUNT_FORMAT),
        number("fp", "False positives", COUNT_FORMAT),
        number("fn", "False negatives", COUNT_FORMAT),
        number("tn", "True negatives", COUNT_FORMAT),
    )
    dots = alt.Chart().mark_circle(size=50, aria=False, clip=bool(more)).add_params(hover)
    return [
        *layers,
        line.encode(x=x, y=y, order=alt.Order("point:Q"), **looks),
        dots.encode(x=x, y=y, color=looks["color"], opacity=opacity, tooltip=tooltip),
    ]


def _area_layers(figure: Figure, points: pl.DataFrame, *, at_top: bool) -> list[alt.Chart]:
    """With several panels the areas differ among them, so each lists its own in a corner."""
    if "area" not in points.columns or len(figure.models) > len(COLOURS):
        return []
    side = side_of(figure)
    start = 0 if at_top else side - TEXT_LINE_HEIGHT * (len(figure.models) + 1)
    line = {"expr": f"datum.line * {TEXT_LINE_HEIGHT}"}
    text = (
        alt.Chart()
        .transform_filter("datum.area")
        .transform_window(line="row_number()", groupby=["segment"])
        .mark_text(align="right", fontSize=11, fontWeight="bold", x=side - 6, y=start, dy=line)
    )
    return [text.encode(text=alt.Text("area:N"), color=figure.looks(lines=True)["color"])]
