"""The chart of `monitor`: each metric by period, and the drift of the scores below it."""

from collections.abc import Iterable
from typing import Any

import altair as alt
import polars as pl

from plmetrics.errors import InputError
from plmetrics.plot.figure import Figure
from plmetrics.plot.names import inert, text_of
from plmetrics.plot.results import collected, keys_of
from plmetrics.plot.style import (
    BAND_OPACITY,
    COUNT_FORMAT,
    RED,
    TEXT_LINE_HEIGHT,
    Chart,
    bound_lines,
    guide,
    layered,
    number,
)
from plmetrics.plot.words import capitalised, title_of
from plmetrics.tables.periods import numbers_in
from plmetrics.tables.running import Table

# By convention, scores have moved a lot from this population stability index on.
LARGE_PSI = 0.25
_POINTS_PER_PANEL = 4000
_METRIC_HEIGHT, _DRIFT_HEIGHT = 230, 80
# By default a day is named by its weekday, and not by its month.
_TICK_FORMATS = {"date": "%b %d", "hours": "%H:%M", "minutes": "%H:%M"}
_FIGURES = ["value", "lower", "upper", "reference_value", "verdict", "changed_at", "change"]


def trend(
    table: Table, *, metrics: str | Iterable[str] | None = None, max_segments: int = 4
) -> Chart:
    """Draw each metric by period, from the table of `plm.monitor`.

    A metric's panel has its interval, the reference, the periods that are worse, and the date of a
    lasting shift. A panel below has the drift of the scores, also for periods with no labels yet.

    Args:
        metrics: The metrics to draw; by default the first three.
        max_segments: Draw at most this many segments, the largest.
    """
    rows = collected(table, "monitor", ["metric", "n", *_FIGURES, "psi"])
    if "period" not in keys_of(rows):
        raise InputError("`table` lacks the key 'period'. Pass the result of `plm.monitor`.")
    # Here a period is no part of a segment's name.
    figure = Figure(rows.select(pl.exclude("period"), "period"))
    figure.limit(max_segments, pl.col("n").sum(), "segments: the largest")
    present = rows["metric"].cast(pl.String).unique(maintain_order=True).to_list()
    names = figure.choose(metrics, present, present, "monitor")
    rows, x = _placed(figure)
    panels = []
    for segment, label in figure.segment_labels().items():
        series = rows.filter(segment=segment)
        measured = [name for name in names if series.filter(metric=name)["value"].count()]
        charts = [_metric_panel(figure, series.filter(metric=name), x) for name in measured]
        charts.append(_drift_panel(figure, series.filter(metric=series["metric"].first()), x))
        if figure.has_keys:
            charts[0] = charts[0].properties(title=alt.Title(label, fontSize=12, offset=4))
        panels += charts
    if rows["value"].count():
        figure.notes.append("Hollow dots and the dashed line: the reference.")
    if (rows["verdict"] == "worse").any():
        figure.notes.append("Red rings: significantly worse than the reference.")
    return figure.finish(alt.vconcat(*panels, spacing=14).resolve_scale(x="shared"), "Trend")


def period_texts(periods: pl.Series) -> list[str]:
    """Periods as people write them, with a time of day only if one of them has any."""
    if isinstance(periods.dtype, pl.Datetime):
        local = periods.dt.replace_time_zone(None)
        if (local == local.dt.truncate("1d")).all():
            periods = local.dt.date()
        elif (local == local.dt.truncate("1m")).all():
            periods = local.dt.to_string("%Y-%m-%d %H:%M")
    return [text_of(period) for period in periods]


