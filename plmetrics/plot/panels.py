"""Square panels, one for each segment, and their axes."""

from typing import Any

import altair as alt
import polars as pl

from plmetrics.plot.figure import Figure
from plmetrics.plot.style import PANEL_WIDTH, Chart, guide

RECALL_TITLE = "True positive rate (recall)"
_SMALL_PANEL_WIDTH = 220
_LONGEST_HEADER = 34


def axis(channel: Any, field: str, title: str, domain: tuple[float, float] = (0, 1)) -> Any:
    """The channel `alt.X` or `alt.Y`, over exactly this domain."""
    scale = alt.Scale(domain=list(domain), nice=False)
    return channel(f"{field}:Q", title=title, scale=scale, axis=alt.Axis(tickCount=5, grid=True))


def diagonal(top: float = 1) -> alt.Chart:
    """A dashed line from the origin, along which both axes are equal."""
    return guide(x=alt.XDatum(0), y=alt.YDatum(0), x2=alt.X2Datum(top), y2=alt.Y2Datum(top))


def side_of(figure: Figure) -> int:
    """The width and height of a panel."""
    return PANEL_WIDTH if figure.results.segments <= 2 else _SMALL_PANEL_WIDTH


def in_panels(figure: Figure, layers: list[alt.Chart], points: pl.DataFrame, title: str) -> Chart:
    """Repeat layers in a panel for each segment."""
    count, side = figure.results.segments, side_of(figure)
    data = figure.data(points, _LONGEST_HEADER)
    chart = alt.LayerChart(layer=layers, data=data, width=side, height=side)
    if not figure.has_keys:
        return figure.finish(chart, title)
    panel = alt.Facet(
        "segment:N",
        title=None,
        sort=alt.EncodingSortField("position", op="min"),
        header=alt.Header(labelPadding=4),
    )
    return figure.finish(chart.facet(panel, columns=min(count, 3 if count < 10 else 4)), title)
