"""The subgroup AUCs of Borkan et al. (2019), which pair a group's rows with rows outside it.

A row *wins* against the rows of the other class that it is ordered correctly with, and a tie is
half a win. Its wins outside its group are its wins in the whole segment less those inside the
group. So two rankings, and sums over each group's rows, serve all groups at once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.counts.measure import measure, values_of
from plmetrics.counts.ranking import rank
from plmetrics.counts.routes import within
from plmetrics.counts.totals import ROW, sum_rows, weighted
from plmetrics.execution.arrays import Floats
from plmetrics.inference import areas, formulas
from plmetrics.inference.settings import SUFFIXES, Confidence, Interval
from plmetrics.metrics.definition import N, parse_metric
from plmetrics.metrics.ranking import (
    FP,
    NEG,
    NEGATIVES_ABOVE,
    POS,
    POSITIVES_ABOVE,
    TP,
    binormal_variance,
)
from plmetrics.tables.models import numbered
from plmetrics.tables.reference_groups import attributes_of
from plmetrics.tables.running import Rows

# For each area, the label of the rows that are inside the group.
INSIDE_LABEL = {"bpsn_auc": False, "bnsp_auc": True}
NAMES = tuple(INSIDE_LABEL)
# What the columns below, and their rankings, add to the working memory of a row.
ROW_BYTES = 130
ROC_AUC = parse_metric("roc_auc")

# Each has a value for the rows in a step's `gap`, its `neg` and its `pos`.
_NONE = POS * 0
_WINS = [TP - POS, POSITIVES_ABOVE, N - NEGATIVES_ABOVE]
_TIES = [_NONE, POS, NEG]
# The weight of a row's own class that is ranked better than it, ties counting half; and that tie.
_PEERS_AHEAD = [_NONE, N - NEGATIVES_ABOVE, POSITIVES_ABOVE]
_PEERS_LEVEL = [_NONE, NEG, POS]
# The weight down to the end of a row's slot, where `neg` and `pos` end together.
_DEPTH = [TP + FP - POS - NEG, TP + FP, TP + FP]
# What is left of a difference of large sums by their rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class _Class:
    """Sums over each group's rows of one class. Only intervals need those after `wins`."""

    weight: Floats
    wins: Floats
    # With the weights squared: of 1, of the wins and of the squared wins.
    squared_weight: Floats
    wins_by_square: Floats
    squared_wins: Floats
    # Over the outside rows, of the square of the inside weight that wins against each.
    squared_losses: Floats


def sum_wins(rows: Rows, *, intervals: bool) -> dict[str | None, list[pl.DataFrame]]:
    """For each slice, frames with each group's keys and the sums of its two classes."""
    job = rows.job
    # A slice with no attribute has one group in each segment, and so nothing outside it.
    attributes = {name: keys for name in job.slices if (keys := attributes_of(job, name))}
    # Keys are taken out of a block's rows, so the attributes travel under another name.
    carried = {key: f"attribute:{key}" for keys in attributes.values() for key in keys}
    # The frames of one work must have the same columns, whichever attributes their slice has.
    no_attributes = {key: pl.lit(None, job.layout.dtypes[key]) for key in carried}
    in_segment = {"segment_wins": _WINS}
    if intervals:
        in_segment |= {"segment_ties": _TIES, "depth": _DEPTH}
    by_group = Plan(_sums_for_intervals if intervals else _sums_for_values, needs_sort=True)

    def work(block: Block) -> Iterator[pl.DataFrame]:
        ranked = replace(block, rows=rank(block, keep_row_index=True).annotate(in_segment))
        ranked = ranked.map(lambda chunk: chunk.rename({new: key for key, new in carried.items()}))
        ranked = replace(ranked, keys=pl.DataFrame({"segment": np.arange(block.groups)}))
        for name, keys in attributes.items():
            for frame in within(ranked, keys, by_group):
                absent = {key: null for key, null in no_attributes.items() if key not in keys}
                frame = frame.with_columns(**absent, slice=pl.lit(name))
                yield frame.select(sorted(frame.columns))

    found: dict[str | None, list[pl.DataFrame]] = {name: [] for name in job.slices}
    if attributes:
        renamed = rows.replaced(rows.chunks.map(lambda chunk: chunk.rename(carried)))
        segment = [*job.by, "model"] if job.long else job.by
        for frame in renamed.segments(segment, Plan(work, needs_sort=True)):
            for (name,), part in frame.group_by("slice"):
                found[name].append(part)
    return found


def _sum_by_class(block: Block, values: Mapping[str, pl.Expr]) -> dict[str, Floats]:
    """Sum values over each group's negatives, as `False:name`, and positives, as `True:name`."""
    group_and_class = (2 * pl.col("group") + ROW.label).cast(pl.UInt32)
    classes = block.map(lambda chunk: chunk.with_columns(group=group_and_class))
    sums = sum_rows(replace(classes, keys=pl.DataFrame(height=2 * block.groups)), values)
    return {
        f"{label}:{name}": sums[name][int(label) :: 2] for name in sums for label in (False, True)
    }


