"""Expressions that have Polars gather each group's rows into lists."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution.arrays import Ints
from plmetrics.execution.sums import run_numbers
from plmetrics.expressions.request import Request
from plmetrics.expressions.results import result_dtype, results_of_rows
from plmetrics.inputs.values import Rules
from plmetrics.native.rows import Inputs


def gathered(request: Request, inputs: Inputs) -> pl.Expr:
    """An aggregation that hands the lists of all groups to the engine in one call."""
    lists = [column.expr.implode() for column in inputs.by_role.values()]
    compute = partial(_results_of_lists, request, inputs.rules)
    # Each list gives its own result, so Polars may pass any number of them at a time.
    return pl.map_batches(lists, compute, result_dtype(request), is_elementwise=True)


def _results_of_lists(request: Request, rules: Rules, lists: Sequence[pl.Series]) -> pl.Series:
    # A constant, such as a weight of `pl.lit(2)`, arrives as one list of one value.
    groups = 0 if any(series.is_empty() for series in lists) else max(map(len, lists))
    flattened = [_flattened(series, groups) for series in lists]
    varying = [sizes for _, sizes in flattened if (sizes != 1).any()]
    group_sizes = varying[0] if varying else flattened[0][1]

    group = pl.Series("group", run_numbers(group_sizes))
    columns = [group]
    for name, (values, sizes) in zip(("score0", "label", "weight"), flattened, strict=False):
        if np.array_equal(sizes, group_sizes):
            columns.append(values.alias(name))
        elif (sizes == 1).all():
            columns.append(values.gather(group).alias(name))
        else:
            raise InputError(
                f"The score {rules.scores[0]!r}, label and weight have different lengths. "
                "Apply the same filter to each, or filter the frame."
            )
    return results_of_rows(request, rules, pl.DataFrame(columns), groups)


def _flattened(lists: pl.Series, groups: int) -> tuple[pl.Series, Ints]:
    """The values of all groups' lists end to end, and how many each group has."""
    if len(lists) != groups:
        lists = lists.new_from_index(0, groups)
    if groups == 1 and not lists.has_nulls():
        values = lists[0]  # This spares two small queries, which cost as much as a small job.
        return values, np.array([len(values)])
    sizes = lists.list.len().fill_null(0).to_numpy()
    return lists.explode(empty_as_null=False, keep_nulls=False), sizes
