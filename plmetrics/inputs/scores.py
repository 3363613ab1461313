"""What metrics read of a score: its rank, whether it is selected, and its probability.

Everything here is a plain Polars expression, so that every interface applies the same rules.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl

from plmetrics.inputs import vectors
from plmetrics.inputs.values import (
    MODEL_NAME,
    Rules,
    as_number,
    as_threshold,
    model_name,
    threshold_for,
)

# The least and the greatest of some integers.
Extremes = tuple[int, int]

_BITS: dict[type[pl.DataType], int] = {
    pl.Int8: 8,
    pl.Int16: 16,
    pl.Int32: 32,
    pl.Int64: 64,
    pl.Int128: 128,
    pl.UInt8: 8,
    pl.UInt16: 16,
    pl.UInt32: 32,
    pl.UInt64: 64,
    pl.UInt128: 128,
}


def positive_element(
    rules: Rules, score: pl.Expr, dtype: pl.DataType
) -> tuple[pl.Expr, pl.DataType]:
    """A score as one number, and its dtype. Of two, it is that of the positive label, 0 or 1."""
    if not vectors.is_vector(dtype):
        return score, dtype
    position = 0 if rules.zero_is_positive else 1
    return vectors.one_of_two(score, dtype, position), vectors.element_dtype(dtype)


def is_selected(
    score: pl.Expr, dtype: pl.DataType, threshold: float | pl.Expr, *, lower_is_positive: bool
) -> pl.Expr:
    """Whether a score reaches a threshold, which is a number or has one for each row.

    For a float score the threshold is rounded to the score's dtype, so that a Float32 0.7 reaches
    0.7. Integers are compared exactly, and Decimals as Float64.
    """
    if not (dtype.is_float() or dtype.is_decimal()):
        compare = _integer_at_most if lower_is_positive else _integer_at_least
        integers = dtype if dtype.is_integer() else pl.UInt8()
        return compare(as_number(score, dtype), integers, threshold)
    if dtype.is_decimal():
        score, dtype = score.cast(pl.Float64), pl.Float64()
    given = threshold if isinstance(threshold, pl.Expr) else pl.lit(float(threshold), pl.Float64)
    return score <= given.cast(dtype) if lower_is_positive else score >= given.cast(dtype)


def _integer_at_least(score: pl.Expr, dtype: pl.DataType, threshold: float | pl.Expr) -> pl.Expr:
    if isinstance(threshold, pl.Expr):
        # A threshold that the dtype cannot hold becomes null, and lies beyond every score.
        return (score >= threshold.ceil().cast(dtype, strict=False)).fill_null(threshold < 0)
    least, greatest = _range_of(dtype)
    if threshold > greatest:
        return score > pl.lit(greatest, dtype)
    return score >= pl.lit(math.ceil(max(threshold, least)), dtype)


def _integer_at_most(score: pl.Expr, dtype: pl.DataType, threshold: float | pl.Expr) -> pl.Expr:
    if isinstance(threshold, pl.Expr):
        return (score <= threshold.floor().cast(dtype, strict=False)).fill_null(threshold > 0)
    least, greatest = _range_of(dtype)
    if threshold < least:
        return score < pl.lit(least, dtype)
    return score <= pl.lit(math.floor(min(threshold, greatest)), dtype)


def _range_of(dtype: pl.DataType) -> Extremes:
    size = 1 << _BITS[dtype.base_type()]
    return (-size // 2, size // 2 - 1) if dtype.is_signed_integer() else (0, size - 1)


def is_long_integer(dtype: pl.DataType) -> bool:
    """Whether only the values can say which dtype holds their negatives, short of Int128."""
    return _BITS.get(dtype.base_type(), 0) >= 64


def signed_dtype(dtype: pl.DataType, extremes: Extremes | None = None) -> pl.DataType | None:
    """A dtype that holds both some scores and their negatives, or None if there is none."""
    if dtype.is_float() or dtype.is_decimal():
        return dtype
    least, greatest = extremes or (_range_of(dtype) if dtype.is_integer() else (0, 1))
    for signed in (pl.Int32(), pl.Int64(), pl.Int128()):
        if max(-least, greatest) <= _range_of(signed)[1]:
            return signed
    return None


def negated(score: pl.Expr, dtype: pl.DataType, extremes: Extremes | None = None) -> pl.Expr:
    """Minus a score, exactly. The `extremes` of integers allow a narrower and faster dtype."""
    if dtype.is_float() or dtype.is_decimal():
        return -score
    # Polars has no unary minus for Int128.
    return 0 - score.cast(signed_dtype(dtype, extremes) or pl.Int128)


def direction(rules: Rules, name: str, *, long: bool) -> bool | pl.Expr:
    """Whether a score column's lower values mean more positive. In long format, row by row."""
    if long and isinstance(rules.lower_is_positive, frozenset):
        return MODEL_NAME.is_in(sorted(rules.lower_is_positive))
    return rules.is_lower(name)


def threshold_of(rules: Rules, name: str, *, long: bool) -> float | pl.Expr:
    """The threshold of a score column, unless it has a table. Null for a model that has none."""
    if not (long and isinstance(rules.threshold, Mapping)):
        return threshold_for(rules.threshold, name)
    names = [model_name(model) for model in rules.threshold]
    thresholds = pl.Series([*map(as_threshold, rules.threshold.values())], strict=False)
    return MODEL_NAME.replace_strict(names, thresholds, default=None)


@dataclass(frozen=True)
class Score:
    """One model's scores as they were given, and the columns that follow from them."""

    value: pl.Expr
    dtype: pl.DataType
    is_lower: bool | pl.Expr

    def ranked(self, extremes: Extremes | None = None) -> pl.Expr:
        """The score with higher meaning more positive."""
        number = as_number(self.value, self.dtype)
        if self.is_lower is False:
            return number
        signed = signed_dtype(self.dtype, extremes) or pl.Int128()
        return self.either(negated(number, self.dtype, extremes), number.cast(signed))

    def selected(self, threshold: float | pl.Expr) -> pl.Expr:
        """Whether the score reaches a threshold."""
        reaches = partial(is_selected, self.value, self.dtype, threshold)
        if isinstance(self.is_lower, bool):
            return reaches(lower_is_positive=self.is_lower)
        return self.either(reaches(lower_is_positive=True), reaches(lower_is_positive=False))

    def probability(self) -> pl.Expr:
        """The chance of a positive."""
        chance = as_number(self.value, self.dtype).cast(pl.Float64)
        return self.either(1 - chance, chance)

    def cutoff(self, threshold: float | pl.Expr) -> pl.Expr:
        """A threshold as the chance of a positive."""
        given = threshold if isinstance(threshold, pl.Expr) else pl.lit(float(threshold))
        chance = given.cast(pl.Float64)
        return self.either(1 - chance, chance)

    def either(self, if_lower: pl.Expr, if_higher: pl.Expr) -> pl.Expr:
        """Choose by the direction of the scores."""
        if isinstance(self.is_lower, pl.Expr):
            return pl.when(self.is_lower).then(if_lower).otherwise(if_higher)
        return if_lower if self.is_lower else if_higher
