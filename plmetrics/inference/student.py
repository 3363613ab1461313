"""Student's t distribution on arrays, with any degrees of freedom from 1 to infinity.

It goes through Wallace's (1959) transformation of t to a normal deviate,

    z = (8 f + 1) / (8 f + 3) * sqrt(f * log(1 + t^2 / f)),

which has an exact inverse, so that an interval and its test always agree. From 3 degrees of
freedom, the quantile of a 95% interval is right to within 1%.
"""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats

# So many degrees of freedom that t is the normal distribution.
NORMAL = 1e18


def quantile(z: float, freedom: Floats) -> Floats:
    """The value of t that is as far out as the normal deviate `z`."""
    freedom = np.clip(freedom, 1, NORMAL)
    t: Floats = np.sqrt(freedom * np.expm1((z / _shrinkage(freedom)) ** 2 / freedom))
    return t


def normal_deviate(t: Floats, freedom: Floats) -> Floats:
    """The size of the normal deviate that is as far out as `t`."""
    freedom = np.clip(freedom, 1, NORMAL)
    z: Floats = _shrinkage(freedom) * np.sqrt(freedom * np.log1p(t * t / freedom))
    return z


def normal_p_value(z: Floats) -> Floats:
    """The two-sided p-value of a normal deviate."""
    return pl.Series(np.abs(z) * 0.5**0.5).erfc().to_numpy()


def p_value(difference: Floats, se: Floats, freedom: Floats, margin: float = 0.0) -> Floats:
    """The two-sided p-value for a true difference that is larger in size than `margin`.

    It is below 1 - level exactly when the interval at that level lies wholly beyond the margin.
    With an `se` of 0, it is 1 within the margin and undefined beyond it.
    """
    excess = np.maximum(np.abs(difference) - margin, 0)
    with np.errstate(all="ignore"):
        t = np.where(se == 0, np.where(excess == 0, 0.0, np.nan), excess / se)
    return normal_p_value(normal_deviate(t, freedom))


def pooled_freedom(*parts: tuple[Floats, Floats]) -> Floats:
    """The degrees of freedom of a sum of (variance, freedom) parts (Satterthwaite 1946)."""
    total = sum(variance for variance, _ in parts)
    with np.errstate(all="ignore"):
        inverse = sum((variance / total) ** 2 / np.maximum(df, 1) for variance, df in parts)
        return np.nan_to_num(np.divide(1, inverse), nan=1.0)


def _shrinkage(freedom: Floats) -> Floats:
    return (8 * freedom + 1) / (8 * freedom + 3)
