"""Score intervals for the ROC and PR areas.

Each holds the true values from which the estimate lies within `z` standard errors, with the
standard error taken at that true value. Unlike estimate ± z se, it leans away from the ends of
the range and has width at a perfect score.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from plmetrics.counts.measure import Measured
from plmetrics.counts.ranking import squares
from plmetrics.execution.arrays import Floats, in_spans
from plmetrics.inference.formulas import effective_rows, typical_weights
from plmetrics.metrics.definition import StepTerm
from plmetrics.metrics.ranking import FP, POS, TP

# A variance, from a value and the numbers of positives and negatives.
Prior = Callable[[Floats, Floats, Floats], Floats]
# The estimate in some groups, given candidates for its lower and upper bound.
Centre = Callable[[slice, Floats], Floats]

# With fewer informative rows than about this, a variance leans on its prior.
_PRIOR_ROWS = 10
# Few rows cannot show that the rarer class is more spread than the other, as it often is. So the
# variance of a ROC area leans on more than that of equal spread: by this share where the rarer
# class makes all of the variance, and by nothing where the classes are as large.
_UNEQUAL_SPREAD = 0.4
_BISECTIONS = 46  # They find a bound to within 2e-14.


def roc_interval(
    value: Floats, variance: Floats, sizes: tuple[Floats, Floats], prior: Prior, z: float | Floats
) -> tuple[Floats, Floats]:
    """Bound a ROC area, given its effective numbers of positives and negatives."""
    # Only the rows where the classes overlap say much about the variance.
    informative = np.minimum(*sizes) * 4 * value * (1 - value)
    imbalance = np.abs(sizes[0] - sizes[1]) / (sizes[0] + sizes[1])
    expected = 1 + _UNEQUAL_SPREAD * imbalance
    ratio = _variance_ratio(value, variance, prior(value, *sizes), informative, expected)
    return _bounds(value, lambda span, _: value[span], sizes, prior, z * z * ratio)


def precision_interval(
    measured: Measured,
    value: Floats,
    variance: Floats,
    prior: Prior,
    z: float | Floats,
    copies: Floats,
) -> tuple[Floats, Floats]:
    """Bound average precision, which overstates the truth on few rows.

    Each positive counts itself as a hit, and those above the first negative have a precision of
    1 however many rows that negative stands for. So each positive is replaced, in its precision,
    by a row of a typical negative's weight. The chance that this row is a hit is the precision at
    the top of the ranking, which for a true area of t is taken to lie between 1 - (1 - t)^2, for
    the lower bound, and 1 - (1 - t)^3, for the upper.

    In clusters, so many rows come and go together as if they were `copies` of one.
    """
    assert measured.ranking is not None
    _, _, squared_positives = squares(measured.block)
    other_hits = TP - (pl.col("copies") * squared_positives / POS).clip(upper_bound=TP)
    per_hit = POS / (other_hits + FP + pl.col("typical"))
    terms = [
        StepTerm("seen", per_hit * other_hits),
        StepTerm("guessed", per_hit * pl.col("typical")),
    ]
    totals = {"typical": copies * typical_weights(measured)["N"], "copies": copies}
    sums = measured.ranking.extended(lambda _, table: table.adding(totals=totals)).reduce(terms)
    seen, guessed = sums["seen"] / measured.sums["P"], sums["guessed"] / measured.sums["P"]

    def centre(span: slice, candidates: Floats) -> Floats:
        missed = (1 - candidates) ** 2
        missed[1] *= 1 - candidates[1]
        estimate: Floats = seen[span] + guessed[span] * (1 - missed)
        return estimate

    sizes = effective_rows(measured, "P"), effective_rows(measured, "N")
    ratio = _variance_ratio(value, variance, prior(value, *sizes), np.minimum(*sizes), 1.0)
    return _bounds(value, centre, sizes, prior, z * z * ratio)


def _variance_ratio(
    value: Floats, variance: Floats, prior_variance: Floats, rows: Floats, expected: float | Floats
) -> Floats:
    """The measured variance over the prior's, shrunk towards the `expected` ratio on few `rows`."""
    is_inside = value * (1 - value) > 1e-12
    measured = variance / prior_variance
    ratio = np.where(is_inside & ~np.isnan(measured), measured, expected)
    shrunk: Floats = (rows * ratio + _PRIOR_ROWS * expected) / (rows + _PRIOR_ROWS)
    return shrunk


def _bounds(
    value: Floats, centre: Centre, sizes: tuple[Floats, Floats], prior: Prior, multiple: Floats
) -> tuple[Floats, Floats]:
    """Search outwards from `value`, by bisection, for the furthest candidates that are plausible.

    Those have a squared distance from the `centre` of at most a `multiple` of the prior variance.
    The first axis of the arrays is the lower and the upper bound.
    """
    bounds, outwards = np.empty((2, len(value))), np.array([[-1.0], [1.0]])

    def solve(span: slice) -> None:
        start, positives, negatives = value[span], sizes[0][span], sizes[1][span]
        bound, step = np.stack([start, start]), np.stack([-start, 1 - start])
        with np.errstate(all="ignore"):
            for _ in range(_BISECTIONS):
                step *= 0.5
                candidate = bound + step
                distance = np.maximum(outwards * (candidate - centre(span, candidate)), 0)
                allowed = multiple[span] * prior(candidate, positives, negatives)
                bound += step * (distance * distance <= allowed)  # Much faster than `np.where`.
        bounds[:, span] = bound

    in_spans(len(value), solve)
    return bounds[0], bounds[1]
