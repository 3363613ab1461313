"""Estimating metrics for each value of a key, beside their values on some reference rows.

`compare(across=)` and `monitor` share this. Their rows have that key as `inner`, and a Boolean
`reference`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.counts.groups import number_column
from plmetrics.counts.routes import within
from plmetrics.errors import InputError
from plmetrics.execution.chunks import Chunks
from plmetrics.inference.linked import Linked, estimate_linked
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.inference.verdicts import VerdictRule
from plmetrics.metrics import Metric
from plmetrics.tables.averages import Averager
from plmetrics.tables.job import Job, needs_label
from plmetrics.tables.models import numbered
from plmetrics.tables.planning import plan_for
from plmetrics.tables.running import Rows

REFERENCE = pl.col("reference")
_SIZES = pl.col("^(n|positives|clusters|groups|groups_excluded)$")
_ENDINGS = ("", *SUFFIXES)


def check_reference(job: Job, keyword: str) -> None:
    """Refuse an expression for the reference rows that is not a condition."""
    dtype = job.layout.dtypes.get("reference", pl.Boolean())
    if dtype != pl.Boolean:
        raise InputError(
            f"`{keyword}` gives values of dtype {dtype}. Use a condition that is true on the "
            "reference rows, such as that a date is before some day."
        )


def refuse_counts(metrics: Sequence[Metric]) -> None:
    """Refuse metrics that grow with the number of rows."""
    for metric in metrics:
        if metric.is_count:
            raise InputError(
                f"The metric {metric.name!r} is a count, so it cannot be compared between sets of "
                "rows that differ in size. Use a rate, such as 'recall' or 'fpr'."
            )


def distinct_values(rows: Chunks, column: str) -> pl.Series:
    """The values of a column, in the order of a result's rows."""
    found = pl.concat(rows.compute(lambda chunk: number_column(chunk[column])[1]))
    return number_column(found)[1]


def with_reference(rows: Rows, condition: pl.Expr) -> Rows:
    """Mark the rows that meet a condition as the reference. As in a filter, null is false."""
    marked = condition.fill_null(value=False)
    return rows.replaced(rows.chunks.map(lambda chunk: chunk.with_columns(reference=marked)))


def require_reference(rows: Rows, keyword: str) -> None:
    """Refuse a condition that no row meets."""
    if not any(list(rows.chunks.compute(lambda chunk: chunk["reference"].any()))):
        raise InputError(
            f"`{keyword}` is true on no row, so there is nothing to compare with. Correct it, or "
            "include the reference rows in the data."
        )


def gathered(
    rows: Rows, slice_name: str | None, keys: list[str], plan: Plan
) -> pl.DataFrame | None:
    """Run a plan on the segments of some keys, and give all its results, if there are any."""
    frames = list(rows.segments(keys, plan, slice_name))
    return pl.concat(frames, how="diagonal_relaxed") if frames else None


def joined(table: pl.DataFrame, more: pl.DataFrame | None, columns: Sequence[str]) -> pl.DataFrame:
    """Add columns from another result, whose other columns say which rows they belong to."""
    if more is None:
        return table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in columns)
    more = more.drop("dropped", strict=False)
    shared = [name for name in more.columns if name not in columns]
    return table.join(more, shared, "left", nulls_equal=True, maintain_order="left")


def keys_with_inner(job: Job, slice_name: str | None) -> list[str]:
    """The keys of a slice with `inner` among them, in the order of a result's rows."""
    keys = [key for key in job.keys_of(slice_name) if key != "model"]
    return [*keys, "inner", "model"] if job.long else [*keys, "inner"]


