"""Intervals for rates and counts."""

import numpy as np

from plmetrics.counts.measure import Measured
from plmetrics.execution.arrays import Floats
from plmetrics.inference.clusters import widened_z
from plmetrics.inference.formulas import several, typical_weights, wilson
from plmetrics.inference.intervals.finishing import finished
from plmetrics.inference.settings import Confidence, Interval
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import unbiased
from plmetrics.metrics.definition import Metric, Rate, RowTerm

# The weights in a cell with fewer rows than about this are judged by those of its whole class.
_PRIOR_ROWS = 3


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
    return finished(sample, metric, value, interval, confidence)


def _side_of_rate(measured: Measured, cells: tuple[RowTerm, ...]) -> tuple[Floats, Floats, Floats]:
    """The weight of some cells, its sum of squares, and what one more row of theirs would weigh."""
    weight = np.sum([measured.sums[cell.name] for cell in cells], axis=0)
    if "square" not in measured.block.weights:
        return weight, weight, np.ones_like(weight)  # Every case weighs 1.
    squares = np.sum([measured.squared(cell.name) for cell in cells], axis=0)
    of_class = typical_weights(measured)
    typical = np.array([of_class["P" if cell.name in ("tp", "fn", "P") else "N"] for cell in cells])
    prior_weight = _PRIOR_ROWS * typical.mean(axis=0)
    prior_squares = _PRIOR_ROWS * (typical * typical).mean(axis=0)
    return weight, squares, (squares + prior_squares) / (weight + prior_weight)
