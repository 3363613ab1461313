"""Answering a request with the engine behind the verbs, for all groups at once."""

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.curve import curve_schema
from plmetrics.counts.measure import measure, values_of
from plmetrics.counts.points import all_points
from plmetrics.counts.table import Columns
from plmetrics.execution.chunks import Chunks
from plmetrics.expressions.request import Request
from plmetrics.inputs.checks import check_predictions
from plmetrics.inputs.rows import clean, of_model
from plmetrics.inputs.values import Rules


def result_dtype(request: Request) -> pl.DataType:
    """The dtype of one group's result."""
    if request.shape == "curve":
        return pl.List(pl.Struct(curve_schema(weighted=request.weight is not None)))
    if request.shape == "struct":
        return pl.Struct(request.fields)
    (dtype,) = request.fields.values()
    return dtype


def results_of_rows(request: Request, rules: Rules, raw: pl.DataFrame, groups: int) -> pl.Series:
    """Each group's result, from rows of `group`, `score0`, `label` and any `weight`."""
    if not groups:
        return pl.Series(dtype=result_dtype(request))
    check_predictions(rules, rules.scores[0], raw["score0"])
    rows = of_model(clean(raw, rules, raw["group"]), 0)
    negated = np.ones(groups, np.bool_) if rules.is_lower(rules.scores[0]) else None
    block = Block(Chunks.of(rows), pl.DataFrame(height=groups), rules.weighting, negated)
    if request.shape == "curve":
        return _curves(block)
    return results_of_sums(request, measure(block, request.metrics).sums)


def results_of_sums(request: Request, sums: Columns | pl.DataFrame) -> pl.Series:
    """Each group's result, from the metrics' terms."""
    dtypes = request.fields
    columns = [column.cast(dtypes[column.name]) for column in values_of(request.metrics, sums)]
    return pl.DataFrame(columns).to_struct() if request.shape == "struct" else columns[0]


def _curves(block: Block) -> pl.Series:
    (points,) = all_points(block)
    schema = pl.Schema(curve_schema(weighted=bool(block.weights)))
    point = points.drop("group").cast(schema).to_struct("point")
    if block.groups == 1:
        return point.implode()
    grouped = point.to_frame().group_by(points["group"].set_sorted(), maintain_order=True)
    return grouped.agg("point")["point"]
