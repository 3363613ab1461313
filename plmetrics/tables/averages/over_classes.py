"""Averages over classes. The classes share their rows, which are the independent units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.execution.arrays import Floats
from plmetrics.inference.paired import t_test
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.averages.base import (
    GROUP_COLUMNS,
    Averager,
    as_baseline,
    range_of,
    span_of,
)
from plmetrics.tables.averages.class_errors import identified, standard_errors
from plmetrics.tables.averages.class_values import ClassValues, Terms
from plmetrics.tables.columns import count_clusters
from plmetrics.tables.options import Average
from plmetrics.tables.running import Frames

# What a row holds for each class when all classes are pooled and ranked together, without and
# with intervals; and what it holds for the sums of its influence values.
_POOLED_BYTES, _POOLED_INTERVAL_BYTES, _INFLUENCE_BYTES = 80, 240, 200


@dataclass(frozen=True)
class OverClasses(Averager):
    """Measures one class at a time, or for `micro` all classes' rows as one binary problem."""

    average: Average

    @property
    def columns(self) -> dict[str, pl.DataType]:
        return dict(GROUP_COLUMNS)

    @property
    def has_fractional_counts(self) -> bool:
        return self.average != "micro"

    def plan(self, work: Work, metrics: Sequence[Metric], confidence: Confidence | None) -> Plan:
        plan = super().plan(work, metrics, confidence)
        row_bytes = plan.row_bytes + (0 if confidence is None else _INFLUENCE_BYTES)
        if self.average == "micro":
            pooled = _POOLED_BYTES if confidence is None else _POOLED_INTERVAL_BYTES
            row_bytes += pooled * self._terms.classes
        return replace(plan, row_bytes=row_bytes, measures=())

    def estimate(
        self, block: Block, metrics: list[Metric], confidence: Confidence | None
    ) -> pl.DataFrame:
        values = ClassValues.of(block, self._terms, metrics, confidence)
        columns = values.sizes(metrics) | {m.name: values.of_metric(m).average for m in metrics}
        columns["prevalence"] = values.prevalence
        if confidence is not None:
            columns |= _clusters(block, confidence)
            errors = standard_errors(
                self._with_units(block, confidence), [values], metrics, confidence
            )
            for metric in metrics:
                names = (metric.name + suffix for suffix in SUFFIXES)
                interval = _interval(values, metric, errors[metric.name].se, confidence)
                columns |= zip(names, interval, strict=True)
        return pl.DataFrame(columns, nan_to_null=True)

    def differences(self, pair: Block, metrics: list[Metric], confidence: Confidence) -> Frames:
        model = ClassValues.of(pair, self._terms, metrics, None)
        baseline = ClassValues.of(as_baseline(pair), self._terms, metrics, None)
        model, baseline = model.where_defined(baseline), baseline.where_defined(model)
        errors = standard_errors(
            self._with_units(pair, confidence), [model, baseline], metrics, confidence
        )
        clusters = _clusters(pair, confidence)
        for metric in metrics:
            se, freedom, sum_se = errors[metric.name]
            averages = model.of_metric(metric).average, baseline.of_metric(metric).average
            with np.errstate(all="ignore"):
                test = t_test(*averages, se, freedom, span_of(metric), confidence, self.margin)
            columns = model.sizes([metric]) | clusters | test | {"sum_se": sum_se}
            yield pl.DataFrame(columns, nan_to_null=True)

    def _with_units(self, block: Block, confidence: Confidence) -> Block:
        if confidence.clustered:
            return block
        return block.map(partial(identified, rules=self.job.rules))

    @property
    def _terms(self) -> Terms:
        assert self.job.rules.classes is not None
        return Terms(len(self.job.rules.classes), self.average)


def _clusters(block: Block, confidence: Confidence) -> dict[str, Floats]:
    return {"clusters": count_clusters(block)} if confidence.clustered else {}


def _interval(
    values: ClassValues, metric: Metric, se: Floats, confidence: Confidence
) -> tuple[Floats, Floats, Floats]:
    """Bound an average from the intervals of its classes, which hold up on rare classes.

    Were the classes independent, the distances to their bounds would add in squares (Zou and
    Donner 2008). They share their rows, so the result is then brought to the true `se`.
    """
    by_class, shares, _, average = values.of_metric(metric)
    low, high = range_of(metric)

    def added(distances: Floats) -> Floats:
        squares: Floats = np.where(shares > 0, (shares * distances) ** 2, 0.0).sum(axis=0)
        return squares

    def reach(suffix: str, end: float) -> Floats:
        if confidence.method == "wald":
            return confidence.z * se
        # A class with too few rows for an interval may lie anywhere in the range.
        bound = np.nan_to_num(values.column(metric.name + suffix), nan=end, posinf=end, neginf=end)
        squared = added(by_class - bound)
        independent = added(np.nan_to_num(values.column(metric.name + "_se")))
        # Scaling up would blow up the bounds of classes with no variance, so an excess is added.
        shrunk = squared * se**2 / independent
        widened = squared + confidence.z**2 * (se**2 - independent)
        return np.sqrt(np.where(se**2 < independent, shrunk, widened))

    with np.errstate(all="ignore"):
        lower = np.maximum(average - reach("_lower", low), low)
        upper = np.minimum(average + reach("_upper", high), high)
    return se, np.where(np.isinf(lower), np.nan, lower), np.where(np.isinf(upper), np.nan, upper)
