"""Estimating metrics for each value of a key, beside their values on some reference rows.

`compare(across=)` and `monitor` share this. Their rows have that key as `inner`, and a Boolean
`reference`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.counts.groups import number_column
from plmetrics.errors import InputError
from plmetrics.execution.chunks import Chunks
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.job import Job, needs_label
from plmetrics.tables.models import numbered
from plmetrics.tables.planning import plan_for
from plmetrics.tables.running import Rows

REFERENCE = pl.col("reference")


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


def only(rows: Rows, condition: pl.Expr) -> Rows:
    """The rows that meet a condition."""
    return rows.replaced(rows.chunks.map(lambda chunk: chunk.filter(condition)))


def gathered(rows: Rows, keys: list[str], plan: Plan) -> pl.DataFrame | None:
    """Run a plan on the segments of some keys, and give all its results, if there are any."""
    frames = list(rows.segments(keys, plan))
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
    compared: Rows,
    slice_name: str | None,
    metrics: list[Metric],
    confidence: Confidence,
) -> pl.DataFrame | None:
    """Give a row for each segment, `inner` value among the `compared` rows, model and metric.

    It has the sizes, and the columns that `unpaired_tests` reads of the two estimates.
    """
    job = rows.job

    def plan(prefix: str) -> Plan:
        work = partial(_estimates, job=job, metrics=metrics, confidence=confidence, prefix=prefix)
        planned = plan_for(work, metrics, confidence)
        return replace(planned, measures=()) if job.rules.late_labels else planned

    table = gathered(compared, keys_with_inner(job, slice_name), plan(""))
    if table is None:
        return None
    baseline = gathered(only(rows, REFERENCE), job.keys_of(slice_name), plan("baseline_"))
    table = joined(table, baseline, [f"baseline_value{suffix}" for suffix in ("", *SUFFIXES)])
    return table.with_columns(covariance=0.0, slice=pl.lit(slice_name, pl.String))


def _estimates(
    block: Block, job: Job, metrics: list[Metric], confidence: Confidence, prefix: str
) -> Iterator[pl.DataFrame]:
    """Yield a row per group for each metric. Only a table with no `prefix` has the sizes."""
    tables: dict[Metric, pl.DataFrame] = {}
    for usable, family in _by_usable_rows(block, metrics, late_labels=job.rules.late_labels):
        tables |= dict.fromkeys(family, numbered(estimate(usable, family, confidence)[0]))
    for metric in metrics:
        sizes = [] if prefix else [pl.col("^(n|positives|clusters)$")]
        figures = (
            pl.col(metric.name + end).alias(f"{prefix}value{end}") for end in ("", *SUFFIXES)
        )
        yield tables[metric].select("group", *sizes, *figures, metric=pl.lit(metric.name))


def _by_usable_rows(
    block: Block, metrics: list[Metric], *, late_labels: bool
) -> Iterator[tuple[Block, list[Metric]]]:
    """Pair the metrics with their rows. A row that awaits its label has a selection rate."""
    if not late_labels:
        yield block, metrics
        return
    if labelled := [metric for metric in metrics if needs_label(metric)]:
        yield block.map(lambda rows: rows.drop_nulls("label")), labelled
    if others := [metric for metric in metrics if not needs_label(metric)]:
        label = pl.col("label").fill_null(value=False)
        yield block.map(lambda rows: rows.with_columns(label)), others
