"""Running a plan on each group of a key, and averaging its results within each segment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from plmetrics.counts.blocks import Plan
from plmetrics.tables.averages import jackknife
from plmetrics.tables.averages.means import Mean, WeightedMeans
from plmetrics.tables.models import in_class_order
from plmetrics.tables.running import Rows

# What tells the rows of one segment apart, in `evaluate` or in `compare`.
_WITHIN_SEGMENT = ("class", "model", "baseline", "metric")


@dataclass(frozen=True)
class GroupAveraging:
    """Averages `values` of a plan's results over the groups of `key`, in the segments of `keys`."""

    key: str
    keys: list[str]
    slice_name: str | None
    plan: Plan
    values: Mapping[str, pl.Expr]

    def run(self, rows: Rows, *, with_errors: bool) -> tuple[pl.DataFrame, dict[str, Mean]] | None:
        """Give the keys and sizes of the result's rows, and their means, if there is a segment."""
        averager, table = self._totals(rows, with_errors=with_errors)
        if table is None:
            return None
        if self.keys:
            table = table.sort(self.keys, nulls_last=True, maintain_order=True)
        table = pl.concat(in_class_order(rows.job, self.keys, iter([table])))
        means = averager.means_of(table)
        if rows.job.rules.cluster is not None:
            table = table.with_columns(clusters=self._clusters(rows, table))
            if with_errors and jackknife.clusters_span(rows, self.key):
                means = self._jackknifed(rows, table, means)
        return table, means

    def _totals(
        self, rows: Rows, *, with_errors: bool = False
    ) -> tuple[WeightedMeans, pl.DataFrame | None]:
        averager = WeightedMeans([*self.keys, *_WITHIN_SEGMENT], self.values, with_errors)
        for frame in rows.segments([self.key, *self.keys], self.plan, self.slice_name):
            averager.add(frame)
        if (totals := averager.totals()) is not None or self.keys:
            return averager, totals
        # No rows make no groups, but with no keys there is still one segment.
        for frame in rows.segments([], self.plan, self.slice_name):
            averager.add(frame)
        totals = averager.totals()
        return averager, None if totals is None else totals.with_columns(
            groups=0, groups_excluded=0
        )

    def _clusters(self, rows: Rows, table: pl.DataFrame) -> pl.Series:
        """For each row of a table, how many clusters have a case: they stand in for the groups."""
        key = self.key
        by_cluster = rows.chunks.map(lambda chunk: chunk.with_columns(chunk["cluster"].alias(key)))
        counting = replace(self, values={"has_case": pl.when(pl.col("n") > 0).then(1.0)})
        totals = self._aligned(counting._totals(rows.replaced(by_cluster))[1], table)
        return totals["groups"] - totals["groups_excluded"]

    def _jackknifed(
        self, rows: Rows, table: pl.DataFrame, means: Mapping[str, Mean]
    ) -> dict[str, Mean]:
        replicates, has_part = [], []
        for fewer_rows in jackknife.without_each_part(rows):
            averager, totals = self._totals(fewer_rows)
            totals = self._aligned(totals, table)
            replicates.append(averager.means_of(totals))
            has_part.append((totals["n"].fill_null(0) < table["n"]).to_numpy())
        return {
            name: jackknife.widened(mean, [other[name].value for other in replicates], has_part)
            for name, mean in means.items()
        }

    def _aligned(self, totals: pl.DataFrame | None, table: pl.DataFrame) -> pl.DataFrame:
        """Other totals in the order of a table's rows, and null where they lack one."""
        if totals is None:
            return table.clear(table.height)
        keys = [key for key in dict.fromkeys([*self.keys, *_WITHIN_SEGMENT]) if key in table]
        return table.select(keys).join(
            totals, keys, "left", nulls_equal=True, maintain_order="left"
        )