def _sums_for_values(block: Block) -> Iterator[pl.DataFrame]:
    """The wins inside a group follow from its ROC area, which needs no value for each row."""
    totals = measure(block, [ROC_AUC]).sums
    area = values_of([ROC_AUC], totals).to_series().fill_null(0.0).to_numpy()
    inside = area * totals["P"] * totals["N"]
    wins = _sum_by_class(block, {"wins": weighted(pl.col("segment_wins"), block.weights[:1])})
    sums = {name: in_segment - inside for name, in_segment in wins.items()}
    yield numbered(pl.DataFrame(sums | {"False:weight": totals["N"], "True:weight": totals["P"]}))


def _sums_for_intervals(block: Block) -> Iterator[pl.DataFrame]:
    # The negatives of one gap all fare alike. Ranking by depth ties them, which makes the count
    # table short where positives are rare. Whole numbers also sort faster.
    score = -pl.col("depth") if block.weights else -pl.col("depth").cast(pl.Int64)
    block = block.map(lambda chunk: chunk.with_columns(score=score).drop("depth"))
    in_group = {"wins": _WINS, "ties": _TIES, "ahead": _PEERS_AHEAD, "level": _PEERS_LEVEL}
    rows = rank(block, all_scores=True, keep_row_index=True).annotate(in_group)
    wins, ties = pl.col("segment_wins") - pl.col("wins"), pl.col("segment_ties") - pl.col("ties")
    # The square of an outside row's losses is a sum over pairs of inside rows. Both of a pair win
    # when the worse one does, so each row counts its wins for every peer ahead, in both orders.
    # Where two level rows tie with the outside row, that gives them 1/2 in place of 1/4.
    pairs_won = 2 * wins * pl.col("ahead") - ties * pl.col("level") / 4
    by_weight = partial(weighted, weights=block.weights[:1])
    by_square = partial(weighted, weights=block.weights)
    values = {
        "weight": by_weight(ROW.label.is_not_null()),
        "wins": by_weight(wins),
        "squared_wins": by_square(wins * wins),
        "squared_losses": by_weight(pairs_won),
    }
    if "square" in block.weights:
        values |= {"squared_weight": pl.col("square"), "wins_by_square": by_square(wins)}
    yield numbered(pl.DataFrame(_sum_by_class(replace(block, rows=rows), values)))


def with_subgroup_aucs(
    table: pl.DataFrame,
    segment: list[str],
    attributes: list[str],
    frames: list[pl.DataFrame],
    confidence: Confidence | None,
) -> pl.DataFrame:
    """Add both areas, and any intervals, to one slice's table, from the frames of `sum_wins`."""
    if not frames:
        names = [area + suffix for area in NAMES for suffix in ("", *SUFFIXES)]
        return table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in names)
    keys = [*segment, *attributes]
    sums = table.select(keys).join(
        pl.concat(frames), keys, "left", nulls_equal=True, maintain_order="left"
    )
    figures = pl.col("^(False|True):.*$").fill_null(0.0)
    inside, outside = sums.select(figures), sums.select(figures.sum().over(segment) - figures)
    columns = {}
    with np.errstate(all="ignore"):
        for area, label in INSIDE_LABEL.items():
            group, rest = _class_of(inside, label), _class_of(outside, not label)
            share = (group.wins / group.weight / rest.weight).clip(0, 1)
            columns[area] = np.where((group.weight > 0) & (rest.weight > 0), share, np.nan)
            if confidence is not None:
                interval = _interval(columns[area], group, rest, confidence)
                columns.update(zip((area + suffix for suffix in SUFFIXES), interval, strict=True))
    return table.hstack(pl.DataFrame(columns, nan_to_null=True))


def _class_of(sums: pl.DataFrame, label: bool) -> _Class:
    def column(name: str, otherwise: str = "weight") -> Floats:
        return sums.get_column(f"{label}:{name}", default=sums[f"{label}:{otherwise}"]).to_numpy()

    # Without sampling weights, a sum with squared weights is the plain sum.
    return _Class(
        weight=column("weight"),
        wins=column("wins"),
        squared_weight=column("squared_weight", otherwise="weight"),
        wins_by_square=column("wins_by_square", otherwise="wins"),
        squared_wins=column("squared_wins"),
        squared_losses=column("squared_losses"),
    )


def _interval(value: Floats, group: _Class, rest: _Class, confidence: Confidence) -> Interval:
    """DeLong's variance: that of each side's placements, over its effective rows less one."""
    inside_rows = group.weight * (group.weight / group.squared_weight)
    outside_rows = rest.weight * (rest.weight / rest.squared_weight)
    # A row's placement is its share of wins, and their mean on either side is the area.
    mean_square = group.squared_wins / rest.weight / rest.weight / group.squared_weight
    mean = group.wins_by_square / rest.weight / group.squared_weight
    inside_spread = mean_square - 2 * value * mean + value**2
    outside_spread = group.squared_losses / rest.weight / group.weight / group.weight - value**2

    variance = np.zeros_like(value)
    for spread, rows in ((inside_spread, inside_rows), (outside_spread, outside_rows)):
        variance += np.where(spread > _ROUNDING, spread, 0.0) / (rows - 1)
    se, z = np.sqrt(variance), confidence.z
    if confidence.method == "wald":
        lower, upper = (value - z * se).clip(0, 1), (value + z * se).clip(0, 1)
    else:
        sizes = inside_rows, outside_rows
        lower, upper = areas.roc_interval(value, variance, sizes, binormal_variance, z)
    enough = formulas.several(inside_rows) & formulas.several(outside_rows)
    return formulas.where(enough, Interval(se, lower, upper))
