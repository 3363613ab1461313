"""How much a metric's true value varies from period to period, beyond its sampling error.

On large data the sampling error is tiny, and two ordinary days differ by many times as much. A
period is therefore judged as a new draw from the periods of the reference: the prediction
interval of a random-effects model (Higgins, Thompson and Spiegelhalter 2009).

The tables here have a row for each period of each `series`, in the order of time.
"""

import polars as pl

from plmetrics.inference import student
from plmetrics.inference.unpaired import BASELINE, ESTIMATE
from plmetrics.inference.verdicts import VerdictRule
from plmetrics.metrics.definition import Mean

# With fewer periods, one unusual period sways the median of the steps between them.
FEWEST_PERIODS = 6
# Two periods are too often alike by luck to stand for the spread alone.
_ENOUGH_REFERENCES = 3
# The spread of two or three periods is so doubtful that, taken strictly, it would excuse even a
# collapse. The floor trades that for a few more false alarms on such short references.
_LEAST_FREEDOM = 4
# A series that is too short to show its spread is taken to have this share of the reference's value
# as its standard deviation: 0.017 at a ROC AUC of 0.85. With none, every day of large data alarms.
_ASSUMED_SPREAD = 0.02
# For normal values: the median absolute deviation, in standard deviations...
_MEDIAN_DEVIATION = 0.6745
# ...and about how many degrees of freedom each step adds to an estimate made from that median.
_FREEDOM_PER_STEP = 0.3


def variance_from_steps(value: pl.Expr, sampling_variance: pl.Expr) -> pl.Expr:
    """The variance between periods, from the steps between neighbours, in one series.

    Medians make it blind to a shift, a steady trend and a few unusual periods.
    """
    steps = value.drop_nulls().diff()
    deviation = (steps - steps.median()).abs().median() / _MEDIAN_DEVIATION
    # A step has the variance of two periods.
    return (deviation.pow(2) / 2 - sampling_variance.median()).clip(lower_bound=0)


def usual_variance(among: pl.Expr) -> pl.Expr:
    """The sampling variance that is usual for a period's size, judged from some of its series."""
    # The rarer class decides most metrics' variance. Adding 1 keeps this finite with no positives.
    smallness = 1 / (pl.col("positives") + 1) + 1 / (pl.col("n") - pl.col("positives") + 1)
    return (ESTIMATE.se.pow(2) / smallness).filter(among).mean() * smallness


def with_room_for_rare_losses(table: pl.DataFrame, rule: VerdictRule) -> pl.DataFrame:
    """Raise the upper bound of each mean loss to what is usual among the reference periods.

    A small period that by luck has no large loss also has a narrow interval. Among many periods
    one will, and it must not pass for an improvement.
    """
    losses = [
        metric.name
        for metric in rule.metrics
        if isinstance(metric.formula.uncertainty, Mean) and metric.definition.better == "lower"
    ]
    if not losses:
        return table
    usual_se = usual_variance(among=pl.col("is_reference")).over("series").sqrt()
    raised = ESTIMATE.value + rule.confidence.z * usual_se
    is_raised = pl.col("metric").is_in(losses) & (raised > ESTIMATE.upper)
    return table.with_columns(value_upper=pl.when(is_raised).then(raised).otherwise(ESTIMATE.upper))


def with_baseline_of_like_size(table: pl.DataFrame, rule: VerdictRule) -> pl.DataFrame:
    """Make the reference periods' mean the baseline of each metric that depends on the size.

    The top 100 rows of a month are better than those of any of its days. That gap would pass for
    spread among the reference periods, and hide even a collapse.
    """
    names = [metric.name for metric in rule.metrics if metric.formula.depends_on_size]
    if not names:
        return table
    share = _reference_share()
    applies = pl.col("metric").is_in(names) & (share.count().over("series") > 0)
    mean = (share * ESTIMATE.value).sum().over("series")
    se = (share * ESTIMATE.se).pow(2).sum().sqrt().over("series")
    half_width = rule.confidence.z * se
    baseline = {
        "baseline_value": mean,
        "baseline_value_se": se,
        "baseline_value_lower": mean - half_width,
        "baseline_value_upper": mean + half_width,
    }
    return table.with_columns(
        pl.when(applies).then(figure).otherwise(name).alias(name)
        for name, figure in baseline.items()
    )


def _reference_share() -> pl.Expr:
    """A reference period's share of the rows of those in its series, or null for any other."""
    informs = pl.col("is_reference") & ESTIMATE.se.is_not_null() & BASELINE.se.is_not_null()
    rows = pl.when(informs).then(pl.col("n"))
    return rows / rows.sum()


def with_period_spread(table: pl.DataFrame) -> pl.DataFrame:
    """Add the `extra_variance` and `freedom` that `unpaired_tests` reads.

    The spread is that of the periods with `is_reference`. Where those are too few, it is at least
    what the steps between all periods show or, in a short series, an assumed spread.
    """
    table = table.with_columns(share=_reference_share().over("series"))

    # The method of moments. A reference period is a `share` of the pooled reference, so its squared
    # deviation from that has the mean: sampling + (1 - 2 share + sum of share²) * between.
    share, covariance = pl.col("share"), pl.col("correlation") * ESTIMATE.se * BASELINE.se
    concentration = share.pow(2).sum()
    # Clusters bring a covariance. Without them it is that of a part with its whole.
    overlap = pl.coalesce(covariance, share * ESTIMATE.se.pow(2))
    sampling = ESTIMATE.se.pow(2) + BASELINE.se.pow(2) - 2 * overlap
    excess = (share * ((ESTIMATE.value - BASELINE.value).pow(2) - sampling)).sum()
    between = (excess / (1 - concentration)).clip(lower_bound=0)

    # The new period has the variance `between`, and the pooled reference a part of it.
    references, periods = share.count(), ESTIMATE.se.count()
    from_reference = pl.when(references >= 2).then(between * (1 + concentration))
    needs_steps = (references < _ENOUGH_REFERENCES) & (periods >= FEWEST_PERIODS)
    from_steps = pl.when(needs_steps).then(
        2 * variance_from_steps(ESTIMATE.value, ESTIMATE.se.pow(2))
    )
    is_short = (references < _ENOUGH_REFERENCES) & (periods < FEWEST_PERIODS)
    assumed = pl.when(is_short).then(2 * (_ASSUMED_SPREAD * BASELINE.value.first()).pow(2))
    extra_variance = pl.max_horizontal(from_reference, from_steps, assumed, 0.0)
    freedom = (
        pl.when(needs_steps)
        .then(_FREEDOM_PER_STEP * periods)
        .when(references >= 2)
        .then(1 / concentration - 1)
        .otherwise(student.NORMAL)
    )
    spreads = table.group_by("series").agg(
        extra_variance=extra_variance, freedom=freedom.clip(lower_bound=_LEAST_FREEDOM)
    )
    return table.drop("share").join(spreads, "series", "left", maintain_order="left")
