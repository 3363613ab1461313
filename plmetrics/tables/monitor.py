"""`monitor`: has the model got worse, and since when?"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from plmetrics.counts.blocks import Plan
from plmetrics.counts.groups import number_groups
from plmetrics.errors import InputError
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inference.shifts import lasting_shifts
from plmetrics.inference.spread import (
    with_baseline_of_like_size,
    with_period_spread,
    with_room_for_rare_losses,
)
from plmetrics.inference.unpaired import unpaired_tests
from plmetrics.inference.verdicts import VerdictRule
from plmetrics.inputs.values import Missing, Threshold
from plmetrics.metrics import parse_metrics
from plmetrics.tables.averages import Averager
from plmetrics.tables.columns import size_columns
from plmetrics.tables.drift import stability_indices
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Models, Options, Slices, WeightKind
from plmetrics.tables.periods import Periods, time_order
from plmetrics.tables.reference_estimates import ReferenceEstimator
from plmetrics.tables.reference_rows import (
    REFERENCE,
    check_reference,
    distinct_values,
    refuse_counts,
    require_reference,
    with_reference,
)
from plmetrics.tables.running import Rows, Table, table_of
from plmetrics.tables.slice_rows import SliceRows, joined, tables_of_slices
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client


@verb
def monitor(
    data: Any,
    label: Column | None,
    scores: Columns,
    *,
    time: Column,
    every: str | timedelta | None = "1d",
    reference: Column | None = None,
    by: Columns | None = None,
    slices: Slices | None = None,
    metrics: str | Iterable[str] = ("roc_auc",),
    threshold: Threshold | None = None,
    margin: float | None = None,
    ci: float = 0.95,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    cluster: Column | None = None,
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
    """Judge each period against reference rows, find a lasting shift, and measure score drift.

    There is a row for each segment, `period`, model and metric. Its `verdict` is `reference`, or
    as in `compare`, and allows for how much the reference periods differ among themselves.
    `changed_at` and `change` give the most significant lasting shift of the series, and `psi` the
    drift of the scores. Labels may be missing, or `label` None: such rows count only for `psi`.

    Args:
        time: A date or datetime column. With `every=None`, any ordered key.
        every: The length of a period, such as `"1d"`, `"1w"` or `"1mo"`, in the column's own zone.
        reference: A Boolean expression that picks the reference rows. By default they are the
            first quarter of the periods.
        metrics: The metrics to follow, with `threshold` as in `evaluate`.
        margin: The least difference that matters. `better` and `worse` must be shown to exceed it.
        ci: The level of each period's interval, and of the verdicts and the shift of a series.

    Examples:
        >>> df = pl.DataFrame({"week": range(8), "caught": [90, 92, 89, 91, 70, 68, 71, 69]})
        >>> df = df.join(pl.DataFrame({"case": range(100), "y": True}), how="cross")
        >>> alert = pl.col("case") < pl.col("caught")
        >>> table = plm.monitor(df, "y", alert, time="week", every=None, metrics="recall")
        >>> table.select("period", "value", "reference_value", "changed_at").row(-1)
        (7, 0.69, 0.91, 4)
    """
    confidence = Confidence.asked(ci, ci_method, resamples, seed, cluster)
    rule = VerdictRule.asked(parse_metrics(metrics), confidence, margin)
    refuse_counts(rule.metrics)
    if time is None:
        raise InputError("`time` is missing. Name the column that says when each row was scored.")
    job = Job(Options.among(locals()), {"reference": reference}, inner_key=time, late_labels=True)
    job.require(rule.metrics, threshold, intervals=True)
    check_reference(job, "reference")
    periods = Periods(job.layout.names["inner"], job.layout.dtypes["inner"], every, missing)
    job.layout.names["inner"] = "period"

    def produce(rows: Rows) -> Iterator[pl.DataFrame]:
        rows = rows.replaced(rows.chunks.map(periods.assign))
        starts = distinct_values(rows.chunks, "inner")
        if starts.is_empty():
            return
        is_text = isinstance(periods.dtype, pl.String | pl.Categorical)
        if is_text:
            ordered = pl.col("inner").cast(pl.String).cast(time_order(starts))
            rows = rows.replaced(rows.chunks.map(lambda chunk: chunk.with_columns(ordered)))
            starts = starts.to_frame("inner").select(ordered).to_series().sort()
        if reference is None:
            rows = with_reference(rows, periods.is_in_first_quarter(starts))
        else:
            rows = with_reference(rows, REFERENCE)
            require_reference(rows, "reference")
        make = partial(_monitor_segments, rule=rule)
        as_given = pl.col("inner", "changed_at").cast(pl.String).cast(periods.dtype)
        for table in tables_of_slices(rows, make, len(rule.metrics), len(starts)):
            if label is None:
                table = table.with_columns(positives=None)
            yield table.with_columns(as_given) if is_text else table

    columns = {"metric": pl.String(), "n": pl.Int64(), "positives": pl.Int64(), **size_columns(job)}
    columns |= dict.fromkeys(("value", "lower", "upper", "reference_value"), pl.Float64())
    columns |= {"verdict": pl.String(), "changed_at": periods.dtype}
    columns |= {"change": pl.Float64(), "psi": pl.Float64()}
    row_bytes = rule.confidence.row_bytes(rule.metrics)
    return table_of(job, columns, produce, row_bytes=row_bytes, rereads=True)


def _monitor_segments(rows: SliceRows, rule: VerdictRule) -> pl.DataFrame | None:
    estimator = ReferenceEstimator(Averager(rows.rows.job), list(rule.metrics), rule.confidence)
    if (table := estimator.table(rows)) is None:
        return None
    drift = rows.by_segment(Plan(stability_indices, needs_sort=True))
    table = joined(table, drift, ["psi", "is_reference"])
    series, _ = number_groups(table.select(*rows.keys, "model", "metric"))
    table = table.with_columns(
        pl.col("is_reference").fill_null(value=False), series=pl.Series(series)
    )

    # What is shown stays as it was estimated, whatever the tests make of it.
    table = table.with_columns(reference_value="baseline_value")
    bounds = {"lower": table["value_lower"], "upper": table["value_upper"]}
    tested = with_baseline_of_like_size(with_room_for_rare_losses(table, rule), rule)
    tests = unpaired_tests(with_period_spread(tested), rule.confidence, rule.least_difference)
    # The reference periods are not tested, and so do not count in the adjustment.
    tests = tests.with_columns(p_value=pl.when(~pl.col("is_reference")).then("p_value"))
    shifts = lasting_shifts(table, "inner", rule.confidence.level)
    is_labelled_reference = pl.col("is_reference") & (pl.col("n") > 0)
    return (
        rule.judge(tests, family="series")
        .join(shifts, "series", "left", maintain_order="left")
        .with_columns(
            **bounds,
            verdict=pl.when(is_labelled_reference).then(pl.lit("reference")).otherwise("verdict"),
        )
    )