def _placed(figure: Figure) -> tuple[pl.DataFrame, alt.X]:
    """The rows of the latest periods that fit, with `period` as text, and the axis of time."""
    rows = figure.results.rows.drop_nulls("period")
    periods = rows["period"].unique().sort()
    if isinstance(periods.dtype, pl.String | pl.Categorical):
        periods = pl.Series(sorted(periods, key=numbers_in), dtype=periods.dtype)
    room = _POINTS_PER_PANEL // len(figure.models)
    figure.left_out(room, len(periods), "periods: the latest")
    periods = periods.tail(room)
    texts = pl.Series([inert(text) for text in period_texts(periods)], dtype=pl.String)
    labels = alt.Axis(labelOverlap=True, labelSeparation=6, labelAngle=0)
    options: dict[str, Any] = {"title": None, "axis": labels}
    if periods.dtype == pl.Date or isinstance(periods.dtype, pl.Datetime):
        # The clock time of the column's zone is drawn as UTC, which no browser's zone shifts.
        local = periods if periods.dtype == pl.Date else periods.dt.replace_time_zone(None)
        places = local.dt.epoch("ms")
        labels.format = _TICK_FORMATS
        x = alt.X("place:T", scale=alt.Scale(type="utc", padding=8), **options)
    elif periods.dtype.is_numeric():
        places = periods.cast(pl.Int64 if periods.dtype.is_integer() else pl.Float64)
        options["axis"] = alt.Axis(format="~f", labelOverlap=True)
        x = alt.X("place:Q", scale=alt.Scale(zero=False, nice=False, padding=8), **options)
    else:
        places = texts
        x = alt.X("place:O", scale=alt.Scale(domain=texts.to_list()), **options)
    axis = pl.DataFrame({"period": periods, "place": places, "text": texts})
    axis = axis.with_columns(is_early=pl.int_range(pl.len()) < pl.len() // 2)
    rows = rows.join(axis, "period", maintain_order="left").with_columns(
        shift=pl.when(pl.col("period") == pl.col("changed_at")).then("change")
    )
    return rows.with_columns(period="text"), x


def _metric_panel(figure: Figure, rows: pl.DataFrame, x: alt.X) -> alt.LayerChart:
    title = capitalised(title_of(rows["metric"][0]))
    value, lower, reference = (
        alt.Y(f"{field}:Q", title=title, scale=alt.Scale(zero=False), axis=alt.Axis(tickCount=5))
        for field in ("value", "lower", "reference_value")
    )
    looks = figure.looks(lines=True)
    colour = looks["color"]
    marks = alt.Chart().encode(x=x, color=colour)
    tooltip = figure.tooltip(
        alt.Tooltip("period:N", title="Period"),
        number("value", title),
        *bound_lines(),
        alt.Tooltip("verdict:N", title="Verdict"),
        number("n", "Rows", COUNT_FORMAT),
    )
    rings = marks.mark_point(size=22, opacity=1, strokeWidth=1.2, fill="white")
    layers = [
        marks.mark_area(opacity=BAND_OPACITY, aria=False).encode(y=lower, y2=alt.Y2("upper:Q")),
        guide("model", "reference_value", y=reference, color=colour),
        marks.mark_line(strokeWidth=1.2).encode(y=value, **looks),
        rings.encode(y=value, tooltip=tooltip),
    ]
    # Vega warns of a layer that has no rows.
    if (rows["verdict"] != "reference").any():
        judged = marks.transform_filter(alt.datum.verdict != "reference")
        layers.append(judged.mark_circle(size=22, opacity=1).encode(y=value, tooltip=tooltip))
    if (rows["verdict"] == "worse").any():
        worse = alt.Chart().transform_filter(alt.datum.verdict == "worse").encode(x=x, y=value)
        layers.append(worse.mark_point(size=75, color=RED, strokeWidth=1.2, opacity=1))
    if rows["shift"].count():
        layers += _shift_layers(marks)
    columns = ["value", "lower", "upper", "reference_value", "verdict", "shift", "is_early", "n"]
    data = figure.data(rows.select("segment", "model", "period", "place", *columns))
    return layered(layers, data=data, height=_METRIC_HEIGHT)


def _shift_layers(marks: alt.Chart) -> list[alt.Chart]:
    """A line at each lasting shift, with its size and date. The texts stack up from the bottom."""
    shifts = marks.transform_filter("isValid(datum.shift)")
    labels = shifts.transform_window(line="row_number()").transform_calculate(
        label="format(datum.shift, '+.3f') + ' from ' + datum.period"
    )
    height = {"expr": f"4 - {TEXT_LINE_HEIGHT} * datum.line"}
    # A text stands on the side of its line that has more room.
    side, gap = {"expr": "datum.is_early ? 'left' : 'right'"}, {"expr": "datum.is_early ? 5 : -5"}
    text = labels.mark_text(align=side, dx=gap, y=_METRIC_HEIGHT, dy=height)
    return [shifts.mark_rule(strokeWidth=1.5), text.encode(text=alt.Text("label:N"))]


def _drift_panel(figure: Figure, rows: pl.DataFrame, x: alt.X) -> alt.LayerChart:
    looks = figure.looks(lines=True)
    y = alt.Y("psi:Q", title="Score drift (PSI)", axis=alt.Axis(tickCount=3))
    marks = alt.Chart().encode(x=x, y=y, color=looks["color"])
    tooltip = figure.tooltip(alt.Tooltip("period:N", title="Period"), number("psi", "PSI"))
    layers = [
        guide(y=alt.YDatum(LARGE_PSI)),
        marks.mark_line(strokeWidth=1.2).encode(**looks),
        marks.mark_circle(size=12, opacity=1).encode(tooltip=tooltip),
    ]
    data = figure.data(rows.select("segment", "model", "period", "place", "psi"))
    return layered(layers, data=data, height=_DRIFT_HEIGHT)
