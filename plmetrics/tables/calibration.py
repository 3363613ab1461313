"""`calibration`: predicted against observed rates, in bins of score."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from plmetrics.counts.bins import by_bin, equal_binning
from plmetrics.counts.blocks import Block
from plmetrics.counts.ranking import rank
from plmetrics.counts.table import SLOTS
from plmetrics.errors import check_choice, check_count
from plmetrics.execution.arrays import Array
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Missing
from plmetrics.metrics.definition import N, P
from plmetrics.metrics.probability import MEAN_SCORE, MOST_BINS
from plmetrics.metrics.ranking import FP, TP
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.tables.columns import count_clusters, metric_columns
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.planning import plan_for
from plmetrics.tables.running import Table, table_by_segment
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

# What a row takes as a step of the count table of all scores, and for its bin.
_QUANTILE_BYTES = 80
# Keeps a share that ends a bin exactly from falling short of it by rounding.
_ROUNDING = 1e-9


@verb
def calibration(
    data: Any,
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    classes: Classes | None = None,
    bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    ci: float | None = 0.95,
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
    """Compare the mean score with the share of positives, in bins of score.

    Bins are numbered from 0, and an empty bin has no row.

    Args:
        bins: The number of bins.
        strategy: `"uniform"` for equal widths, or `"quantile"` for equal weight in each bin of
            each segment, as far as ties allow.
        ci: The level of the interval for `prevalence`.

    Examples:
        >>> df = pl.DataFrame({"y": [0, 0, 1, 0], "p": [0.0, 0.25, 0.5, 1.0]})
        >>> table = plm.calibration(df, label="y", scores="p", bins=2)
        >>> table.select("bin", "n", "mean_score", "prevalence").rows()
        [(0, 2, 0.125, 0.0), (1, 2, 0.75, 0.5)]
    """
    check_count("bins", bins, 1, MOST_BINS)
    check_choice("strategy", strategy, ("uniform", "quantile"))
    confidence = Confidence.asked(ci, ci_method, resamples, seed, cluster)
    job = Job(Options.among(locals()))
    job.require([MEAN_SCORE.named("calibration")], None, intervals=confidence is not None)

    def work(block: Block) -> Iterator[pl.DataFrame]:
        if strategy == "uniform":
            binned = by_bin(block, bins, equal_binning(bins))
        else:
            binned = by_bin(_with_quantile_bins(block, bins), bins, _bin_column)
        table, _ = estimate(binned, [PREVALENCE], confidence, plain=[MEAN_SCORE])
        if cluster is not None and confidence is None:
            table = table.with_columns(clusters=count_clusters(binned))
        group, number = np.divmod(np.arange(binned.groups, dtype=np.uint32), bins)
        yield table.with_columns(group=group, bin=number).filter(pl.col("n") > 0)

    plan = plan_for(work, [PREVALENCE], confidence)
    max_groups = max(plan.max_groups // bins, 1)
    plan = replace(plan, needs_sort=False, max_groups=max_groups, measures=(), result_rows=bins)
    if strategy == "quantile":
        plan = replace(plan, needs_sort=True, row_bytes=plan.row_bytes + _QUANTILE_BYTES)
    columns: dict[str, pl.DataType] = {"bin": pl.Int64(), "n": pl.Int64()}
    if cluster is not None:
        columns["clusters"] = pl.Int64()
    columns |= {"mean_score": pl.Float64(), **metric_columns(job, [PREVALENCE], confidence)}
    return table_by_segment(job, columns, plan)


def _with_quantile_bins(block: Block, bins: int) -> Block:
    """Give each row the `bin` that follows from the share of its group's weight below its score."""
    share_below = 1 - (TP + FP) / (P + N)
    number = (share_below * bins + _ROUNDING).floor().clip(0, bins - 1)
    ranking = rank(block, all_scores=True, keep_row_index=True)
    return replace(block, rows=ranking.annotate({"bin": [number] * len(SLOTS)}))


def _bin_column(rows: pl.DataFrame) -> Callable[[slice], Array]:
    return rows["bin"].to_numpy().__getitem__
