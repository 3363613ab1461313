"""Charts with a row for each segment, a dot for each model and a panel for each figure."""

from collections.abc import Iterable, Mapping, Sequence

import altair as alt
import polars as pl

from plmetrics.errors import InputError, unknown
from plmetrics.metrics.definition import DEFINITIONS, metric_names, parse_metric
from plmetrics.plot.figure import Chart, Figure, bounds, guide, number
from plmetrics.plot.results import collected
from plmetrics.plot.words import capitalised, title_of
from plmetrics.tables.running import Table

FOUR_FIFTHS = 0.8
_MOST_PANELS = 3
_RED = "#b3261e"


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
    rows = figure.results.rows
    found = [name for name in rows.columns if _is_metric(name)]
    usual = [name for name in found if not parse_metric(name).is_count] or found
    names = _chosen(figure, metrics, ["prevalence", *found], usual, "evaluate")
    lead = names[0]
    lower_is_better = lead in found and parse_metric(lead).definition.better == "lower"
    # A segment is as weak as the kind end of its interval, so that noise does not put it first.
    end = f"{lead}_{'lower' if lower_is_better else 'upper'}"
    kindest = pl.col(end if end in rows.columns else lead)
    figure.limit(
        room_for(len(figure.models), max_segments),
        kindest.max() if lower_is_better else -kindest.min(),
        f"segments: those with the {'highest' if lower_is_better else 'lowest'} {title_of(lead)}"
        + ", allowing for its interval" * (end in rows.columns),
    )
    return _dots(figure, figure.segments, {name: [] for name in names}, "Metrics by segment")


def fairness(
    table: Table, *, metrics: str | Iterable[str] | None = None, max_segments: int | None = None
) -> Chart:
    """Draw each group's ratios to its reference group, from the table of `plm.fairness`.

    A line marks parity, and another the four-fifths rule on `impact_ratio`.

    Args:
        metrics: The metrics whose ratios to draw, where `"impact"` means `impact_ratio`. By
            default that one, if the table has it, and the first of the others, three in all.
        max_segments: Draw at most this many groups, the largest. By default 30, or fewer with
            many models.
    """
    figure = Figure(collected(table, "fairness", ["n", "positives", "is_reference"]))
    rows = figure.results.rows
    found = [name.removesuffix("_ratio") for name in rows.columns if name.endswith("_ratio")]
    found.sort(key=lambda name: name != "impact")
    # The impact ratio is about who is selected, and so says what that rate's ratio would.
    usual = [name for name in found if name != "selection_rate" or "impact" not in found]
    names = _chosen(figure, metrics, found, usual, "fairness")
    figure.limit(
        room_for(len(figure.models), max_segments), pl.col("n").max(), "groups: the largest"
    )
    references = {*rows.filter("is_reference")["segment"]}
    labels = {
        own: name + " (reference)" * (own in references) for own, name in figure.segments.items()
    }
    guides = {f"{name}_ratio": [1, FOUR_FIFTHS] if name == "impact" else [1.0] for name in names}
    if "impact" in names:
        figure.notes.append("The red line marks the four-fifths rule.")
    return _dots(figure, labels, guides, "Ratios to the reference group")


def _is_metric(name: str) -> bool:
    own = name.partition(":")[0] in DEFINITIONS
    return own and not name.endswith(("_se", "_lower", "_upper", "_difference", "_ratio"))


def _chosen(
    figure: Figure, asked: str | Iterable[str] | None, found: list[str], usual: list[str], verb: str
) -> list[str]:
    """The figures to draw: those that are asked for, or else the first of the usual ones."""
    if asked is None:
        if not usual:
            raise InputError(f"`table` has no metric to draw. Pass the result of `plm.{verb}`.")
        figure.left_out(_MOST_PANELS, len(usual), "metrics: choose others with metrics=")
        return usual[:_MOST_PANELS]
    names = metric_names(asked)
    if absent := [name for name in names if name not in found]:
        raise unknown("metric in the table called", absent[0], found)
    return names


def room_for(models: int, asked: int | None = None) -> int:
    """How many segments to draw."""
    return min(max(90 // models, 4), 30) if asked is None else asked


def _dots(
    figure: Figure, labels: Mapping[int, str], guides: Mapping[str, Sequence[float]], title: str
) -> Chart:
    """Draw the columns that `guides` names, each with lines at some values."""
    rows = figure.results.rows.with_columns(label=pl.col("segment").replace_strict(labels))
    width = max(660 // max(len(guides), 2), 160)
    height = len(labels) * max(9 * len(figure.models) + 10, 24)
    panels = [
        _panel(figure, rows, name, lines, labelled=index == 0).properties(
            width=width, height=height
        )
        for index, (name, lines) in enumerate(guides.items())
    ]
    return figure.finish(alt.hconcat(*panels, spacing=18), title)


def _panel(
    figure: Figure, rows: pl.DataFrame, name: str, guides: Sequence[float], *, labelled: bool
) -> alt.LayerChart:
    title = capitalised(title_of(name.removesuffix("_ratio"))) + " ratio" * bool(guides)
    rows = rows.select(
        "segment", "model", "label", "n", "positives", value=pl.col(name), **bounds(rows, name)
    )
    # A small group's ratio may have a vast upper bound, which would flatten all the others.
    reach = 2 * pl.max_horizontal(pl.col("value").max(), 1) if guides else None
    rows = rows.with_columns(end=pl.col("upper").clip(upper_bound=reach))
    scale, axis = alt.Scale(zero=False, padding=10, nice=False), alt.Axis(tickCount=5, orient="top")

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=title, scale=scale, axis=axis)

    names = alt.Axis(
        labels=labelled, labelLimit=320, labelFontSize=12, grid=True, tickBand="extent"
    )
    order = rows["label"].unique(maintain_order=True).to_list()
    looks = figure.looks(lines=False)
    marks = alt.Chart().encode(
        y=alt.Y("label:N", title=None, axis=names, scale=alt.Scale(domain=order, padding=0)),
        yOffset=alt.YOffset("model:N", scale=alt.Scale(domain=figure.models, paddingOuter=0.6)),
        color=looks["color"],
    )
    tooltip = figure.tooltip(
        number("value", title), number("n", "Rows", ","), number("positives", "Positives", ",")
    )
    layers = [
        guide(x=alt.datum(value), colour=_RED) if value < 1 else guide(x=alt.datum(value))
        for value in guides
    ]
    if rows["lower"].count():
        tooltip += [number("lower", "Lower bound"), number("upper", "Upper bound")]
        layers.append(marks.mark_rule(strokeWidth=1.5).encode(x=x("lower"), x2="end:Q"))
    dots = marks.mark_point(filled=True, size=55, opacity=1)
    layers.append(dots.encode(x=x("value"), tooltip=tooltip, **looks))
    return alt.LayerChart(layer=layers, data=figure.data(rows))
