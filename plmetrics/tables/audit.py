"""The work of `fairness`: measuring each slice's groups, and comparing them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric
from plmetrics.tables import subgroup_auc
from plmetrics.tables.disparities import Disparity, with_disparities
from plmetrics.tables.models import numbered
from plmetrics.tables.planning import plan_for
from plmetrics.tables.reference_groups import attributes_of, mark_references
from plmetrics.tables.running import Rows
from plmetrics.tables.shared_clusters import with_clustered_subgroup_auc, with_correlations
from plmetrics.tables.subgroup_auc import sum_wins, with_subgroup_aucs


@dataclass(frozen=True)
class Audit:
    """What one call of `fairness` computes."""

    metrics: list[Metric]
    plain: list[Metric]  # Those with no interval and no comparison.
    areas: list[str]  # The subgroup AUCs.
    disparities: list[Disparity]
    references: Mapping[str, Any]  # The named values, by key.
    confidence: Confidence | None

    @property
    def row_bytes(self) -> int:
        """The working memory of a row, beyond that of ranking it."""
        return self._plan.row_bytes + (subgroup_auc.ROW_BYTES if self.areas else 0)

    @property
    def rereads(self) -> bool:
        """Whether a slice takes several passes over the rows."""
        return bool(self.areas) or self._clustered is not None

    @property
    def _clustered(self) -> Confidence | None:
        """The settings of the intervals, if those must allow for clusters."""
        return self.confidence if self.confidence and self.confidence.clustered else None

    @property
    def _plan(self) -> Plan:
        def work(block: Block) -> Iterator[pl.DataFrame]:
            yield numbered(estimate(block, self.metrics, self.confidence, self.plain)[0])

        return plan_for(work, self.metrics, self.confidence)

    def tables(self, rows: Rows) -> Iterator[pl.DataFrame]:
        """The table of each slice."""
        job, clustered = rows.job, self._clustered
        segment = [*job.by, "model"]
        wins = {}
        if self.areas and clustered is None:
            wins = sum_wins(rows, intervals=self.confidence is not None)

        for name, frames in groupby(rows.each_slice(self._plan), lambda frame: frame["slice"][0]):
            attributes = attributes_of(job, name)
            table = mark_references(job, pl.concat(frames), attributes, self.references)
            if clustered is not None and attributes:
                if self.metrics:
                    table = with_correlations(
                        rows, name, table, self.metrics, self.disparities, clustered
                    )
                for area in self.areas:
                    table = with_clustered_subgroup_auc(rows, name, table, area, clustered)
            elif self.areas:
                sums = wins.get(name, [])
                table = with_subgroup_aucs(table, segment, attributes, sums, self.confidence)
            yield with_disparities(table, segment, self.disparities, self.confidence)
