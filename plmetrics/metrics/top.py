"""Metrics of the top of the ranking. With weights, a unit of weight takes one place in it."""

import math
from dataclasses import dataclass

import polars as pl

from plmetrics.errors import InputError
from plmetrics.metrics.definition import Formula, N, P, Parameter, Ratio, StepTerm, metric, ratio_of
from plmetrics.metrics.ranking import FP, NEG, POS, TP

# The discounts of `ndcg` are a table with an entry for each place.
MOST_DISCOUNTED_PLACES = 1_000_000

# A step's rows are tied, and share the places after `_ABOVE` up to `_THROUGH`.
_ABOVE, _THROUGH = (TP - POS) + (FP - NEG), TP + FP


@dataclass(frozen=True)
class Top:
    """The top of a ranking: a number of rows, or a percentage of them."""

    size: float
    is_percentage: bool

    @property
    def weight(self) -> pl.Expr:
        """The weight in the top of a group, which is all of a group that is smaller."""
        if self.is_percentage:
            return (P + N) * (self.size / 100)
        return (P + N).clip(upper_bound=self.size)

    @property
    def positives(self) -> StepTerm:
        """The weight of the positives in the top. A tie across its edge counts pro rata."""
        inside = ((self.weight - _ABOVE) / (POS + NEG)).clip(0, 1)
        return StepTerm(f"positives_in_top:{self.size}:{self.is_percentage}", POS * inside)

    def formula(self, value: pl.Expr, uncertainty: Ratio | None = None) -> Formula:
        """The formula of a value that is made of the top's positives."""
        is_fixed = not self.is_percentage
        return Formula(value, (self.positives,), uncertainty, depends_on_size=is_fixed)


def _parse_top(text: str) -> Top | None:
    size = float(text.removesuffix("%"))
    if text.endswith("%"):
        return Top(size, is_percentage=True) if 0 < size <= 100 else None
    if 0 < size < 1:
        raise InputError(
            f"asks for less than one row. For a share of the rows, write '{size * 100:g}%' in "
            f"the place of '{text}'."
        )
    return Top(size, is_percentage=False) if 1 <= size < math.inf else None


_TOP = Parameter("k", "a number of rows or a share such as 1%", _parse_top, "100")


@metric("ranking", parameter=_TOP)
def precision_at_top(k: Top) -> Formula:
    """Precision in the top `k` rows, or share such as `"1%"`. A tie at the cut counts pro rata."""
    return k.formula(k.positives.total / k.weight)


@metric("ranking", parameter=_TOP)
def recall_at_top(k: Top) -> Formula:
    """Recall in the top `k` rows, or share such as `"1%"`. A tie at the cut counts pro rata."""
    return k.formula(k.positives.total / P)


@metric("ranking", bounds=(0, math.inf), parameter=_TOP)
def lift_at_top(k: Top) -> Formula:
    """Precision in the top `k` rows, or share such as `"1%"`, over the prevalence."""
    prevalence = P / (P + N)
    depth = k.formula(k.weight / (P + N))
    shares = {f"recall:{k}": recall_at_top(k), f"depth:{k}": depth}
    uncertainty = ratio_of("ranking", **shares)
    return k.formula(precision_at_top(k).value / prevalence, uncertainty)


def _parse_places(text: str) -> int | None:
    places = float(text)
    return int(places) if places.is_integer() and 1 <= places <= MOST_DISCOUNTED_PLACES else None


_PLACES = Parameter(
    "k", f"a whole number of rows from 1 to {MOST_DISCOUNTED_PLACES:,}", _parse_places, "10"
)


@metric("ranking", parameter=_PLACES)
def ndcg(k: int) -> Formula:
    """Normalised discounted cumulative gain in the top `k` rows, with ties averaged."""
    discounts = 1 / (pl.int_range(1, k + 1, eager=True) + 1).log(2)
    # Entry i is the sum of the discounts of the first i places. As one list, it is looked up row
    # by row in any context.
    running_discounts = pl.lit(pl.concat([pl.Series([0.0]), discounts.cum_sum()]).implode()).first()

    def discount_through(weight: pl.Expr) -> pl.Expr:
        """The sum of the discounts down to a weight. Part of a place gets part of its discount."""
        depth = weight.clip(0, k)
        full_places = depth.floor()
        partial = (depth - full_places) / (full_places + 2).log(2)
        return running_discounts.list.get(full_places.cast(pl.Int64, strict=False)) + partial

    # Each place of a tie holds the tie's share of positives (McSherry and Najork 2008).
    tie_gain = POS / (POS + NEG) * (discount_through(_THROUGH) - discount_through(_ABOVE))
    gain = StepTerm(f"discounted_gain:{k}", tie_gain)
    return Formula(gain.total / discount_through(P), (gain,), depends_on_size=True)
