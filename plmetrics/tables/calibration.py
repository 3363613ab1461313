"""`calibration`: predicted against observed rates, in bins of score."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.groups import nested
from plmetrics.counts.ranking import rank
from plmetrics.counts.totals import ROW, equal_bins
from plmetrics.errors import check_choice, check_count
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Missing
from plmetrics.metrics.definition import N, P
from plmetrics.metrics.probability import MEAN_SCORE, MOST_BINS
from plmetrics.metrics.ranking import FP, TP
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.tables.columns import metric_columns
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Classes, Models, Options, Slices, WeightKind
from plmetrics.tables.planning import plan_for
from plmetrics.tables.running import Table, table_by_segment
from plmetrics.tables.verb import verb

if TYPE_CHECKING:
    from distributed import Client

# The bins of all groups in one block, empty ones included.
_MOST_CELLS = 200_000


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
            block = block.map(lambda rows: rows.with_columns(bin=equal_bins(ROW.probability, bins)))
        else:
            below = (1 - (TP + FP) / (P + N)) * bins
            own = (below + 1e-9).floor().clip(0, bins - 1)
            rows = rank(block, all_scores=True, keep_row_index=True).annotate({"bin": [own] * 3})
            block = replace(block, rows=rows)
        binned = _by_bin(block, bins)
        table = estimate(binned, [PREVALENCE], confidence, plain=[MEAN_SCORE])[0]
        group, number = np.divmod(np.arange(binned.groups, dtype=np.uint32), bins)
        yield table.with_columns(group=group, bin=number).filter(pl.col("n") > 0)

    plan = plan_for(work, [PREVALENCE], confidence)
    max_groups = max(min(_MOST_CELLS, plan.max_groups) // bins, 1)
    plan = replace(plan, needs_sort=strategy == "quantile", max_groups=max_groups, measures=())
    columns: dict[str, pl.DataType] = {"bin": pl.Int64(), "n": pl.Int64()}
    columns |= {"mean_score": pl.Float64(), **metric_columns(job, [PREVALENCE], confidence)}
    return table_by_segment(job, columns, plan)


def _by_bin(block: Block, bins: int) -> Block:
    """Make a group of each `bin` of each group."""
    groups = block.groups

    def renumbered(rows: pl.DataFrame) -> pl.DataFrame:
        inner = rows["bin"].cast(pl.UInt32).to_numpy()
        return rows.with_columns(group=nested(rows["group"].to_numpy(), groups, inner, bins))

    group, number = np.divmod(np.arange(groups * bins), bins)
    keys = pl.DataFrame([*(key.gather(group) for key in block.keys), pl.Series("bin", number)])
    return replace(block.map(renumbered), keys=keys)
