"""Exact quantiles of values that may lie in many chunks."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.execution.arrays import Array, Floats
from plmetrics.execution.chunks import Chunks

# The values that each chunk proposes, in one round, for each quantile that is sought.
_PIVOTS = 32


@dataclass(frozen=True)
class Distribution:
    """Each chunk's `value`s, ascending, and with frequency weights their running `cases`."""

    chunks: Chunks

    @classmethod
    def of(cls, block: Block, value: pl.Expr) -> Self:
        """Sort the values of a block's rows, leaving out null and NaN."""
        sort = partial(_sorted, value=value, frequency=block.weighting.frequency)
        return cls(block.rows.map(sort).stored())

    @cached_property
    def cases(self) -> float:
        """The number of values."""
        return float(sum(self.chunks.compute(lambda chunk: _cases_in_first(chunk, chunk.height))))

    def lowest(self, count: int) -> Array:
        """The lowest distinct values."""

        def in_chunk(chunk: pl.DataFrame) -> Array:
            values = chunk["value"].to_numpy()
            starts = [0]
            while len(starts) <= count and starts[-1] < len(values):
                starts.append(int(np.searchsorted(values, values[starts[-1]], "right")))
            return values.take(starts[:-1])

        return np.unique(np.concatenate(list(self.chunks.compute(in_chunk))))[:count]

    def cases_up_to(self, values: Array, *, inclusive: bool = True) -> Floats:
        """The number of values up to each of some values."""
        side: Literal["left", "right"] = "right" if inclusive else "left"

        def in_chunk(chunk: pl.DataFrame) -> Floats:
            return _cases_in_first(chunk, np.searchsorted(chunk["value"].to_numpy(), values, side))

        total: Floats = np.sum(list(self.chunks.compute(in_chunk)), axis=0)
        return total

    def value_after(self, ranks: Floats) -> Array:
        """For each rank, the value that follows so many cases, or else the highest value.

        Two pivots enclose each answer. The chunks propose values between those as the next pivots,
        until there are none, and then the answer is the upper pivot.
        """
        ends = self.chunks.compute(lambda chunk: chunk["value"].to_numpy()[_ends(chunk.height)])
        pivots = np.unique(np.concatenate(list(ends)))
        while True:
            above = np.searchsorted(self.cases_up_to(pivots), ranks, "right")
            lower, upper = pivots.take(above - 1, mode="clip"), pivots.take(above, mode="clip")
            propose = partial(_values_between, lower=lower, upper=upper)
            proposed = np.concatenate(list(self.chunks.compute(propose)))
            if not len(proposed):
                return upper
            pivots = np.unique(np.concatenate([lower, upper, proposed]))


def _sorted(rows: pl.DataFrame, value: pl.Expr, *, frequency: bool) -> pl.DataFrame:
    if frequency:
        counted = rows.select(value=value, cases="weight").drop_nulls().drop_nans()
        counted = counted.filter(pl.col("cases") > 0).sort("value")
        return counted.with_columns(pl.col("cases").cum_sum())
    values = np.sort(rows.select(value).to_series().drop_nulls().to_numpy())
    if values.dtype.kind == "f":
        values = values[: np.searchsorted(values, values.dtype.type("nan"))]  # NaN sorts last.
    return pl.DataFrame({"value": values})


def _ends(length: int) -> list[int]:
    return [0, length - 1] if length else []


def _cases_in_first(chunk: pl.DataFrame, rows: Array | int) -> Floats:
    if "cases" not in chunk.columns or chunk.is_empty():
        return np.asarray(rows, np.float64)
    return np.where(rows, chunk["cases"].to_numpy()[rows - 1], 0.0)


def _values_between(chunk: pl.DataFrame, lower: Array, upper: Array) -> Array:
    """Evenly spaced values of a chunk that lie strictly between each pair of bounds."""
    values = chunk["value"].to_numpy()
    first, stop = np.searchsorted(values, lower, "right"), np.searchsorted(values, upper, "left")
    first, count = first[first < stop], (stop - first)[first < stop]
    spaced: Array = values[first + np.arange(_PIVOTS)[:, None] * count // _PIVOTS]
    return spaced.ravel()
