"""The arguments of the metric functions: their types, and the signatures that editors show."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import (
    Any,
    Concatenate,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    cast,
    get_args,
    overload,
)

import polars as pl

from plmetrics.errors import KeywordError, with_keyword_hints
from plmetrics.inputs.values import Missing, Threshold

Arguments = ParamSpec("Arguments")
Result_co = TypeVar("Result_co", covariant=True)


class SupportsArray(Protocol):
    """A NumPy array, a Polars or pandas Series, or any other object that NumPy can read."""

    def __array__(self) -> Any: ...


Column = str | pl.Expr
ArrayLike = SupportsArray | Sequence[Any]
Values = Column | ArrayLike


class Keywords(TypedDict, total=False):
    """The keywords of every metric function."""

    weight: Values | None
    pos_label: Any
    lower_is_positive: bool | str | Iterable[str] | None
    missing: Missing
    native: bool


class ThresholdKeywords(Keywords, total=False):
    """The keywords of a function that selects rows."""

    threshold: Threshold | None


_DEFAULTS = {
    "threshold": None,
    "weight": None,
    "pos_label": None,
    "lower_is_positive": None,
    "missing": "raise",
    "native": False,
}

_TABLE_KEYWORDS = ("classes", "average", "average_over", "by", "ci", "cluster")

_DOCUMENTATION = {
    "label": "A column's name or an expression, which gives an expression. Or an array.",
    "score": "Of the same kind. Two scores in a row are read as from `predict_proba`.",
    "threshold": "A row is selected when its score reaches this. By default 0.5, within [0, 1].",
    "weight": "The rows' weights.",
    "pos_label": "The positive label, unless labels are Boolean or 0/1.",
    "lower_is_positive": "Whether lower scores mean more positive, or the columns' names that do.",
    "missing": '`"raise"` on null or NaN, or `"drop"` such rows.',
    "native": "Use built-in Polars expressions alone, with no Python callback.",
}


class MetricFunction(Protocol[Arguments, Result_co]):
    """Columns give an expression, and arrays give the result itself."""

    # A name is a sequence too, so the order of the overloads matters.
    @overload
    def __call__(
        self, label: Column, score: Column, *args: Arguments.args, **keywords: Arguments.kwargs
    ) -> pl.Expr: ...
    @overload
    def __call__(
        self,
        label: ArrayLike,
        score: ArrayLike,
        *args: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result_co: ...


Result = TypeVar("Result")


def metric_function(
    function: Callable[Concatenate[Values, Values, Arguments], pl.Expr | Result],
) -> MetricFunction[Arguments, Result]:
    """Spell out a function's `**keywords` in its signature and docstring, and check its calls."""
    signature = inspect.signature(function)
    *positional, packed = signature.parameters.values()
    (typed_dict,) = get_args(packed.annotation)
    types = typed_dict.__annotations__
    keywords = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=value, annotation=types[name]
        )
        for name, value in _DEFAULTS.items()
        if name in types
    ]
    required = [parameter.name for parameter in positional if parameter.default is parameter.empty]

    function.__signature__ = signature.replace(parameters=positional + keywords)  # type: ignore[attr-defined]
    function.__doc__ = _with_arguments(function.__doc__ or "", ["label", "score", *types])
    hinted: Callable[..., Any] = with_keyword_hints(function)

    @wraps(function)
    def checked(*arguments: Any, **given: Any) -> Any:
        if "threshold" in given and "threshold" not in types:
            raise KeywordError(f"{function.__name__}() takes no threshold, and reads every score.")
        if of_tables := [name for name in _TABLE_KEYWORDS if name in given]:
            raise KeywordError(
                f"{function.__name__}() has no keyword {of_tables[0]!r}. Use plm.evaluate, which "
                "has it, and takes a table or a dict of arrays."
            )
        missing = [name for name in required[len(arguments) :] if name not in given]
        # A misspelt keyword is the likelier fault, and gets its hint.
        if missing and given.keys() <= {*required, *types}:
            raise KeywordError(f"{function.__name__}() needs its {missing[0]}.")
        return hinted(*arguments, **given)

    return cast("MetricFunction[Arguments, Result]", checked)


def _with_arguments(docstring: str, names: Sequence[str]) -> str:
    summary, heading, examples = inspect.cleandoc(docstring).partition("Examples:")
    lines = "".join(
        f"    {name}: {text}\n" for name, text in _DOCUMENTATION.items() if name in names
    )
    return f"{summary.rstrip()}\n\nArgs:\n{lines}\n{heading}{examples}".rstrip()
