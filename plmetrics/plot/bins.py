"""Charts of tables that have a row for each bin of scores: `calibration` and `gains`."""

import altair as alt
import polars as pl

from plmetrics.plot.figure import Figure, bounds
from plmetrics.plot.panels import axis, diagonal, in_panels
from plmetrics.plot.points import THRESHOLD_TEXT
from plmetrics.plot.results import collected
from plmetrics.plot.style import COUNT_FORMAT, Chart, bound_lines, number
from plmetrics.tables.running import Table

_GAINS_COLUMNS = ["bin", "threshold", "selection_rate", "recall", "precision", "cumulative_lift"]


def calibration(table: Table, *, max_segments: int = 12) -> Chart:
    """Draw the share of positives against the mean score, from the table of `plm.calibration`.

    Args:
        max_segments: Draw a panel for at most this many segments, the largest.
    """
    figure = _figure(table, "calibration", ["bin", "mean_score", "prevalence"], max_segments)
    rows = figure.results.rows.sort("segment", "model", "bin")
    points = rows.select(
        "segment", "model", "n", "mean_score", "prevalence", **bounds(rows, "prevalence")
    )
    highest = points.select(pl.max_horizontal("mean_score", "prevalence", "upper").max()).item()
    top = min(1.05 * (highest or 1), 1)
    x = axis(alt.X, "mean_score", "Mean score (predicted probability)", (0, top))
    y, lower = (
        axis(alt.Y, field, "Share of positives (observed)", (0, top))
        for field in ("prevalence", "lower")
    )
    tooltip = [
        number("n", "Rows", COUNT_FORMAT),
        number("mean_score", "Mean score"),
        number("prevalence", "Share of positives"),
        *bound_lines(),
    ]
    layers = [diagonal(top), *_lines_and_dots(figure, x, y, tooltip)]
    if points["lower"].count():
        colour = figure.looks(lines=True)["color"]
        bars = alt.Chart().mark_rule(opacity=0.45)
        layers.append(bars.encode(x=x, y=lower, y2=alt.Y2("upper:Q"), color=colour))
    return in_panels(figure, layers, points, "Calibration")


def gains(table: Table, *, max_segments: int = 12) -> Chart:
    """Draw the share of positives found against the share of rows selected, from `plm.gains`.

    The diagonal is a random model. A table with `value_recall` gets a dotted line for it.

    Args:
        max_segments: Draw a panel for at most this many segments, the largest.
    """
    figure = _figure(table, "gains", _GAINS_COLUMNS, max_segments)
    rows = figure.results.rows
    shares = [name for name in ("selection_rate", "recall", "value_recall") if name in rows.columns]
    bands = rows.select("segment", "model", *dict.fromkeys([*_GAINS_COLUMNS, *shares]))
    origins = bands["segment", "model"].unique(maintain_order=True)
    origins = origins.with_columns(**dict.fromkeys(shares, 0.0))
    points = pl.concat([origins, bands], how="diagonal").with_columns(THRESHOLD_TEXT)
    # Bands such as the top 500 rows end early, and would be lost on an axis that runs to 1.
    widest = min(1.05 * (points.select(pl.col("selection_rate").max()).item() or 1), 1)
    x = axis(alt.X, "selection_rate", "Share of rows selected", (0, widest))
    title = "Share of positives found (recall)"
    tooltip = [
        alt.Tooltip("threshold:N", title="Threshold"),
        number("selection_rate", "Share selected"),
        number("recall", "Recall"),
        number("precision", "Precision"),
        number("cumulative_lift", "Lift"),
    ]
    layers = [diagonal(widest)]
    if "value_recall" in shares:
        tooltip.append(number("value_recall", "Share of value found"))
        figure.notes.append("Dotted: the share of the positives' value.")
        colour = figure.looks(lines=True)["color"]
        dotted = alt.Chart().mark_line(strokeWidth=1.5, strokeDash=[1, 3])
        layers.append(dotted.encode(x=x, y=axis(alt.Y, "value_recall", title), color=colour))
    layers += _lines_and_dots(figure, x, axis(alt.Y, "recall", title), tooltip)
    return in_panels(figure, layers, points, "Cumulative gains")


def _figure(table: Table, verb: str, columns: list[str], max_segments: int) -> Figure:
    figure = Figure(collected(table, verb, [*columns, "n"]))
    figure.limit(max_segments, pl.col("n").sum(), "segments: the largest")
    return figure


def _lines_and_dots(
    figure: Figure, x: alt.X, y: alt.Y, tooltip: list[alt.Tooltip]
) -> list[alt.Chart]:
    """A line for each model, with a dot for each bin."""
    looks = figure.looks(lines=True)
    marks = alt.Chart().encode(x=x, y=y, color=looks["color"])
    return [
        marks.mark_line(strokeWidth=1.5).encode(**looks),
        marks.mark_circle(size=40, opacity=1).encode(tooltip=figure.tooltip(*tooltip)),
    ]
