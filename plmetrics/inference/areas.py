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


def roc_interval(
    value: Floats, variance: Floats, sizes: tuple[Floats, Floats], prior: Prior, z: float | Floats
) -> tuple[Floats, Floats]:
    """Bound a ROC area. Only the rows where the classes overlap say much about its variance."""
    rows = np.minimum(*sizes) * 4 * value * (1 - value)
    return _bounds(value, lambda span, _: value[span], variance, sizes, rows, prior, z)


def precision_interval(
    measured: Measured, value: Floats, variance: Floats, prior: Prior, z: float | Floats
) -> tuple[Floats, Floats]:
    """Bound average precision, which overstates the truth on few rows.

    Each positive counts itself as a hit, and those above the first negative have a precision of
    1 however many rows that negative stands for. So each positive is replaced, in its own
    precision, by a row of a typical negative's weight. The chance that this row is a hit is the
    precision at the top of the ranking, which for a true area of t is taken to lie between
    1 - (1 - t)^2, for the lower bound, and 1 - (1 - t)^3, for the upper.
    """
    assert measured.ranking is not None
    sums, sizes = measured.sums, (effective_rows(measured, "P"), effective_rows(measured, "N"))
    typical = {"typical": typical_weights(measured)["N"]}
    others = TP - (squares(measured.block)[2] / POS).clip(upper_bound=TP)
    share = POS / (others + FP + pl.col("typical"))
    terms = [StepTerm("others", share * others), StepTerm("own", share * pl.col("typical"))]
    ranking = measured.ranking.extended(lambda _, steps: steps.adding(totals=typical))
    reduced = ranking.reduce(terms)
    known, guessed = reduced["others"] / sums["P"], reduced["own"] / sums["P"]

    def centre(span: slice, candidates: Floats) -> Floats:
        missed = (1 - candidates) ** 2
        missed[1] *= 1 - candidates[1]
        estimate: Floats = known[span] + guessed[span] * (1 - missed)
        return estimate

    return _bounds(value, centre, variance, sizes, np.minimum(*sizes), prior, z)


def _bounds(
    value: Floats,
    centre: Centre,
    variance: Floats,
    sizes: tuple[Floats, Floats],
    rows: Floats,
    prior: Prior,
    z: float | Floats,
) -> tuple[Floats, Floats]:
    """Search outwards from `value`, by bisection, for the furthest candidates that are plausible.

    The variance at a candidate is `prior`'s, times the ratio of the measured `variance` to the
    prior's at `value`. That ratio is shrunk towards 1 where few `rows` inform it.
    """
    inside = value * (1 - value) > 1e-12
    ratio = np.nan_to_num(np.where(inside, variance / prior(value, *sizes), 1.0), nan=1.0)
    reach = z * z * (rows * ratio + _PRIOR_ROWS) / (rows + _PRIOR_ROWS)
    bounds, outwards = np.empty((2, len(value))), np.array([[-1.0], [1.0]])

    def solve(span: slice) -> None:
        own, positives, negatives = value[span], sizes[0][span], sizes[1][span]
        bound, step = np.stack([own, own]), np.stack([-own, 1 - own])
        with np.errstate(all="ignore"):
            for _ in range(46):
                step *= 0.5
                candidate = bound + step
                gap = np.maximum(outwards * (candidate - centre(span, candidate)), 0)
                bound += step * (gap * gap <= reach[span] * prior(candidate, positives, negatives))
        bounds[:, span] = bound

    in_spans(len(value), solve)
    return bounds[0], bounds[1]