def beside_reference(
    rows: Rows,
    slice_name: str | None,
    rule: VerdictRule,
    averager: Averager,
    compared: pl.Expr | None = None,
) -> pl.DataFrame | None:
    """Give a row for each segment, `inner` value, model and metric, of all rows or the `compared`.

    It has the sizes, and what `unpaired_tests` reads of the two estimates.
    """
    job, keys = rows.job, rows.job.keys_of(slice_name)
    work = _Work(averager, list(rule.metrics), rule.confidence, compared)

    def only(condition: pl.Expr | None) -> Rows:
        return rows.replaced(rows.chunks.map(partial(_filtered, condition=condition)))

    table = gathered(
        only(compared), slice_name, keys_with_inner(job, slice_name), work.plan(work.estimates)
    )
    if table is None:
        return None
    baseline = gathered(only(REFERENCE), slice_name, keys, work.plan(work.reference_estimates))
    table = joined(table, baseline, [f"baseline_value{suffix}" for suffix in _ENDINGS])
    correlations = None
    if rule.confidence.clustered:
        correlations = gathered(
            rows, slice_name, keys, replace(work.plan(work.correlations), measures=())
        )
    return joined(table, correlations, ["correlation"]).with_columns(
        slice=pl.lit(slice_name, pl.String)
    )


def _filtered(rows: pl.DataFrame, condition: pl.Expr | None) -> pl.DataFrame:
    return rows if condition is None else rows.filter(condition)


@dataclass(frozen=True)
class _Work:
    """The work on a block of one model's rows. Each method yields a frame for each metric."""

    averager: Averager
    metrics: list[Metric]
    confidence: Confidence
    compared: pl.Expr | None

    def plan(self, work: Work) -> Plan:
        plan = self.averager.plan(work, self.metrics, self.confidence)
        return replace(plan, measures=()) if self.averager.job.rules.late_labels else plan

    def estimates(self, block: Block) -> Iterator[pl.DataFrame]:
        tables: dict[Metric, pl.DataFrame] = {}
        for usable, metrics in self._usable_rows(block):
            tables |= dict.fromkeys(
                metrics, numbered(self.averager.estimate(usable, metrics, self.confidence))
            )
        for metric in self.metrics:
            figures = {f"value{suffix}": pl.col(metric.name + suffix) for suffix in _ENDINGS}
            yield tables[metric].select("group", _SIZES, metric=pl.lit(metric.name), **figures)

    def reference_estimates(self, block: Block) -> Iterator[pl.DataFrame]:
        for frame in self.estimates(block):
            yield frame.select("group", "metric", pl.col("^value.*$").name.prefix("baseline_"))

    def correlations(self, block: Block) -> Iterator[pl.DataFrame]:
        """How each estimate varies with that of the reference, through shared clusters."""
        for usable, metrics in self._usable_rows(block):
            work = partial(estimate_linked, metrics=metrics, confidence=self.confidence)
            plan = replace(plan_for(work, metrics, self.confidence), measures=())
            compared = within(
                usable.map(partial(_filtered, condition=self.compared)), ["inner"], plan
            )
            pooled = work(usable.map(partial(_filtered, condition=REFERENCE)))
            frames = _as_one_table(pooled, compared, self.averager.job.layout.dtypes["inner"])
            linked = Linked.collect(frames, ["group", "inner", "pooled"], block.rows.runner)

            # The pooled reference of each group stands first, so its row number is the group's.
            names = [metric.name for metric in metrics]
            found = linked.correlations(linked.table["group"].to_numpy(), names)
            for name in names:
                table = linked.table.with_columns(correlation=found[name], metric=pl.lit(name))
                table = table.remove(pl.col("pooled")).sort("group")
                yield table.select("group", "inner", "metric", "correlation")

    def _usable_rows(self, block: Block) -> Iterator[tuple[Block, list[Metric]]]:
        """Pair the metrics with their rows. A row that awaits its label has a selection rate."""
        if not self.averager.job.rules.late_labels:
            yield block, self.metrics
            return
        if labelled := [metric for metric in self.metrics if needs_label(metric)]:
            yield block.map(lambda rows: rows.drop_nulls("label")), labelled
        if others := [metric for metric in self.metrics if not needs_label(metric)]:
            label = pl.col("label").fill_null(value=False)
            yield block.map(lambda rows: rows.with_columns(label)), others


def _as_one_table(
    pooled: Iterable[pl.DataFrame], compared: Iterable[pl.DataFrame], dtype: pl.DataType
) -> Iterator[pl.DataFrame]:
    """Give the frames of the reference, and then those of the `inner` values, the same keys."""
    others = pl.exclude("group", "inner")
    for frame in pooled:
        yield frame.select("group", others, inner=pl.lit(None, dtype), pooled=True)
    for frame in compared:
        yield frame.select("group", others, "inner", pooled=False)
