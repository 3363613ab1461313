"""The `Expr.metrics` namespace."""

import inspect
from collections.abc import Callable
from typing import Any

import polars as pl

from plmetrics.expressions import functions
from plmetrics.expressions.keywords import Column

FUNCTIONS = {name: getattr(functions, name) for name in functions.NAMES}


@pl.api.register_expr_namespace("metrics")
class MetricsNamespace:
    """Metrics of the receiver as a score. A receiver of several columns gives one result each.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "a": [7, 4, 4, 2], "b": [4, 1, 3, 2]})
        >>> df.select(pl.col("a", "b").metrics.roc_auc("y"))
        shape: (1, 2)
        ┌───────┬─────┐
        │ a     ┆ b   │
        │ ---   ┆ --- │
        │ f64   ┆ f64 │
        ╞═══════╪═════╡
        │ 0.875 ┆ 1.0 │
        └───────┴─────┘
    """

    def __init__(self, score: pl.Expr) -> None:
        self._score = score


def _method(function: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    def method(self: MetricsNamespace, label: Column, *args: Any, **keywords: Any) -> pl.Expr:
        return function(label, self._score, *args, **keywords)

    label, _score, *others = inspect.signature(function).parameters.values()
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [receiver, label.replace(annotation=Column), *others]
    method.__signature__ = inspect.Signature(parameters, return_annotation=pl.Expr)  # type: ignore[attr-defined]
    method.__name__ = method.__qualname__ = function.__name__
    method.__doc__ = (function.__doc__ or "").partition("Args:")[0].rstrip()
    return method


for _name, _function in FUNCTIONS.items():
    setattr(MetricsNamespace, _name, _method(_function))
