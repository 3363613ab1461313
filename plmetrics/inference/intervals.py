"""The interval of each kind of metric, from sums and variances that are already known."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.measure import Measured
from plmetrics.execution.arrays import Floats
from plmetrics.inference import areas, contrasts, student
from plmetrics.inference.bias import takes_magnitudes, takes_maximum
from plmetrics.inference.clusters import widened_z
from plmetrics.inference.contrasts import Estimate
from plmetrics.inference.formulas import several, typical_weights, where, wilson
from plmetrics.inference.settings import Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import Moments, ranking_variances, unbiased
from plmetrics.metrics.definition import Influence, Mean, Metric, Rate, RowTerm
from plmetrics.metrics.ranking import PrecisionInfluence

# The weights in a cell with fewer rows than about this are judged by those of its whole class.
_PRIOR_ROWS = 3
# Near a perfect score, a standard error is blended with that of a rate on so many rows.
_PRIOR_TRIALS = 3
# A value is at the end of its range if it is as close as rounding could leave it.
_ROUNDING = 1e-12


def of_rate(sample: Sample, metric: Metric, value: Floats, confidence: Confidence) -> Interval:
    """Wilson's interval on the effective numbers of hits and misses, carried back to weights.

    Keeping the two sides apart is what makes it right for down-sampled negatives, where one
    false positive stands for many.
    """
    rate = metric.formula.uncertainty
    assert isinstance(rate, Rate)
    hits, hit_squares, hit_weight = _side_of_rate(sample.measured, rate.hits)
    misses, miss_squares, miss_weight = _side_of_rate(sample.measured, rate.misses)
    total = hits + misses
    # A hit raises the rate by (1 - rate) / total, and a miss lowers it by rate / total.
    of_hit, of_miss = misses / total / total, -hits / total / total
    variance = hit_squares * of_hit**2 + miss_squares * of_miss**2

    z: float | Floats = confidence.z
    if sample.clusters is not None:
        hit_cells, miss_cells = [c.name for c in rate.hits], [c.name for c in rate.misses]
        influence = dict.fromkeys(hit_cells, of_hit) | dict.fromkeys(miss_cells, of_miss)
        clusters, rows = sample.units(*influence), sample.rows(*influence)
        # The binomial variance has no correction for small samples, so that share is taken out.
        by_cluster = unbiased(sample.clusters.sum_of_squares(influence), clusters) * (1 - 1 / rows)
        rarer_side = np.minimum(sample.units(*hit_cells), sample.units(*miss_cells))
        freedom = np.minimum(clusters - 1, 2 * rarer_side)
        z = widened_z(confidence.z, by_cluster / variance, rows / clusters, freedom)
        variance = np.where(several(clusters), by_cluster, np.nan)

    shares = wilson(hits / hit_weight, misses / miss_weight, z)
    lower, upper = (s * hit_weight / (s * hit_weight + (1 - s) * miss_weight) for s in shares)
    scale = total if rate.count else 1.0
    interval = Interval(np.sqrt(variance) * scale, lower * scale, upper * scale)
    return _finished(sample, metric, value, interval, confidence)


def _side_of_rate(measured: Measured, cells: tuple[RowTerm, ...]) -> tuple[Floats, Floats, Floats]:
    """The weight of some cells, its sum of squares, and what one more row of theirs would weigh."""
    weight = np.sum([measured.sums[cell.name] for cell in cells], axis=0)
    squares = np.sum([measured.squared(cell.name) for cell in cells], axis=0)
    of_class = typical_weights(measured)
    typical = np.array([of_class["P" if cell.name in ("tp", "fn", "P") else "N"] for cell in cells])
    prior_weight = _PRIOR_ROWS * typical.mean(axis=0)
    prior_squares = _PRIOR_ROWS * (typical * typical).mean(axis=0)
    return weight, squares, (squares + prior_squares) / (weight + prior_weight)


def of_area(
    sample: Sample,
    metric: Metric,
    value: Floats,
    confidence: Confidence,
    by_cluster: Moments | None = None,
) -> Interval:
    """A score interval for an area under a curve, from its influence values."""
    influence, measured = metric.formula.uncertainty, sample.measured
    assert isinstance(influence, Influence)
    classes = ranking_variances(measured, influence, value)
    variance = by_row = classes["P"] + classes["N"]
    z: float | Floats = confidence.z
    if by_cluster is not None:
        variance = unbiased(by_cluster.second, sample.rarer_units())
        # Each class would have this variance, were the rows of a cluster copies of each other. With
        # no variance to go by, the classes count by their numbers of rows.
        varies = by_row > _ROUNDING**2
        parts = {c: np.where(varies, classes[c], 1 / sample.rows(c)) for c in "PN"}
        copied = {c: parts[c] * sample.rows(c) / sample.units(c) for c in "PN"}
        worst = (copied["P"] + copied["N"]) / (parts["P"] + parts["N"])
        freedom = student.pooled_freedom(*((copied[c], sample.units(c) - 1) for c in "PN"))
        if isinstance(influence, PrecisionInfluence):
            # A few clusters at the top of the ranking may make most of its variance.
            freedom = np.minimum(freedom, by_cluster.freedom)
        z = widened_z(confidence.z, np.where(varies, variance / by_row, worst), worst, freedom)

    low, high = sample.bounds_of(metric)
    span = high - low
    share, share_variance = (value - low) / span, by_row / span**2
    if isinstance(influence, PrecisionInfluence):
        lower, upper = areas.precision_interval(measured, share, share_variance, influence.prior, z)
    else:
        sizes = sample.rows("P"), sample.rows("N")
        lower, upper = areas.roc_interval(share, share_variance, sizes, influence.prior, z)
    interval = Interval(np.sqrt(variance), low + span * lower, low + span * upper)
    return _finished(sample, metric, value, interval, confidence)


def _of_loss(
    sample: Sample, metric: Metric, value: Floats, se: Floats, confidence: Confidence
) -> Interval:
    """An interval that is symmetric in the logarithm, as suits the mean of a skewed loss."""
    z = _critical_value(sample, metric, confidence)
    factor = np.exp(z * np.where(value > 0, se / value, 0.0))
    lower, upper = value / factor, value * factor
    # A sample whose losses are all the least, or all the worst, only says that others are rare.
    _, worst = sample.bounds_of(metric)
    unseen = worst * confidence.z**2 / (sample.units("P", "N") + confidence.z**2)
    lower = np.where(value > worst - _ROUNDING, worst - unseen, lower)
    upper = np.where(value < _ROUNDING, unseen, upper)
    return _finished(sample, metric, value, Interval(se, lower, upper), confidence)


def of_ratio(
    sample: Sample,
    metric: Metric,
    value: Floats,
    se: Floats,
    confidence: Confidence,
    shares: Sequence[tuple[Floats, Interval]],
) -> Interval:
    """The interval of a ratio, from the values and intervals of its two `shares`."""
    (_, top), (bottom_value, bottom) = shares
    # The three standard errors settle the correlation of the two shares.
    scaled = value * bottom.se
    covariance = (top.se**2 + scaled**2 - (se * bottom_value) ** 2) / 2
    correlation = np.where(top.se * scaled > _ROUNDING**2, covariance / (top.se * scaled), 0.0)
    estimates = (Estimate(*map(_literal, (share, *interval))) for share, interval in shares)
    ratio = contrasts.ratio(next(estimates), next(estimates), _literal(correlation.clip(-1, 1)))
    lower, upper = pl.select(lower=ratio.lower, upper=ratio.upper).to_numpy().T
    return _finished(sample, metric, value, Interval(se, lower, upper), confidence)


def _literal(values: Floats) -> pl.Expr:
    return pl.lit(pl.Series(values, nan_to_null=True))


def from_se(
    sample: Sample,
    metric: Metric,
    value: Floats,
    se: Floats,
    confidence: Confidence,
    bias: Floats | float = 0.0,
) -> Interval:
    """The interval of any metric but a `Ratio`, from its standard error alone."""
    if metric.definition.bounds[0] == -np.inf:
        return _of_signed(sample, metric, value, se, confidence)
    if isinstance(metric.formula.uncertainty, Mean):
        return _of_loss(sample, metric, value, se, confidence)
    return _of_bounded(sample, metric, value, se, confidence, bias)


def _of_signed(
    sample: Sample, metric: Metric, value: Floats, se: Floats, confidence: Confidence
) -> Interval:
    """Student's interval, for a coefficient or a mean of gains and losses."""
    t = student.quantile(confidence.z, sample.freedom_of(metric))
    # A mean may lack gains or losses by chance, so it counts one more row's worth.
    unseen = 1 / sample.rows("P", "N") ** 2 if isinstance(metric.formula.uncertainty, Mean) else 0
    reach = t * np.sqrt(se**2 + unseen)
    return _finished(sample, metric, value, Interval(se, value - reach, value + reach), confidence)


