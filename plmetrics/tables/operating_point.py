"""`operating_point`: the best threshold for an objective."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.counts.curve import curve_schema, cutoff_of, with_metrics
from plmetrics.counts.points import all_points, peak_candidates
from plmetrics.errors import InputError
from plmetrics.execution import queries
from plmetrics.execution.sums import run_lengths
from plmetrics.inputs.values import Missing
from plmetrics.metrics import Metric
from plmetrics.metrics.ranking import TOLERANCE
from plmetrics.sources.source import resolve
from plmetrics.tables.curves import threshold_metric
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.monotone import Movement, movement
from plmetrics.tables.options import Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.point_plans import CURVE_BYTES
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

    The strictest threshold wins a tie. Where no row qualifies, the columns are null.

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
    job = Job(Options.among(locals()))
    curve = curve_schema(weighted=job.rules.weight is not None)
    search = _Search.asked(maximize, minimize, where, curve)
    plan = Plan(search.best_points, needs_sort=True, row_bytes=CURVE_BYTES)
    return table_by_segment(job, curve | {"objective": pl.Float64()}, plan)


@dataclass(frozen=True)
class _Search:
    """What makes a point of a curve the best."""

    objective: pl.Expr
    condition: pl.Expr
    is_cost: bool
    curve: Mapping[str, pl.DataType]
    metrics: Sequence[Metric]  # Those that the two expressions read, beyond the curve's columns.
    # An expression that looks at other rows, such as a maximum, needs its whole curve.
    by_row: bool

    @classmethod
    def asked(
        cls,
        maximize: str | pl.Expr | None,
        minimize: str | pl.Expr | None,
        where: pl.Expr | None,
        curve: Mapping[str, pl.DataType],
    ) -> Self:
        """Check the keywords."""
        if (maximize is None) == (minimize is None):
            raise InputError(
                "Give exactly one of `maximize` and `minimize`, such as maximize='f1'."
            )
        goal = minimize if maximize is None else maximize
        objective = pl.col(goal) if isinstance(goal, str) else goal
        condition = pl.lit(value=True) if where is None else where
        if not isinstance(objective, pl.Expr) or not isinstance(condition, pl.Expr):
            raise InputError(
                "The objective and `where` must be expressions, such as pl.col('fpr') <= 0.1."
            )
        names = dict.fromkeys([*objective.meta.root_names(), *condition.meta.root_names()])
        metrics = [threshold_metric(name, list(curve)) for name in names if name not in curve]
        schema = {**curve, **{metric.name: pl.Float64() for metric in metrics}}
        if not all(dtype.is_numeric() for dtype in resolve(objective, schema).dtypes()):
            raise InputError("The objective is not a number. Put conditions in `where`.")
        if resolve(condition, schema).dtypes() != [pl.Boolean]:
            raise InputError("`where` is not true or false. Use a condition.")
        by_row = all(expr.meta.is_row_separable(schema=schema) for expr in (objective, condition))
        return cls(objective, condition, maximize is None, curve, metrics, by_row)

    def best_points(self, block: Block) -> Iterator[pl.DataFrame]:
        """Yield a row for each group."""
        best_of_part = partial(self._best_of_part, cutoff=cutoff_of(block))
        if not self.by_row:
            parts: Iterable[pl.DataFrame] = [best_of_part(pl.concat(all_points(block)))]
        elif self._never_gains_by_a_negative():
            parts = peak_candidates(block, best_of_part)
        else:
            parts = all_points(block, reduce=best_of_part)
        best = self._near_best(pl.concat(parts))
        best = best.filter(pl.col("group").is_first_distinct())
        groups = pl.DataFrame({"group": pl.int_range(block.groups, dtype=pl.UInt32, eager=True)})
        yield groups.join(best, "group", "left", maintain_order="left")

    def _never_gains_by_a_negative(self) -> bool:
        gain = movement(self.objective).reversed() if self.is_cost else movement(self.objective)
        return Movement.UP not in gain | movement(self.condition)

    def _best_of_part(self, points: pl.DataFrame, cutoff: pl.Expr) -> pl.DataFrame:
        value: pl.Expr = pl.when(self.condition).then(
            self.objective.cast(pl.Float64).fill_nan(None)
        )
        rows = with_metrics(points.lazy(), self.metrics, cutoff).cast(pl.Schema(self.curve))
        rows = rows.with_columns(objective=value if self.by_row else value.over("group"))
        return self._near_best(
            points.hstack(queries.collect(rows.select("objective"), len(points)))
        )

    def _near_best(self, points: pl.DataFrame) -> pl.DataFrame:
        """Keep the first point of each value that is within rounding of its group's best.

        Which of those wins is settled only once the best of all parts is known.
        """
        if points.is_empty():
            return points
        objective, group = points["objective"].to_numpy(), points["group"].to_numpy()
        gain = -objective if self.is_cost else objective
        starts = np.append(0, np.flatnonzero(group[1:] != group[:-1]) + 1)
        best = np.fmax.reduceat(gain, starts)
        least = best - TOLERANCE * np.abs(np.nan_to_num(best, posinf=0, neginf=0))
        if len(starts) > 1:
            least = np.repeat(least, run_lengths(starts, len(gain)))
        near = points[np.flatnonzero(gain >= least)]
        return near.unique(["group", "objective"], keep="first", maintain_order=True)
