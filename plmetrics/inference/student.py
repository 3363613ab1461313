"""Student's t distribution on arrays, with any degrees of freedom from 1 to infinity.

It goes through Hill's (1970) transformation of t to a normal deviate. The quantile of a 95%
interval is right to 1% from 1 degree of freedom, and to 5 digits from 4.
"""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats

# So many degrees of freedom that t is the normal distribution.
NORMAL = 1e18


def quantile(z: float, freedom: Floats) -> Floats:
    """The value of t that is as far out as the normal deviate `z`."""
    freedom = np.clip(freedom, 1, NORMAL)
    # Invert `normal_deviate`. The correction changes slowly, so that iterating converges.
    first_order = np.full_like(freedom, z * z)
    # Each round gains about one digit at 1 degree of freedom, and seven at 1,000.
    rounds = 12 if (freedom < 30).any() else 3
    for _ in range(rounds):
        first_order = (z / _correction(first_order, freedom)) ** 2
    t: Floats = np.sqrt(freedom * np.expm1(first_order / (freedom - 0.5)))
    return t


def normal_deviate(t: Floats, freedom: Floats) -> Floats:
    """The size of the normal deviate that is as far out as `t`."""
    freedom = np.clip(freedom, 1, NORMAL)
    first_order = (freedom - 0.5) * np.log1p(np.minimum(np.abs(t), 1e100) ** 2 / freedom)
    z: Floats = np.sqrt(first_order) * _correction(first_order, freedom)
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


def _correction(y: Floats, freedom: Floats) -> Floats:
    """The factor by which the deviate exceeds the root of `y`, its square to first order."""
    b = 48 * (freedom - 0.5) ** 2
    # Hill has 100 for this. The other term is fitted, and mends the quantiles below 3 degrees.
    damping = 100 - 55 / (freedom * np.sqrt(freedom))
    higher_orders = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + damping + b)
    return 1 + (y + 3 + higher_orders) / b
