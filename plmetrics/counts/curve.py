"""Curves: the confusion matrix at each distinct score, read from the count table.

A curve has a point for each step of the table, after an origin at which nothing is selected.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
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


Reduce = Callable[[pl.DataFrame], pl.DataFrame]
# Chooses the steps of a part's table whose points are wanted.
Keep = Callable[[Part, CountTable], Ints]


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


def threshold_of_origin(highest_score: Floats) -> Floats:
    """A threshold that selects nothing. There is none above an infinite score."""
    return np.where(highest_score == np.inf, np.nan, np.inf)


def in_score_units(threshold: Floats, negated: Bools | None, sizes: Ints) -> Floats:
    """Turn back, in place, the thresholds of the curves whose scores were negated."""
    if negated is not None:
        # Unlike a minus sign, a subtraction from zero never gives -0.0.
        np.subtract(0.0, threshold, out=threshold, where=np.repeat(negated, sizes))
    return threshold


def without_weightless(block: Block) -> Block:
    """Leave out the rows that weigh nothing, whose scores are no points."""
    if not block.weights:
        return block
    return block.map(lambda rows: rows.filter(pl.col("weight") > 0))


def curves_by_part(
    block: Block,
    *,
    keep: Keep | None = None,
    summed: Sequence[str] = (),
    reduce: Reduce | None = None,
) -> Iterator[pl.DataFrame]:
    """Yield the points of each part of the count table of all scores.

    Args:
        block: The rows of one model.
        keep: The steps whose points are wanted beside the origins, if not all are.
        summed: Columns of the rows. Each point gets their sums over the rows that it selects.
        reduce: What to make of each part's points, in the task that computes them.
    """
    ranking = rank(block, all_scores=True, keep_row_index=bool(summed))
    work = partial(_curve_of_part, negated=block.negated, keep=keep, summed=summed, reduce=reduce)
    earlier = dict.fromkeys(summed, 0.0)
    for points, totals in ranking.compute(work):
        yield points.with_columns(pl.col(name) + total for name, total in earlier.items() if total)
        earlier = {name: total + totals[name] for name, total in earlier.items()}


def _curve_of_part(
    part: Part,
    negated: Bools | None,
    keep: Keep | None,
    summed: Sequence[str],
    reduce: Reduce | None,
) -> tuple[pl.DataFrame, Mapping[str, float]]:
    """The points of one part, and the sums of the `summed` columns over all its rows."""
    table = part.table()
    _check_distinct(table, part.above.threshold)
    # Point i has the counts of step i - 1. A group's closing step has no point, which leaves the
    # place of its first step to its origin.
    if keep is None:
        kept, origins, sizes = None, table.starts, table.sizes
    else:
        kept = np.union1d(table.starts, keep(part, table) + 1)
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
    threshold = at_points(scores, threshold_of_origin(scores[table.starts]))
    threshold = in_score_units(threshold, negated, sizes)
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


def _sums_by_step(part: Part, table: CountTable, names: Sequence[str]) -> dict[str, Floats]:
    """Sum columns of the rows over each step."""
    sums = {name: np.zeros(len(table)) for name in names}
    for batch in part.batches if names else ():
        rows, steps = batch()
        starts = np.append(0, steps.ends[:-1])
        for name in names:
            sums[name] += sum_runs(take(rows[name].to_numpy(), steps.row_index), starts)
    return sums
