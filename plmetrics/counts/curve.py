"""Curve tables: the confusion matrix at each threshold, by `group`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.ranking import Part, rank
from plmetrics.counts.table import Columns, CountTable
from plmetrics.errors import InputError
from plmetrics.execution import queries
from plmetrics.execution.arrays import Array, Floats, Ints, filled, in_spans
from plmetrics.execution.sums import run_numbers
from plmetrics.metrics import parse_metrics

Reduce = Callable[[pl.DataFrame, CountTable, bool], pl.DataFrame]

_CELLS = ("tp", "fp", "fn", "tn")
_RATES = parse_metrics(["recall", "fpr", "precision"])


def curve_schema(*, weighted: bool) -> dict[str, pl.DataType]:
    """The columns of a curve."""
    count = pl.Float64() if weighted else pl.Int64()
    rates = {metric.name: pl.Float64() for metric in _RATES}
    return {"threshold": pl.Float64(), **dict.fromkeys(_CELLS, count), **rates}


def curve_points(
    sizes: Ints, threshold: Floats, tp: Array, fp: Array, totals: Columns
) -> pl.DataFrame:
    """Complete curves of the given `sizes` from their running counts and their `totals`."""
    group = run_numbers(sizes)

    def rest(total: Floats, counts: Array) -> Array:
        total = total.astype(counts.dtype)
        if len(total) == 1:
            return filled(len(group), counts.dtype, lambda span: total - counts[span])
        return filled(len(group), counts.dtype, lambda span: total.take(group[span]) - counts[span])

    cells = pl.DataFrame(
        {"tp": tp, "fp": fp, "fn": rest(totals["P"], tp), "tn": rest(totals["N"], fp)}
    )
    rates = queries.select(cells, (metric.value for metric in _RATES))
    thresholds = pl.Series("threshold", threshold, nan_to_null=True)
    return pl.DataFrame([pl.Series("group", group), thresholds, *cells, *rates])


def each_curve(block: Block, reduce: Reduce | None = None) -> Iterator[pl.DataFrame]:
    """Yield the curves at every distinct score, part by part, or what `reduce` keeps of them.

    `reduce` is also given the part's count table, and told if its first point is the last one of
    the part before.
    """
    if block.weights:
        block = block.map(lambda rows: rows.filter(pl.col("weight") > 0))
    return rank(block, all_scores=True).compute(partial(_curve, reduce=reduce))


def _curve(part: Part, reduce: Reduce | None) -> pl.DataFrame:
    steps = part.table()
    starts, count = steps.starts, np.int64 if steps.integral else np.float64

    def moved(name: str, dtype: type) -> Array:
        """Moving every step down a row turns the closing steps into the rows before the first."""
        own = steps.columns[name]
        out: Array = np.empty(len(own), dtype)
        in_spans(len(own) - 1, lambda span: out[1:].__setitem__(span, own[span]))
        return out

    threshold, tp, fp = moved("threshold", np.float64), moved("tp", count), moved("fp", count)
    tp[starts], fp[starts] = part.above.tp, part.above.fp
    threshold[starts] = part.above.threshold
    merged = threshold[1:] == threshold[:-1]
    if merged.any():
        raise InputError(
            f"Different scores near {threshold[merged.argmax()]:.17g} become the same Float64 "
            "`threshold`. Subtract an offset from the score column, or use its rank."
        )
    if not part.above.steps:
        threshold[starts] = np.where(steps.columns["threshold"][starts] == np.inf, np.nan, np.inf)
    points = curve_points(steps.sizes, threshold, tp, fp, steps.totals)
    if reduce is None:
        return points.slice(1) if part.above.steps else points
    return reduce(points, steps, bool(part.above.steps))


def thinned(points: pl.DataFrame, steps: CountTable, continued: bool, most: int) -> pl.DataFrame:
    """Keep at most `most` points of each curve in a part."""
    keep = landmarks(points, np.repeat(steps.totals["steps"], steps.sizes), most)
    keep[steps.starts] = not continued
    return points.filter(keep)


def landmarks(points: pl.DataFrame, count: Array, most: int) -> Array:
    """Mark the points that enter a new one of `most` equal stretches of a curve's length.

    Length counts the change in recall and FPR, and in the logarithm of the weight selected,
    which bounds the change in precision. So no axis of either curve moves far unseen. `count`
    has, for each point, the number of thresholds in its curve.
    """
    selected, left = pl.col("tp") + pl.col("fp"), pl.col("fn") + pl.col("tn")
    rows = pl.col("count")
    depth = (rows * (selected / (selected + left))).log1p() / rows.log1p()
    length = (pl.col("recall").fill_null(depth) + pl.col("fpr").fill_null(depth) + 2 * depth) / 4
    measured = queries.select(points.with_columns(count=count), [length]).to_series().to_numpy()
    # The first and the last point each have a stretch to themselves.
    stretch = np.ceil(measured * (most - 2) - 1e-9).clip(min(most - 2, 1), None)
    stretch[points["fn"].to_numpy() + points["tn"].to_numpy() == 0] = most
    stretch[measured == 0] = 0
    keep = count < most
    keep[1:] |= stretch[1:] != stretch[:-1]
    return keep
