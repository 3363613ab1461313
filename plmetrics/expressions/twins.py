"""Making a typed function of a registered metric."""

from typing import Any, Protocol, Unpack

import polars as pl

from plmetrics.expressions.building import Column, Options, ThresholdOptions, metrics_expression
from plmetrics.inputs.values import Missing, Threshold
from plmetrics.metrics import DEFINITIONS
from plmetrics.metrics.definition import parse_metric


class Plain(Protocol):
    """A metric of the labels and scores."""

    def __call__(self, label: Column, score: Column, **options: Unpack[Options]) -> pl.Expr: ...


class Selecting(Protocol):
    """A metric of the rows that a threshold selects."""

    def __call__(
        self, label: Column, score: Column, **options: Unpack[ThresholdOptions]
    ) -> pl.Expr: ...


class Parametric(Protocol):
    """A metric with a parameter, which comes third or goes by its own name."""

    def __call__(
        self,
        label: Column,
        score: Column,
        parameter: float | str | None = None,
        *,
        threshold: Threshold | None = None,
        weight: Column | None = None,
        pos_label: Any = None,
        missing: Missing = "raise",
        **named: float | str,
    ) -> pl.Expr: ...


def _twin(name: str) -> Any:
    definition = DEFINITIONS[name]
    own = definition.parameter

    def twin(label: Column, score: Column, parameter: Any = None, **options: Any) -> pl.Expr:
        if "threshold" in options and definition.kind != "threshold":
            raise TypeError(f"{name}() takes no threshold")
        value = parameter if own is None else options.pop(own.name, parameter)
        metric = parse_metric(name if value is None else f"{name}:{value}")
        return metrics_expression(label, score, [metric], struct=False, **options)

    keywords = (
        "`threshold`, " * (definition.kind == "threshold") + "`weight`, `pos_label`, `missing`"
    )
    takes = "" if own is None else f"Its parameter is `{own.name}`: {own.valid}. "
    twin.__name__ = twin.__qualname__ = name
    twin.__module__ = "plmetrics"
    twin.__doc__ = f"{definition.formula.__doc__}\n\n{takes}Keywords: {keywords}."
    return twin


def plain(name: str) -> Plain:
    """The function of a metric with no threshold and no parameter."""
    function: Plain = _twin(name)
    return function


def selecting(name: str) -> Selecting:
    """The function of a threshold metric with no parameter."""
    function: Selecting = _twin(name)
    return function


def parametric(name: str) -> Parametric:
    """The function of a metric with a parameter."""
    function: Parametric = _twin(name)
    return function
