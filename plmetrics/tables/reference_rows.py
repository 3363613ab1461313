"""The reference rows of `compare(across=)` and `monitor`.

The rows of both have a Boolean `reference`, and as `inner` the key whose values are judged.
"""

from collections.abc import Sequence

import polars as pl

from plmetrics.counts.groups import number_column
from plmetrics.errors import InputError
from plmetrics.execution.chunks import Chunks
from plmetrics.metrics import Metric
from plmetrics.tables.job import Job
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
