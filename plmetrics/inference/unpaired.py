"""Testing a metric on some rows against the same metric on other rows, the baseline."""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats
from plmetrics.inference import contrasts, student
from plmetrics.inference.contrasts import Estimate
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.inference.verdicts import VerdictRule
from plmetrics.metrics.definition import Rate, Ratio

ESTIMATE = Estimate(*(pl.col(f"value{suffix}") for suffix in ("", *SUFFIXES)))
BASELINE = Estimate(*(pl.col(f"baseline_value{suffix}") for suffix in ("", *SUFFIXES)))


def with_room_for_rare_events(table: pl.DataFrame, rule: VerdictRule) -> pl.DataFrame:
    """Widen the bounds of the rates and ratios that rest on few events, on both sides of a test.

    Wilson's interval is too short towards the nearer end of the range: where 0.17 events are
    expected, one comes in 16% of samples and is called significant. For k events, Student's t with
    2 k + 2 degrees of freedom in the place of z brings the bound close to the exact one.
    """
    rates = [m.name for m in rule.metrics if isinstance(m.formula.uncertainty, Rate)]
    ratios = [m.name for m in rule.metrics if isinstance(m.formula.uncertainty, Ratio)]
    z = rule.confidence.z

    def widened(estimate: Estimate, bound: pl.Expr, end: float, metrics: list[str]) -> pl.Expr:
        # A score bound b on k events solves (k - b)^2 = z^2 b, which gives k in any unit.
        reach = bound - estimate.value
        events = z * z * (estimate.value - end) * (bound - end) / reach.pow(2)
        freedom = table.select(2 * events.fill_nan(0.0).fill_null(0.0) + 2).to_series().to_numpy()
        further = estimate.value + reach * pl.Series(student.quantile(z, freedom) / z)
        in_range = further.clip(lower_bound=end) if end == 0 else further.clip(upper_bound=end)
        applies = pl.col("metric").is_in(metrics)
        return pl.when(applies).then(in_range).otherwise(bound).alias(bound.meta.output_name())

    if not rates and not ratios:
        return table
    sides = (ESTIMATE, BASELINE)
    return table.with_columns(
        *(widened(side, side.lower, 0.0, rates + ratios) for side in sides),
        *(widened(side, side.upper, 1.0, rates) for side in sides),
    )


def unpaired_tests(table: pl.DataFrame, confidence: Confidence, margin: float) -> pl.DataFrame:
    """Add `difference`, `se`, `lower`, `upper`, `p_value` and `sum_se` to a table of estimates.

    Beside `ESTIMATE` and `BASELINE`, the table has their `correlation` (null with no clusters),
    any `extra_variance` of the difference, and the degrees of `freedom` with which that is known.
    `p_value` is for a true difference that is larger in size than `margin`.
    """
    correlation = pl.col("correlation").fill_null(0.0)
    contrast = contrasts.difference(ESTIMATE, BASELINE, correlation)
    # The interval is not symmetric, so each side of it implies a standard error.
    below = (contrast.value - contrast.lower) / confidence.z
    above = (contrast.upper - contrast.value) / confidence.z
    if confidence.method == "wald":
        # Its bounds may have been cut off at the ends of the metric's range.
        below = above = contrast.se

    def with_extra(se: pl.Expr) -> Floats:
        # NaN comes of an interval with no end.
        widened = (se.fill_nan(np.inf).pow(2) + pl.col("extra_variance")).sqrt()
        return table.select(widened).to_series().to_numpy()

    se_below, se_above, freedom = with_extra(below), with_extra(above), table["freedom"].to_numpy()
    difference = table.select(contrast.value).to_series().to_numpy()
    # Testing with the side towards zero makes the test agree with the interval.
    se_towards_zero = np.where(difference > 0, se_below, se_above)
    quantile = student.quantile(confidence.z, freedom)
    columns = {
        "difference": difference,
        "se": with_extra(contrast.se),
        "sum_se": with_extra(contrasts.difference(ESTIMATE, BASELINE, -correlation).se),
        "lower": difference - quantile * se_below,
        "upper": difference + quantile * se_above,
        "p_value": student.p_value(difference, se_towards_zero, freedom, margin),
    }
    return table.hstack(pl.DataFrame(columns, nan_to_null=True))
