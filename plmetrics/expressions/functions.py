"""A function for each metric, with the label first as in scikit-learn.

Each is exported from `plmetrics`, and is also a method of the `Expr.metrics` namespace.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, Unpack

import polars as pl

from plmetrics.errors import InputError
from plmetrics.expressions.building import answer
from plmetrics.expressions.keywords import Keywords, ThresholdKeywords, Values, metric_function
from plmetrics.expressions.request import Request
from plmetrics.metrics.definition import DEFINITIONS, default_metrics, parse_metric, parse_metrics

NAMES = [*DEFINITIONS, "summary", "confusion_matrix", "curve"]
# Type checkers cannot read a computed `__all__`, and without one they export every public name.
if not TYPE_CHECKING:
    __all__ = NAMES

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = pl.Expr | float
_Struct = pl.Expr | dict[str, float]


class _OfScores(Protocol):
    def __call__(self, label: Values, score: Values, **keywords: Unpack[Keywords]) -> _Value: ...


class _OfSelection(Protocol):
    def __call__(
        self, label: Values, score: Values, **keywords: Unpack[ThresholdKeywords]
    ) -> _Value: ...


def _value(name: str, argument: object, label: Values, score: Values, keywords: Keywords) -> _Value:
    """One metric's expression or value. `argument` is the value of its parameter, if it has one."""
    parameter = DEFINITIONS[name].parameter
    if parameter is not None and parameter.read(str(argument), f"`{parameter.name}`") is None:
        raise InputError(
            f"`{parameter.name}` is {argument!r}, and must be {parameter.valid}: for example "
            f"{parameter.example}."
        )
    metric = parse_metric(name if parameter is None else f"{name}:{argument}")
    value: _Value = answer(Request("value", [metric], **keywords), label, score)
    return value


def _struct(
    names: str | Iterable[str], label: Values, score: Values, keywords: ThresholdKeywords
) -> _Struct:
    request = Request("struct", parse_metrics(names), **keywords)
    values: _Struct = answer(request, label, score)
    return values


def _documented(function: _Function, name: str | None = None) -> _Function:
    """Give a function the name and the docstring of its metric."""
    definition = DEFINITIONS[name or function.__name__]
    function.__name__ = function.__qualname__ = definition.name
    function.__doc__ = definition.formula.__doc__
    if definition.parameter is not None:
        parameter = definition.parameter
        function.__doc__ = f"{function.__doc__}\n\n`{parameter.name}` is {parameter.valid}."
    return function


def _of_scores(name: str) -> _OfScores:
    def function(label: Values, score: Values, **keywords: Unpack[Keywords]) -> _Value:
        return _value(name, None, label, score, keywords)

    return _documented(function, name)


def _of_selection(name: str) -> _OfSelection:
    def function(label: Values, score: Values, **keywords: Unpack[ThresholdKeywords]) -> _Value:
        return _value(name, None, label, score, keywords)

    return _documented(function, name)


roc_auc = metric_function(_of_scores("roc_auc"))
gini = metric_function(_of_scores("gini"))
average_precision = metric_function(_of_scores("average_precision"))
pr_auc = metric_function(_of_scores("pr_auc"))
ks = metric_function(_of_scores("ks"))
best_f1 = metric_function(_of_scores("best_f1"))
equal_error_rate = metric_function(_of_scores("equal_error_rate"))

tp = metric_function(_of_selection("tp"))
fp = metric_function(_of_selection("fp"))
fn = metric_function(_of_selection("fn"))
tn = metric_function(_of_selection("tn"))
accuracy = metric_function(_of_selection("accuracy"))
balanced_accuracy = metric_function(_of_selection("balanced_accuracy"))
precision = metric_function(_of_selection("precision"))
recall = metric_function(_of_selection("recall"))
specificity = metric_function(_of_selection("specificity"))
fpr = metric_function(_of_selection("fpr"))
fnr = metric_function(_of_selection("fnr"))
npv = metric_function(_of_selection("npv"))
selection_rate = metric_function(_of_selection("selection_rate"))
f1 = metric_function(_of_selection("f1"))
mcc = metric_function(_of_selection("mcc"))
cohen_kappa = metric_function(_of_selection("cohen_kappa"))
jaccard = metric_function(_of_selection("jaccard"))
informedness = metric_function(_of_selection("informedness"))
lift = metric_function(_of_selection("lift"))
lr_positive = metric_function(_of_selection("lr_positive"))
lr_negative = metric_function(_of_selection("lr_negative"))
net_benefit = metric_function(_of_selection("net_benefit"))

