"""Testing a metric on some rows against the same metric on other rows, the baseline."""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats
from plmetrics.inference import contrasts, student
from plmetrics.inference.contrasts import Estimate
from plmetrics.inference.settings import SUFFIXES, Confidence

ESTIMATE = Estimate(*(pl.col(f"value{suffix}") for suffix in ("", *SUFFIXES)))
BASELINE = Estimate(*(pl.col(f"baseline_value{suffix}") for suffix in ("", *SUFFIXES)))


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
