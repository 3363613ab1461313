"""The exact counts that the page's threshold control looks up, with what stands beside them.

A page cannot hold every point of a long curve. It then holds those that people type: the round
thresholds, and the round numbers of alerts. Each kind takes one pass over the rows, which also
gives the confusion matrices, the histograms and the gains tables.
"""

from dataclasses import dataclass

import polars as pl

from plmetrics.counts.curve import CELLS
from plmetrics.metrics.ranking import TOLERANCE
from plmetrics.reporting.request import Request
from plmetrics.reporting.roster import Roster
from plmetrics.reporting.round_numbers import (
    round_counts,
    round_numbers,
    round_thresholds,
    usual_range,
)
from plmetrics.reporting.thresholds import Thresholds
from plmetrics.tables.curves import curves
from plmetrics.tables.gains import gains

_MOST_CURVES = 30
# About 30 bytes each, for all curves together and for one.
_POINTS_PER_PAGE, _POINTS_PER_CURVE = 36_000, 12_000
_HISTOGRAM_BINS = 50
_DECILES = [f"{10 * tenths}%" for tenths in range(1, 11)]
_COUNTS = ["threshold", "tp", "fp"]
# A verb's rows for each curve, by its sample and model.
ByCurve = dict[tuple[int, ...], pl.DataFrame]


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
    # The rows of `gains`, in ten bands.
    deciles: pl.DataFrame


def look_up(
    request: Request,
    roster: Roster,
    thresholds: Thresholds,
    drawn: pl.DataFrame,
    overall: pl.DataFrame,
) -> tuple[list[Lookup], pl.DataFrame]:
    """The counts for the first overall rows, and each curve's confusion matrix at its threshold.

    `drawn` has the thinned curves, which show the range of the scores.
    """
    thinned = _by_curve(roster, drawn)
    totals = {key: sum(curve[CELLS].row(0)) for key, curve in thinned.items()}
    keys = [key for key in overall["sample", "model"].rows() if totals.get(key)][:_MOST_CURVES]
    room = min(_POINTS_PER_PAGE // len(keys), _POINTS_PER_CURVE)
    # A curve has no more points than rows. A thinned one may lack any, however short it looks.
    is_complete = bool((overall["n"] <= room).all())

    ranges = {key: usual_range(thinned[key]) for key in keys}
    edges = {key: round_numbers(*ranges[key], _HISTOGRAM_BINS) for key in keys}
    grids = {key: {*edges[key], thresholds.value(key[1])} for key in keys}
    counts = []
    if not is_complete:
        counts = round_counts(max(totals.values()), room // 2)
        for key in keys:
            grids[key] |= round_thresholds(thinned[key], ranges[key], room // 2)
    wanted = set(thresholds.by_model.values()).union(*grids.values())
    at_grid = _by_curve(roster, request.run(curves, thresholds=wanted))
    bands = _by_curve(roster, request.run(gains, top=[*counts, *_DECILES]))
    at_scores = _by_curve(roster, request.run(curves)) if is_complete else thinned

    lookups = []
    for key in keys:
        sample, model = key
        scores = at_scores[key][_COUNTS]
        if not is_complete:
            scores = pl.concat([scores, _counts_of(bands[key], scores)])
        if request.score_dtype(roster.models[model]) == pl.Float32:
            # 0.7 selects the same Float32 scores as 0.699999988079071, and is what people type.
            shortest = pl.col("threshold").cast(pl.Float32).cast(pl.String).cast(pl.Float64)
            scores = scores.with_columns(shortest)
        points = (
            pl.concat([scores, _at(at_grid[key], list(grids[key]))[_COUNTS]])
            .unique("threshold", keep="first")
            .sort("threshold", descending=not thresholds.is_lower[model])
        )
        histogram = _histogram(_at(at_grid[key], edges[key]), points)
        lookups.append(Lookup(sample, model, points, is_complete, histogram, _deciles(bands[key])))
    matrices = (_at(curve, [thresholds.value(model)]) for (_, model), curve in at_grid.items())
    return lookups, pl.concat(matrix.head(1) for matrix in matrices)["sample", "model", *CELLS]


def _by_curve(roster: Roster, table: pl.DataFrame) -> ByCurve:
    return roster.results(table).rows.partition_by("sample", "model", as_dict=True)


def _at(curve: pl.DataFrame, thresholds: list[float]) -> pl.DataFrame:
    wanted = pl.Series([float(threshold) for threshold in thresholds]).implode()
    return curve.filter(pl.col("threshold").is_in(wanted))


def _counts_of(bands: pl.DataFrame, curve: pl.DataFrame) -> pl.DataFrame:
    """The counts at the ends of a curve's bands, from their rates and the curve's last point."""
    counts = {
        "tp": pl.col("recall").fill_null(0) * curve["tp"][-1],
        "fp": pl.col("fpr").fill_null(0) * curve["fp"][-1],
    }
    points = bands.select("threshold", **counts)
    if curve["tp"].dtype.is_integer():
        return points.with_columns(pl.col("tp", "fp").round().cast(curve["tp"].dtype))
    return points


def _deciles(bands: pl.DataFrame) -> pl.DataFrame:
    """Merge bands, some of which end at the deciles, into one band for each tenth."""
    share_before = pl.col("selection_rate").shift(fill_value=0)
    size = pl.col("size")
    return (
        bands.with_columns(
            bin=(10 * share_before * (1 + TOLERANCE)).floor().clip(0, 9).cast(pl.Int64) + 1,
            size=pl.col("selection_rate") - share_before,
        )
        .group_by("bin", maintain_order=True)
        .agg(
            pl.col("n", "positives").sum(),
            *(
                pl.when(pl.col(name).count() > 0).then((pl.col(name) * size).sum() / size.sum())
                for name in ("prevalence", "lift")
            ),
            pl.col("threshold", "selection_rate", "recall", "precision", "cumulative_lift").last(),
        )
    )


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
