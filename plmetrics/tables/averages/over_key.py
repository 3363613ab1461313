"""Averages over the groups of a key, such as users or folds, which are the independent units.

The average of values v with shares w is m = sum(w v) / sum(w). With equal shares its standard
error is that of any mean, and its interval and test are Student's.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.execution.arrays import Floats
from plmetrics.inference import student
from plmetrics.inference.estimates import estimate
from plmetrics.inference.hashing import hash_values
from plmetrics.inference.paired import t_test
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.averages.base import (
    GROUP_COLUMNS,
    Averager,
    Frames,
    as_baseline,
    count_clusters,
    range_of,
    share_of,
    span_of,
)
from plmetrics.tables.averages.means import Mean, WeightedMeans
from plmetrics.tables.models import in_class_order
from plmetrics.tables.options import Average
from plmetrics.tables.running import Rows

_VALUE, _BASELINE = pl.col("value"), pl.col("baseline_value")
# What is averaged to compare two models. A group counts only where both have a value, so each is
# made null by the other's null.
_PAIRED = {
    "value": _VALUE + 0 * _BASELINE,
    "baseline_value": _BASELINE + 0 * _VALUE,
    "difference": _VALUE - _BASELINE,
    "sum": _VALUE + _BASELINE,
}


@dataclass(frozen=True)
class OverKey(Averager):
    """Measures each group of `key`, and averages those results as they come."""

    key: str
    average: Average

    @property
    def columns(self) -> dict[str, pl.DataType]:
        return dict(GROUP_COLUMNS)

    @property
    def spans_segments(self) -> bool:
        return True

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

    def estimates_of(
        self, rows: Rows, plan: Plan, metrics: Sequence[Metric], confidence: Confidence | None
    ) -> Frames:
        values = {metric.name: pl.col(metric.name) for metric in metrics}
        for table, means in self._averaged(rows, plan, values, spreads=confidence is not None):
            columns = {"prevalence": (table["P"] / (table["P"] + table["N"])).to_numpy()}
            for metric in metrics:
                mean = means[metric.name]
                columns[metric.name] = np.clip(mean.value, *range_of(metric))
                if confidence is not None:
                    names = (metric.name + suffix for suffix in SUFFIXES)
                    columns |= zip(names, _interval(mean, metric, confidence), strict=True)
            yield table.hstack(pl.DataFrame(columns, nan_to_null=True))

    def tests_of(
        self, rows: Rows, plan: Plan, metrics: Sequence[Metric], confidence: Confidence
    ) -> Frames:
        spans = {metric.name: span_of(metric) for metric in metrics}
        for table, means in self._averaged(rows, plan, _PAIRED, spreads=True):
            values = means["value"].value, means["baseline_value"].value
            se, freedom = means["difference"].se, _freedom(means["difference"], confidence)
            span = table["metric"].replace_strict(spans).to_numpy()
            with np.errstate(all="ignore"):
                test = t_test(*values, se, freedom, span, confidence, self.margin)
            yield table.hstack(pl.DataFrame(test | {"sum_se": means["sum"].se}, nan_to_null=True))

    def _averaged(
        self, rows: Rows, plan: Plan, values: Mapping[str, pl.Expr], *, spreads: bool
    ) -> Iterable[tuple[pl.DataFrame, dict[str, Mean]]]:
        """For each slice, give the keys and sizes of the table's rows, and their means."""
        for name in self.job.slices:
            keys = self.job.keys_of(name)
            if plan.all_models:
                keys = [key for key in keys if key != "model"]
            means = WeightedMeans([*keys, "class", "model", "baseline", "metric"], values, spreads)
            for frame in rows.segments([self.key, *keys], plan, name):
                means.add(frame)
            if (table := means.totals()) is None:
                continue
            table = table.sort(keys, nulls_last=True, maintain_order=True) if keys else table
            table = pl.concat(in_class_order(self.job, keys, iter([table])))
            yield table.with_columns(slice=pl.lit(name, pl.String)), means.means_of(table)


def _freedom(mean: Mean, confidence: Confidence) -> Floats:
    if confidence.method == "wald":
        return np.full_like(mean.value, student.NORMAL)
    return mean.effective_groups - 1


def _interval(mean: Mean, metric: Metric, confidence: Confidence) -> tuple[Floats, Floats, Floats]:
    reach = mean.se * student.quantile(confidence.z, _freedom(mean, confidence))
    low, high = range_of(metric)
    return mean.se, np.clip(mean.value - reach, low, high), np.clip(mean.value + reach, low, high)


@dataclass(frozen=True)
class PooledKey(Averager):
    """Pools the rows of the groups of `key`. For intervals, each group is a cluster."""

    key: str

    @property
    def columns(self) -> dict[str, pl.DataType]:
        return dict(GROUP_COLUMNS)

    @property
    def spans_segments(self) -> bool:
        return True

    def plan(self, work: Work, metrics: Sequence[Metric], confidence: Confidence | None) -> Plan:
        plan = super().plan(work, metrics, confidence and _clustered(confidence))
        # Counting the groups reads the rows.
        return replace(plan, measures=())

    def estimate(
        self, block: Block, metrics: list[Metric], confidence: Confidence | None
    ) -> pl.DataFrame:
        if confidence is None:
            table = super().estimate(block, metrics, None)
            return _with_groups(table.with_columns(clusters=count_clusters(block)))
        return _with_groups(super().estimate(block, metrics, _clustered(confidence)))

    def differences(self, pair: Block, metrics: list[Metric], confidence: Confidence) -> Frames:
        return map(_with_groups, super().differences(pair, metrics, _clustered(confidence)))

    def estimates_of(
        self, rows: Rows, plan: Plan, metrics: Sequence[Metric], confidence: Confidence | None
    ) -> Frames:
        return self._as_clusters(rows).each_slice(plan)

    def tests_of(
        self, rows: Rows, plan: Plan, metrics: Sequence[Metric], confidence: Confidence
    ) -> Frames:
        return self._as_clusters(rows).each_slice(plan)

    def _as_clusters(self, rows: Rows) -> Rows:
        key = self.key

        def with_cluster(chunk: pl.DataFrame) -> pl.DataFrame:
            # A null key is a group like any other, while a null cluster would be missing.
            return chunk.with_columns(cluster=hash_values(chunk[key]))

        return rows.replaced(rows.chunks.map(with_cluster))


def _clustered(confidence: Confidence) -> Confidence:
    return replace(confidence, clustered=True)


def _with_groups(table: pl.DataFrame) -> pl.DataFrame:
    return table.rename({"clusters": "groups"}).with_columns(groups_excluded=0)
