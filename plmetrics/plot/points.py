"""The points of the curves that a chart draws, and their areas and bands."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from plmetrics.counts.thinning import landmarks
from plmetrics.inputs.values import column
from plmetrics.plot.figure import Figure
from plmetrics.plot.results import keys_of

CURVE_COLUMNS = ["threshold", "tp", "fp", "fn", "tn", "recall", "fpr", "precision"]
SELECTED = pl.col("tp") + pl.col("fp")
UNSELECTED = pl.col("fn") + pl.col("tn")
PREVALENCE = (pl.col("tp") + pl.col("fn")) / (SELECTED + UNSELECTED)
# As text, a threshold keeps every digit, and may be infinite.
THRESHOLD_TEXT = pl.col("threshold").cast(pl.String).fill_null("beyond all")

# A curve gets about a point for each pixel of its panel, and fewer in a crowded chart.
MOST_POINTS, FEWEST_POINTS = 400, 40
_POINTS_PER_CHART = 6000
# An area is written with three decimals, so it counts as exact if it is known this well.
_AREA_TOLERANCE = 0.0005


class Curve(NamedTuple):
    """All rows of one curve, from the one that selects least to the one that selects most."""

    segment: int
    model: int
    rows: pl.DataFrame


def figure_of(table: pl.DataFrame, max_segments: int) -> Figure:
    """Choose the curves to draw. In the figure's rows, `threshold` lists each one's places."""
    keys = map(column, [*keys_of(table), "model"])
    # A curve's places and weight take the names of result columns, which no key can have.
    curves = (
        table.with_columns(threshold=pl.row_index())
        .group_by(keys, maintain_order=True)
        .agg("threshold", tp=(SELECTED + UNSELECTED).first())
    )
    figure = Figure(curves)
    figure.limit(max_segments, pl.col("tp").max(), "segments: the largest")
    return figure


def curves_in(figure: Figure, table: pl.DataFrame) -> Iterator[Curve]:
    """The curves that a figure shows, whichever way their thresholds run."""
    values = table.drop(*map(pl.selectors.by_name, [*keys_of(table), "model"]))
    shown = figure.results.rows["segment", "model", "threshold"]
    for segment, model, places in zip(*shown, strict=True):
        is_contiguous = places[-1] - places[0] < len(places)
        rows = values.slice(places[0], len(places)) if is_contiguous else values[places]
        if not (rows["tp"].is_sorted() and rows["fp"].is_sorted()):
            rows = rows.sort("tp", "fp", maintain_order=True)
        yield Curve(segment, model, rows)


def points_of(figure: Figure, curve: Curve) -> pl.DataFrame:
    """The rows of a curve that are drawn, numbered by `point`."""
    room = _POINTS_PER_CHART // figure.results.rows.height
    keep = landmarks(curve.rows, min(max(room, FEWEST_POINTS), MOST_POINTS))
    points = curve.rows.filter(keep).with_row_index("point")
    return points.with_columns(segment=curve.segment, model=curve.model)


def roc_area() -> tuple[pl.Expr, pl.Expr]:
    """The area under a ROC curve's points, and how far off it is at most if some are left out."""
    width, rise = pl.col("fpr").diff(), pl.col("recall").diff()
    return (width * (pl.col("recall") - rise / 2)).sum(), (width * rise / 2).sum()


def average_precision() -> tuple[pl.Expr, pl.Expr]:
    """The same for the steps of a precision-recall curve."""
    tp, fp, rise = pl.col("tp"), pl.col("fp"), pl.col("recall").diff()
    # Within a step, precision is highest if its positives come first, and lowest if they come last.
    highest, lowest = tp / (tp + fp.shift()), tp.shift() / (tp.shift() + fp)
    doubt = (rise * (highest - lowest)).filter((rise > 0) & (fp.diff() > 0))
    return (rise * pl.col("precision")).sum(), doubt.sum()


def area_text(curve: Curve, area: Callable[[], tuple[pl.Expr, pl.Expr]]) -> str | None:
    """A curve's area, unless it lacks a class or an end.

    A step with both positives and negatives is either a tie or a place where the table was
    thinned, and the table does not say which. Where that could matter, the text has "≈".
    """
    value, doubt = area()
    is_complete = (SELECTED.first() == 0) & (UNSELECTED.last() == 0)
    is_defined = pl.col("recall", "fpr").first().is_not_null()
    found = curve.rows.select(
        value=value, doubt=doubt, known=is_complete & pl.all_horizontal(is_defined)
    ).row(0, named=True)
    if not found["known"]:
        return None
    return f"{'≈ ' if found['doubt'] > _AREA_TOLERANCE else ''}{found['value']:.3f}"


def with_band(points: pl.DataFrame, x: str, y: str) -> pl.DataFrame:
    """Add `lower` and `upper`, the edges of a band around a curve, if it has bounds.

    At a threshold both coordinates are uncertain, and the bounds of `y` alone would miss the true
    curve wherever it is steep. So they are also moved to either end of the interval of `x`, and
    the band takes in all three.
    """
    names = [f"{rate}_{end}" for rate in (x, y) for end in ("lower", "upper")]
    if not set(names) <= set(points.columns):
        return points
    # Precision is undefined where nothing is selected, and its step is drawn at the next value.
    known = points.select(x, pl.col(names).backward_fill().forward_fill()).cast(pl.Float64)
    at, left, right, lower, upper = known.to_numpy().T
    places = [np.maximum.accumulate(end) for end in (left, right)]
    lowest = np.min([lower, *(np.interp(at, place, lower) for place in places)], axis=0)
    highest = np.max([upper, *(np.interp(at, place, upper) for place in places)], axis=0)
    return points.with_columns(lower=lowest.round(4), upper=highest.round(4))
