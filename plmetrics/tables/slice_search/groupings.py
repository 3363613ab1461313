"""The slices that some features make together, and the limits on their number."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.errors import InputError
from plmetrics.execution import interrupts
from plmetrics.execution.arrays import Ints
from plmetrics.tables.slice_search.features import (
    Categories,
    Feature,
    frequent_values,
    single_codes,
)

# Each set of features costs a pass over the rows, and each slice a few microseconds.
MOST_FEATURE_SETS = 5_000
MOST_SLICES = 10_000_000
# A grouping with more cells than this lists only the categories that have enough positives.
_MOST_CELLS = 4096


class Condition(NamedTuple):
    """A range of a feature's codes."""

    feature: Feature
    first: int
    stop: int


@dataclass(frozen=True)
class FeatureAxis:
    """One feature, as a side of a grouping's table."""

    feature: Feature

    @property
    def size(self) -> int:
        return self.feature.size

    @property
    def ranges(self) -> Ints:
        return self.feature.ranges

    def codes(self, rows: pl.DataFrame) -> Ints:
        return rows[self.feature.key].to_numpy()

    def conditions(self, index: int) -> list[Condition]:
        return [Condition(self.feature, *self.ranges[index].tolist())]


@dataclass(frozen=True)
class ListedAxis:
    """Some listed combinations of categories as a side of the table, and a last code for others."""

    features: Sequence[Feature]
    listed: pl.DataFrame  # A column of codes for each feature.

    @property
    def size(self) -> int:
        return self.listed.height + 1

    @cached_property
    def ranges(self) -> Ints:
        return single_codes(self.listed.height)

    def codes(self, rows: pl.DataFrame) -> Ints:
        keys, numbered = self.listed.columns, self.listed.with_row_index("code")
        found = rows.select(keys).join(numbered, keys, "left", maintain_order="left")
        return found["code"].fill_null(self.listed.height).to_numpy()

    def conditions(self, index: int) -> list[Condition]:
        codes = zip(self.features, self.listed.row(index), strict=True)
        return [Condition(feature, code, code + 1) for feature, code in codes]


@dataclass(frozen=True)
class Grouping:
    """A table with a cell for each combination of codes. A slice takes one range on every axis."""

    axes: Sequence[FeatureAxis | ListedAxis]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The number of codes on each axis."""
        return tuple(axis.size for axis in self.axes)

    @cached_property
    def slices(self) -> int:
        """The number of slices."""
        return math.prod(len(axis.ranges) for axis in self.axes)

    def range_indices(self, slices: Ints | int) -> tuple[Ints, ...]:
        """For each axis, which of its ranges some slices take."""
        return tuple(np.unravel_index(slices, [len(axis.ranges) for axis in self.axes]))

    def conditions(self, slice_index: int) -> list[Condition]:
        """The conditions of one slice."""
        indices = zip(self.axes, self.range_indices(slice_index), strict=True)
        return [condition for axis, index in indices for condition in axis.conditions(int(index))]


def check_feature_sets(features: int, depth: int) -> None:
    """Refuse a search that would take too many passes over the rows."""
    count = sum(math.comb(features, size) for size in range(1, min(depth, features) + 1))
    if count > MOST_FEATURE_SETS:
        raise InputError(
            f"{features:,} features at a depth of {depth} make {count:,} sets of features, and the "
            f"limit is {MOST_FEATURE_SETS:,}. Use fewer `features` or a lower `depth`."
        )


def check_slices(features: Sequence[Feature], depth: int, most_categories: int) -> None:
    """Refuse a search of too many slices. `most_categories` can each have enough positives."""
    count = 0
    for chosen in _feature_sets(features, depth):
        categorical, binned = _by_kind(chosen)
        categories = min(math.prod(len(feature.ranges) for feature in categorical), most_categories)
        count += categories * math.prod(len(feature.ranges) for feature in binned)
    if count > MOST_SLICES:
        raise InputError(
            f"The search has up to {count:,} slices, and the limit is {MOST_SLICES:,}. Use fewer "
            "`features` or `bins`, a lower `depth` or a higher `min_positives`."
        )


def find_groupings(
    block: Block, features: Sequence[Feature], depth: int, min_positives: int
) -> Iterator[Grouping]:
    """The groupings of all sets of features, the smaller sets first. The rows hold codes."""
    for chosen in _feature_sets(features, depth):
        categorical, binned = _by_kind(chosen)
        if not categorical or math.prod(feature.size for feature in chosen) <= _MOST_CELLS:
            yield Grouping([FeatureAxis(feature) for feature in chosen])
            continue
        interrupts.check()
        listed = frequent_values(
            block, [pl.col(feature.key) for feature in categorical], min_positives
        )
        listed = listed.filter(pl.col(feature.key) < len(feature.ranges) for feature in categorical)
        at_once = max(_MOST_CELLS // math.prod(feature.size for feature in binned), 1)
        for some in listed.iter_slices(at_once):
            yield Grouping([ListedAxis(categorical, some), *map(FeatureAxis, binned)])


def _feature_sets(features: Sequence[Feature], depth: int) -> Iterator[Sequence[Feature]]:
    for size in range(1, min(depth, len(features)) + 1):
        yield from combinations(features, size)


def _by_kind(features: Sequence[Feature]) -> tuple[list[Feature], list[Feature]]:
    """The categorical features, and the binned ones."""
    categorical: list[Feature] = [
        feature for feature in features if isinstance(feature, Categories)
    ]
    return categorical, [feature for feature in features if not isinstance(feature, Categories)]
