"""The values of metrics for each class, and the share that each has in their average."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.execution.arrays import Floats
from plmetrics.inference.estimates import estimate
from plmetrics.inference.settings import Confidence
from plmetrics.inputs.rows import of_class
from plmetrics.metrics import Metric
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.tables.averages.base import range_of, share_of
from plmetrics.tables.class_blocks import class_blocks
from plmetrics.tables.models import in_turn
from plmetrics.tables.options import Average


@dataclass(frozen=True)
class Terms:
    """The binary problems that are averaged: one for each class, or for `micro` a single one."""

    classes: int
    average: Average

    def __len__(self) -> int:
        return 1 if self.average == "micro" else self.classes

    def blocks(self, block: Block) -> Callable[[int], Block]:
        """Give the way to get the rows of any one of the problems."""
        if self.average == "micro":
            return lambda _: block.map(partial(_pooled, classes=self.classes))
        return class_blocks(block, self.classes)


def _pooled(rows: pl.DataFrame, classes: int) -> pl.DataFrame:
    return pl.concat((of_class(rows, position) for position in range(classes)), rechunk=True)


class Averaged(NamedTuple):
    """One metric in each term and group, and its average in each group."""

    values: Floats
    shares: Floats  # They add up to 1, and are 0 where the metric is undefined.
    total_weight: Floats  # What the shares are shares of, such as the positives.
    average: Floats


@dataclass(frozen=True)
class ClassValues:
    """Each term's row for each group. Arrays have a row per term and a column per group."""

    terms: Terms
    table: pl.DataFrame  # Term after term, with the weights `P` and `N`, and `share`.
    _averaged: dict[Metric, Averaged] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, block: Block, terms: Terms, metrics: list[Metric], confidence: Confidence | None
    ) -> Self:
        """Measure one model."""
        block_of = terms.blocks(block)

        def measured(term: int) -> Iterator[pl.DataFrame]:
            table, found = estimate(block_of(term), metrics, confidence, [PREVALENCE])
            weights = {name: found.sums[name] for name in "PN"}
            yield table.with_columns(share=share_of(found, terms.average), **weights)

        return cls(terms, pl.concat(in_turn(block, measured, len(terms))))

    def column(self, name: str) -> Floats:
        """A column of the table, with NaN for null."""
        return self.table[name].cast(pl.Float64).to_numpy().reshape(len(self.terms), -1)

    def where_defined(self, other: Self) -> Self:
        """Only the values that another model has too."""
        lacking = (column for column in other.table if column.has_nulls())
        kept = (pl.when(column.is_not_null()).then(column.name) for column in lacking)
        return replace(self, table=self.table.with_columns(kept))

    def of_metric(self, metric: Metric) -> Averaged:
        """A metric's values and their average. The work on every class reads it, so it is kept."""
        if metric not in self._averaged:
            values = self.column(metric.name)
            weights = np.where(np.isnan(values), 0.0, self.column("share"))
            total = weights.sum(axis=0)
            with np.errstate(invalid="ignore"):
                average = (weights * np.nan_to_num(values)).sum(axis=0) / total
                shares = weights / total
            self._averaged[metric] = Averaged(
                values, shares, total, average.clip(*range_of(metric))
            )
        return self._averaged[metric]

    @property
    def rows(self) -> Floats:
        """The number of rows in each group, each of which is in every class."""
        rows: Floats = np.rint(self.column("n").sum(axis=0) / self.terms.classes)
        return rows

    @property
    def prevalence(self) -> Floats:
        """The share of positives among the rows of all classes."""
        positives, negatives = self.column("P").sum(axis=0), self.column("N").sum(axis=0)
        with np.errstate(invalid="ignore"):
            share: Floats = positives / (positives + negatives)
        return share

    def sizes(self, metrics: Sequence[Metric]) -> dict[str, Floats]:
        """The rows, the positives of all classes, and how many classes some metric skips."""
        rows = self.rows
        is_skipped = np.zeros((len(self.terms), len(rows)), bool)
        if self.terms.average != "micro":
            for metric in metrics:
                is_skipped |= np.isnan(self.column(metric.name))
        return {
            "n": rows,
            "positives": self.column("positives").sum(axis=0),
            "groups": np.full_like(rows, self.terms.classes),
            "groups_excluded": is_skipped.sum(axis=0),
        }


class Error(NamedTuple):
    """For each group, the error of one model's average or of the difference between two."""

    se: Floats
    freedom: Floats
    sum_se: Floats  # Of the sum of the two, which a metric with an ideal value needs.
