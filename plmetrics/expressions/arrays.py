"""Metrics of plain arrays, as scikit-learn's scorers and training callbacks call them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from plmetrics.errors import InputError
from plmetrics.expressions.building import typed_inputs
from plmetrics.expressions.native import native_result
from plmetrics.expressions.request import Request
from plmetrics.expressions.results import results_of_rows
from plmetrics.inputs.checks import check_lower_models
from plmetrics.native.rows import Given

_INTERNAL_NAMES = {"score": "score0", "label": "label", "weight": "weight"}


def of_arrays(request: Request, arrays: Mapping[str, Any]) -> Any:
    """A number, a dict or a DataFrame, from a `score`, a `label` and any `weight` by position."""
    columns = {role: _as_series(role, array) for role, array in arrays.items()}
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"`{role}` has {len(column):,}" for role, column in columns.items())
        raise InputError(
            f"The arrays differ in length: {lengths}. Give each a value for every row."
        )
    given = [
        Given(column.name or role, pl.col(_INTERNAL_NAMES[role]), column.dtype)
        for role, column in columns.items()
    ]
    inputs = typed_inputs(request, given)
    check_lower_models(inputs.rules, inputs.rules.scores)
    raw = [column.alias(_INTERNAL_NAMES[role]) for role, column in columns.items()]

    if request.native:
        results = pl.DataFrame(raw).select(native_result(request, inputs)).to_series()
    else:
        group = pl.Series("group", np.zeros(len(columns["score"]), np.uint32))
        results = results_of_rows(request, inputs.rules, pl.DataFrame([group, *raw]), groups=1)

    result = results[0]
    if request.shape == "curve":
        return result.struct.unnest()
    if request.shape == "struct":
        return {name: math.nan if value is None else value for name, value in result.items()}
    return math.nan if result is None else result


def _as_series(role: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    is_array = isinstance(values, list | tuple | range) or hasattr(values, "__array__")
    if not is_array or getattr(values, "ndim", 1) not in (1, 2):
        raise InputError(
            f"`{role}` is a {type(values).__name__} of shape {np.shape(values)}. Use an array "
            "or a list with a value for each row, or a column name or an expression."
        )
    try:
        series = _converted(values)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"`{role}` cannot be read as one column: {error}") from error
    # A matrix of one column, as a neural network gives, is that column.
    if isinstance(series.dtype, pl.Array) and series.dtype.size == 1:
        return series.arr.first()
    return series


def _converted(values: Any) -> pl.Series:
    if isinstance(values, list | tuple | range):
        return _of_objects(list(values))
    if hasattr(values, "isna") and values.ndim == 1 and not _has_numpy_numbers(values):
        # pandas has missing values and categories that NumPy cannot hold.
        return _of_objects(values.to_numpy(dtype=object, na_value=None).tolist())
    if np.ma.is_masked(values):
        return _of_objects(values.tolist())
    array = np.asarray(values)
    if array.dtype == object:
        return _of_objects(array.tolist())
    return pl.Series(array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("=")))


def _has_numpy_numbers(values: Any) -> bool:
    return isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf"


def _of_objects(values: list[Any]) -> pl.Series:
    try:
        return pl.Series(values)
    except TypeError:
        # Polars takes the dtype from the first value, which fails for numbers such as [1, 0.5].
        return pl.Series(np.array(values, np.float64))
