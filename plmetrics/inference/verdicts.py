"""The verdict on a difference: one rule for models, for sets of rows and for periods.

It reads a table of tests, with the columns `metric`, `n`, `positives`, `value`, `baseline_value`,
`difference`, `lower`, `upper` and `p_value`. A metric that has an ideal value also needs `sum_se`,
the standard error of `value + baseline_value`.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import polars as pl

from plmetrics.errors import InputError
from plmetrics.execution.chunks import store
from plmetrics.execution.scratch import Folder
from plmetrics.inference import student
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric

# Two models that agree on every row have an interval of no width, however few the rows are. That
# counts as evidence only from so many rows of the rarer class.
_ROWS_TO_TRUST_AGREEMENT = 30
_SIGNS = {"higher": 1.0, "lower": -1.0, "neither": 0.0}

_DIFFERENCE, _LOWER, _UPPER = pl.col("difference"), pl.col("lower"), pl.col("upper")


def holm(p_value: pl.Expr) -> pl.Expr:
    """Adjust p-values for the number of them that are not null (Holm 1979)."""
    order = p_value.arg_sort(nulls_last=True)
    tests_left = p_value.count().cast(pl.Int64) - pl.int_range(pl.len())
    ascending = (p_value.gather(order) * tests_left).cum_max().clip(upper_bound=1)
    return ascending.gather(order.arg_sort())


@dataclass(frozen=True)
class VerdictRule:
    """What a difference must show to be called `better`, `worse` or `equivalent`."""

    metrics: Sequence[Metric]
    confidence: Confidence
    margin: float | None
    adjusts: bool

    @classmethod
    def asked(
        cls,
        metrics: Sequence[Metric],
        confidence: Confidence | None,
        margin: float | None,
        *,
        adjusts: bool = True,
    ) -> Self:
        """Check the keywords `ci` and `margin`."""
        if confidence is None:
            raise InputError("`ci` is None, and a verdict needs a level. Use one such as 0.95.")
        if margin is None:
            return cls(metrics, confidence, None, adjusts)
        if isinstance(margin, bool) or not isinstance(margin, Real) or not 0 <= margin < math.inf:
            raise InputError(
                f"`margin` is {margin!r}. Use the least difference that matters, as a number that "
                "is not negative, such as 0.01."
            )
        return cls(metrics, confidence, float(margin), adjusts)

    @property
    def least_difference(self) -> float:
        """The size that each test must show its difference to exceed."""
        return self.margin or 0.0

    def judge(self, tests: pl.DataFrame, family: str) -> pl.DataFrame:
        """Add `p_adjusted` and `verdict`. Each `family` of tests is adjusted apart."""
        adjusted = self._adjusted(pl.col("p_adjusted")).over(family)
        tests = tests.with_columns(p_adjusted=self._p_values(tests)).with_columns(adjusted)
        return self._with_verdicts(tests)

    def judge_in_pieces(
        self, pieces: Iterable[pl.DataFrame], folder: Folder | None
    ) -> Iterator[pl.DataFrame]:
        """Judge one family, holding only its p-values. The other columns wait in `folder`."""
        waiting, p_values = [], []
        for piece in pieces:
            p_values.append(self._p_values(piece))
            waiting.append(store(piece, folder))
        if not waiting:
            return
        adjusted = pl.concat(p_values).to_frame("p").select(self._adjusted(pl.col("p"))).to_series()
        done = 0
        for load in waiting:
            piece = load()
            yield self._with_verdicts(
                piece.with_columns(p_adjusted=adjusted.slice(done, piece.height))
            )
            done += piece.height

    def _adjusted(self, p_values: pl.Expr) -> pl.Expr:
        return holm(p_values) if self.adjusts else p_values

    def _with_verdicts(self, tests: pl.DataFrame) -> pl.DataFrame:
        significant, gain = pl.col("p_adjusted") < 1 - self.confidence.level, self._gain()
        verdict = (
            pl.when(_DIFFERENCE.is_null())
            .then(None)
            .when(significant & (gain > 0))
            .then(pl.lit("better"))
            .when(significant & (gain < 0))
            .then(pl.lit("worse"))
            .when(self._is_equivalent())
            .then(pl.lit("equivalent"))
            .otherwise(pl.lit("inconclusive"))
        )
        return tests.with_columns(verdict=verdict)

    def _ideal(self) -> pl.Expr | None:
        """Each row's ideal value, or None if no metric has one."""
        ideals = {
            metric.name: float(metric.definition.ideal)
            for metric in self.metrics
            if metric.definition.ideal is not None
        }
        return pl.col("metric").replace_strict(ideals, default=None) if ideals else None

    def _gain(self) -> pl.Expr:
        """The difference, signed so that more is better."""
        signs = {metric.name: _SIGNS[metric.definition.better] for metric in self.metrics}
        gain = _DIFFERENCE * pl.col("metric").replace_strict(signs)
        if (ideal := self._ideal()) is None:
            return gain
        return pl.coalesce(
            (pl.col("baseline_value") - ideal).abs() - (pl.col("value") - ideal).abs(), gain
        )

    def _p_values(self, tests: pl.DataFrame) -> pl.Series:
        """The p-value for the claim that the gain or the loss is larger than the margin."""
        if (ideal := self._ideal()) is None:
            return tests["p_value"]
        # For distances a and b from the ideal, |a| - |b| is as large as the smaller of a - b and
        # a + b, and has the sign of their product. So both must be shown, and the claim is as
        # doubtful as the more doubtful of the two.
        distances = pl.col("value") + pl.col("baseline_value") - 2 * ideal
        summed, se = (column.to_numpy() for column in tests.select(distances, "sum_se"))
        of_sum = student.p_value(
            summed, se, np.full_like(se, student.NORMAL), self.least_difference
        )
        # `of_sum` is NaN for the metrics that have no ideal value, and those keep their p-value.
        p_value = tests["p_value"].to_numpy()
        larger = np.where(of_sum > p_value, of_sum, p_value)
        return pl.Series("p_value", larger, nan_to_null=True)

    def _is_equivalent(self) -> pl.Expr:
        if self.margin is None:
            return pl.lit(value=False)
        positives, negatives = pl.col("positives"), pl.col("n") - pl.col("positives")
        # A class that is absent does not count: recall, for one, needs no negatives.
        rarer_rows = pl.min_horizontal(
            pl.when(rows > 0).then(rows) for rows in (positives, negatives)
        )
        trusted = (_UPPER > _LOWER) | (rarer_rows >= _ROWS_TO_TRUST_AGREEMENT)
        within = (bound.abs() <= self.margin for bound in (_LOWER, _UPPER))
        return pl.all_horizontal(trusted, *within)
