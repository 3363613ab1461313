"""Metrics of plain arrays, as scikit-learn's scorers and training callbacks call them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution.arrays import Array
from plmetrics.expressions.native import native_result
from plmetrics.expressions.request import Request
from plmetrics.expressions.results import results_of_rows, results_of_sums
from plmetrics.expressions.shortcut import ranking_sums
from plmetrics.inputs.checks import check_lower_models
from plmetrics.native.rows import Given
from plmetrics.sources.frames import as_series

_INTERNAL_NAMES = {"score": "score0", "label": "label", "weight": "weight"}
# NumPy's codes for Booleans, integers, and floats of up to 64 bits.
_NUMBER_CODES = "?" + np.typecodes["AllInteger"] + "efd"
# The usual dtypes among those that NumPy holds exactly.
_NUMPY_DTYPES = (pl.Float64, pl.Float32, pl.Boolean, pl.Int64, pl.Int32, pl.Int8, pl.UInt8)


def of_arrays(request: Request, given: Mapping[str, Any]) -> Any:
    """A number, a dict or a DataFrame, from a `score`, a `label` and any `weight` by position."""
    arrays = {role: _read(role, values) for role, values in given.items()}
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"`{role}` has {len(array):,}" for role, array in arrays.items())
        raise InputError(f"The arrays differ in length: {lengths}. Give each one value per row.")

    sums = ranking_sums(request, arrays["label"], arrays["score"])
    if sums is None:
        names = {role: str(getattr(values, "name", None) or role) for role, values in given.items()}
        result = _results(request, arrays, names)[0]
    else:
        result = results_of_sums(request, sums)[0]

    if request.shape == "curve":
        return result.struct.unnest()
    if request.shape == "struct":
        return {name: math.nan if value is None else value for name, value in result.items()}
    return math.nan if result is None else result


def _results(
    request: Request, arrays: Mapping[str, Array | pl.Series], names: Mapping[str, str]
) -> pl.Series:
    """The result of the arrays as one group."""
    raw = {role: pl.Series(_INTERNAL_NAMES[role], array) for role, array in arrays.items()}
    columns = [Given(names[role], pl.col(raw[role].name), raw[role].dtype) for role in raw]
    inputs = request.typed_inputs(columns)
    check_lower_models(inputs.rules, inputs.rules.scores)
    if request.native:
        return pl.DataFrame([*raw.values()]).select(native_result(request, inputs)).to_series()
    group = pl.Series("group", np.zeros(len(raw["score"]), np.uint32))
    return results_of_rows(request, inputs.rules, pl.DataFrame([group, *raw.values()]), groups=1)


def _read(role: str, values: Any) -> Array | pl.Series:
    """Plain numbers as a NumPy array, and any other values as a Series."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.char in _NUMBER_CODES:
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    series = as_series(role, values)
    numbers = series.arr.explode() if isinstance(series.dtype, pl.Array) else series
    is_plain = numbers.dtype in _NUMPY_DTYPES and not numbers.has_nulls()
    return series.to_numpy() if is_plain else series
