"""Finding the most significant lasting shift in each series of a metric.

Every way to split a series into a before and an after gets a two-sample t test, and the largest
statistic is judged for being the largest of them all. The noise is measured on the series itself,
so it includes whatever varies from one ordinary period to the next.

The tables here have a row for each period of each `series`, in the order of time.
"""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats
from plmetrics.inference import student
from plmetrics.inference.spread import FEWEST_PERIODS, usual_variance, variance_from_steps
from plmetrics.inference.unpaired import ESTIMATE

# A shift has at least so many periods on each side.
_SHORTEST_RUN = FEWEST_PERIODS // 2
# A running median over this window follows a shift, and passes over any shorter excursion.
_WINDOW = 2 * _SHORTEST_RUN - 1
# A period so many standard deviations from that median is an incident, and no part of a shift.
_INCIDENT = 3.5
# Neighbours count as correlated when their correlation is so many standard errors above zero...
_CLEAR_CORRELATION = 1.5
# ...but no more than this, since a second shift also looks like correlation.
_MOST_CORRELATION = 0.7
# Keeps the weights finite where a series has no variance, as with a perfect score in each period.
_LEAST_VARIANCE = 1e-18

_VALUE, _VARIANCE, _WEIGHT = pl.col("value"), pl.col("variance"), pl.col("weight")


