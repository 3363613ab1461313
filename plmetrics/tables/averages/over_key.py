"""Averages over the groups of a key, such as users or folds, which are the independent units.

The average of values v with shares w is m = sum(w v) / sum(w). With equal shares its standard
error is that of any mean, and its interval and test are Student's.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.execution.arrays import Floats
from plmetrics.inference import student
from plmetrics.inference.estimates import estimate
from plmetrics.inference.paired import t_test
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.averages.base import (
    KeyAverager,
    as_baseline,
    range_of,
    share_of,
    span_of,
)
from plmetrics.tables.averages.group_averaging import GroupAveraging
from plmetrics.tables.averages.means import Mean
from plmetrics.tables.options import Average
from plmetrics.tables.running import Frames, Rows

_VALUE, _BASELINE = pl.col("value"), pl.col("baseline_value")
# What is averaged to compare two models. A group counts only where both have a value.
_PAIRED = {
    "value": pl.when(_BASELINE.is_not_null()).then(_VALUE),
    "baseline_value": pl.when(_VALUE.is_not_null()).then(_BASELINE),
    "difference": _VALUE - _BASELINE,
    "sum": _VALUE + _BASELINE,
}


@dataclass(frozen=True)
class OverKey(KeyAverager):
    """Measures each group of `key`, and averages those results as they come."""

    average: Average

    @property
    def has_fractional_counts(self) -> bool:
        return True

    def plan(self, work: Work, metrics: Sequence[Metric], confidence: Confidence | None) -> Plan:
        return super().plan(work, metrics, None)

    def estimate(
        self, block: Block, metrics: list[Metric], confidence: Confidence | None
    ) -> pl.DataFrame:
        table, measured = estimate(block, metrics, None)
        weights = {name: measured.sums[name] for name in "PN"}
        return table.with_columns(share=share_of(measured, self.average), **weights)

    def differences(self, pair: Block, metrics: list[Metric], confidence: Confidence) -> Frames:
        table = self.estimate(pair, metrics, None)
        baseline = estimate(as_baseline(pair), metrics, None)[0]
        for metric in metrics:
            values = {"value": table[metric.name], "baseline_value": baseline[metric.name]}
            yield table.select("n", "positives", "share", **values, sum_se=None)

    def estimates_by(
        self,
        rows: Rows,
        keys: list[str],
        slice_name: str | None,
        metrics: list[Metric],
        confidence: Confidence | None,
    ) -> Frames:
        values = {metric.name: pl.col(metric.name) for metric in metrics}
        averaging = GroupAveraging(
            self.key, keys, slice_name, self.estimating(metrics, None), values
        )
        if (averaged := averaging.run(rows, with_errors=confidence is not None)) is None:
            return
        table, means = averaged
        columns = {"prevalence": (table["P"] / (table["P"] + table["N"])).to_numpy()}
        for metric in metrics:
            mean = means[metric.name]
            columns[metric.name] = np.clip(mean.value, *range_of(metric))
            if confidence is not None:
                names = (metric.name + suffix for suffix in SUFFIXES)
                columns |= zip(names, _interval(mean, metric, confidence), strict=True)
        yield table.hstack(pl.DataFrame(columns, nan_to_null=True))

    def tests_by(
        self,
        rows: Rows,
        keys: list[str],
        slice_name: str | None,
        plan: Plan,
        metrics: Sequence[Metric],
        confidence: Confidence,
    ) -> Frames:
        averaging = GroupAveraging(self.key, keys, slice_name, plan, _PAIRED)
        if (averaged := averaging.run(rows, with_errors=True)) is None:
            return
        table, means = averaged
        values = means["value"].value, means["baseline_value"].value
        se, freedom = means["difference"].se, _freedom(means["difference"], confidence)
        span = table["metric"].replace_strict({m.name: span_of(m) for m in metrics}).to_numpy()
        with np.errstate(all="ignore"):
            test = t_test(*values, se, freedom, span, confidence, self.margin)
        yield table.hstack(pl.DataFrame(test | {"sum_se": means["sum"].se}, nan_to_null=True))


def _freedom(mean: Mean, confidence: Confidence) -> Floats:
    if confidence.method == "wald":
        return np.full_like(mean.value, student.NORMAL)
    return mean.effective_groups - 1


def _interval(mean: Mean, metric: Metric, confidence: Confidence) -> tuple[Floats, Floats, Floats]:
    reach = mean.se * student.quantile(confidence.z, _freedom(mean, confidence))
    low, high = range_of(metric)
    return mean.se, np.clip(mean.value - reach, low, high), np.clip(mean.value + reach, low, high)
