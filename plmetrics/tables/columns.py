"""The result columns that several verbs have."""

from collections.abc import Iterable

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import sum_rows
from plmetrics.execution.arrays import Floats
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.job import Job


def size_columns(job: Job) -> dict[str, pl.DataType]:
    """The columns that say how much data a row of the result rests on."""
    columns: dict[str, pl.DataType] = {"n": pl.Int64()}
    if job.rules.label is not None:
        columns["positives"] = pl.Int64()
    if job.rules.cluster is not None:
        columns["clusters"] = pl.Int64()
    return columns


def count_clusters(block: Block) -> Floats:
    """The column `clusters`, where no intervals count them as they go. It takes a pass."""
    from plmetrics.inference.clusters import sum_by_cluster  # A plain call need not wait for this.

    totals = sum_by_cluster(block, {"weight": pl.col("group").is_not_null()})
    return sum_rows(totals, {"clusters": pl.col("cluster").is_not_null()})["clusters"]


def metric_columns(
    job: Job, metrics: Iterable[Metric], confidence: Confidence | None, *, means: bool = False
) -> dict[str, pl.DataType]:
    """The columns of some metrics and their intervals. Counts are whole, unless `means`."""
    columns: dict[str, pl.DataType] = {}
    for metric in metrics:
        columns[metric.name] = metric.dtype(weighted=means or job.rules.weight is not None)
        if confidence is not None:
            columns |= {metric.name + suffix: pl.Float64() for suffix in SUFFIXES}
    return columns
