"""Finding the weak slices of one segment and model.

Slices are taken in the order of their screening scores, and measured exactly. Once one is found
weak, its rows are set aside, and a later slice must also be weak without them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import ROW, count_cases
from plmetrics.execution import interrupts
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric
from plmetrics.tables.slice_search.features import find_features
from plmetrics.tables.slice_search.groupings import (
    Condition,
    check_slices,
    find_groupings,
)
from plmetrics.tables.slice_search.histograms import with_outcomes
from plmetrics.tables.slice_search.screening import Screen
from plmetrics.tables.slice_search.significance import (
    Measurement,
    at_depth_of_slice,
    is_worse,
    measure_exactly,
    z_statistic,
)
from plmetrics.tables.slice_search.sql import SqlColumn
from plmetrics.tables.slice_search.suspects import SuspectQueue

# The search goes on until so many suspects have proved not to be weak, and never beyond so many.
_LEAST_CLEARED, _MOST_CLEARED = 3, 50
# A suspect is measured if its z could be significant when this much larger than its score suggests.
_BENEFIT_OF_DOUBT = 1.2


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


_NOTHING_SEARCHED = Result(0, math.nan, [])


def search(block: Block, request: Request) -> Result:
    """Search the one group of a block."""
    positives = int(count_cases(block, {"positives": ROW.label})["positives"].item())
    if positives < request.min_positives:
        return _NOTHING_SEARCHED
    overall = measure_exactly(block, request.metric, request.confidence)
    if math.isnan(overall.se):
        return _NOTHING_SEARCHED

    features = find_features(block, request.columns, request.bins, request.min_positives)
    check_slices(features, request.depth, positives // request.min_positives)
    codes = {feature.key: feature.encoded() for feature in features}
    others = pl.exclude(list(request.columns))
    block = block.map(lambda rows: rows.select(others, **codes))
    block, typical_rows = with_outcomes(block, request.metric)
    block = replace(block, rows=block.rows.stored())

    groupings = list(find_groupings(block, features, request.depth, request.min_positives))
    screen = Screen.of(block, request.metric, typical_rows, request.min_positives, _MOST_CLEARED)
    screened = screen.run(block, dict(enumerate(groupings)))
    searched = sum(grouping.searched for grouping in screened.values())
    if not searched:
        return _NOTHING_SEARCHED
    # Bonferroni's correction, which holds however the slices overlap.
    critical_z = -NormalDist().inv_cdf((1 - request.confidence.level) / searched)
    suspects = SuspectQueue(screen, groupings, screened, block)
    findings = list(_confirmed(block, request, overall, suspects, critical_z))
    return Result(searched, overall.value, findings)


def _confirmed(
    block: Block, request: Request, overall: Measurement, suspects: SuspectQueue, critical_z: float
) -> Iterator[Finding]:
    """Measure suspects until `top` are found weak, or the rest have no chance."""
    metric, measured_columns = request.metric, pl.exclude("outcome", *request.columns)

    def test(rows: Block, inside: pl.Expr) -> tuple[Measurement, float]:
        part = rows.map(
            lambda chunk: chunk.lazy().filter(inside).select(measured_columns).collect()
        )
        measurement = measure_exactly(part, metric, request.confidence)
        if not is_worse(metric, measurement.value, overall.value):
            return measurement, 0.0
        standard = overall
        if deeper := at_depth_of_slice(metric, measurement.weight / overall.weight):
            standard = measure_exactly(block, deeper, request.confidence)
        return measurement, z_statistic(metric, measurement, standard)

    found = cleared = 0
    z_per_score = 0.0  # The most that a score has proved to be worth.
    while found < request.top and cleared < _MOST_CLEARED:
        interrupts.check()
        promising = critical_z / (z_per_score * _BENEFIT_OF_DOUBT) if z_per_score else 0.0
        suspect = suspects.take(up_to_date_from=promising)
        if suspect is None or (suspect.score < promising and cleared >= _LEAST_CLEARED):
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
