"""Curves: the confusion matrix at each distinct score, read from the count table.

A curve has a point for each step of the table, after an origin at which nothing is selected.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.ranking import Part, rank
from plmetrics.counts.table import Columns, CountTable
from plmetrics.errors import InputError
from plmetrics.execution import queries
from plmetrics.execution.arrays import Array, Bools, Floats, Ints, filled, in_spans, take
from plmetrics.execution.sums import cumulative_sum, run_lengths, run_numbers, sum_runs
from plmetrics.metrics import Metric, parse_metrics
from plmetrics.metrics.threshold import terms_from_cells

CELLS = ("tp", "fp", "fn", "tn")
RATES = parse_metrics(["recall", "fpr", "precision"])


@dataclass(frozen=True)
class Points:
    """Points of the curves, as arrays with one value for each."""

    group: Ints
    index: Ints  # Rises along a curve.
    tp: Floats
    fp: Floats


# Numbers the stretches of a curve, given the totals of the groups. It never falls along a curve.
Stretches = Callable[[Points, Columns], Array]
Reduce = Callable[[pl.DataFrame], pl.DataFrame]


def curve_schema(*, weighted: bool) -> dict[str, pl.DataType]:
    """The columns of a curve."""
    count = pl.Float64() if weighted else pl.Int64()
    rates = {metric.name: pl.Float64() for metric in RATES}
    return {"threshold": pl.Float64(), **dict.fromkeys(CELLS, count), **rates}


def cutoff_of(block: Block) -> pl.Expr:
    """A point's threshold as the chance of a positive, which metrics such as net benefit read."""
    threshold = pl.col("threshold")
    if block.negated is None:
        return threshold
    is_negated = pl.col("group").is_in(np.flatnonzero(block.negated).tolist())
    return pl.when(is_negated).then(1 - threshold).otherwise(threshold)


def with_metrics(points: pl.LazyFrame, metrics: Sequence[Metric], cutoff: pl.Expr) -> pl.LazyFrame:
    """Add threshold metrics to the points of curves."""
    terms = points.with_columns(terms_from_cells(metrics, cutoff))
    return terms.with_columns(metric.value for metric in metrics)


def curve_points(
    sizes: Ints, threshold: Floats, tp: Array, fp: Array, totals: Columns
) -> pl.DataFrame:
    """Complete curves of the given `sizes` from their running counts and their `totals`."""
    group = run_numbers(sizes)

    def unselected(total: Floats, selected: Array) -> Array:
        total = total.astype(selected.dtype)

        def of(span: slice) -> Array:
            rest: Array = (total if len(total) == 1 else total.take(group[span])) - selected[span]
            return rest

        return filled(len(group), selected.dtype, of)

    fn, tn = unselected(totals["P"], tp), unselected(totals["N"], fp)
    cells = pl.DataFrame({"tp": tp, "fp": fp, "fn": fn, "tn": tn})
    rates = queries.select(cells, (metric.value for metric in RATES))
    thresholds = pl.Series("threshold", threshold, nan_to_null=True)
    return pl.DataFrame([pl.Series("group", group), thresholds, *cells, *rates])


