"""The work of `fairness`: measuring each slice's groups, and comparing them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric
from plmetrics.tables import subgroup_auc
from plmetrics.tables.columns import count_clusters
from plmetrics.tables.disparities import Disparity, suffixes_for, with_disparities
from plmetrics.tables.models import numbered
from plmetrics.tables.planning import plan_for
from plmetrics.tables.reference_groups import (
    Reference,
    attributes_of,
    choose_reference,
    group_sizes,
    mark_references,
)
from plmetrics.tables.running import Rows
from plmetrics.tables.segment_ranges import in_ranges, rows_per_range
from plmetrics.tables.shared_clusters import with_clustered_subgroup_auc, with_correlations
from plmetrics.tables.subgroup_auc import sum_wins, with_subgroup_aucs

# What a number in the table takes while that is made: itself, its reference's, and their copies.
_BYTES_PER_FIGURE = 40
# The keys, sizes and flags of a row take about as much as so many numbers.
_OTHER_COLUMNS = 10


@dataclass(frozen=True)
class Audit:
    """What one call of `fairness` computes."""

    metrics: list[Metric]
    plain: list[Metric]  # Those with no interval and no comparison.
    areas: list[str]  # The subgroup AUCs.
    disparities: list[Disparity]
    named: Mapping[str, Any]  # The values that `reference` gives, by key.
    confidence: Confidence | None
    has_clusters: bool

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
    def _figures(self) -> int:
        """The numbers in a row of the table."""
        values = len(self.metrics) + len(self.areas) + len(self.disparities)
        return values * len(suffixes_for(self.confidence)) + _OTHER_COLUMNS

    @property
    def _plan(self) -> Plan:
        counts_clusters = self.has_clusters and self.confidence is None

        def work(block: Block) -> Iterator[pl.DataFrame]:
            table = numbered(estimate(block, self.metrics, self.confidence, self.plain)[0])
            yield table.with_columns(clusters=count_clusters(block)) if counts_clusters else table

        plan = plan_for(work, self.metrics, self.confidence)
        return replace(plan, measures=()) if counts_clusters else plan

    def tables(self, rows: Rows) -> Iterator[pl.DataFrame]:
        """The table of each slice. One that is too large for memory comes in pieces."""
        job = rows.job
        if not job.by:
            yield from self._tables_of_segments(rows, {})
            return
        row_bytes = _BYTES_PER_FIGURE * self._figures
        range_rows = {
            name: rows_per_range(rows, job.keys_of(name), row_bytes) for name in job.slices
        }
        if not any(range_rows.values()):
            # A table's sizes are rounded in each segment, so frequencies are added up apart.
            settled = self._references_of(rows) if job.rules.weighting.frequency else {}
            yield from self._tables_of_segments(rows, settled)
            return
        make = partial(self._tables_of_segments, settled=self._references_of(rows))
        for name in job.slices:
            one_slice = replace(rows, job=job.with_slices([name]))
            yield from in_ranges(one_slice, job.by, range_rows[name], make)

    def _references_of(self, rows: Rows) -> dict[str | None, Reference]:
        """Each slice's reference, from a pass over the rows of all segments."""
        return {
            name: choose_reference(rows.job, sizes, attributes_of(rows.job, name), self.named)
            for name in rows.job.slices
            if (sizes := group_sizes(rows, name)).height
        }

    def _tables_of_segments(
        self, rows: Rows, settled: Mapping[str | None, Reference]
    ) -> Iterator[pl.DataFrame]:
        """Each slice's table for some whole segments, or for all if no reference is `settled`."""
        job, clustered = rows.job, self._clustered
        segment = [*job.by, "model"]
        wins = {}
        if self.areas and clustered is None:
            wins = sum_wins(rows, intervals=self.confidence is not None)

        for name, frames in groupby(rows.each_slice(self._plan), lambda frame: frame["slice"][0]):
            table, attributes = pl.concat(frames), attributes_of(job, name)
            reference = settled.get(name) or choose_reference(job, table, attributes, self.named)
            table = mark_references(table, segment, attributes, reference)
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
