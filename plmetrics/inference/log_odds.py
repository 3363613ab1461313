"""Comparing two areas under the precision-recall curve by their log odds.

With rare positives, average precision is skewed: one positive at the top of the ranking raises
both the difference between two models and its standard error, and a plain t test then seldom
finds anything. The log odds have a variance that depends far less on the value.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.counts.measure import Measured
from plmetrics.execution.arrays import Floats
from plmetrics.inference.influence import per_group
from plmetrics.metrics.definition import Metric, N, StepTerm
from plmetrics.metrics.ranking import NEGATIVES_ABOVE, POS

# A sample may lack, by chance, positives near the top of both rankings, which would lift the log
# odds of the weaker model most. The variance allows for as much precision as they would add: at
# least that of one positive near the top, and at most that of two at the very top. (A count of 0
# is no surprise up to a mean of about 2.)
_LEAST_UNSEEN, _MOST_UNSEEN = 0.45, 2.0
_PRECISION_AREAS = ("average_precision", "average_precision_at_prevalence", "pr_auc")


def is_precision_area(metric: Metric) -> bool:
    """Whether a metric is a mean of the precisions at the positives, and so is skewed."""
    return metric.definition.name in _PRECISION_AREAS


def unseen_precision(measured: Measured) -> Floats:
    """How much precision a model may owe to positives that its sample lacks.

    The positives that the sample has give a hint: the more they spread over the ranking, the
    likelier are some at its very top. Their placements (the share of the negatives above each)
    with a mean of m have a variance of at most m (1 - m), and about a third of that if both
    classes are as spread. The constants and the cube were chosen by simulation.
    """
    assert measured.ranking is not None
    placement = NEGATIVES_ABOVE / N
    terms = [StepTerm("first", POS * placement), StepTerm("second", POS * placement * placement)]
    sums = measured.ranking.reduce(terms)
    with np.errstate(all="ignore"):
        mean, mean_square = (sums[term.name] / measured.sums["P"] for term in terms)
        # The floor keeps rounding from deciding the spread of a perfect ranking.
        spread = 3 * (mean_square - mean**2) / np.maximum(mean * (1 - mean), 1e-6)
    unseen: Floats = np.clip(_LEAST_UNSEEN * spread**3, _LEAST_UNSEEN, _MOST_UNSEEN)
    return unseen


@dataclass(frozen=True)
class LogOdds:
    """The areas of a model and its baseline, in groups with so many effective `positives`."""

    value: Floats
    baseline: Floats
    positives: Floats
    unseen: tuple[Floats, Floats]  # The `unseen_precision` of the model, and of the baseline.

    def influence(self, on_value: pl.Expr, on_baseline: pl.Expr) -> pl.Expr:
        """A row's influence on the difference of the log odds, from that on each area."""
        of_value, of_baseline = self._derivative(self.value), self._derivative(self.baseline)
        return on_value * per_group(of_value) - on_baseline * per_group(of_baseline)

    def replicates(self, of_value: Floats, of_baseline: Floats) -> Floats:
        """Resampled differences of the log odds, to first order and up to a constant."""
        by_value, by_baseline = self._derivative(self.value), self._derivative(self.baseline)
        return of_value * by_value - of_baseline * by_baseline

    def null_se(self, log_odds_se: Floats, positive_units: Floats) -> Floats:
        """The standard error with which the plain difference has the t of the log odds.

        What a sample may lack is whole units, rows or clusters, of which it has `positive_units`.
        """
        unequal_effect = self._derivative(self.value) - self._derivative(self.baseline)
        unseen_of_weaker = np.where(self.value < self.baseline, *self.unseen)
        se = np.hypot(log_odds_se, unequal_effect * unseen_of_weaker / positive_units)
        difference = self.value - self.baseline
        log_odds_difference = np.log1p(difference / self.baseline)
        log_odds_difference += np.log1p(difference / self._missed(self.value))
        slope = log_odds_difference / difference
        return se / np.where(difference == 0, self._derivative(self.value), slope)

    def _missed(self, area: Floats) -> Floats:
        """What an area lacks of 1, and half a row more, so that a perfect one has finite odds."""
        return 1 - area + 0.5 / self.positives

    def _derivative(self, area: Floats) -> Floats:
        return 1 / area + 1 / self._missed(area)
