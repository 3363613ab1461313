"""The `"micro"` average over a key, which pools the rows of its groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.inference.hashing import hash_values
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.averages.base import KeyAverager
from plmetrics.tables.columns import count_clusters
from plmetrics.tables.running import Frames, Rows

_TEST_COLUMNS = ("se", "sum_se", "lower", "upper", "p_value")


@dataclass(frozen=True)
class PooledKey(KeyAverager):
    """Measures all groups' rows as one. For intervals and tests, each group is a cluster.

    If the job has a `cluster` too, they are also made with that, and the wider one counts.
    """

    def plan(self, work: Work, metrics: Sequence[Metric], confidence: Confidence | None) -> Plan:
        plan = super().plan(work, metrics, confidence and _clustered(confidence))
        # Counting the groups reads the rows.
        return replace(plan, measures=())

    def estimate(
        self, block: Block, metrics: list[Metric], confidence: Confidence | None
    ) -> pl.DataFrame:
        if confidence is None:
            table = super().estimate(block, metrics, None)
            return table.with_columns(clusters=count_clusters(block))
        return super().estimate(block, metrics, _clustered(confidence))

    def differences(self, pair: Block, metrics: list[Metric], confidence: Confidence) -> Frames:
        return super().differences(pair, metrics, _clustered(confidence))

    def estimates_by(
        self,
        rows: Rows,
        keys: list[str],
        slice_name: str | None,
        metrics: list[Metric],
        confidence: Confidence | None,
    ) -> Frames:
        plan = self.estimating(metrics, confidence)
        intervals = [[metric.name + suffix for suffix in SUFFIXES] for metric in metrics]
        return self._pooled(rows, keys, plan, slice_name, [] if confidence is None else intervals)

    def tests_by(
        self,
        rows: Rows,
        keys: list[str],
        slice_name: str | None,
        plan: Plan,
        metrics: Sequence[Metric],
        confidence: Confidence,
    ) -> Frames:
        return self._pooled(rows, keys, plan, slice_name, [_TEST_COLUMNS])

    def _pooled(
        self,
        rows: Rows,
        keys: list[str],
        plan: Plan,
        slice_name: str | None,
        intervals: Sequence[Sequence[str]],
    ) -> Iterator[pl.DataFrame]:
        """Run a plan. `intervals` has the columns of each interval, the standard error first."""
        key = self.key

        def groups_as_clusters(chunk: pl.DataFrame) -> pl.DataFrame:
            # A null key is a group like any other, while a null cluster would be missing.
            return chunk.with_columns(cluster=hash_values(chunk[key]))

        frames = rows.replaced(rows.chunks.map(groups_as_clusters)).segments(keys, plan, slice_name)
        frames = (f.rename({"clusters": "groups"}).with_columns(groups_excluded=0) for f in frames)
        if self.job.rules.cluster is None:
            yield from frames
        elif by_group := list(frames):
            by_cluster = pl.concat(rows.segments(keys, plan, slice_name))
            yield _wider(pl.concat(by_group), by_cluster, intervals)


def _clustered(confidence: Confidence) -> Confidence:
    return replace(confidence, clustered=True)


def _wider(
    by_group: pl.DataFrame, by_cluster: pl.DataFrame, intervals: Sequence[Sequence[str]]
) -> pl.DataFrame:
    """Of two tables that differ only in their intervals, take those with the larger error."""
    columns = [by_cluster["clusters"]]
    for names in intervals:
        se, clustered_se = by_group[names[0]], by_cluster[names[0]]
        # An error that is not known is the larger.
        keeps = (se >= clustered_se).fill_null(value=False) | se.is_null()
        columns += [by_group[name].zip_with(keeps, by_cluster[name]) for name in names]
    return by_group.with_columns(columns)