def _of_bounded(
    sample: Sample,
    metric: Metric,
    value: Floats,
    se: Floats,
    confidence: Confidence,
    bias: Floats | float,
) -> Interval:
    """Wilson's interval for any metric, on as many trials as would give its standard error.

    A sample cannot show an error that it lacks, so towards a perfect score the trials lean on
    the number of units. The lower bound allows for noise having added `bias` to the value.
    """
    low, high = sample.bounds_of(metric)
    span, units = high - low, sample.units_of(metric)
    share, share_se = (value - low) / span, se / span

    # How variable one unit is, as a multiple of one trial of a rate with the same value.
    trial_variance = share * (1 - share)
    unit_variance = units * share_se**2
    ratio = np.where(share_se > 0, unit_variance / np.maximum(trial_variance, share_se), 0.0)
    ratio = np.where(trial_variance < _ROUNDING, np.maximum(ratio, 1), ratio)
    units_per_row = units / Sample(sample.measured).units_of(metric)
    prior = _PRIOR_TRIALS * units_per_row * np.maximum(2 * share - 1, 0)
    blended = (units * ratio + prior) / (units + prior)
    trials = np.minimum(units / blended, 1e40)  # Finite, even for a value that cannot vary.

    z, debiased = _critical_value(sample, metric, confidence), np.maximum(share - bias / span, 0)
    lower, _ = wilson(debiased * trials, (1 - debiased) * trials, z)
    _, upper = wilson(share * trials, (1 - share) * trials, z)
    interval = Interval(se, low + span * lower, low + span * upper)
    return _finished(sample, metric, value, interval, confidence)


def _critical_value(sample: Sample, metric: Metric, confidence: Confidence) -> float | Floats:
    """Student's t where a standard error is doubtful, and otherwise the normal quantile."""
    if sample.clusters is None and not (takes_maximum(metric) or takes_magnitudes(metric)):
        return confidence.z
    return student.quantile(confidence.z, sample.freedom_of(metric))


def _finished(
    sample: Sample, metric: Metric, value: Floats, interval: Interval, confidence: Confidence
) -> Interval:
    """Make an interval hold its value and stay in range, and leave it out on too few units."""
    se, lower, upper = interval
    if confidence.method == "wald":
        lower, upper = value - confidence.z * se, value + confidence.z * se
    low, high = sample.bounds_of(metric)
    defined = ~np.isnan(value + se)
    # A rate's variance follows from its value, so that one independent row is enough.
    if sample.clusters is not None or not isinstance(metric.formula.uncertainty, Rate):
        defined &= sample.has_spread(metric)
    return where(defined, Interval(se, np.clip(lower, low, value), np.clip(upper, value, high)))
