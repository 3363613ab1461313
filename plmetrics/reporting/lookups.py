"""The exact counts that the page's threshold control looks up, and the scores' distributions.

A page cannot hold every point of a long curve. It then holds those that people type: the round
thresholds, and the round numbers of alerts.
"""

import math
from dataclasses import dataclass

import polars as pl

from plmetrics.reporting.request import Request
from plmetrics.reporting.roster import Roster
from plmetrics.reporting.thresholds import Thresholds
from plmetrics.tables.curves import curves
from plmetrics.tables.gains import gains

MOST_CURVES = 30
# About 30 bytes each, for all curves together and for one.
_POINTS_PER_PAGE, _POINTS_PER_CURVE = 36_000, 12_000
# Round thresholds are finer near 0, where most probabilities are, over this many decades.
_THRESHOLD_DECADES = 3
_HISTOGRAM_BINS = 50
# The share of each class that may lie beyond either end of a histogram, and joins its last bin.
_TAIL = 0.002
_COUNTS = ["threshold", "tp", "fp"]


@dataclass(frozen=True)
class Lookup:
    """The `threshold`, `tp` and `fp` of one curve, from selecting nothing to selecting all."""

    sample: int
    model: int
    points: pl.DataFrame
    # Whether `points` has every distinct score.
    is_complete: bool
    # The bins' `start` and `end`, and the `positives` and `negatives` in each.
    histogram: pl.DataFrame


