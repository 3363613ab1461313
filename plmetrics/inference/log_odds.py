"""Comparing two average precisions by their log odds.

With rare positives, average precision is skewed: one positive at the top of the ranking raises
both the difference between two models and its standard error, and a plain t test then seldom
finds anything. The log odds have a variance that depends far less on the value.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats
from plmetrics.inference.influence import per_group

# A sample may lack, by chance, a positive near the top of both rankings, which would lift the log
# odds of the weaker model most. The variance allows for one, with this precision. Without it, weak
# models of equal area and different shape are told apart in up to 16% of samples.
_UNSEEN_PRECISION = 0.45


@dataclass(frozen=True)
class LogOdds:
    """The areas of a model and its baseline, in groups with so many effective `positives`."""

    value: Floats
    baseline: Floats
    positives: Floats

    def influence(self, on_value: pl.Expr, on_baseline: pl.Expr) -> pl.Expr:
        """A row's influence on the difference of the log odds, from that on each area."""
        of_value, of_baseline = self._derivative(self.value), self._derivative(self.baseline)
        return on_value * per_group(of_value) - on_baseline * per_group(of_baseline)

    def null_se(self, log_odds_se: Floats) -> Floats:
        """The standard error with which the plain difference has the t of the log odds."""
        unequal_effect = self._derivative(self.value) - self._derivative(self.baseline)
        se = np.hypot(log_odds_se, unequal_effect * _UNSEEN_PRECISION / self.positives)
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
