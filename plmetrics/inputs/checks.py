"""Refusing the values of labels, scores and weights that break the rules."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from plmetrics.errors import InputError, listing, unknown
from plmetrics.execution import queries
from plmetrics.inputs import vectors
from plmetrics.inputs.values import (
    DEFAULT_THRESHOLD,
    LABEL_REMEDIES,
    Rules,
    as_number,
    is_missing,
    is_positive,
    pair_error,
)

# Squares of weights, and sums of those, must stay finite.
LARGEST_WEIGHT = 1e100


def check_values(rules: Rules, role: str, name: str, column: pl.Series) -> bool:
    """Check each value of a `label`, `score` or other column, and say if some are missing."""
    is_binary_label = role == "label" and rules.pos_label is None and rules.classes is None
    bounds = None if column.dtype.is_nested() else _bounds(rules, role)
    aggregates = []
    if column.dtype.is_float():
        # A sum is far cheaper than a search for NaN, and is NaN whenever a value is.
        aggregates.append("sum")
    if bounds is not None or (is_binary_label and column.dtype.is_integer()):
        aggregates += ["min", "max"]
    found = _aggregated(column, aggregates)

    has_nan = math.isnan(found.pop("sum", 0)) and column.is_nan().any()
    has_missing = has_nan or column.has_nulls()
    if has_missing and rules.missing == "raise" and not (role == "label" and rules.late_labels):
        raise InputError(
            f"The {role} column {name!r} has missing values ({'NaN' if has_nan else 'null'}). Fill "
            'them, or leave those rows out with missing="drop".'
        )
    extremes = [value for value in found.values() if value is not None]
    if is_binary_label and not (extremes and {*extremes} <= {0, 1}):
        _check_binary(name, column)
    if bounds is not None:
        for value in extremes:
            if value < bounds[0] or value > bounds[1]:
                raise InputError(
                    f"The {role} column {name!r} has the value {value}{_why(rules, role)}"
                )
    return has_missing


def _bounds(rules: Rules, role: str) -> tuple[float, float] | None:
    if role == "weight":
        return 0, LARGEST_WEIGHT
    if role == "value":
        return -LARGEST_WEIGHT, LARGEST_WEIGHT
    return (0, 1) if role == "score" and rules.needs_probabilities else None


def _aggregated(column: pl.Series, names: list[str]) -> dict[str, Any]:
    """A long column is read once for all of the aggregates, on every core."""
    if len(column) < queries.STREAM_FROM or not names:
        return {name: getattr(column, name)() for name in names}
    exprs = (getattr(pl.col("value"), name)().alias(name) for name in names)
    return queries.select(column.to_frame("value"), exprs).row(0, named=True)


def _why(rules: Rules, role: str) -> str:
    if role == "weight":
        return (
            f". Weights must be finite, not negative and at most {LARGEST_WEIGHT:g}: correct or "
            "drop those rows."
        )
    if role == "value":
        return f". Amounts must be finite and at most {LARGEST_WEIGHT:g} in size: correct them."
    if rules.probabilities_for is None:
        return (
            f", outside [0, 1], so the default threshold of {DEFAULT_THRESHOLD} does not apply. "
            "Pass `threshold`."
        )
    return (
        f", outside [0, 1], so {rules.probabilities_for} does not apply. Turn the scores into "
        "probabilities first, with a sigmoid if they are logits."
    )


def _is_binary(column: pl.Series) -> bool:
    """Whether every value that is not missing is 0 or 1."""
    if column.dtype == pl.Boolean or column.null_count() == len(column):
        return True
    if not column.dtype.is_numeric():
        return False
    valid = (column == 0) | (column == 1)
    return valid.all() or (column.dtype.is_float() and (valid | column.is_nan()).all())


def _check_binary(name: str, label: pl.Series) -> None:
    if not _is_binary(label):
        raise InputError(
            f"The label column {name!r} has the values {_found(label)}, and labels must be Boolean "
            f"or 0/1. {LABEL_REMEDIES}"
        )


def check_negatives(rules: Rules, label: pl.Series, group: pl.Series | None = None) -> None:
    """Refuse labels that are not `pos_label` and one other value (in each `group`)."""
    if rules.pos_label is None or label.dtype == pl.Boolean or label.null_count() == len(label):
        return
    label = label.fill_nan(None) if label.dtype.is_float() else label
    positive = label.to_frame("label").select(is_positive(rules, pl.col("label"), label.dtype))
    negative = ~positive.to_series().fill_null(value=True)
    first_negative = label.slice(negative.arg_max() or 0, 1)
    if not (negative & label.ne_missing(first_negative)).any():
        return
    if group is not None:
        rows = pl.DataFrame({"label": label, "group": group})
        mixed = rows.filter(negative).filter(pl.col("label").n_unique().over("group") > 1)
        if mixed.is_empty():
            return
        label = label.filter(group == mixed["group"][0])
    raise InputError(
        f"The label column {rules.label!r} has the values {_found(label)}. With "
        f"pos_label={rules.pos_label!r} all other labels must be one value. Correct `pos_label` or "
        "the labels, or make `label` a condition that is true for the positives. For a model with "
        "a score for each class, use `classes`."
    )


def _found(label: pl.Series) -> str:
    values = label.drop_nans() if label.dtype.is_float() else label
    return listing(values.drop_nulls().unique().sort().head(7))


def check_pairs(rules: Rules, name: str, scores: pl.Series, label: pl.Series | None) -> None:
    """Refuse vectors of scores that are not one score for the label 0 and one for the label 1."""
    lengths = scores.to_frame().select(vectors.length(pl.first(), scores.dtype)).to_series()
    if (lengths != 2).any():
        raise pair_error(name, f"a row with {lengths.filter(lengths != 2)[0]} scores")
    if rules.pos_label is not None and label is not None and not _is_binary(label):
        raise pair_error(name, f"two scores in a row, and the labels are {_found(label)}")


def may_be_predictions(rules: Rules) -> bool:
    """Whether scores of only 0 and 1 could be read in two opposite ways."""
    return rules.zero_is_positive and rules.lower_is_positive is None


def only_zero_or_one(score: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Whether all scores are 0 or 1, or null if there are none."""
    present = as_number(score, dtype).filter(~is_missing(score, dtype))
    return pl.when(present.len() > 0).then(((present == 0) | (present == 1)).all())


