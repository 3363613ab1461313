"""What `fairness` must add when a cluster, such as a customer, has rows in several groups."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.errors import InputError
from plmetrics.execution.arrays import Floats, Ints
from plmetrics.inference.estimates import estimate
from plmetrics.inference.linked import Linked, estimate_linked
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.disparities import Disparity, correlation_column
from plmetrics.tables.models import numbered
from plmetrics.tables.planning import plan_for
from plmetrics.tables.reference_groups import attributes_of, is_in
from plmetrics.tables.running import Rows
from plmetrics.tables.subgroup_auc import INSIDE_LABEL, ROC_AUC

# With clusters, each group's subgroup AUC takes passes over the rows of its own.
_MOST_GROUPS = 500


def with_correlations(
    rows: Rows,
    slice_name: str | None,
    table: pl.DataFrame,
    metrics: list[Metric],
    disparities: Sequence[Disparity],
    confidence: Confidence,
) -> pl.DataFrame:
    """Add the correlation of each group's metrics with those of its reference."""
    linked = _linked(rows, slice_name, table, _influence(rows, slice_name, metrics, confidence))
    flags = {disparity.metric: disparity.reference_flag for disparity in disparities}
    correlations: dict[str, Floats] = {}
    for flag in set(flags.values()):
        names = [metric.name for metric in metrics if flags[metric.name] == flag]
        correlations |= linked.correlations(_reference_rows(rows, table, flag), names)
    return table.with_columns(
        pl.Series(correlation_column(name), values) for name, values in correlations.items()
    )


def with_clustered_subgroup_auc(
    rows: Rows, slice_name: str | None, table: pl.DataFrame, area: str, confidence: Confidence
) -> pl.DataFrame:
    """Add a subgroup AUC, its interval and its correlation with the reference's.

    A row outside a group has another influence on each group's area, and clusters need those row
    by row. So each group's area is measured alone, as the ROC area of the rows that it pairs.
    """
    attributes, keys = attributes_of(rows.job, slice_name), _keys(rows, slice_name)
    groups = table.select(attributes).unique(maintain_order=True)
    if groups.height > _MOST_GROUPS:
        raise InputError(
            f"The slice {slice_name!r} has {groups.height:,} groups, and with `cluster` the limit "
            f"for {area!r} is {_MOST_GROUPS}. Merge groups, or leave out that metric."
        )
    metrics = [ROC_AUC.named(area)]

    def paired_rows(group: pl.DataFrame) -> Rows:
        return rows.replaced(rows.chunks.map(partial(_paired_rows, group, INSIDE_LABEL[area])))

    def work(block: Block) -> Iterator[pl.DataFrame]:
        yield numbered(estimate(block, metrics, confidence)[0])

    figures = [area + suffix for suffix in ("", *SUFFIXES)]
    estimates = [table.select(keys).clear().with_columns(**dict.fromkeys(figures, 0.0))]
    reference = table.filter("is_reference").select(attributes).head(1)
    reference_rows, correlation = _reference_rows(rows, table, "is_reference"), np.zeros(len(table))
    for group in groups.iter_slices(1):
        frames = paired_rows(group).slice(slice_name, plan_for(work, metrics, confidence))
        estimates += [frame.select(*keys, *figures) for frame in frames]
        if reference.height and not group.equals(reference):
            influence = chain.from_iterable(
                _influence(paired_rows(side), slice_name, metrics, confidence)
                for side in (group, reference)
            )
            found = _linked(rows, slice_name, table, influence).correlations(reference_rows, [area])
            in_group = table.select(is_in(group)).to_series().to_numpy()
            correlation[in_group] = found[area][in_group]
    table = table.join(pl.concat(estimates), keys, "left", nulls_equal=True, maintain_order="left")
    return table.with_columns(pl.Series(correlation_column(area), correlation))


def _paired_rows(group: pl.DataFrame, inside_label: bool, rows: pl.DataFrame) -> pl.DataFrame:
    """One class of a group and the other class outside it, all given the group's attributes."""
    paired = rows.filter(is_in(group) == (pl.col("label") == inside_label))
    return paired.with_columns(key.new_from_index(0, paired.height) for key in group)


def _influence(
    rows: Rows, slice_name: str | None, metrics: list[Metric], confidence: Confidence
) -> Iterator[pl.DataFrame]:
    """Frames with the influence of each cluster on each group's metrics."""

    def work(block: Block) -> Iterator[pl.DataFrame]:
        frames = estimate_linked(block, metrics, confidence)
        return (frame for frame in frames if "unit" in frame.columns)

    # Asking for a sort keeps a block of many groups, whose frames are held at once, to one chunk.
    plan = Plan(work, needs_sort=True, max_groups=confidence.max_groups(metrics))
    return rows.slice(slice_name, plan)


def _linked(
    rows: Rows, slice_name: str | None, table: pl.DataFrame, influence: Iterable[pl.DataFrame]
) -> Linked:
    keys = _keys(rows, slice_name)
    groups = table.select(keys)
    # Rows outside a group also lie in segments where that group is absent.
    present = (frame.join(groups, keys, "semi", nulls_equal=True) for frame in influence)
    return Linked.collect(chain([groups], present), keys, rows.chunks.runner)


def _keys(rows: Rows, slice_name: str | None) -> list[str]:
    return [*rows.job.by, *attributes_of(rows.job, slice_name), "model"]


def _reference_rows(rows: Rows, table: pl.DataFrame, flag: str) -> Ints:
    """For each row of the table, the number of its reference's row, or -1."""
    number = pl.col("index").filter(flag).first().over(*rows.job.by, "model").cast(pl.Int64)
    return table.with_row_index().select(number.fill_null(-1)).to_series().to_numpy()
