"""What all charts share: the models' looks, inline data, and saying what is left out."""

import re
from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from plmetrics.errors import check_count
from plmetrics.plot.results import Results

Chart = alt.LayerChart | alt.FacetChart | alt.HConcatChart

# Okabe and Ito's palette, without its yellow, which is faint on white. Further models repeat
# the colours with another dash and marker.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#222222")
DASHES = ((1, 0), (7, 3), (2, 2), (9, 3, 2, 3))
SHAPES = ("circle", "square", "triangle-up", "diamond")
MOST_MODELS = len(COLOURS) * len(DASHES)

_INK, _MUTED = "#1d2733", "#566270"
_CONFIG = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": "#d9dee4"},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": "#edf0f3",
        "labelColor": _MUTED,
        "labelFontSize": 11,
        "labelPadding": 6,
        "titleColor": _INK,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
    },
    "header": {"labelColor": _INK, "labelFontSize": 12, "labelFontWeight": "bold"},
    "legend": {"labelColor": _INK, "labelFontSize": 12, "labelLimit": 160, "symbolOpacity": 1},
    "title": {"anchor": "start", "color": _INK, "subtitleColor": _MUTED, "offset": 12},
}


def inert(text: str) -> str:
    """Text that looks the same, but is safe where Altair and Vega treat it carelessly.

    Altair writes a chart into a script element as it is, where `</` and `<!` are markup, and Vega
    looks names up in objects that inherit `constructor` and the like. A zero-width space ends both.
    """
    inherited = (
        r"^(?=(constructor|__\w+__|to\w*String|valueOf|\w+(Property|PrototypeOf|Enumerable))$)"
    )
    return re.sub(rf"(?<=<)(?=[/!])|{inherited}", "\u200b", text)


class Figure:
    """The rows of a chart that is being made, and the notes under its title."""

    def __init__(self, table: pl.DataFrame) -> None:
        results = Results.of(table)
        self.models = [inert(name) for name in results.models[:MOST_MODELS]]
        self.results = results.having(results.rows.filter(pl.col("model") < MOST_MODELS))
        self.notes: list[str] = []
        self.left_out(len(self.models), len(results.models), "models: the first")

    def left_out(self, shown: int, count: int, what: str) -> None:
        """Say so if only some things are shown."""
        if shown < count:
            self.notes.append(f"Showing {shown:,} of {count:,} {what}.")

    def limit(self, most: int, priority: pl.Expr, what: str) -> None:
        """If there are too many segments, keep those of the highest priority."""
        check_count("max_segments", most, 1)
        if (count := self.results.segments) > most:
            self.results = self.results.first(most, priority)
            self.left_out(most, count, what)

    @property
    def segments(self) -> dict[int, str]:
        """The names of the segments that are shown."""
        return {number: inert(name) for number, name in self.results.names().items()}

    def data(self, rows: pl.DataFrame) -> dict[str, Any]:
        """Rows as inline data, which Altair does not limit, with `position` to order segments."""
        names = self.segments
        rows = rows.with_columns(
            pl.when(pl.selectors.float().is_finite()).then(pl.selectors.float()).name.keep(),
            model=pl.col("model").replace_strict(dict(enumerate(self.models))),
            segment=pl.col("segment").replace_strict(names),
            position=pl.col("segment").replace_strict({own: i for i, own in enumerate(names)}),
        )
        if not self.results.keys.width:
            rows = rows.drop("segment", "position")
        return {"values": rows.with_columns(pl.selectors.float().round_sig_figs(7)).to_dicts()}

    def looks(self, *, lines: bool) -> dict[str, Any]:
        """The channels that tell models apart: colour, and the dash or the marker."""
        variants: Sequence[Any] = DASHES if lines else SHAPES
        places = [divmod(index, len(COLOURS)) for index in range(len(self.models))]
        symbol: dict[str, Any] = {"symbolType": "stroke", "symbolSize": 500} if lines else {}
        legend = alt.Legend(title=None, symbolStrokeWidth=2.5 * lines, **symbol)

        def channel(kind: Any, values: list[Any]) -> Any:
            return kind("model:N", scale=alt.Scale(domain=self.models, range=values), legend=legend)

        looks = {"color": channel(alt.Color, [COLOURS[colour] for _, colour in places])}
        if len(self.models) > len(COLOURS):
            name, kind = ("strokeDash", alt.StrokeDash) if lines else ("shape", alt.Shape)
            looks[name] = channel(kind, [variants[variant] for variant, _ in places])
        return looks

    def tooltip(self, *fields: alt.Tooltip) -> list[alt.Tooltip]:
        """A tooltip that starts with the model and the segment."""
        names = ["model", "segment"] if self.results.keys.width else ["model"]
        return [*(alt.Tooltip(f"{name}:N", title=name.title()) for name in names), *fields]

    def finish(self, chart: Any, title: str) -> Chart:
        """Give a chart its title, notes and style."""
        heading = alt.Title(title, subtitle=self.notes or alt.Undefined, fontSize=14)
        finished: Chart = chart.properties(title=heading).configure(**_CONFIG)
        return finished


def guide(*fields: str, colour: str = "#7b8591", **channels: Any) -> alt.Chart:
    """A dashed line in each panel, or one for each value that some fields have there."""
    once = alt.Chart().transform_aggregate(rows="count()", groupby=[*fields])
    rule: alt.Chart = once.mark_rule(color=colour, strokeDash=[4, 4]).encode(**channels)
    return rule


def number(field: str, title: str, style: str = ".4~g") -> alt.Tooltip:
    """A numeric line of a tooltip."""
    return alt.Tooltip(f"{field}:Q", title=title, format=style)


def bounds(rows: pl.DataFrame, name: str) -> dict[str, pl.Expr]:
    """A column's interval, which is null if the table has none."""
    ends = {end: f"{name}_{end}" for end in ("lower", "upper")}
    return {
        end: (pl.col(own) if own in rows.columns else pl.lit(None)).cast(pl.Float64)
        for end, own in ends.items()
    }
