"""Estimating metrics for each `inner` value, beside their values on the reference rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.counts.routes import within
from plmetrics.inference.linked import Linked, estimate_linked
from plmetrics.inference.settings import SUFFIXES, Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.averages import Averager, KeyAverager
from plmetrics.tables.job import needs_label
from plmetrics.tables.models import numbered
from plmetrics.tables.planning import plan_for
from plmetrics.tables.reference_rows import REFERENCE
from plmetrics.tables.slice_rows import SliceRows, joined

_SIZES = pl.selectors.matches("^(n|positives|clusters|groups|groups_excluded)$")
_ENDINGS = ("", *SUFFIXES)
_AS_BASELINE = {f"value{suffix}": f"baseline_value{suffix}" for suffix in _ENDINGS}


@dataclass(frozen=True)
class ReferenceEstimator:
    """Estimates the `compared` rows, or all rows, and the reference."""

    averager: Averager
    metrics: list[Metric]
    confidence: Confidence
    compared: pl.Expr | None = None

    def table(self, rows: SliceRows) -> pl.DataFrame | None:
        """Give a row for each segment, `inner` value, model and metric, if there are any.

        It has the sizes, and what `unpaired_tests` reads of the two estimates.
        """
        compared, reference = rows.map(self._only_compared), rows.map(_only_reference)
        if isinstance(averager := self.averager, KeyAverager):
            table = self._averages_over_key(averager, compared, [*rows.keys, "inner"])
            baseline = self._averages_over_key(averager, reference, rows.keys)
        else:
            table = compared.by_inner(self._plan(self._estimates))
            baseline = reference.by_segment(self._plan(self._estimates))
        if table is None:
            return None
        if baseline is not None:
            baseline = baseline.drop(_SIZES).rename(_AS_BASELINE)
        table = joined(table, baseline, list(_AS_BASELINE.values()))
        correlations = None
        # Two averages are taken as independent, which is cautious where they share clusters.
        if self.confidence.clustered and not self.averager.columns:
            correlations = rows.by_segment(replace(self._plan(self._correlations), measures=()))
        return joined(table, correlations, ["correlation"])

    def _averages_over_key(
        self, averager: KeyAverager, rows: SliceRows, keys: list[str]
    ) -> pl.DataFrame | None:
        """What `_estimates` gives, for averages that need more than one block."""
        keys = [*keys, "model"] if averager.job.long else keys
        frames = averager.estimates_by(rows.rows, keys, rows.name, self.metrics, self.confidence)
        if not (tables := list(frames)):
            return None
        table = numbered(pl.concat(tables))
        others = pl.selectors.by_name(*keys, "class", "model", "dropped", require_all=False)
        by_metric = (table.select(others, *_figures_of(metric)) for metric in self.metrics)
        return pl.concat(by_metric).sort("group", maintain_order=True).drop("group")

    def _only_compared(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows if self.compared is None else rows.filter(self.compared)

    def _plan(self, work: Work) -> Plan:
        plan = self.averager.plan(work, self.metrics, self.confidence)
        # Leaving out the rows with no label makes a block other than the one that was counted.
        return replace(plan, measures=()) if self.averager.job.rules.late_labels else plan

    def _estimates(self, block: Block) -> Iterator[pl.DataFrame]:
        tables: dict[Metric, pl.DataFrame] = {}
        for usable, metrics in self._usable_rows(block):
            table = numbered(self.averager.estimate(usable, metrics, self.confidence))
            tables |= dict.fromkeys(metrics, table)
        for metric in self.metrics:
            yield tables[metric].select(_figures_of(metric))

    def _correlations(self, block: Block) -> Iterator[pl.DataFrame]:
        """How each estimate varies with that of the reference, through shared clusters."""
        dtype, *_ = block.rows.compute(lambda rows: rows.schema["inner"])
        for usable, metrics in self._usable_rows(block):
            work = partial(estimate_linked, metrics=metrics, confidence=self.confidence)
            plan = replace(plan_for(work, metrics, self.confidence), measures=())
            pooled = work(usable.map(_only_reference))
            compared = within(usable.map(self._only_compared), ["inner"], plan)
            frames = _as_one_table(pooled, compared, dtype)
            linked = Linked.collect(frames, ["group", "inner", "pooled"], block.rows.runner)

            # The pooled reference of each group stands first, so its row number is the group's.
            names = [metric.name for metric in metrics]
            found = linked.correlations(linked.table["group"].to_numpy(), names)
            for name in names:
                table = linked.table.with_columns(correlation=found[name], metric=pl.lit(name))
                table = table.remove(pl.col("pooled")).sort("group")
                yield table.select("group", "inner", "metric", "correlation")

    def _usable_rows(self, block: Block) -> Iterator[tuple[Block, list[Metric]]]:
        """Pair the metrics with their rows. A row that awaits its label has a selection rate."""
        if not self.averager.job.rules.late_labels:
            yield block, self.metrics
            return
        if labelled := [metric for metric in self.metrics if needs_label(metric)]:
            yield block.map(lambda rows: rows.drop_nulls("label")), labelled
        if others := [metric for metric in self.metrics if not needs_label(metric)]:
            label = pl.col("label").fill_null(value=False)
            yield block.map(lambda rows: rows.with_columns(label)), others


def _figures_of(metric: Metric) -> list[pl.Expr]:
    """One metric's columns of an estimate, under the names that all metrics share."""
    figures = (pl.col(metric.name + suffix).alias(f"value{suffix}") for suffix in _ENDINGS)
    return [pl.col("group"), _SIZES, pl.lit(metric.name).alias("metric"), *figures]


def _only_reference(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(REFERENCE)


def _as_one_table(
    pooled: Iterable[pl.DataFrame], compared: Iterable[pl.DataFrame], dtype: pl.DataType
) -> Iterator[pl.DataFrame]:
    """Give the frames of the reference, and then those of the `inner` values, the same keys."""
    others = pl.exclude("group", "inner")
    for frame in pooled:
        yield frame.select("group", others, inner=pl.lit(None, dtype), pooled=True)
    for frame in compared:
        yield frame.select("group", others, "inner", pooled=False)