def each_curve(
    block: Block,
    *,
    stretches: Stretches | None = None,
    summed: Sequence[str] = (),
    reduce: Reduce | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield the curves of a block, part by part.

    Args:
        block: The rows of one model.
        stretches: Keep only the origin, and the first point of each later stretch.
        summed: Columns of the rows. Each point gets their sums over the rows that it selects.
        reduce: What to make of each part's points, in the task that computes them.
    """
    if block.weights:
        block = block.map(lambda rows: rows.filter(pl.col("weight") > 0))
    return curves_of_all_rows(block, stretches=stretches, summed=summed, reduce=reduce)


def curves_of_all_rows(
    block: Block,
    *,
    stretches: Stretches | None = None,
    summed: Sequence[str] = (),
    reduce: Reduce | None = None,
) -> Iterator[pl.DataFrame]:
    """As `each_curve`, but a score has a point even if its rows weigh nothing."""
    ranking = rank(block, all_scores=True, keep_row_index=bool(summed))
    work = partial(
        _curve_of_part, negated=block.negated, stretches=stretches, summed=summed, reduce=reduce
    )
    earlier = dict.fromkeys(summed, 0.0)
    for points, totals in ranking.compute(work):
        yield points.with_columns(pl.col(name) + total for name, total in earlier.items() if total)
        earlier = {name: total + totals[name] for name, total in earlier.items()}


def _curve_of_part(
    part: Part,
    negated: Bools | None,
    stretches: Stretches | None,
    summed: Sequence[str],
    reduce: Reduce | None,
) -> tuple[pl.DataFrame, Mapping[str, float]]:
    """The points of one part, and the sums of the `summed` columns over all its rows."""
    table = part.table()
    _check_distinct(table, part.above.threshold)
    # Point i has the counts of step i - 1. A group's closing step has no point, which leaves the
    # place of its first step to its origin.
    if stretches is None:
        kept, origins, sizes = None, table.starts, table.sizes
    else:
        kept = np.union1d(table.starts, _entering_points(part, table, stretches))
        origins = np.searchsorted(kept, table.starts)
        sizes = run_lengths(origins, len(kept))

    def at_points(by_step: Array, at_origin: float | Floats, dtype: type = np.float64) -> Array:
        if kept is None:
            values: Array = np.empty(len(by_step), dtype)
            in_spans(len(by_step) - 1, lambda span: values[1:].__setitem__(span, by_step[span]))
        else:
            values = by_step[kept - 1].astype(dtype)
        values[origins] = at_origin
        return values

    count = np.int64 if table.integral else np.float64
    tp = at_points(table.columns["tp"], part.above.tp, count)
    fp = at_points(table.columns["fp"], part.above.fp, count)
    scores = table.columns["threshold"]
    # No threshold selects nothing where a score is infinite, so that origin's is missing.
    threshold = at_points(scores, np.where(scores[table.starts] == np.inf, np.nan, np.inf))
    if negated is not None:
        # Unlike a minus sign, a subtraction from zero never gives -0.0.
        np.subtract(0.0, threshold, out=threshold, where=np.repeat(negated, sizes))
    points = curve_points(sizes, threshold, tp, fp, table.totals)

    totals = {}
    for name, by_step in _sums_by_step(part, table, summed).items():
        running = cumulative_sum(by_step, table.starts)
        points = points.with_columns(pl.Series(name, at_points(running, 0.0)))
        totals[name] = running[-1]
    if part.above.steps:
        points = points.slice(1)  # An earlier part has given this point.
    return points if reduce is None else reduce(points), totals


def _check_distinct(table: CountTable, threshold_above: float) -> None:
    """Refuse scores that differ, but not once they are Float64 thresholds."""
    threshold = table.columns["threshold"]
    repeats = np.append(threshold[0] == threshold_above, threshold[1:] == threshold[:-1])
    repeats[table.starts[1:]] = False
    repeats[table.starts + table.sizes - 1] = False  # Closing steps.
    if repeats.any():
        raise InputError(
            f"Different scores of size {abs(threshold[repeats.argmax()]):.17g} become the same "
            "Float64 threshold. Subtract an offset from the score column, or use its rank."
        )


def _entering_points(part: Part, table: CountTable, stretches: Stretches) -> Ints:
    """The points that are in a later stretch than the point before them.

    They are found by bisection, which looks at few of the points of a long curve.
    """

    def stretch_of(group: Ints, point: Ints) -> Array:
        is_origin = point == table.starts[group]
        tp = np.where(is_origin, part.above.tp, table.columns["tp"][point - 1])
        fp = np.where(is_origin, part.above.fp, table.columns["fp"][point - 1])
        return stretches(Points(group, point, tp, fp), table.totals)

    group = np.arange(len(table.starts))
    first, last = table.starts, table.starts + table.sizes - 1
    at_first, at_last = stretch_of(group, first), stretch_of(group, last)
    found = []
    while len(group):
        changes = at_first != at_last
        found.append(last[changes & (last - first == 1)])
        wide = changes & (last - first > 1)
        group, first, last = group[wide], first[wide], last[wide]
        middle = (first + last) // 2
        at_middle = stretch_of(group, middle)
        group, first, last = np.tile(group, 2), np.append(first, middle), np.append(middle, last)
        at_first, at_last = (
            np.append(at_first[wide], at_middle),
            np.append(at_middle, at_last[wide]),
        )
    return np.concatenate(found)


def _sums_by_step(part: Part, table: CountTable, names: Sequence[str]) -> dict[str, Floats]:
    """Sum columns of the rows over each step."""
    sums = {name: np.zeros(len(table)) for name in names}
    for batch in part.batches if names else ():
        rows, steps = batch()
        starts = np.append(0, steps.ends[:-1])
        for name in names:
            sums[name] += sum_runs(take(rows[name].to_numpy(), steps.row_index), starts)
    return sums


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
