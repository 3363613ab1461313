"""Refusing the values of labels, scores and weights that break the rules."""

import math
from typing import Any

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.execution import queries
from plmetrics.inputs.values import DEFAULT_THRESHOLD, Rules, is_positive

# Squares of weights, and sums of those, must stay finite.
LARGEST_WEIGHT = 1e100


def check_values(rules: Rules, role: str, name: str, column: pl.Series) -> bool:
    """Check each value of a `label`, `score` or `weight` column, and say if some are missing."""
    coded = role == "label" and rules.pos_label is None and column.dtype != pl.Boolean
    bounded = role == "weight" or (role == "score" and rules.needs_probabilities)
    asked = ["sum"] * column.dtype.is_float()
    asked += ["min", "max"] * (bounded or (coded and column.dtype.is_integer()))
    found = _aggregates(column, asked)
    # A sum is far cheaper than a search, and is NaN whenever a value is.
    nan = math.isnan(found.pop("sum", 0)) and column.is_nan().any()
    allowed = rules.missing == "drop" or (role == "label" and rules.late_labels)
    if (missing := column.has_nulls() or nan) and not allowed:
        raise InputError(
            f"The {role} column {name!r} has missing values ({'NaN' if nan else 'null'}). Fill "
            'them, or leave those rows out with missing="drop".'
        )
    extremes = [own for own in found.values() if own is not None]
    if coded and not (extremes and {*extremes} <= {0, 1}):
        _check_coded(name, column)
    for extreme in extremes if bounded else ():
        if extreme < 0 or extreme > (LARGEST_WEIGHT if role == "weight" else 1):
            raise InputError(
                f"The {role} column {name!r} has the value {extreme}{_why(rules, role)}"
            )
    return missing


def _aggregates(column: pl.Series, names: list[str]) -> dict[str, Any]:
    """A long column is read once for all of them, on every core."""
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
    if rules.probabilities_for is None:
        return (
            f", outside [0, 1], so the default threshold of {DEFAULT_THRESHOLD} does not apply. "
            "Pass `threshold`."
        )
    return (
        f", outside [0, 1], so {rules.probabilities_for} does not apply. Turn the scores into "
        "probabilities first, with a sigmoid if they are logits."
    )


def _check_coded(name: str, label: pl.Series) -> None:
    if label.null_count() == len(label):
        return
    if label.dtype.is_numeric():
        valid = (label == 0) | (label == 1)
        if valid.all() or (label.dtype.is_float() and (valid | label.is_nan()).all()):
            return
    raise InputError(
        f"The label column {name!r} has the values {_found(label)}, and labels must be Boolean or "
        "0/1. With two other values, name the positive one with `pos_label`."
    )


def check_negatives(rules: Rules, label: pl.Series, group: pl.Series | None = None) -> None:
    """Refuse labels that are not `pos_label` and one other value (in each `group`)."""
    if rules.pos_label is None or label.dtype == pl.Boolean or label.null_count() == len(label):
        return
    label = label.fill_nan(None) if label.dtype.is_float() else label
    query = label.to_frame("label").select(is_positive(rules, pl.col("label"), label.dtype))
    other = ~query.to_series().fill_null(value=True)
    first = other.arg_max() or 0
    if not (other & label.ne_missing(label[first : first + 1])).any():
        return
    if group is not None:
        rows = pl.DataFrame({"label": label, "group": group})
        mixed = rows.filter(other).filter(pl.col("label").n_unique().over("group") > 1)
        if mixed.is_empty():
            return
        label = label.filter(group == mixed["group"][0])
    raise InputError(
        f"The label column {rules.label!r} has the values {_found(label)}. With "
        f"pos_label={rules.pos_label!r} all other labels must be one value. Correct `pos_label` or "
        "the labels, or pass an expression that is true for the positives."
    )


def _found(label: pl.Series) -> str:
    return listing(
        (label.drop_nans() if label.dtype.is_float() else label)
        .drop_nulls()
        .unique()
        .sort()
        .head(7)
    )
