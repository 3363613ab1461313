"""What `evaluate` and `compare` ask of an average, as it is answered when there is none."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from plmetrics.counts.blocks import Block, Plan, Work
from plmetrics.counts.measure import Measured, plain_estimates
from plmetrics.execution.arrays import Floats
from plmetrics.inference.settings import Confidence
from plmetrics.inputs.rows import swap_models
from plmetrics.metrics import Metric
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.tables.job import Job
from plmetrics.tables.models import numbered
from plmetrics.tables.options import Average
from plmetrics.tables.planning import plan_for
from plmetrics.tables.running import Frames, Rows

GROUP_COLUMNS = {"groups": pl.Int64(), "groups_excluded": pl.Int64()}


@dataclass(frozen=True)
class Averager:
    """Measures and compares with no average. Subclasses reduce over classes or a key."""

    job: Job
    # The size that a test must show its difference to exceed.
    margin: float = field(default=0.0, kw_only=True)

    @property
    def columns(self) -> dict[str, pl.DataType]:
        """The columns that the table gains, after its sizes."""
        return {}

    @property
    def has_fractional_counts(self) -> bool:
        """Whether a count such as `tp` is a mean of counts."""
        return False

    def plan(self, work: Work, metrics: Sequence[Metric], confidence: Confidence | None) -> Plan:
        """Plan work that calls `estimate` or `differences`."""
        return plan_for(work, metrics, confidence)

    def row_bytes(self, metrics: Sequence[Metric], confidence: Confidence | None) -> int:
        """The working memory of a row in that work, beyond that of ranking it."""
        return self.plan(lambda _: (), metrics, confidence).row_bytes

    def estimate(
        self, block: Block, metrics: list[Metric], confidence: Confidence | None
    ) -> pl.DataFrame:
        """Give a row for each group of one model's block."""
        if confidence is None:
            return plain_estimates(block, [*metrics, PREVALENCE])[0]
        # Imported here and below, so that a plain call does not wait for the statistics.
        from plmetrics.inference.estimates import estimate

        return estimate(block, metrics, confidence, plain=[PREVALENCE])[0]

    def differences(self, pair: Block, metrics: list[Metric], confidence: Confidence) -> Frames:
        """For each metric, give a row for each group of a block of two models."""
        from plmetrics.inference import paired

        return paired.differences(pair, metrics, confidence, self.margin)

    def tests_of(
        self, rows: Rows, plan: Plan, metrics: Sequence[Metric], confidence: Confidence
    ) -> Frames:
        """Run a plan whose work calls `differences` on every slice, and give the tests."""
        return rows.each_slice(plan)


@dataclass(frozen=True)
class KeyAverager(Averager, ABC):
    """Reduces over the groups of a key. Those are segments, so it runs the plans itself."""

    key: str

    @property
    def columns(self) -> dict[str, pl.DataType]:
        return dict(GROUP_COLUMNS)

    def estimating(self, metrics: list[Metric], confidence: Confidence | None) -> Plan:
        """Plan the work of `estimate`."""

        def work(block: Block) -> Frames:
            yield numbered(self.estimate(block, metrics, confidence))

        return self.plan(work, metrics, confidence)

    def estimates_of(
        self, rows: Rows, metrics: list[Metric], confidence: Confidence | None
    ) -> Frames:
        """Give the rows of `evaluate`'s table."""
        for name in self.job.slices:
            for frame in self.estimates_by(rows, self.job.keys_of(name), name, metrics, confidence):
                yield frame.with_columns(slice=pl.lit(name, pl.String))

    def tests_of(
        self, rows: Rows, plan: Plan, metrics: Sequence[Metric], confidence: Confidence
    ) -> Frames:
        for name in self.job.slices:
            keys = [key for key in self.job.keys_of(name) if key != "model"]
            for frame in self.tests_by(rows, keys, name, plan, metrics, confidence):
                yield frame.with_columns(slice=pl.lit(name, pl.String))

    @abstractmethod
    def estimates_by(
        self,
        rows: Rows,
        keys: list[str],
        slice_name: str | None,
        metrics: list[Metric],
        confidence: Confidence | None,
    ) -> Frames:
        """Give the averages of each model in the segments of some keys."""

    @abstractmethod
    def tests_by(
        self,
        rows: Rows,
        keys: list[str],
        slice_name: str | None,
        plan: Plan,
        metrics: Sequence[Metric],
        confidence: Confidence,
    ) -> Frames:
        """Run a plan whose work calls `differences`, and test its averages in those segments."""


def share_of(measured: Measured, average: Average) -> Floats | float:
    """How much each group counts in an average. Rows count by their weights."""
    if average == "weighted":
        return measured.sums["P"]
    return measured.sums["P"] + measured.sums["N"] if average == "rows" else 1.0


def range_of(metric: Metric) -> tuple[float, float]:
    """The least and the greatest value of an average."""
    low, high = metric.definition.bounds
    return float(low), float("inf" if high is None else high)


def span_of(metric: Metric) -> float:
    """The most by which two averages can differ."""
    low, high = range_of(metric)
    return high - low


def as_baseline(pair: Block) -> Block:
    """A block of two models, with the baseline's columns in the place of the model's."""
    return pair.map(swap_models)
