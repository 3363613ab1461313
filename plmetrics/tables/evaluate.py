"""`evaluate`: metrics for each segment and model."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Missing, Threshold
from plmetrics.metrics import Metric, parse_metrics
from plmetrics.metrics.definition import default_metrics
from plmetrics.tables.averages import KeyAverager, averager_for
from plmetrics.tables.columns import count_clusters, metric_columns, size_columns
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.models import numbered
from plmetrics.tables.options import Average, Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.running import Table, table_by_segment, table_of
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client


@verb
def evaluate(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    classes: Classes | None = None,
    metrics: str | Iterable[str] | None = None,
    threshold: Threshold | None = None,
    average: Average | None = None,
    average_over: str | None = None,
    ci: float | None = None,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    cluster: Column | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind = "sampling",
    pos_label: Any = None,
    lower_is_positive: Models | None = None,
    missing: Missing = "raise",
    native: bool = False,
    memory_limit: str | int | None = None,
    executor: "Client | None" = None,
    scratch: str | Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Table:
    """Compute metrics for each segment and model.

    Args:
        metrics: Names such as `"roc_auc"` or `"f_beta:2"`. By default ROC AUC and average
            precision and, with a `threshold`, the confusion matrix and its usual rates.
        threshold: A row is selected when its score is at least this. A mapping gives one per
            model, and a table such as `operating_point`'s one per segment. It defaults to 0.5 for
            scores within [0, 1].
        average: Reduce over the `classes`, or over `average_over`. Each class or group counts
            equally (`"macro"`), by its positives (`"weighted"`) or by its `"rows"`, or their rows
            are pooled (`"micro"`).
        average_over: The name of a key of `by`, such as a user or a fold, to average over.
        ci: A level such as 0.95, which adds `<metric>_se`, `_lower` and `_upper`.
        ci_method: `"auto"` uses a formula where there is one, and else the bootstrap.
        resamples: The number of bootstrap resamples, which `seed` makes reproducible.
        native: Build the table from built-in Polars expressions alone, so that Polars can explain,
            optimise and serialise it.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.4, 0.4, 0.2]})
        >>> plm.evaluate(df, label="y", scores="p", metrics="roc_auc")
        shape: (1, 5)
        ┌───────┬─────┬───────────┬────────────┬─────────┐
        │ model ┆ n   ┆ positives ┆ prevalence ┆ roc_auc │
        │ ---   ┆ --- ┆ ---       ┆ ---        ┆ ---     │
        │ str   ┆ i64 ┆ i64       ┆ f64        ┆ f64     │
        ╞═══════╪═════╪═══════════╪════════════╪═════════╡
        │ p     ┆ 4   ┆ 2         ┆ 0.5        ┆ 0.875   │
        └───────┴─────┴───────────┴────────────┴─────────┘
    """
    wanted = parse_metrics(default_metrics(threshold) if metrics is None else metrics)
    confidence = Confidence.asked(ci, ci_method, resamples, seed, cluster)
    job = Job(Options.among(locals()))
    job.require(wanted, threshold, intervals=confidence is not None)
    averager = averager_for(job, average, average_over)

    counts_clusters = cluster is not None and confidence is None

    def plan(metrics: list[Metric]) -> Plan:
        def work(block: Block) -> Iterator[pl.DataFrame]:
            table = numbered(averager.estimate(block, metrics, confidence))
            yield table.with_columns(clusters=count_clusters(block)) if counts_clusters else table

        planned = averager.plan(work, metrics, confidence)
        return replace(planned, measures=()) if counts_clusters else planned

    def columns_of(metrics: list[Metric]) -> dict[str, pl.DataType]:
        return metric_columns(job, metrics, confidence, means=averager.has_fractional_counts)

    def narrowed(names: Collection[str]) -> Plan:
        if "groups_excluded" in names:  # Every metric has a say in it.
            return plan(wanted)
        return plan([metric for metric in wanted if columns_of([metric]).keys() & names])

    columns = (
        size_columns(job) | averager.columns | {"prevalence": pl.Float64()} | columns_of(wanted)
    )
    if native:
        # Imported here, so that a plain call does not wait for it.
        from plmetrics.tables.native import native_evaluate

        unsupported = {
            "ci": ci,
            "cluster": cluster,
            "average": average,
            "average_over": average_over,
        }
        return native_evaluate(job, wanted, columns, **unsupported)
    if isinstance(averager, KeyAverager):
        produce = partial(averager.estimates_of, metrics=wanted, confidence=confidence)
        return table_of(job, columns, produce, row_bytes=averager.row_bytes(wanted, confidence))
    return table_by_segment(job, columns, plan(wanted), narrowed)
