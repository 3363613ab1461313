"""The rules for labels, scores and weights, and the rows that follow from them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from plmetrics.errors import InputError, check_choice, listing
from plmetrics.metrics import Metric

Missing = Literal["raise", "drop"]
Threshold = float | Mapping[Any, float]

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True)
class Weighting:
    """How rows are weighted."""

    # None, `weight`, or also its `square`, which the variances of sampling weights need.
    columns: tuple[str, ...] = ()
    frequency: bool = False  # Whether a weight is the number of cases that its row stands for.


@dataclass(frozen=True)
class Rules:
    """How to read the columns `label`, `weight`, `score0`, `score1`... named here for messages."""

    label: str | None
    scores: tuple[str, ...]
    weight: str | None = None
    pos_label: Any = None
    missing: Missing = "raise"
    # With `selects`, each score gets a `selected` column, by `threshold` or else the default.
    selects: bool = False
    threshold: Threshold | None = None
    # The name of something that needs the scores to be probabilities.
    probabilities_for: str | None = None
    frequency: bool = False  # Whether the weights are frequencies, and not sampling weights.
    intervals: bool = False
    cluster: str | None = None
    value: str | None = None
    # Whether a row with a missing label stays, with a null `label`.
    late_labels: bool = False
    # For all models, for those that are named, or None where the user has not said.
    lower_is_positive: bool | frozenset[str] | None = None

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ("raise", "drop"))

    def serving(self, metrics: Sequence[Metric], threshold: Threshold | None) -> "Rules":
        """The rules with what some metrics need of the scores."""
        probabilities = (metric.name for metric in metrics if metric.kind == "probability")
        selects = any(metric.kind == "threshold" for metric in metrics)
        first = next(probabilities, None)
        return replace(self, selects=selects, threshold=threshold, probabilities_for=first)

    @property
    def weighting(self) -> Weighting:
        """The weights of checked rows."""
        if self.weight is None:
            return Weighting()
        if self.intervals and not self.frequency:
            return Weighting(("weight", "square"))
        return Weighting(("weight",), self.frequency)

    def is_lower(self, model: object) -> bool:
        """Whether a model's lower scores mean more positive."""
        if isinstance(self.lower_is_positive, frozenset):
            return str(model) in self.lower_is_positive
        return bool(self.lower_is_positive)

    @property
    def needs_probabilities(self) -> bool:
        """Whether scores outside [0, 1] are an error."""
        return self.probabilities_for is not None or (self.selects and self.threshold is None)


def named_models(given: bool | str | Iterable[str] | None) -> bool | frozenset[str] | None:
    """Read `lower_is_positive`: all models, none, or those that are named."""
    if isinstance(given, str):
        return frozenset([given])
    if isinstance(given, Iterable):
        return frozenset(map(str, given))
    return None if given is None else bool(given)


def column(name: str) -> pl.Expr:
    """Exactly this column, even if its name looks like a pattern."""
    pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.selectors.by_name(name).as_expr() if pattern else pl.col(name)


def as_threshold(value: Any, keyword: str = "threshold") -> float:
    """Turn any kind of number into a plain one, which Polars compares in the score's dtype."""
    if isinstance(value, str) or not hasattr(value, "__float__") or math.isnan(value):
        raise InputError(f"`{keyword}` has the value {value!r}. Use a number.")
    return int(value) if hasattr(value, "__index__") else float(value)


def threshold_for(threshold: Threshold | None, model: object) -> float:
    """The threshold of one model."""
    if not isinstance(threshold, Mapping):
        return as_threshold(DEFAULT_THRESHOLD if threshold is None else threshold)
    named = {str(name): value for name, value in threshold.items()}
    if str(model) not in named:
        raise InputError(
            f"`threshold` has no entry for the model {model!r}, only for {listing(threshold)}. "
            "Add one."
        )
    return as_threshold(named[str(model)])


def as_value_of(value: Any, dtype: pl.DataType, keyword: str, column: str | None) -> Any:
    """Read an argument, perhaps typed as text, as a value of a column."""
    given = value.item() if hasattr(value, "item") else value
    if given is None or dtype == pl.Null:
        return given
    if dtype == pl.Boolean:
        given = {"true": True, "false": False, "1": True, "0": False}.get(str(given).lower(), given)
    try:
        series = pl.Series([given])
        if dtype == pl.Date and isinstance(given, str):
            series = series.str.to_date("%Y-%m-%d")
        converted = (series.cast(pl.String) if dtype in _TEXT else series).cast(dtype).item()
        if isinstance(given, str) or dtype in _TEXT or dtype.is_float() or converted == given:
            return converted
    except (pl.exceptions.PolarsError, TypeError):
        pass
    raise InputError(
        f"`{keyword}` is {value!r}, which is not a value of the column {column!r} ({dtype}). "
        "Give one of its values."
    )


_TEXT = (pl.String, pl.Categorical, pl.Enum)
_LONG_INTEGERS = (pl.Int64, pl.UInt64, pl.Int128, pl.UInt128)


def check_number_dtype(role: str, name: str, dtype: pl.DataType) -> None:
    """Refuse a score or weight column that does not hold numbers."""
    if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f"The {role} column {name!r} has dtype {dtype}. Use an integer, float, Decimal or "
            "Boolean column, or cast it to one."
        )


def check_label_dtype(rules: Rules, dtype: pl.DataType) -> None:
    """Refuse a label column that no values could make right."""
    if dtype.is_nested() or dtype == pl.Object:
        raise InputError(f"The label column {rules.label!r} has dtype {dtype}. Use plain values.")
    if rules.pos_label is not None:
        as_value_of(rules.pos_label, dtype, "pos_label", rules.label)
    elif not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f"The label column {rules.label!r} has dtype {dtype}, and labels must be Boolean or "
            "0/1. Name the positive value with `pos_label`."
        )


def positive_value(rules: Rules, dtype: pl.DataType) -> Any:
    """The label of a positive, as a value of the label column."""
    given = 1 if rules.pos_label is None else rules.pos_label
    return as_value_of(given, dtype, "pos_label", rules.label)


def is_positive(rules: Rules, label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Whether a checked label is the positive one."""
    if rules.pos_label is None or dtype == pl.Null:
        return label if dtype == pl.Boolean else label == 1
    return label == pl.lit(positive_value(rules, dtype), None if dtype in _TEXT else dtype)


def is_selected(score: pl.Expr, threshold: float, *, lower_is_positive: bool) -> pl.Expr:
    """Whether a score reaches a threshold. Polars compares the two in the score's dtype."""
    return score <= threshold if lower_is_positive else score >= threshold


def negated(score: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Minus a score, in a dtype wide enough to hold it exactly."""
    if dtype.is_float() or dtype.is_decimal():
        return -score
    return -score.cast(pl.Int128 if dtype in _LONG_INTEGERS else pl.Int64)


def is_missing(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Whether a value is null or NaN."""
    return value.is_nan().fill_null(value=True) if dtype.is_float() else value.is_null()


def as_number(score: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A score in a dtype that compares with numbers."""
    return score.cast(pl.UInt8) if dtype in (pl.Boolean, pl.Null) else score
