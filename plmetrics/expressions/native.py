"""`native=True`: the native plan as one expression, with no Python callback."""

from collections.abc import Mapping

import polars as pl

from plmetrics.errors import InputError
from plmetrics.expressions.request import Request
from plmetrics.native.checks import Check, label_checks, passes, row_checks, score_checks
from plmetrics.native.curve import curve_at_scores
from plmetrics.native.rows import Given, Inputs
from plmetrics.native.stages import Stage, as_struct
from plmetrics.native.terms import term_stages


def native_expression(request: Request, exprs: Mapping[str, pl.Expr]) -> pl.Expr:
    """An aggregation of the `score`, the `label` and any `weight`, whatever their dtypes."""
    columns = [Given(_name_of(expr), expr) for expr in exprs.values()]
    inputs = Inputs(request.rules(*(column.name for column in columns)), *columns)
    if not inputs.score.expr.meta.has_multiple_outputs():
        return native_result(request, inputs.broadcast()).alias(inputs.score.name)

    if isinstance(request.threshold, Mapping) or isinstance(
        inputs.rules.lower_is_positive, frozenset
    ):
        raise InputError(
            "With `native`, an expression of several score columns cannot tell them apart by name. "
            "Give one `threshold` and `lower_is_positive` for all, or make an expression for each."
        )
    # `pl.struct` would take all score columns into one struct. This makes a struct for each.
    rows = exprs["score"].repeat_by(1).list.to_struct(["score"])
    rows = rows.struct.with_fields(
        expr.alias(role) for role, expr in exprs.items() if role != "score"
    )
    fields = inputs.reading({role: pl.element().struct.field(role) for role in exprs})
    return rows.implode().list.agg(native_result(request, fields)).first()


def native_result(request: Request, inputs: Inputs) -> pl.Expr:
    """The checked result of one model's columns."""
    rows = request.scored(inputs)
    if request.shape == "curve":
        result = as_struct(curve_at_scores(rows)).struct.field("point")
    else:
        dtypes = request.fields
        finished = {
            metric.name: metric.value.cast(dtypes[metric.name]) for metric in request.metrics
        }
        result = as_struct([*term_stages(rows, request.metrics, {}), Stage(values=finished)])
        if request.shape == "value":
            result = result.struct.field(*dtypes)
    in_any_row = [Check(is_bad.any(), message) for is_bad, message in row_checks(inputs)]
    is_valid = passes([*in_any_row, *label_checks(inputs), *score_checks(inputs)])
    return pl.when(is_valid).then(result)


def _name_of(expr: pl.Expr) -> str:
    return str(expr) if expr.meta.has_multiple_outputs() else expr.meta.output_name()