brier = metric_function(_of_scores("brier"))
log_loss = metric_function(_of_scores("log_loss"))
observed_to_expected = metric_function(_of_scores("observed_to_expected"))
calibration_slope = metric_function(_of_scores("calibration_slope"))
calibration_intercept = metric_function(_of_scores("calibration_intercept"))


@metric_function
@_documented
def average_precision_at_prevalence(
    label: Values, score: Values, prevalence: float, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("average_precision_at_prevalence", prevalence, label, score, keywords)


@metric_function
@_documented
def partial_roc_auc(
    label: Values, score: Values, max_fpr: float, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("partial_roc_auc", max_fpr, label, score, keywords)


@metric_function
@_documented
def precision_at_recall(
    label: Values, score: Values, recall: float, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("precision_at_recall", recall, label, score, keywords)


@metric_function
@_documented
def recall_at_precision(
    label: Values, score: Values, precision: float, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("recall_at_precision", precision, label, score, keywords)


@metric_function
@_documented
def recall_at_fpr(label: Values, score: Values, fpr: float, **keywords: Unpack[Keywords]) -> _Value:
    return _value("recall_at_fpr", fpr, label, score, keywords)


@metric_function
@_documented
def specificity_at_recall(
    label: Values, score: Values, recall: float, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("specificity_at_recall", recall, label, score, keywords)


@metric_function
@_documented
def precision_at_top(
    label: Values, score: Values, k: float | str, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("precision_at_top", k, label, score, keywords)


@metric_function
@_documented
def recall_at_top(
    label: Values, score: Values, k: float | str, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("recall_at_top", k, label, score, keywords)


@metric_function
@_documented
def lift_at_top(
    label: Values, score: Values, k: float | str, **keywords: Unpack[Keywords]
) -> _Value:
    return _value("lift_at_top", k, label, score, keywords)


@metric_function
@_documented
def ndcg(label: Values, score: Values, k: int, **keywords: Unpack[Keywords]) -> _Value:
    return _value("ndcg", k, label, score, keywords)


@metric_function
@_documented
def f_beta(
    label: Values, score: Values, beta: float, **keywords: Unpack[ThresholdKeywords]
) -> _Value:
    return _value("f_beta", beta, label, score, keywords)


@metric_function
@_documented
def ece(label: Values, score: Values, bins: int = 10, **keywords: Unpack[Keywords]) -> _Value:
    return _value("ece", bins, label, score, keywords)


@metric_function
def summary(
    label: Values,
    score: Values,
    metrics: str | Iterable[str] | None = None,
    **keywords: Unpack[ThresholdKeywords],
) -> _Struct:
    """Compute several `metrics` from one sort, as a struct or a dict. The default is `evaluate`'s.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 0, 1, 0], "p": [0.9, 0.4, 0.4, 0.2]})
        >>> df.select(plm.summary("y", "p", ["roc_auc", "recall"], threshold=0.5)).item()
        {'roc_auc': 0.875, 'recall': 0.5}
    """
    names = default_metrics(keywords.get("threshold")) if metrics is None else metrics
    return _struct(names, label, score, keywords)


@metric_function
def confusion_matrix(
    label: Values, score: Values, **keywords: Unpack[ThresholdKeywords]
) -> _Struct:
    """Compute `tp`, `fp`, `fn` and `tn`, as a struct or a dict.

    Examples:
        >>> plm.confusion_matrix([1, 0, 1, 0], [0.9, 0.4, 0.4, 0.2], threshold=0.3)
        {'tp': 2, 'fp': 1, 'fn': 0, 'tn': 1}
    """
    return _struct(["tp", "fp", "fn", "tn"], label, score, keywords)


@metric_function
def curve(label: Values, score: Values, **keywords: Unpack[Keywords]) -> pl.Expr | pl.DataFrame:
    """Compute the columns of `curves`, as one list of structs or a DataFrame.

    Examples:
        >>> plm.curve([1, 0, 1], [0.9, 0.4, 0.4])["recall"].to_list()
        [0.0, 0.5, 1.0]
    """
    points: pl.Expr | pl.DataFrame = answer(Request("curve", [], **keywords), label, score)
    return points
