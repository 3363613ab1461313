"""Testing a metric on some rows against the same metric on other rows, the baseline.

The interval of the difference is built from the two intervals, by the method of variance
estimates recovery (Zou and Donner 2008). It keeps their asymmetry, which matters on few rows.
"""

import polars as pl

from plmetrics.inference.contrasts import Estimate
from plmetrics.inference.settings import Confidence
from plmetrics.inference.verdicts import normal_p_value

ESTIMATE = Estimate(*map(pl.col, ("value", "value_se", "value_lower", "value_upper")))
BASELINE = Estimate(*(pl.col(f"baseline_{part.meta.output_name()}") for part in ESTIMATE))
# So many degrees of freedom that Student's t is the normal distribution.
NORMAL_FREEDOM = 1e18


def unpaired_tests(table: pl.DataFrame, confidence: Confidence) -> pl.DataFrame:
    """Add `difference`, `se`, `lower`, `upper`, `p_value` and `sum_se` to a table of estimates.

    Beside `ESTIMATE` and `BASELINE` the table has their `covariance`, any `extra_variance` of the
    difference, and the degrees of `freedom` with which that is known.
    """
    covariance, extra, freedom = map(pl.col, ("covariance", "extra_variance", "freedom"))
    correlation = (covariance / (ESTIMATE.se * BASELINE.se)).fill_nan(0.0).clip(-1, 1)

    def combined(first: pl.Expr, second: pl.Expr, correlation: pl.Expr) -> pl.Expr:
        variance = first.pow(2) + second.pow(2) - 2 * correlation * first * second
        # NaN comes of an interval with no end.
        return (variance.fill_nan(float("inf")).clip(lower_bound=0) + extra).sqrt()

    below, above = _one_sided_errors(ESTIMATE, confidence)
    baseline_below, baseline_above = _one_sided_errors(BASELINE, confidence)
    table = table.with_columns(
        difference=_without_rounding_error(ESTIMATE.value, BASELINE.value),
        se=combined(ESTIMATE.se, BASELINE.se, correlation),
        sum_se=combined(ESTIMATE.se, BASELINE.se, -correlation),
        se_below=combined(below, baseline_above, correlation),
        se_above=combined(above, baseline_below, correlation),
    )

    difference, se_below, se_above = map(pl.col, ("difference", "se_below", "se_above"))
    se_towards_zero = pl.when(difference > 0).then(se_below).otherwise(se_above)
    deviate = normal_deviate(difference / se_towards_zero, freedom)
    quantile = _student_quantile(confidence.z, freedom)
    # With no spread at all, only the lack of a difference is certain.
    p_value = (
        pl.when(se_towards_zero > 0)
        .then(normal_p_value(deviate))
        .when((se_towards_zero == 0) & (difference == 0))
        .then(1.0)
    )
    return table.with_columns(
        lower=difference - quantile * se_below,
        upper=difference + quantile * se_above,
        p_value=p_value,
    ).drop("se_below", "se_above")


def normal_deviate(t: pl.Expr, freedom: pl.Expr) -> pl.Expr:
    """The normal value whose tail is that of Student's `t` (Wallace 1959)."""
    return _shrink(freedom) * (freedom * (t.pow(2) / freedom).log1p()).sqrt()


def _student_quantile(z: float, freedom: pl.Expr) -> pl.Expr:
    """The inverse of `normal_deviate`."""
    half = (z / _shrink(freedom)).pow(2) / freedom / 2
    # This is exp(2 half) - 1, in a form that stays exact near zero.
    return (freedom * 2 * half.exp() * half.sinh()).sqrt()


def _shrink(freedom: pl.Expr) -> pl.Expr:
    return (8 * freedom + 1) / (8 * freedom + 3)


def _one_sided_errors(estimate: Estimate, confidence: Confidence) -> tuple[pl.Expr, pl.Expr]:
    """The standard errors that an interval implies below its value, and above."""
    if confidence.method == "wald":
        # Its bounds may have been cut off at the ends of the metric's range.
        return estimate.se, estimate.se
    value, z = estimate.value, confidence.z
    return (value - estimate.lower) / z, (estimate.upper - value) / z


def _without_rounding_error(value: pl.Expr, baseline: pl.Expr) -> pl.Expr:
    rounding = 1e-13 * pl.max_horizontal(value.abs(), baseline.abs())
    return pl.when((value - baseline).abs() <= rounding).then(0.0).otherwise(value - baseline)
