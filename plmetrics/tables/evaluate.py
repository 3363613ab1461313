"""`evaluate`: metrics for each segment and model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import SUFFIXES, Confidence, Method
from plmetrics.inputs.values import Threshold
from plmetrics.metrics import Metric, parse_metrics
from plmetrics.metrics.definition import default_metrics
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.tables.job import WORKING_BYTES, Job, Table
from plmetrics.tables.models import each_model, numbered
from plmetrics.tables.verb import Options, verb

SIZES: dict[str, pl.DataType] = {"n": pl.Int64(), "positives": pl.Int64()}


@verb
def evaluate(
    data: Any,
    *,
    metrics: str | Iterable[str] | None = None,
    threshold: Threshold | None = None,
    ci: float | None = None,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    **options: Unpack[Options],
) -> Table:
    """Compute metrics for each segment and model.

    Args:
        metrics: Names such as `"roc_auc"` or `"f_beta:2"`. By default ROC AUC and average
            precision and, with a `threshold`, the confusion matrix and its usual rates.
        threshold: A row is selected when its score is at least this. A mapping gives one per
            model. It defaults to 0.5 for scores within [0, 1].
        ci: A level such as 0.95, which adds `<metric>_se`, `_lower` and `_upper`.
        ci_method: `"auto"` uses a formula where there is one, and else the bootstrap.
        resamples: The number of bootstrap resamples, which `seed` makes reproducible.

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
    confidence = Confidence.asked(ci, ci_method, resamples, seed)
    job = Job(data, **options)
    job.require(wanted, threshold, intervals=confidence is not None)

    def work(block: Block) -> Iterator[pl.DataFrame]:
        yield numbered(estimate(block, wanted, confidence, plain=[PREVALENCE])[0])

    plan = plan_for(each_model(work, job.rules, long=job.long), wanted, confidence)
    scores = [f"score{index}" for index in range(len(job.rules.scores))]
    floats = all(job.layout.dtypes[own].is_float() for own in scores)
    plain = job.rules.weight is None and job.rules.missing == "raise"
    if floats and plain and all(metric.kind == "ranking" for metric in wanted):
        plan = replace(plan, counted=scores)
    columns = {**SIZES, "prevalence": pl.Float64(), **metric_columns(job, wanted, confidence)}
    return job.table(columns, partial(job.each_slice, plan), working_bytes=bytes_for(confidence))


def plan_for(work: Work, metrics: list[Metric], confidence: Confidence | None) -> Plan:
    """Say what work that estimates some metrics needs of its blocks."""
    ranks = any(metric.kind == "ranking" for metric in metrics)
    plan = Plan(work, together=ranks)
    return (
        plan if confidence is None else replace(plan, most_groups=confidence.most_groups(metrics))
    )


def bytes_for(confidence: Confidence | None) -> int:
    """The working memory per row, which intervals add to."""
    return WORKING_BYTES * (1 if confidence is None else 2)


def metric_columns(
    job: Job, metrics: list[Metric], confidence: Confidence | None
) -> dict[str, pl.DataType]:
    """The columns of some metrics and their intervals."""
    columns: dict[str, pl.DataType] = {}
    for metric in metrics:
        columns[metric.name] = job.count_dtype if metric.is_count else pl.Float64()
        columns |= {metric.name + end: pl.Float64() for end in (SUFFIXES if confidence else ())}
    return columns
