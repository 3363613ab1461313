"""Charts with a row for each segment, a dot for each model and a panel for each figure."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import altair as alt
import polars as pl

from plmetrics.metrics import find_definition
from plmetrics.metrics.definition import parse_metric
from plmetrics.plot.figure import Figure, bounds
from plmetrics.plot.results import collected
from plmetrics.plot.style import (
    GREY,
    INK,
    PANEL_WIDTH,
    RED,
    Chart,
    bound_lines,
    guide,
    layered,
    number,
)
from plmetrics.plot.words import capitalised, title_of
from plmetrics.tables.running import Table

FOUR_FIFTHS = 0.8
# A chart has room for about this many dots in a column, within these numbers of rows.
_DOTS_PER_PANEL, _FEWEST_ROWS, _MOST_ROWS = 90, 4, 30
# In pixels. A segment's label stands above its dots, so that a panel fits a phone.
_DOT_HEIGHT, _LABEL_HEIGHT, _ROW_PADDING = 8, 17, 7
_DERIVED = ("_se", "_lower", "_upper", "_difference", "_ratio")


class _Panel(NamedTuple):
    """A column to draw, and for a ratio the values that get a line."""

    column: str
    title: str
    guides: Sequence[float] = ()


def segments(
    table: Table, *, metrics: str | Iterable[str] | None = None, max_segments: int | None = None
) -> Chart:
    """Draw each segment's metrics, and their intervals if any, from the table of `plm.evaluate`.

    Args:
        metrics: The metrics to draw; by default the first three that are not counts.
        max_segments: Draw at most this many segments, those that are most surely weak on the
            first metric. By default 30, or fewer with many models.
    """
    figure = Figure(collected(table, "evaluate", ["n", "positives", "prevalence"]))
    columns = figure.results.rows.columns
    present = [name for name in columns if find_definition(name) and not name.endswith(_DERIVED)]
    usual = [name for name in present if not parse_metric(name).is_count] or present
    names = figure.choose(metrics, ["prevalence", *present], usual, "evaluate")
    weakness, description = _weakness(names[0], columns)
    figure.limit(room_for(len(figure.models), max_segments), weakness.max(), description)
    panels = [_Panel(name, capitalised(title_of(name))) for name in names]
    return _dots(figure, figure.segment_labels(), panels, "Metrics by segment")


def fairness(
    table: Table, *, metrics: str | Iterable[str] | None = None, max_segments: int | None = None
) -> Chart:
    """Draw each group's ratios, from the table of `plm.fairness`.

    A line marks parity, and another the four-fifths rule on `impact_ratio`.

    Args:
        metrics: The metrics whose ratios to draw, where `"impact"` means `impact_ratio`. By
            default that one, if the table has it, and the first of the others, three in all.
        max_segments: Draw at most this many groups, the largest. By default 30, or fewer with
            many models.
    """
    figure = Figure(collected(table, "fairness", ["n", "is_reference"]))
    rows = figure.results.rows
    present = [name.removesuffix("_ratio") for name in rows.columns if name.endswith("_ratio")]
    present.sort(key=lambda name: name != "impact")
    # The impact ratio is about who is selected, and so says what that rate's ratio would.
    usual = [name for name in present if name != "selection_rate" or "impact" not in present]
    names = figure.choose(metrics, present, usual, "fairness")
    room = room_for(len(figure.models), max_segments)
    figure.limit(room, pl.col("n").max(), "groups: the largest")
    labels = figure.segment_labels()
    if names != ["impact"]:
        for segment in labels.keys() & set(rows.filter("is_reference")["segment"]):
            labels[segment] += " (reference)"
    panels = [
        _Panel("impact_ratio", "Impact ratio", [1, FOUR_FIFTHS])
        if name == "impact"
        else _Panel(f"{name}_ratio", f"{capitalised(title_of(name))} ratio to the reference", [1])
        for name in names
    ]
    if "impact" in names:
        figure.notes.append("The red line marks the four-fifths rule.")
    return _dots(figure, labels, panels, "Ratios between groups")


def room_for(models: int, asked: int | None = None) -> int:
    """How many segments to draw."""
    if asked is not None:
        return asked
    return min(max(_DOTS_PER_PANEL // models, _FEWEST_ROWS), _MOST_ROWS)


def _weakness(metric: str, columns: list[str]) -> tuple[pl.Expr, str]:
    """How weak a row is on a metric, and how to say that the weakest are shown.

    A row is as weak as the better end of its interval, so that noise does not put it first.
    """
    definition, title = find_definition(metric), title_of(metric)
    lower = upper = pl.col(metric)
    caveat = ""
    if f"{metric}_lower" in columns:
        lower, upper = pl.col(f"{metric}_lower"), pl.col(f"{metric}_upper")
        caveat = ", allowing for its interval"
    if definition is not None and (ideal := definition.ideal) is not None:
        distance = pl.max_horizontal(lower - ideal, ideal - upper)
        return distance, f"segments: those with {title} furthest from {ideal:g}{caveat}"
    if definition is not None and definition.better == "lower":
        return lower, f"segments: those with the highest {title}{caveat}"
    return -upper, f"segments: those with the lowest {title}{caveat}"


def _dots(figure: Figure, labels: Mapping[int, str], panels: list[_Panel], title: str) -> Chart:
    """Put panels side by side. A row's `label`, its `top` and its dot's `offset` are in pixels."""
    row_height = _LABEL_HEIGHT + _DOT_HEIGHT * len(figure.models) + _ROW_PADDING
    tops = {segment: row_height * place for place, segment in enumerate(labels)}
    top = pl.col("segment").replace_strict(tops)
    rows = figure.results.rows.with_columns(
        label=pl.col("segment").replace_strict(labels),
        top=top,
        offset=top + _LABEL_HEIGHT + _DOT_HEIGHT * (pl.col("model") + 0.7),
    )
    chart = alt.HConcatChart(spacing=18)  # As in `layered`, the constructor would copy the panels.
    chart.hconcat = [_panel(figure, rows, panel, row_height * len(labels)) for panel in panels]
    return figure.finish(chart, title)


def _panel(figure: Figure, rows: pl.DataFrame, panel: _Panel, height: int) -> alt.LayerChart:
    sizes = {"n": "Rows", "positives": "Positives"}
    sizes = {name: title for name, title in sizes.items() if name in rows.columns}
    rows = rows.select(
        *("segment", "model", "label", "top", "offset", *sizes),
        value=pl.col(panel.column),
        **bounds(rows, panel.column),
    )
    # A small group's ratio may have a vast upper bound, which would flatten all the others.
    furthest = 2 * pl.max_horizontal(pl.col("value").max(), 1) if panel.guides else None
    rows = rows.with_columns(end=pl.col("upper").clip(upper_bound=furthest))
    scale, axis = alt.Scale(zero=False, padding=10, nice=False), alt.Axis(tickCount=5, orient="top")
    value, lower = (
        alt.X(f"{field}:Q", title=panel.title, scale=scale, axis=axis)
        for field in ("value", "lower")
    )
    looks = figure.looks(lines=False)
    marks = alt.Chart().encode(y=alt.Y("offset:Q", scale=None), color=looks["color"])
    tooltip = figure.tooltip(
        number("value", panel.title),
        *(number(name, title, ",") for name, title in sizes.items()),
    )
    layers = [guide(x=alt.XDatum(at), colour=RED if at < 1 else GREY) for at in panel.guides]
    layers += _row_labels()
    if rows["lower"].count():
        tooltip += bound_lines()
        layers.append(marks.mark_rule(strokeWidth=1.5).encode(x=lower, x2=alt.X2("end:Q")))
    dots = marks.mark_point(filled=True, size=55, opacity=1)
    layers.append(dots.encode(x=value, tooltip=tooltip, **looks))
    return layered(layers, data=figure.data(rows), width=PANEL_WIDTH, height=height)


def _row_labels() -> list[alt.Chart]:
    """Each segment's name, under a line that parts it from the one above."""
    each_row = alt.Chart().transform_aggregate(rows="count()", groupby=["label", "top"])
    each_row = each_row.encode(y=alt.Y("top:Q", scale=None))
    text = each_row.mark_text(align="left", baseline="top", x=5, dy=4, color=INK, fontSize=11.5)
    return [each_row.mark_rule(color="#d9dee4"), text.encode(text=alt.Text("label:N"))]
