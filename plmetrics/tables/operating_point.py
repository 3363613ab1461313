"""`operating_point`: the best threshold for an objective."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.counts.curve import curve_schema, cutoff_of, each_curve, with_metrics
from plmetrics.errors import InputError
from plmetrics.execution import queries
from plmetrics.execution.sums import run_lengths
from plmetrics.inputs.values import Missing
from plmetrics.metrics.ranking import TOLERANCE
from plmetrics.sources.source import resolve
from plmetrics.tables.curves import CURVE_BYTES, threshold_metric
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.running import Table, table_by_segment
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client


@verb
def operating_point(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    classes: Classes | None = None,
    maximize: str | pl.Expr | None = None,
    minimize: str | pl.Expr | None = None,
    where: pl.Expr | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind = "sampling",
    pos_label: Any = None,
    lower_is_positive: Models | None = None,
    missing: Missing = "raise",
    memory_limit: str | int | None = None,
    executor: "Client | None" = None,
    scratch: str | Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Table:
    """Find the row of each curve that is best for an objective.

    The highest threshold wins a tie. Where no row qualifies, the columns are null.

    Args:
        maximize: A threshold metric's name, or an expression over the curve's columns and
            threshold metrics.
        minimize: The same, for a cost such as `pl.col("fp") + 50 * pl.col("fn")`.
        where: A condition on the same columns, such as `pl.col("precision") >= 0.9`.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.6, 0.4, 0.2]})
        >>> best = plm.operating_point(df, label="y", scores="p", maximize="f1")
        >>> best.select("threshold", "tp", "fp", "objective").row(0)
        (0.4, 2, 1, 0.8)
    """
    goal = minimize if maximize is None else maximize
    if goal is None or (maximize is not None and minimize is not None):
        raise InputError("Give exactly one of `maximize` and `minimize`, such as maximize='f1'.")
    objective = pl.col(goal) if isinstance(goal, str) else goal
    condition = pl.lit(value=True) if where is None else where
    if not isinstance(objective, pl.Expr) or not isinstance(condition, pl.Expr):
        raise InputError(
            "The objective and `where` must be expressions, such as pl.col('fpr') <= 0.1."
        )
    job = Job(Options.among(locals()))
    curve = curve_schema(weighted=job.rules.weight is not None)
    names = dict.fromkeys([*objective.meta.root_names(), *condition.meta.root_names()])
    derived = [threshold_metric(name, list(curve)) for name in names if name not in curve]
    schema = curve | {metric.name: pl.Float64() for metric in derived}
    if not all(dtype.is_numeric() for dtype in resolve(objective, schema).dtypes()):
        raise InputError(f"The objective {objective} is not a number. Put conditions in `where`.")
    if resolve(condition, schema).dtypes() != [pl.Boolean]:
        raise InputError(f"`where` is {condition}, which is not true or false. Use a condition.")
    # An expression that looks at other rows, such as a maximum, needs its whole curve.
    separable = all(own.meta.is_row_separable(schema=schema) for own in (objective, condition))
    scored: pl.Expr = pl.when(condition).then(objective.cast(pl.Float64).fill_nan(None))
    scored = scored if separable else scored.over("group")

    def candidates(points: pl.DataFrame, cutoff: pl.Expr) -> pl.DataFrame:
        rows = with_metrics(points.lazy(), derived, cutoff).cast(pl.Schema(curve))
        found = queries.collect(
            rows.with_columns(objective=scored).select("objective"), points.height
        )
        return _near_best(points.hstack(found), highest=minimize is None)

    def work(block: Block) -> Iterator[pl.DataFrame]:
        if separable:
            found = pl.concat(
                each_curve(block, reduce=partial(candidates, cutoff=cutoff_of(block)))
            )
            found = _near_best(found, highest=minimize is None)
        else:
            found = candidates(pl.concat(each_curve(block)), cutoff_of(block))
        groups = pl.DataFrame({"group": pl.int_range(block.groups, dtype=pl.UInt32, eager=True)})
        yield groups.join(
            found.unique("group", keep="first"), "group", "left", maintain_order="left"
        )

    plan = Plan(work, needs_sort=True, row_bytes=CURVE_BYTES)
    return table_by_segment(job, curve | {"objective": pl.Float64()}, plan)


def _near_best(rows: pl.DataFrame, *, highest: bool) -> pl.DataFrame:
    """Keep the first rows of the values that are within rounding of their group's best."""
    if rows.is_empty():
        return rows
    gain, group = rows["objective"].to_numpy() * (1 if highest else -1), rows["group"].to_numpy()
    starts = np.append(0, np.flatnonzero(group[1:] != group[:-1]) + 1)
    best = np.fmax.reduceat(gain, starts)
    least = best - TOLERANCE * np.abs(np.nan_to_num(best, posinf=0, neginf=0))
    near = gain >= (least if len(starts) == 1 else np.repeat(least, run_lengths(starts, len(gain))))
    return rows.filter(near).unique(["group", "objective"], keep="first", maintain_order=True)
