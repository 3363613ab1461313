"""The section in which a reader picks a threshold: its counts, distributions and gains tables."""

from typing import Any

import altair as alt
import polars as pl

from plmetrics.plot.figure import inline
from plmetrics.plot.style import COUNT_FORMAT, INK, Chart, layered, number, styled
from plmetrics.reporting.blocks import Cell, Control, Grid, Section
from plmetrics.reporting.lookups import Lookup
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import amount, percent, ratio, score

_CLASS_COLOURS = {"positives": "#8c4a9e", "negatives": "#7b8591"}
_HISTOGRAM_HEIGHT = 90
# As in every verb, a threshold is rounded to the score's dtype. JavaScript's `Math` has these.
_ROUNDINGS: dict[pl.DataType, str] = {pl.Float32(): "fround", pl.Float16(): "f16round"}
# The columns of a gains table: those of the band itself, and then those down to its threshold.
_GAINS_COLUMNS = {
    "threshold": ("Threshold", score),
    "n": ("Rows", amount),
    "positives": ("Positives", amount),
    "prevalence": ("Share positive", percent),
    "lift": ("Lift", ratio),
    "selection_rate": ("Selected so far", percent),
    "recall": ("Recall so far", percent),
    "precision": ("Precision so far", percent),
    "cumulative_lift": ("Lift so far", ratio),
}


def section(tables: Tables) -> Section:
    """The control, with the winner chosen first."""
    roster, lookups = tables.roster, tables.lookups
    text = [
        "Set a threshold or a number of alerts, and read the counts at it. The findings and the "
        "other sections do not change with it."
    ]
    if not lookups[0].is_complete:
        text.append("The page holds exact counts for round numbers, and says when it lacks yours.")
    if tables.request.weight is not None:
        text.append("Alerts and counts are sums of weights.")
    if len(lookups) < (count := tables.overall.filter(pl.col("n") > 0).height):
        text.append(f"It offers the first {len(lookups)} of {count:,} curves.")
    names = [" · ".join(roster.labels(lookup.model, lookup.sample)) for lookup in lookups]
    gains = [_gains(name, lookup.deciles) for name, lookup in zip(names, lookups, strict=True)]
    counts = [_counts(tables, lookup) for lookup in lookups]
    control = Control(names, counts, gains, _distributions(lookups))
    return Section("Pick a threshold", [" ".join(text)], control=control)


def _counts(tables: Tables, lookup: Lookup) -> dict[str, Any]:
    """What the page's script needs of one curve. As text, a threshold may be infinite."""
    points = lookup.points.with_columns(
        pl.col("threshold").cast(pl.String).fill_null("NaN").str.replace("inf", "Infinity")
    )
    if tables.request.weight is not None:
        points = points.with_columns(pl.col("tp", "fp").round_sig_figs(10))
    return {
        "isLower": tables.thresholds.is_lower[lookup.model],
        "rounding": _ROUNDINGS.get(tables.request.score_dtype(tables.roster.models[lookup.model])),
        "isComplete": lookup.is_complete,
        "start": str(tables.thresholds.value(lookup.model)).replace("inf", "Infinity"),
        "thresholds": " ".join(points["threshold"]),
        "tp": points["tp"].to_list(),
        "fp": points["fp"].to_list(),
    }


def _gains(name: str, bands: pl.DataFrame) -> Grid:
    rows = [
        [
            Cell(str(band["bin"])),
            *(Cell(style(band[column])) for column, (_, style) in _GAINS_COLUMNS.items()),
        ]
        for band in bands.iter_rows(named=True)
    ]
    header = ["Tenth", *(title for title, _ in _GAINS_COLUMNS.values())]
    return Grid(f"Gains, from the most positive scores on ({name})", header, rows)


def _distributions(lookups: list[Lookup]) -> Chart:
    """A histogram for each class. The page's script sets the parameters."""
    bins = pl.concat(
        (lookup.histogram.with_columns(curve=index) for index, lookup in enumerate(lookups)),
        how="vertical_relaxed",
    )
    curve, threshold = alt.param("curve", value=0), alt.param("threshold", value=0)
    scale = alt.Scale(zero=False, nice=False)
    # The line stays at the edge when the threshold is beyond it.
    line = (
        alt.Chart()
        .transform_aggregate(low="min(start)", high="max(end)")
        .transform_calculate(start="clamp(threshold, datum.low, datum.high)")
        .mark_rule(color=INK, strokeWidth=2)
        .encode(x=alt.X("start:Q"))
    )
    panels: list[alt.LayerChart] = []
    for name, colour in _CLASS_COLOURS.items():
        title = name.capitalize()
        bars = alt.Chart().mark_rect(color=colour, stroke="white", strokeWidth=0.5)
        bars = bars.encode(
            x=alt.X("start:Q", title="Score" if panels else None, scale=scale),
            x2=alt.X2("end:Q"),
            y=alt.Y(f"{name}:Q", title=title, axis=alt.Axis(tickCount=3, format="~s")),
            y2=alt.Y2Datum(0),
            tooltip=[
                number("start", "From"),
                number("end", "To"),
                number(name, title, COUNT_FORMAT),
            ],
        )
        panels.append(layered([bars, line], height=_HISTOGRAM_HEIGHT))
    chart = alt.VConcatChart(vconcat=panels, data=inline(bins), spacing=8)
    chart = chart.transform_filter("datum.curve == curve").add_params(curve, threshold)
    return styled(chart, alt.Title("Scores of each class, and the threshold", fontSize=14))
