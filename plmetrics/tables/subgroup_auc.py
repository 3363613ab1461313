"""ROC areas that cross a group's border (Borkan et al. 2019), for `fairness`.

One ranking of a whole segment tells each row how much of the other class it is ordered correctly
against, and one ranking of a slice how much of that lies inside the row's own group. The rest
crosses the border, so sums over each group's own rows give its areas and their variances.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan, each_block, within
from plmetrics.counts.ranking import rank
from plmetrics.counts.totals import ROW, sum_rows, weighted
from plmetrics.execution.arrays import Floats
from plmetrics.inference import areas, formulas
from plmetrics.inference.settings import SUFFIXES, Confidence, Interval
from plmetrics.metrics.definition import N
from plmetrics.metrics.ranking import (
    NEG,
    NEGATIVES_ABOVE,
    POS,
    POSITIVES_ABOVE,
    TP,
    binormal_variance,
)
from plmetrics.tables.job import Job
from plmetrics.tables.models import numbered
from plmetrics.tables.running import Rows

# For each area, the class that is inside the group and the class that is outside it.
_SIDES = {"bpsn_auc": ("N", "P"), "bnsp_auc": ("P", "N")}
NAMES = tuple(_SIDES)
# What the columns below, and their ranking, add to the working memory of a row.
ROW_BYTES = 130

# For the rows in a step's `gap`, `neg` and `pos`: the weight of the other class that they are
# ordered correctly against, and that they tie with.
_RIVALS = {"won": [TP - POS, POSITIVES_ABOVE, N - NEGATIVES_ABOVE], "tied": [POS * 0, POS, NEG]}
# The weight of their own class that is ranked better than they are, and as well.
_PEERS = {"ahead": [POS * 0, N - NEGATIVES_ABOVE, POSITIVES_ABOVE], "level": [POS * 0, NEG, POS]}
_ONE = pl.lit(1.0)
_WON, _TIED = (pl.col(f"segment:{name}") - pl.col(name) for name in _RIVALS)
# Each sum of a class, with whether it squares the weights. `shared` adds up, for each outside row,
# the square of the inside weight that it is ordered correctly against.
_SUMS = {
    "weight": (_ONE, False),
    "won": (_WON, False),
    "shared": (2 * _WON * pl.col("ahead") - _TIED * pl.col("level") / 4, False),
    "weight2": (_ONE, True),
    "won2": (_WON, True),
    "won_squared2": (_WON * _WON, True),
}
_COLUMNS = [f"{side}:{name}" for side in "PN" for name in _SUMS]


def _sum_groups(block: Block) -> Iterator[pl.DataFrame]:
    rows = rank(block, all_scores=True, keep_row_index=True).annotate(_RIVALS | _PEERS)
    values = {
        f"{side}:{name}": weighted(value * member, block.weights[: 1 + squared])
        for side, member in {"P": ROW.label, "N": ~ROW.label}.items()
        for name, (value, squared) in _SUMS.items()
    }
    yield numbered(pl.DataFrame(sum_rows(replace(block, rows=rows), values)))


def pair_counts(job: Job, rows: Rows) -> dict[str | None, list[pl.DataFrame]]:
    """By slice: sums over the pairs that cross each group's border."""
    outer, models, long = job.by + ["model"] * job.long, job.rules.scores, job.long
    inner = {name: [key for key in job.keys_of(name) if key not in outer] for name in job.slices}

    def work(block: Block) -> Iterator[pl.DataFrame]:
        rivals = {f"segment:{name}": slots for name, slots in _RIVALS.items()}
        for index, model in enumerate(models):
            own = block.of_model(index)
            own = replace(own, rows=rank(own, keep_row_index=True).annotate(rivals))
            # A slice with no attribute of its own has one group, and so nothing outside it.
            for name, keys in filter(lambda item: item[1], inner.items()):
                for frame in within(own, keys, Plan(_sum_groups, needs_sort=True)):
                    frame = frame.with_columns(slice=pl.lit(name))
                    yield frame if long else frame.with_columns(model=pl.lit(model))

    found: dict[str | None, list[pl.DataFrame]] = {name: [] for name in inner}
    plan, keep = Plan(work, needs_sort=True), pl.exclude(outer) if outer else pl.all()
    for frame in each_block(rows.chunks, outer, keep, job.rules.weighting, plan):
        found[frame["slice"][0]].append(frame.drop("slice"))
    return found


def with_areas(
    job: Job,
    name: str | None,
    table: pl.DataFrame,
    pairs: list[pl.DataFrame],
    confidence: Confidence | None,
) -> pl.DataFrame:
    """Add both areas, and their intervals, to the table of one slice."""
    keys = list(dict.fromkeys([*job.keys_of(name), "model"]))
    nothing = table.select(keys).clear().with_columns(**dict.fromkeys(_COLUMNS, 0.0))
    counts = pl.concat([nothing, *pairs], how="diagonal")
    sums = table.select(keys).join(counts, keys, "left", nulls_equal=True, maintain_order="left")
    figures = pl.col(_COLUMNS).fill_null(0.0)
    outside = sums.select(figures.sum().over(*job.by, "model") - figures)
    inside, columns = sums.select(figures), {}
    for area, (side, other) in _SIDES.items():
        own = {name: inside[f"{side}:{name}"].to_numpy() for name in _SUMS}
        rest, rest2 = (outside[f"{other}:{name}"].to_numpy() for name in ("weight", "weight2"))
        with np.errstate(all="ignore"):
            share = (own["won"] / own["weight"] / rest).clip(0, 1)
            columns[area] = value = np.where(rest > 0, share, np.nan)
            if confidence is not None:
                interval = _interval(value, own, rest, rest * (rest / rest2), confidence.z)
                columns |= {area + end: x for end, x in zip(SUFFIXES, interval, strict=True)}
    return table.hstack(pl.DataFrame(columns, nan_to_null=True))


def _interval(
    value: Floats, own: dict[str, Floats], rest: Floats, rows_outside: Floats, z: float
) -> Interval:
    """DeLong's variance, with the outside rows counted by their effective number."""
    weight, square = own["weight"], value * value
    sizes = weight * (weight / own["weight2"]), rows_outside
    spreads = (
        (own["won_squared2"] / rest - 2 * value * own["won2"]) / rest / own["weight2"] + square,
        own["shared"] / rest / weight / weight - square,
    )
    # A spread is a difference of large sums, so what rounding leaves of it is none.
    parts = [np.where(s > 1e-13, s, 0.0) / (n - 1) for s, n in zip(spreads, sizes, strict=True)]
    variance = parts[0] + parts[1]
    bounds = areas.roc_interval(value, variance, sizes, binormal_variance, z)
    enough = formulas.several(sizes[0]) & formulas.several(sizes[1])
    return formulas.where(enough, Interval(np.sqrt(variance), *bounds))
