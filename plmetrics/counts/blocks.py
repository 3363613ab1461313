"""What a verb works on, a block of whole segments, and how it says what its work needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import polars as pl

from plmetrics.counts.table import Columns, CountTable
from plmetrics.execution.arrays import Bools
from plmetrics.execution.chunks import Chunks, Transform
from plmetrics.inputs.rows import of_model
from plmetrics.inputs.values import Weighting
from plmetrics.metrics import Metric


class Counts(NamedTuple):
    """What has been counted of one model already: sums for each group, and its count table.

    The table has no step for a positive of no weight.
    """

    sums: Columns
    table: CountTable | None


@dataclass(frozen=True)
class Block:
    """Rows whose `group` column numbers the rows of `keys`."""

    rows: Chunks
    keys: pl.DataFrame
    weighting: Weighting
    # For each group, whether its `score` is minus the user's, as `lower_is_positive` makes it.
    negated: Bools | None = None
    # For each model, what the passes over the data have found, which spares reading it again.
    counts: Sequence[Counts] = ()

    @property
    def groups(self) -> int:
        """The number of groups."""
        return self.keys.height

    @property
    def weights(self) -> tuple[str, ...]:
        """The weight columns of the rows."""
        return self.weighting.columns

    def of_model(self, index: int) -> "Block":
        """The rows that one model scores, with its columns named `score`, `selected` and so on."""
        rows = self.rows.map(partial(of_model, index=index))
        return replace(self, rows=rows, counts=self.counts[index : index + 1])

    def map(self, transform: Transform) -> "Block":
        """The same groups with transformed rows."""
        return replace(self, rows=self.rows.map(transform), counts=())


Work = Callable[[Block], Iterable[pl.DataFrame]]


@dataclass(frozen=True)
class Plan:
    """Work on blocks, which yields frames with a `group` column, and what it needs."""

    work: Work
    needs_sort: bool  # Whether it ranks rows, and so needs each segment's rows together.
    max_groups: int = 1 << 31  # Per block, for work that holds many values per group.
    row_bytes: int = 0  # The working memory of a row, beyond that of ranking it.
    # The metrics that the work measures, if it ranks the rows for nothing else.
    measures: Sequence[Metric] = ()
    # Whether the work takes all models' columns at once, and not one model's at a time.
    all_models: bool = False
    # The most rows that the result has for one group and model, such as its bins.
    result_rows: int = 1
