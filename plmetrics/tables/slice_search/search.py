"""Finding the weak slices of one segment and model.

Slices are taken in the order of their screening scores, and measured exactly. Once one is found
weak, its rows are set aside, and a later slice must also be weak without them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.execution import interrupts
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.slice_search.features import find_features
from plmetrics.tables.slice_search.groupings import (
    Condition,
    Grouping,
    check_slices,
    find_groupings,
)
from plmetrics.tables.slice_search.histograms import with_outcomes
from plmetrics.tables.slice_search.screening import Screen, Screened, Suspect, most_suspect_first
from plmetrics.tables.slice_search.significance import Measurement, measure_exactly, z_statistic
from plmetrics.tables.slice_search.sql import SqlColumn

# The search goes on until so many suspects have proved not to be weak, and never beyond so many.
_LEAST_CLEARED, _MOST_CLEARED = 3, 50
# A suspect is measured if its z could be significant when this much larger than its score suggests.
_BENEFIT_OF_DOUBT = 1.2
# The groupings that are screened again in one pass, after rows were set aside.
_RESCREENED_AT_ONCE = 16


@dataclass(frozen=True)
class Request:
    """What `weak_slices` was asked for."""

    columns: dict[str, SqlColumn]  # The features, by their names in the rows.
    metric: Metric
    confidence: Confidence
    depth: int
    bins: int
    min_positives: int
    top: int


@dataclass(frozen=True)
class Finding:
    """A weak slice, with its z statistic on all its rows and on those in no earlier finding."""

    condition: str
    measurement: Measurement
    z: float
    unexplained_z: float


@dataclass(frozen=True)
class Result:
    """The findings among so many slices."""

    searched: int
    overall: float
    findings: list[Finding]


def search(block: Block, request: Request) -> Result:
    """Search the one group of a block."""
    overall = measure_exactly(block, request.metric, request.confidence)
    positives = int(overall.sizes["positives"].item())
    if positives < request.min_positives or not overall.trials > 0:
        return Result(0, overall.value, [])

    features = find_features(block, request.columns, request.bins, request.min_positives)
    check_slices(features, request.depth, positives // request.min_positives)
    codes = {feature.key: feature.encoded() for feature in features}
    others = pl.exclude(list(request.columns))
    block, typical_rows = with_outcomes(
        block.map(lambda rows: rows.select(others, **codes)), request.metric
    )
    block = Block(block.rows.stored(), block.keys, block.weighting)

    groupings = list(find_groupings(block, features, request.depth, request.min_positives))
    screen = Screen.of(block, request.metric, typical_rows, request.min_positives, _MOST_CLEARED)
    screened = screen.run(block, dict(enumerate(groupings)))
    searched = sum(each.searched for each in screened.values())
    if not searched:
        return Result(0, overall.value, [])
    # Bonferroni's correction, which holds however the slices overlap.
    critical_z = -NormalDist().inv_cdf((1 - request.confidence.level) / searched)
    suspects = _Suspects(screen, groupings, screened, block)
    return Result(
        searched, overall.value, list(_confirmed(block, request, overall, suspects, critical_z))
    )


@dataclass
class _Suspects:
    """The slices that are yet to be measured, scored on the rows that no finding explains."""

    screen: Screen
    groupings: Sequence[Grouping]
    screened: dict[int, Screened]
    unexplained: Block
    outdated: set[int] = field(default_factory=set)  # Groupings scored before the last finding.
    taken: set[tuple[int, int]] = field(default_factory=set)

    def take(self, least_score: float) -> Suspect | None:
        """Take the most suspect slice, if it scores enough.

        Setting weak rows aside lowers scores, so only the groupings that lead are screened again.
        """
        while True:
            leaders = [next(self._waiting(each), None) for each in self.screened.values()]
            ranked = most_suspect_first(x for x in leaders if x and x.score >= least_score)
            if not ranked:
                return None
            if ranked[0].grouping not in self.outdated:
                self.taken.add((ranked[0].grouping, ranked[0].slice_index))
                return ranked[0]
            numbers = [x.grouping for x in ranked if x.grouping in self.outdated]
            due = {number: self.groupings[number] for number in numbers[:_RESCREENED_AT_ONCE]}
            self.screened |= self.screen.run(self.unexplained, due)
            self.outdated -= due.keys()

    def set_aside(self, explained: pl.Expr) -> None:
        """Leave some rows out of all later scores."""
        self.unexplained = self.unexplained.map(lambda rows: rows.remove(explained))
        self.outdated = set(self.screened)

    def _waiting(self, screened: Screened) -> Iterator[Suspect]:
        return (x for x in screened.suspects if (x.grouping, x.slice_index) not in self.taken)


def _confirmed(
    block: Block, request: Request, overall: Measurement, suspects: _Suspects, critical_z: float
) -> Iterator[Finding]:
    """Measure suspects until `top` are found weak, or the rest have no chance."""
    measured_columns = pl.exclude("outcome", *request.columns)

    def test(rows: Block, inside: pl.Expr) -> tuple[Measurement, float]:
        part = rows.map(
            lambda chunk: chunk.lazy().filter(inside).select(measured_columns).collect()
        )
        measurement = measure_exactly(part, request.metric, request.confidence)
        return measurement, z_statistic(request.metric, measurement, overall)

    found = cleared = 0
    z_per_score = 0.0  # The most that a score has proved to be worth.
    while found < request.top and cleared < _MOST_CLEARED:
        interrupts.check()
        least_score = 0.0
        if cleared >= _LEAST_CLEARED and z_per_score > 0:
            least_score = critical_z / (z_per_score * _BENEFIT_OF_DOUBT)
        if (suspect := suspects.take(least_score)) is None:
            return
        conditions = suspects.groupings[suspect.grouping].conditions(suspect.slice_index)
        inside = _selecting(conditions)
        measurement, unexplained_z = test(suspects.unexplained, inside)
        z_per_score = max(z_per_score, unexplained_z / suspect.score)
        z = unexplained_z
        if found and unexplained_z >= critical_z:
            measurement, z = test(block, inside)
        if z < critical_z:
            cleared += 1
            continue
        found += 1
        sql = " AND ".join(feature.sql(first, stop) for feature, first, stop in conditions)
        yield Finding(sql, measurement, z, unexplained_z)
        suspects.set_aside(inside)


def _selecting(conditions: Sequence[Condition]) -> pl.Expr:
    return pl.all_horizontal(
        pl.col(feature.key).is_between(first, stop - 1) for feature, first, stop in conditions
    )
