"""Choosing how to answer a request: with a value for arrays, and else with an expression.

An expression works in every Polars context. Metrics that are sums over rows become aggregations.
All others gather each group's rows into a list, and hand every group at once to the engine behind
the verbs. NumPy and that engine are imported only when they run, which keeps `import plmetrics`
quick.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.expressions.keywords import Column, Values
from plmetrics.expressions.request import Request
from plmetrics.inputs import values
from plmetrics.inputs.checks import check_lower_models
from plmetrics.native.rows import Given


def answer(request: Request, label: Values, score: Values) -> Any:
    """An expression if the label and the score are columns, and the result if they are arrays."""
    given = {"score": score, "label": label}
    if request.weight is not None:
        given["weight"] = request.weight
    columns = {role: value for role, value in given.items() if isinstance(value, Column)}
    if not columns:
        from plmetrics.expressions.arrays import of_arrays

        return of_arrays(request, given)
    if others := [role for role in given if role not in columns]:
        raise InputError(
            f"`{others[0]}` is a {type(given[others[0]]).__name__}, and `{next(iter(columns))}` is "
            "a column. Use a column name or an expression for each, or an array for each."
        )
    exprs = {
        role: values.column(column) if isinstance(column, str) else column
        for role, column in columns.items()
    }
    if request.lower_is_positive is not None and not exprs["score"].meta.has_multiple_outputs():
        name = exprs["score"].meta.output_name(raise_if_undetermined=False)
        if name is not None:
            check_lower_models(request.rules(name, "label"), [name])
    if request.native:
        from plmetrics.expressions.native import native_expression

        return native_expression(request, exprs)
    # Polars calls this for each score column, once the dtypes are known.
    return pl.pipe_with_dtype(list(exprs.values()), partial(_expression, request))


def _expression(request: Request, typed: Sequence[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
    from plmetrics.expressions.lists import gathered
    from plmetrics.expressions.sums import summed

    columns = [Given(expr.meta.output_name(), expr, dtype) for expr, dtype in typed]
    inputs = request.typed_inputs(columns)
    (_, score_dtype), (_, label_dtype) = typed[:2]
    # Only with the rows at hand can a message show which labels were found, and only then can
    # named labels be held to the 0 and 1 that a pair of scores stands for.
    if request.pos_label is None:
        needs_labels = not (label_dtype.is_numeric() or label_dtype == pl.Boolean)
    else:
        needs_labels = score_dtype.is_nested()
    build = summed if request.is_additive and not needs_labels else gathered
    return build(request, inputs).alias(inputs.score.name)
