"""The colours, fonts and sizes of all charts, and the small parts that many of them have.

Charts spell out each channel, as in `x2=alt.X2("end:Q")`. Altair is slow to read the text alone.
"""

from copy import deepcopy
from typing import Any

import altair as alt

Chart = alt.LayerChart | alt.FacetChart | alt.HConcatChart | alt.VConcatChart

# Okabe and Ito's palette, without its yellow, which is faint on white. Further models repeat
# the colours with another dash and marker.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222")
DASHES = ((1, 0), (7, 3), (2, 2), (9, 3, 2, 3))
SHAPES = ("circle", "square", "triangle-up", "diamond")
MOST_MODELS = len(COLOURS) * len(DASHES)
INK, MUTED, GREY, RED = "#1d2733", "#566270", "#7b8591", "#b3261e"
BAND_OPACITY = 0.16

# In pixels. With its axis, a panel of this width fits a phone.
PANEL_WIDTH = 320
TEXT_LINE_HEIGHT = 13
COUNT_FORMAT = ",.2~f"

_CONFIG: dict[str, Any] = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    # A panel with no width of its own gets this one, which a page may narrow.
    "view": {"stroke": "#d9dee4", "continuousWidth": 660, "discreteWidth": 660},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": "#edf0f3",
        "labelColor": MUTED,
        "labelFontSize": 11,
        "labelPadding": 6,
        "titleColor": INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "header": {"labelColor": INK, "labelFontSize": 12, "labelFontWeight": "bold"},
    "legend": {
        "orient": "bottom",
        "labelColor": INK,
        "labelFontSize": 12,
        "labelLimit": 0,
        "symbolOpacity": 1,
        "columnPadding": 16,
    },
    "title": {"anchor": "start", "color": INK, "subtitleColor": MUTED, "offset": 12},
}


def styled(chart: Chart, title: alt.Title) -> Chart:
    """Give a chart its title and our style, in place, since Altair's methods copy it slowly."""
    chart.title, chart.config = title, deepcopy(_CONFIG)
    return chart


def layered(layers: list[alt.Chart], **properties: Any) -> alt.LayerChart:
    """Layers that have no parameters. Altair's constructor would copy each of them twice."""
    chart = alt.LayerChart(**properties)
    chart.layer = [*layers]
    return chart


def guide(*fields: str, colour: str = GREY, **channels: Any) -> alt.Chart:
    """A dashed line in each panel, or one for each value that some fields have there."""
    once = alt.Chart().transform_aggregate(rows="count()", groupby=[*fields])
    rule: alt.Chart = once.mark_rule(color=colour, strokeDash=[4, 4]).encode(**channels)
    return rule


def number(field: str, title: str, style: str = ".4~g") -> alt.Tooltip:
    """A numeric line of a tooltip."""
    return alt.Tooltip(f"{field}:Q", title=title, format=style)


def bound_lines() -> list[alt.Tooltip]:
    """A tooltip's lines for the fields `lower` and `upper`."""
    return [number("lower", "Lower bound"), number("upper", "Upper bound")]