def look_up(
    request: Request,
    roster: Roster,
    thresholds: Thresholds,
    drawn: pl.DataFrame,
    shown: pl.DataFrame,
) -> list[Lookup]:
    """Gather the counts for some overall rows, given the points of the curves that are drawn."""
    room = min(_POINTS_PER_PAGE // shown.height, _POINTS_PER_CURVE)
    # A curve has no more points than rows. A thinned one may lack any, however short it looks.
    is_complete = (shown["n"] <= room).all()
    drawn_curves = _by_curve(roster, drawn)
    keys = shown["sample", "model"].rows()
    ranges = {key: _usual_range(drawn_curves[key]) for key in keys}
    edges = {key: round_numbers(*ranges[key], _HISTOGRAM_BINS) for key in keys}
    grids = {key: {*edges[key], thresholds.value(key[1])} for key in keys}
    if is_complete:
        ranked = _by_curve(roster, request.run(curves))
    else:
        ranked = _at_round_counts(request, roster, shown, room // 2)
        for key in keys:
            grids[key].update(_round_thresholds(drawn_curves[key], ranges[key], room // 2))
    at_grid = _by_curve(roster, request.run(curves, thresholds=set().union(*grids.values())))

    lookups = []
    for key in keys:
        sample, model = key
        scores = pl.concat(
            [drawn_curves[key][_COUNTS], ranked[key][_COUNTS]], how="vertical_relaxed"
        )
        if request.score_dtype(roster.models[model]) == pl.Float32:
            # 0.7 selects the same Float32 scores as 0.699999988079071, and is what people type.
            shortest = pl.col("threshold").cast(pl.Float32).cast(pl.String).cast(pl.Float64)
            scores = scores.with_columns(shortest)
        rounded = _at(at_grid[key], list(grids[key]))
        points = (
            pl.concat([scores, rounded], how="vertical_relaxed")
            .unique("threshold", keep="first")
            .sort("threshold", descending=not thresholds.is_lower[model])
        )
        histogram = _histogram(_at(at_grid[key], edges[key]), points)
        lookups.append(Lookup(sample, model, points, is_complete, histogram))
    return lookups


def round_numbers(low: float, high: float, most: int) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten that span a range in about `most` steps."""
    least_step = (high - low) / most
    exponent = math.floor(math.log10(least_step))
    step = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**exponent >= 0.999 * least_step)
    first, last = (end / (step * 10.0**exponent) for end in (low, high))
    multiples = range(math.floor(first), math.ceil(last) + 1)
    # Read from text, each is the very number that a reader types.
    return sorted({float(f"{multiple * step}e{exponent}") for multiple in multiples})


def _by_curve(roster: Roster, table: pl.DataFrame) -> dict[tuple[int, ...], pl.DataFrame]:
    return roster.results(table).rows.partition_by("sample", "model", as_dict=True)


def _at(curve: pl.DataFrame, thresholds: list[float]) -> pl.DataFrame:
    wanted = pl.Series(thresholds, dtype=pl.Float64).implode()
    return curve[_COUNTS].filter(pl.col("threshold").is_in(wanted))


def _usual_range(curve: pl.DataFrame) -> tuple[float, float]:
    """The range of a curve's scores, without the outliers that would flatten a histogram."""
    rates = pl.col("recall", "fpr")
    has_begun = pl.any_horizontal(rates >= _TAIL)
    has_ended = pl.all_horizontal(rates.shift().fill_null(rates.is_null()) >= 1 - _TAIL)
    scores = curve.filter(has_begun, ~has_ended, pl.col("threshold").is_finite())["threshold"]
    low, high = min(scores, default=0.0), max(scores, default=1.0)
    # A constant score still needs a bin, and the width of the range must not overflow.
    margin = max(abs(low) / 10, 0.5) if math.isclose(low, high, abs_tol=1e-300) else 0.0
    return max(low - margin, -1e300), min(high + margin, 1e300)


def _round_thresholds(curve: pl.DataFrame, usual: tuple[float, float], most: int) -> set[float]:
    """Round numbers over all of a curve's scores, over its usual ones, and finer ones near 0."""
    scores = curve["threshold"].filter(curve["threshold"].abs() < 1e300)
    low, high = min(scores, default=0.0), max(scores, default=0.0)
    reaches = (max(map(abs, usual)) / 10**decade for decade in range(1, _THRESHOLD_DECADES))
    spans = [(low, high), usual, *((max(low, -reach), min(high, reach)) for reach in reaches)]
    return {
        threshold
        for start, end in spans
        if start < end
        for threshold in round_numbers(start, end, most // len(spans))
    }


def _at_round_counts(
    request: Request, roster: Roster, shown: pl.DataFrame, most: int
) -> dict[tuple[int, ...], pl.DataFrame]:
    """The points at which each curve first reaches round numbers of alerts, and the lowest ones."""
    total = shown.select(pl.sum_horizontal("tp", "fp", "fn", "tn").max()).item()
    decades = range(2, max(math.ceil(math.log10(total)), 2) + 1)
    counts = set(range(1, most // 3))
    for decade in decades:
        counts.update(map(int, round_numbers(0, 10**decade, most // len(decades))))
    bands = _by_curve(roster, request.run(gains, top=sorted(counts - {0})))
    points = {}
    for row in shown.iter_rows(named=True):
        tp = pl.col("recall").fill_null(0) * (row["tp"] + row["fn"])
        fp = pl.col("fpr").fill_null(0) * (row["fp"] + row["tn"])
        key = row["sample"], row["model"]
        points[key] = bands[key].select("threshold", tp=tp, fp=fp)
        if request.weight is None:
            points[key] = points[key].with_columns(pl.col("tp", "fp").round().cast(pl.Int64))
    return points


def _histogram(at_edges: pl.DataFrame, points: pl.DataFrame) -> pl.DataFrame:
    """The counts between edges, which are in a curve's order. The outer bins take in the tails."""
    place, edge = pl.row_index(), pl.col("threshold")

    def within(count: str) -> pl.Expr:
        so_far = pl.when(place == pl.len() - 1).then(points[count][-1]).otherwise(count)
        return pl.when(place == 0).then(0).otherwise(so_far).diff()

    return at_edges.select(
        start=pl.min_horizontal(edge, edge.shift()),
        end=pl.max_horizontal(edge, edge.shift()),
        positives=within("tp"),
        negatives=within("fp"),
    ).slice(1)