def lasting_shifts(table: pl.DataFrame, period: str, level: float) -> pl.DataFrame:
    """Give `series`, `changed_at` and `change` for each series that has a lasting shift."""
    periods = table.lazy().drop_nulls("value").filter(pl.len().over("series") >= FEWEST_PERIODS)
    periods = _with_best_split(_without_incidents(_with_variances(periods, period)))

    after, change = pl.col("after"), pl.col("change")
    periods = periods.with_columns(level_before=_weighted_mean(~after).over("series"))
    fitted = pl.col("level_before") + pl.when(after).then(change).otherwise(0.0)
    periods = periods.with_columns(residual=(_VALUE - fitted) * _WEIGHT.sqrt())

    residual = pl.col("residual")
    is_recent = pl.int_range(pl.len(), 0, -1) <= (after.sum() // 2).clip(lower_bound=_WINDOW)
    shifts = periods.group_by("series").agg(
        changed_at=pl.col(period).filter(after).first(),
        change=change.first(),
        recent_change=_weighted_mean(after & is_recent) - pl.col("level_before").first(),
        change_variance=1 / _WEIGHT.filter(after).sum() + 1 / _WEIGHT.filter(~after).sum(),
        periods=pl.len(),
        squares=residual.pow(2).sum(),
        neighbour_products=(residual * residual.shift()).sum(),
        sampling_noise=(pl.col("measured") * _WEIGHT).mean(),
        # From each split to the next: how many such moves there are, and their mean angle.
        moves=pl.col("angle").count(),
        angle=pl.col("angle").mean().fill_null(0.0),
    )
    # The shift lasts if the later half of the periods since then still shows half of it.
    lasts = (change != 0) & (pl.col("recent_change") / change >= 0.5)
    lasting = (
        shifts.filter(lasts)
        .collect(engine="in-memory")
        .with_columns(t=_t_statistic(), freedom=pl.col("periods") - 2.0)
    )
    significant = _p_values_of_largest(lasting) < 1 - level
    return lasting.filter(significant).select("series", "changed_at", "change")


def _weighted_mean(chosen: pl.Expr) -> pl.Expr:
    return (_WEIGHT * _VALUE).filter(chosen).sum() / _WEIGHT.filter(chosen).sum()


def _with_variances(periods: pl.LazyFrame, period: str) -> pl.LazyFrame:
    """Keep each period's `value` and `measured` variance, and give it a `variance` to weigh by."""
    # A period's standard error moves with its value, and would give bad periods too little say. So
    # each gets the variance that is usual for its size, unless it has over twice as much, as heavy
    # weights can make it.
    measured = ESTIMATE.se.pow(2)
    usual = usual_variance(among=measured.is_not_null()).over("series")
    sampling = pl.max_horizontal(usual, measured / 2, _LEAST_VARIANCE)
    periods = periods.select("series", period, "value", sampling=sampling, measured=measured)
    between = variance_from_steps(_VALUE, pl.col("sampling")).over("series")
    return periods.with_columns(variance=pl.col("sampling") + between)


def _without_incidents(periods: pl.LazyFrame) -> pl.LazyFrame:
    """Replace one or two periods that stand out from their neighbours: Hampel's filter."""

    def running_median(column: pl.Expr) -> pl.Expr:
        medians = column.rolling_median(_WINDOW, center=True)
        return medians.forward_fill().backward_fill().over("series")

    typical, noise = pl.col("typical"), pl.col("noise")
    is_incident = (_VALUE - typical).abs() > _INCIDENT * noise.sqrt()
    return periods.with_columns(
        typical=running_median(_VALUE),
        noise=pl.max_horizontal(_VARIANCE, running_median(_VARIANCE)),
    ).with_columns(
        value=pl.when(is_incident).then(typical).otherwise(_VALUE),
        weight=1 / pl.when(is_incident).then(noise).otherwise(_VARIANCE),
    )


def _with_best_split(periods: pl.LazyFrame) -> pl.LazyFrame:
    """Split each series where two levels fit it best, by weighted least squares.

    `after` marks the later periods, and `change` is their level less the earlier one. Each row
    also stands for the split just before it: `angle` is the arc cosine of the correlation between
    that split's statistic and the one before.
    """
    # Measuring from the first value keeps a constant series exactly constant.
    moment = _WEIGHT * (_VALUE - _VALUE.first())
    position = pl.int_range(pl.len())
    periods = periods.with_columns(
        weight_before=_WEIGHT.cum_sum().shift().over("series"),
        weight_after=_WEIGHT.cum_sum(reverse=True).over("series"),
        moment_before=moment.cum_sum().shift().over("series"),
        moment_after=moment.cum_sum(reverse=True).over("series"),
        allowed=position.is_between(_SHORTEST_RUN, pl.len() - _SHORTEST_RUN).over("series"),
    )
    before, after, allowed = map(pl.col, ("weight_before", "weight_after", "allowed"))
    change = pl.col("moment_after") / after - pl.col("moment_before") / before
    explained = pl.when(allowed).then(change.pow(2) / (1 / before + 1 / after))
    # Rounding must not choose between splits that fit equally well.
    best = (explained >= explained.max() * (1 - 1e-9)).arg_max()
    odds = pl.when(allowed).then(before / after)
    return periods.with_columns(
        after=(position >= best).over("series"),
        change=change.get(best).over("series"),
        angle=(odds.shift() / odds).sqrt().arccos().over("series"),
    )


def _t_statistic() -> pl.Expr:
    """The statistic of a series' best split, from the sums of its weighted residuals."""
    periods, squares = pl.col("periods"), pl.col("squares")
    # A series that is smooth by luck still has its sampling error.
    noise = pl.max_horizontal(squares / (periods - 2), "sampling_noise", _LEAST_VARIANCE)

    # A slow wander makes neighbours alike, and multiplies the variance of a mean by
    # (1 + r) / (1 - r), where r is their correlation.
    observed = (pl.col("neighbour_products") / squares).fill_nan(0.0)
    is_clear = observed > _CLEAR_CORRELATION / periods.sqrt()
    capped = observed.clip(upper_bound=_MOST_CORRELATION)
    correlation = pl.when(is_clear).then(capped).otherwise(0.0)
    inflation = (1 + correlation) / (1 - correlation)
    return pl.col("change") / (pl.col("change_variance") * noise * inflation).sqrt()


def _p_values_of_largest(shifts: pl.DataFrame) -> Floats:
    """Bound the chance that the largest of all splits' statistics reaches `t` by luck.

    Neighbouring statistics are nearly the same, so counting each as a test would be too strict.
    The bound counts only the first, and then each crossing of the level (Efron 1997).
    """
    t, freedom, angle, moves = (
        shifts[name].to_numpy() for name in ("t", "freedom", "angle", "moves")
    )
    z = student.normal_deviate(t, freedom)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    # The chance of a crossing is concave in the angle, so the mean angle keeps this a bound.
    crossing = 2 * density * (1 - student.normal_p_value(z * angle / 2)) / z
    p_values: Floats = student.normal_p_value(z) + moves * crossing
    return p_values
