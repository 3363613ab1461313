"""The rules of one call for its labels, scores and weights, and the dtypes that they allow."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plmetrics.errors import InputError, check_choice, listing
from plmetrics.inputs import vectors
from plmetrics.metrics import Metric

if TYPE_CHECKING:
    from plmetrics.inputs.threshold_table import ThresholdTable

Missing = Literal["raise", "drop"]
# A number, a number for each model or, in a verb, a table or its path.
Threshold = float | Mapping[Any, float] | pl.DataFrame | pl.LazyFrame | str | os.PathLike[str]

DEFAULT_THRESHOLD = 0.5
LABEL_REMEDIES = (
    "With two other values, name the positive one with `pos_label`. With more, give a score for "
    "each class and use `classes`."
)
# The key `model` of long format, as the text by which arguments name a model.
MODEL_NAME = pl.col("model").cast(pl.String).fill_null("None")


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
    # The name of a metric that reads the threshold's value, which gives each score a `cutoff`.
    cutoff_for: str | None = None
    # In the place of `threshold`: one table for all rows, or one for each slice.
    threshold_tables: Sequence["ThresholdTable"] = ()
    classes: pl.Series | None = None
    multi_label: bool = False  # Whether a row may belong to several classes.
    shows_scores: bool = True  # Whether the result has thresholds, and not only metrics.
    # The least and the greatest value of 64-bit and 128-bit score columns, where they are known.
    score_extremes: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ("raise", "drop"))

    def serving(self, metrics: Sequence[Metric], threshold: Threshold | None) -> "Rules":
        """The rules with what some metrics need of the scores."""
        return replace(
            self,
            selects=any(metric.kind == "threshold" for metric in metrics),
            threshold=threshold,
            probabilities_for=next((m.name for m in metrics if m.kind == "probability"), None),
            cutoff_for=next((m.name for m in metrics if m.reads_threshold), None),
            shows_scores=not metrics,
        )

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
            return model_name(model) in self.lower_is_positive
        return bool(self.lower_is_positive)

    @property
    def zero_is_positive(self) -> bool:
        """Whether `pos_label` is 0 or False, however it was typed."""
        return str(self.pos_label).lower() in ("0", "0.0", "false")

    @property
    def has_threshold(self) -> bool:
        """Whether the user gave a threshold of any kind."""
        return self.threshold is not None or bool(self.threshold_tables)

    @property
    def selects_best_class(self) -> bool:
        """Whether a row is selected for its highest-scoring class, and not by a threshold."""
        has_one_class = self.classes is not None and not self.multi_label
        return self.selects and has_one_class and not self.has_threshold

    @property
    def needs_probabilities(self) -> bool:
        """Whether scores outside [0, 1] are an error."""
        by_default = self.selects and not (self.has_threshold or self.selects_best_class)
        return by_default or self.probabilities_for is not None


def model_name(model: object) -> str:
    """A model as text. A value of the key `model` gives the same as `MODEL_NAME`."""
    if isinstance(model, str):
        return model
    return str(pl.DataFrame({"model": [model]}).select(MODEL_NAME).item())


def named_models(given: bool | str | Iterable[str] | None) -> bool | frozenset[str] | None:
    """Read `lower_is_positive`: all models, none, or those that are named."""
    if isinstance(given, str):
        return frozenset([given])
    if isinstance(given, Iterable):
        return frozenset(map(model_name, given))
    if isinstance(given, pl.Expr) or given not in (None, True, False):
        raise InputError(f"`lower_is_positive` is {given}. Use True, or the names of some models.")
    return None if given is None else bool(given)


def column(name: str) -> pl.Expr:
    """Exactly this column, even if its name looks like a pattern."""
    pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.selectors.by_name(name).as_expr() if pattern else pl.col(name)


def as_threshold(value: Any, keyword: str = "threshold") -> float:
    """Turn any kind of number into a plain int or float."""
    if isinstance(value, pl.Series | pl.DataFrame | pl.LazyFrame | pl.Expr):
        raise InputError(f"`{keyword}` is a {type(value).__name__}. Use a number.")
    if isinstance(value, str) or not hasattr(value, "__float__") or math.isnan(value):
        raise InputError(f"`{keyword}` has the value {value!r}. Use a number.")
    return int(value) if hasattr(value, "__index__") else float(value)


def threshold_for(threshold: Threshold | None, model: object) -> float:
    """The threshold of one model."""
    if not isinstance(threshold, Mapping):
        return as_threshold(DEFAULT_THRESHOLD if threshold is None else threshold)
    named = {model_name(name): value for name, value in threshold.items()}
    if model_name(model) not in named:
        raise InputError(
            f"`threshold` has no entry for the model {model!r}, only for {listing(threshold)}. "
            "Add one."
        )
    return as_threshold(named[model_name(model)])


def is_text(dtype: pl.DataType) -> bool:
    """Whether a column holds text. A named Categorical does not equal `pl.Categorical`."""
    return dtype.base_type() in (pl.String, pl.Categorical, pl.Enum)


def as_value_of(value: Any, dtype: pl.DataType, keyword: str, column: str | None) -> Any:
    """Read an argument, perhaps typed as text, as a value of a column."""
    given = value.item() if hasattr(value, "item") else value
    if given is None or dtype == pl.Null:
        return given
    if isinstance(dtype, pl.Datetime) and isinstance(given, date):
        given = given.isoformat()
    if dtype == pl.Boolean:
        given = {"true": True, "false": False, "1": True, "0": False}.get(str(given).lower(), given)
    try:
        series = pl.Series([given])
        if dtype == pl.Date and isinstance(given, str):
            series = series.str.to_date("%Y-%m-%d")
        elif isinstance(dtype, pl.Datetime) and isinstance(given, str):
            # Text with no offset is a time in the column's zone.
            series = series.str.to_datetime(time_unit=dtype.time_unit, time_zone=dtype.time_zone)
        converted = (series.cast(pl.String) if is_text(dtype) else series).cast(dtype).item()
        if isinstance(given, str) or is_text(dtype) or dtype.is_float() or converted == given:
            return converted
    except (pl.exceptions.PolarsError, TypeError):
        pass
    raise InputError(
        f"`{keyword}` is {value!r}, which is not a value of the column {column!r} ({dtype}). "
        "Give one of its values."
    )


def check_number_dtype(role: str, name: str, dtype: pl.DataType) -> None:
    """Refuse a score or weight column that does not hold numbers."""
    if not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f"The {role} column {name!r} has dtype {dtype}. Use an integer, float, Decimal or "
            "Boolean column, or cast it to one."
        )


def check_score_dtype(rules: Rules, name: str, dtype: pl.DataType) -> None:
    """Refuse the score column of a binary problem, unless it holds numbers or pairs of them."""
    if isinstance(dtype, pl.Array) and dtype.size != 2:
        raise pair_error(name, f"{dtype.size} scores in a row")
    if isinstance(dtype, pl.Struct) and not vectors.is_vector(dtype):
        raise pair_error(name, f"the fields {listing(dtype.to_schema())}")
    check_number_dtype("score", name, vectors.element_dtype(dtype))


def pair_error(name: str, found: str) -> InputError:
    """The error for several scores in a row that are not those of the labels 0 and 1."""
    return InputError(
        f"The score column {name!r} has {found}. Name the class of each with `classes`, or give "
        "only the score of the positive class."
    )


def check_label_dtype(rules: Rules, dtype: pl.DataType) -> None:
    """Refuse a label column that no values could make right."""
    if dtype.is_nested() or dtype == pl.Object:
        raise InputError(
            f"The label column {rules.label!r} has dtype {dtype}. Use plain values or, for a List "
            "of each row's classes, `classes`."
        )
    if rules.pos_label is not None:
        as_value_of(rules.pos_label, dtype, "pos_label", rules.label)
    elif not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f"The label column {rules.label!r} has dtype {dtype}, and labels must be Boolean or "
            f"0/1. {LABEL_REMEDIES}"
        )


def positive_value(rules: Rules, dtype: pl.DataType) -> Any:
    """The label of a positive, as a value of the label column."""
    given = 1 if rules.pos_label is None else rules.pos_label
    return as_value_of(given, dtype, "pos_label", rules.label)


def is_positive(rules: Rules, label: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Whether a checked label is the positive one."""
    if rules.pos_label is None or dtype == pl.Null:
        return label if dtype == pl.Boolean else label == 1
    return label == pl.lit(positive_value(rules, dtype), None if is_text(dtype) else dtype)


def is_missing(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Whether a value is null or NaN."""
    return value.is_nan().fill_null(value=True) if dtype.is_float() else value.is_null()


def as_number(score: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A score in a dtype that compares with numbers."""
    return score.cast(pl.UInt8) if dtype in (pl.Boolean, pl.Null) else score
