"""Expressions for metrics that are sums over rows, which Polars can stream in bounded memory.

They take the sums of the native plan. Callbacks check the values and finish the sums, so that a
fault is an `InputError` that shows what was found.
"""

from functools import partial

import polars as pl

from plmetrics.expressions.request import Request
from plmetrics.expressions.results import result_dtype, results_of_sums
from plmetrics.inputs import checks, scores, vectors
from plmetrics.inputs.values import Rules
from plmetrics.native.checks import (
    extreme_negative_labels,
    has_only_binary_scores,
    may_be_predictions,
)
from plmetrics.native.rows import Inputs
from plmetrics.native.terms import row_sum, row_terms


def summed(request: Request, inputs: Inputs) -> pl.Expr:
    """An aggregation of the metrics' terms, which is then finished for all groups at once."""
    inputs, rules = inputs.broadcast(), inputs.rules
    checked = inputs.reading(
        {
            role: column.expr.map_batches(
                partial(_checked, rules, role, column.name), column.dtype, is_elementwise=True
            )
            for role, column in inputs.by_role.items()
        }
    )
    first, *others = row_terms(request.metrics)
    # One sum reads the columns through the checks, which is enough for all.
    fields = {first.name: row_sum(first, request.scored(checked))}
    rows = request.scored(inputs)
    fields |= {term.name: row_sum(term, rows) for term in others}
    if rules.pos_label is not None and inputs.label.dtype != pl.Boolean:
        fields["least label"], fields["greatest label"] = extreme_negative_labels(inputs)
    if may_be_predictions(inputs):
        fields["binary scores"] = has_only_binary_scores(inputs)
    sums = pl.struct(total.alias(name) for name, total in fields.items())
    finish = partial(_finished, request, rules)
    return sums.map_batches(finish, result_dtype(request), is_elementwise=True)


def _checked(rules: Rules, role: str, name: str, column: pl.Series) -> pl.Series:
    numbers = column
    if vectors.is_vector(column.dtype):
        checks.check_pairs(rules, name, column, None)
        element, _ = scores.positive_element(rules, pl.first(), column.dtype)
        numbers = column.to_frame().select(element).to_series()
    checks.check_values(rules, role, name, numbers)
    return column


def _finished(request: Request, rules: Rules, groups: pl.Series) -> pl.Series:
    sums = groups.struct.unnest()
    if "least label" in sums.columns:
        _check_one_negative_label(rules, sums["least label"], sums["greatest label"])
    if "binary scores" in sums.columns and sums["binary scores"].drop_nulls().min():
        raise checks.predictions_error(rules, rules.scores[0])
    return results_of_sums(request, sums)


def _check_one_negative_label(rules: Rules, least: pl.Series, greatest: pl.Series) -> None:
    """A group has one negative label if its least is its greatest."""
    group = pl.int_range(len(least), eager=True)
    checks.check_negatives(rules, pl.concat([least, greatest]), pl.concat([group, group]))
