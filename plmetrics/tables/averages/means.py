"""Weighted means and their standard errors, from rows that come a frame at a time.

As for any ratio of sums, the variance of m = sum(w v) / sum(w) is sum(w^2 (v - m)^2) / sum(w)^2,
here times g / (g - 1) for g effective groups.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats
from plmetrics.inference.formulas import several
from plmetrics.inference.variances import unbiased

# The columns that add up over the groups, where a table has them.
_SIZES = pl.selectors.by_name(
    "n", "positives", "dropped", "P", "N", "groups", "groups_excluded", require_all=False
)
# Summaries are merged when there are so many rows of them, or twice as many as after a merge.
_MERGE_FROM_ROWS = 10_000


class Mean(NamedTuple):
    """A mean for each row of a table. NaN where it is undefined."""

    value: Floats
    se: Floats
    effective_groups: Floats  # How many groups of equal share would say as much (Kish 1965).


class _Summary(NamedTuple):
    """The columns that sum up some groups' values v with shares w, and that can be merged."""

    shares: pl.Expr  # sum(w)
    total: pl.Expr  # sum(w v)
    squares: pl.Expr  # sum(w^2)
    centre: pl.Expr  # c = sum(w^2 v) / sum(w^2)
    spread: pl.Expr  # sum(w^2 (v - c)^2)

    @classmethod
    def named(cls, name: str) -> "_Summary":
        return cls(*(pl.col(f"{name}:{part}") for part in cls._fields))

    @classmethod
    def of_one_group(cls, value: pl.Expr) -> "_Summary":
        share = pl.when(value.is_not_null()).then("share").otherwise(0.0)
        value = value.fill_null(0.0)
        return cls(share, share * value, share * share, value, pl.lit(0.0))

    def merged(self) -> "_Summary":
        """Aggregate summaries. Spreads about a centre keep their digits (Chan et al. 1983)."""
        squares = self.squares.sum()
        centre = ((self.squares * self.centre).sum() / squares).fill_nan(0.0)
        spread = (self.spread + self.squares * (self.centre - centre).pow(2)).sum()
        return _Summary(self.shares.sum(), self.total.sum(), squares, centre, spread)


@dataclass
class WeightedMeans:
    """Averages `values` by `keys`, over rows that each stand for a group and have its `share`."""

    keys: Sequence[str]  # Those that the frames lack are passed over.
    values: Mapping[str, pl.Expr]
    with_errors: bool
    _held: list[pl.DataFrame] = field(default_factory=list)

    def add(self, groups: pl.DataFrame) -> None:
        """Take in the rows of some groups."""
        is_excluded = pl.any_horizontal(value.is_null() for value in self.values.values())
        summaries = {name: _Summary.of_one_group(value) for name, value in self.values.items()}
        rows = groups.lazy().with_columns(
            **self._columns(summaries),
            groups=pl.lit(1, pl.Int64),
            groups_excluded=is_excluded.cast(pl.Int64),
        )
        self._held.append(self._merged(rows))
        if sum(map(len, self._held)) > max(2 * len(self._held[0]), _MERGE_FROM_ROWS):
            self._held = [self._merged(pl.concat(self._held).lazy())]

    def totals(self) -> pl.DataFrame | None:
        """The keys, sizes and summaries, in the order in which the keys first came."""
        if len(self._held) > 1:
            return self._merged(pl.concat(self._held).lazy())
        return self._held[0] if self._held else None

    def means_of(self, totals: pl.DataFrame) -> dict[str, Mean]:
        """The mean of each value, on the rows of `totals`."""
        with np.errstate(all="ignore"):
            return {name: self._mean(totals, name) for name in self.values}

    def _mean(self, totals: pl.DataFrame, name: str) -> Mean:
        def part(field: str) -> Floats:
            return totals[f"{name}:{field}"].to_numpy()

        value = part("total") / part("shares")
        if not self.with_errors:
            return Mean(value, np.full_like(value, np.nan), np.full_like(value, np.nan))
        groups = part("shares") * (part("shares") / part("squares"))
        about_mean = part("spread") + part("squares") * (part("centre") - value) ** 2
        se = np.sqrt(unbiased(about_mean, groups)) / part("shares")
        return Mean(value, np.where(several(groups), se, np.nan), groups)

    def _columns(self, summaries: Mapping[str, _Summary]) -> dict[str, pl.Expr]:
        parts = _Summary._fields if self.with_errors else ("shares", "total")
        return {
            f"{name}:{part}": getattr(summary, part)
            for name, summary in summaries.items()
            for part in parts
        }

    def _merged(self, rows: pl.LazyFrame) -> pl.DataFrame:
        keys = [key for key in dict.fromkeys(self.keys) if key in rows.collect_schema()]
        merged = self._columns({name: _Summary.named(name).merged() for name in self.values})
        query = rows.group_by(keys, maintain_order=True).agg(_SIZES.sum(), **merged)
        return query.collect(engine="in-memory")