def check_predictions(rules: Rules, name: str, scores: pl.Series) -> None:
    """Given all of a model's scores, refuse them if they may be predicted labels."""
    if not may_be_predictions(rules) or scores.dtype.is_nested():
        return
    if scores.to_frame().select(only_zero_or_one(pl.first(), scores.dtype)).item():
        raise predictions_error(rules, name)


def predictions_error(rules: Rules, name: str) -> InputError:
    """The error for scores of only 0 and 1, where the positive label is 0."""
    return InputError(
        f"The score column {name!r} has only 0 and 1, and `pos_label` is {rules.pos_label!r}. If "
        "they are predicted labels, so that 0 predicts a positive, pass lower_is_positive=True. "
        "If they are scores, so that 1 does, pass lower_is_positive=False."
    )


def cutoff_error(rules: Rules, threshold: object) -> InputError:
    """The error for a threshold that a metric cannot read as a chance."""
    return InputError(
        f"`threshold` has the value {threshold!r}, and {rules.cutoff_for} needs the chance of a "
        "positive there to be at least 0 and below 1. Use probabilities and such a threshold."
    )


def check_lower_models(rules: Rules, models: Iterable[str]) -> None:
    """Refuse a name in `lower_is_positive` that is no model's."""
    if isinstance(rules.lower_is_positive, frozenset):
        names = list(models)
        if strangers := sorted(rules.lower_is_positive.difference(names)):
            raise unknown("model for `lower_is_positive` called", strangers[0], names)
