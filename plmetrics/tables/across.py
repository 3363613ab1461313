"""`compare(across=)`: testing each model against itself on other rows."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.inference import student
from plmetrics.inference.unpaired import unpaired_tests, with_room_for_rare_events
from plmetrics.inference.verdicts import VerdictRule
from plmetrics.inputs.values import as_value_of
from plmetrics.tables.averages import Averager
from plmetrics.tables.job import Job
from plmetrics.tables.reference_estimates import ReferenceEstimator
from plmetrics.tables.reference_rows import (
    REFERENCE,
    check_reference,
    distinct_values,
    refuse_counts,
    require_reference,
    with_reference,
)
from plmetrics.tables.running import Rows
from plmetrics.tables.slice_rows import tables_of_slices

# Yields the tests of a job's rows.
Tester = Callable[[Rows], Iterator[pl.DataFrame]]


def unpaired_tester(
    job: Job, baseline: Any, rule: VerdictRule, averager: Averager
) -> tuple[Tester, pl.DataType]:
    """Check the call, and give the way to run its tests and the dtype of their `baseline`."""
    refuse_counts(rule.metrics)
    check_reference(job, "baseline")
    key, by_condition = job.layout.names["inner"], isinstance(baseline, pl.Expr)
    dtype = pl.String() if by_condition else job.layout.dtypes["inner"]
    named = None if by_condition else as_value_of(baseline, dtype, "baseline", key)
    estimator = ReferenceEstimator(averager, list(rule.metrics), rule.confidence, ~REFERENCE)

    def tests(rows: Rows) -> Iterator[pl.DataFrame]:
        values = distinct_values(rows.chunks, "inner")
        if values.is_empty():
            return
        if by_condition:
            shown = pl.lit("reference")
            rows = with_reference(rows, REFERENCE)
            require_reference(rows, "baseline")
        else:
            shown = pl.lit(_baseline_value(values, named, key)).first()
            rows = with_reference(rows, pl.col("inner").eq_missing(shown))

        for table in tables_of_slices(rows, estimator.table, len(rule.metrics), len(values)):
            table = table.with_columns(baseline=shown, extra_variance=0.0, freedom=student.NORMAL)
            table = with_room_for_rare_events(table, rule)
            yield unpaired_tests(table, rule.confidence, rule.least_difference)

    return tests, dtype


def _baseline_value(values: pl.Series, named: Any, key: str) -> pl.Series:
    """The value that is named, or else the first, as a series of one."""
    if named is None:
        return values.head(1)
    found = values.filter(values == pl.Series([named]).cast(values.dtype))
    if found.is_empty():
        raise InputError(
            f"`baseline` is {named!r}, and the column {key!r} has the values "
            f"{listing(values.head(13), 12)}. Use one of those."
        )
    return found
