"""Handing groups that Polars has gathered into lists to the engine, all at once."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import curve_schema, each_curve
from plmetrics.counts.measure import measure
from plmetrics.counts.table import Columns
from plmetrics.errors import InputError
from plmetrics.execution.chunks import Chunks
from plmetrics.execution.sums import run_numbers
from plmetrics.inputs.rows import clean, of_model
from plmetrics.inputs.values import Rules
from plmetrics.metrics import Metric


def _block(lists: Sequence[pl.Series], rules: Rules) -> Block:
    groups = 0 if any(own.is_empty() for own in lists) else max(map(len, lists))
    lists = [own if len(own) == groups else own.new_from_index(0, groups) for own in lists]
    if groups == 1 and not any(own.has_nulls() for own in lists):
        columns = [own[0] for own in lists]
        sizes = [np.array([len(own)]) for own in columns]
    else:
        columns = [own.explode(empty_as_null=False, keep_nulls=False) for own in lists]
        sizes = [own.list.len().fill_null(0).to_numpy() for own in lists]
    # A constant, such as a weight of `pl.lit(2)`, arrives as one value for each group.
    size = next((own for own in sizes if (own != 1).any()), sizes[0])
    group = pl.Series("group", run_numbers(size))
    rows = [group]
    for name, column, own in zip(("score0", "label", "weight"), columns, sizes, strict=False):
        if own is not size and (own != size).any():
            if (own != 1).any():
                raise InputError(
                    f"The score {rules.scores[0]!r}, label and weight have different lengths. "
                    "Apply the same filter to each, or filter the frame."
                )
            column = column.gather(group)
        rows.append(column.alias(name))
    cleaned = of_model(clean(pl.DataFrame(rows), rules, group), 0)
    return Block(Chunks.of(cleaned), pl.DataFrame(height=groups), rules.weighting)


def measure_lists(lists: Sequence[pl.Series], rules: Rules, metrics: Sequence[Metric]) -> Columns:
    """The metrics' terms, for each list of scores, labels and weights."""
    block = _block(lists, rules)
    if block.groups:
        return measure(block, metrics).sums
    return {name: np.empty(0) for metric in metrics for name in metric.reads}


def curves_of_lists(lists: Sequence[pl.Series], rules: Rules) -> pl.Series:
    """The curve of each list of scores, labels and weights."""
    block, schema = _block(lists, rules), pl.Schema(curve_schema(weighted=rules.weight is not None))
    if not block.groups:
        return pl.Series(dtype=pl.List(pl.Struct(schema)))
    (points,) = each_curve(block)
    point = points.drop("group").cast(schema).to_struct("point")
    if block.groups == 1:
        return point.implode()
    grouped = point.to_frame().group_by(points["group"].set_sorted(), maintain_order=True)
    return grouped.agg("point")["point"]
