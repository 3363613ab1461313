"""Turning a request for metrics into an expression that works in every Polars context.

Metrics that are sums over rows become native aggregations. All others gather each group's rows
into a list, and hand every group at once to the engine behind the verbs. NumPy and that engine
are imported only when an expression runs, which keeps `import plmetrics` quick.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

import polars as pl

from plmetrics.errors import InputError
from plmetrics.expressions.sums import summed
from plmetrics.inputs import values
from plmetrics.inputs.values import Missing, Rules, Threshold
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import RowTerm

Column = str | pl.Expr
Inputs = Sequence[tuple[pl.Expr, pl.DataType]]


class Options(TypedDict, total=False):
    """The keywords of every metric expression."""

    weight: Column | None
    pos_label: Any
    missing: Missing


class ThresholdOptions(Options, total=False):
    """The keywords of an expression that selects rows."""

    threshold: Threshold | None


def _for_each_score(
    build: Callable[[Inputs, Rules], pl.Expr],
    label: Column,
    score: Column,
    *,
    weight: Column | None = None,
    pos_label: Any = None,
    missing: Missing = "raise",
) -> pl.Expr:
    """Build an expression for each score column, once the dtypes are known."""
    given = {"score": score, "label": label} | ({} if weight is None else {"weight": weight})
    for role, own in given.items():
        if not isinstance(own, str | pl.Expr):
            raise InputError(
                f"`{role}` is a {type(own).__name__}. Use a column name or an expression."
            )
    unnamed = Rules("", (), None, pos_label, missing)

    def resolved(inputs: Inputs) -> pl.Expr:
        score, label, *weight = (expr.meta.output_name() for expr, _ in inputs)
        rules = replace(unnamed, label=label, scores=(score,), weight=weight[0] if weight else None)
        values.check_number_dtype("score", score, inputs[0][1])
        for name in weight:
            values.check_number_dtype("weight", name, inputs[2][1])
        if pos_label is not None or inputs[1][1].is_nested():
            values.check_label_dtype(rules, inputs[1][1])
        return build(inputs, rules).alias(score)

    columns = [values.column(own) if isinstance(own, str) else own for own in given.values()]
    return pl.pipe_with_dtype(columns, resolved)


def _gathered(
    inputs: Inputs, compute: Callable[[Sequence[pl.Series]], pl.Series], dtype: pl.DataType
) -> pl.Expr:
    lists = [expr.implode() for expr, _ in inputs]
    return pl.map_batches(lists, compute, dtype, is_elementwise=True)


def metrics_expression(
    label: Column,
    score: Column,
    metrics: Sequence[Metric],
    *,
    struct: bool,
    threshold: Threshold | None = None,
    **options: Any,
) -> pl.Expr:
    """One metric's value, or a struct of several."""
    if not isinstance(threshold, Mapping | None):
        values.as_threshold(threshold)
    terms = [term for metric in metrics for term in metric.formula.terms]
    additive = all(isinstance(term, RowTerm) and term.bins is None for term in terms)

    def build(inputs: Inputs, rules: Rules) -> pl.Expr:
        rules = rules.serving(metrics, threshold)
        fields = {
            metric.name: metric.dtype(weighted=rules.weight is not None) for metric in metrics
        }

        def finish(sums: Any) -> pl.Series:
            from plmetrics.counts.measure import values_of

            found = [own.cast(fields[own.name]) for own in values_of(metrics, sums)]
            return pl.DataFrame(found).to_struct() if struct else found[0]

        def compute(lists: Sequence[pl.Series]) -> pl.Series:
            from plmetrics.expressions.lists import measure_lists

            return finish(measure_lists(lists, rules, metrics))

        dtype = pl.Struct(fields) if struct else fields[metrics[0].name]
        if additive and (
            inputs[1][1].is_numeric() or inputs[1][1] == pl.Boolean or rules.pos_label is not None
        ):
            return summed(inputs, rules, metrics, finish, dtype)
        return _gathered(inputs, compute, dtype)

    return _for_each_score(build, label, score, **options)


def curve_expression(label: Column, score: Column, **options: Any) -> pl.Expr:
    """A list of the curve's points."""

    def build(inputs: Inputs, rules: Rules) -> pl.Expr:
        from plmetrics.counts.curve import curve_schema
        from plmetrics.expressions.lists import curves_of_lists

        point = pl.Struct(curve_schema(weighted=rules.weight is not None))
        return _gathered(inputs, partial(curves_of_lists, rules=rules), pl.List(point))

    return _for_each_score(build, label, score, **options)
