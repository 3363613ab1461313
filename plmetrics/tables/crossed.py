"""ROC areas that cross a group's border (Borkan et al. 2019), for `fairness`.

One ranking of a whole segment tells each row how many rows of the other class it is ordered
correctly against. Summed over a group, less the pairs inside the group, that leaves the pairs
that cross its border, for all groups of all slices at once.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block, Plan, each_block, within
from plmetrics.counts.measure import Measured
from plmetrics.counts.ranking import rank
from plmetrics.counts.totals import ROW, sum_rows, weighted
from plmetrics.execution.arrays import Floats
from plmetrics.inference import formulas
from plmetrics.inference.settings import SUFFIXES, Confidence, Interval
from plmetrics.inputs.rows import of_model
from plmetrics.metrics.definition import N, parse_metric
from plmetrics.metrics.ranking import NEGATIVES_ABOVE, POSITIVES_ABOVE, TP, newcombe_variance
from plmetrics.tables.job import Job, Rows
from plmetrics.tables.models import numbered

# For each area, the class that is inside the group and the class that is outside it.
_SIDES = {"bpsn_auc": ("N", "P"), "bnsp_auc": ("P", "N")}
NAMES = tuple(_SIDES)
OWN_AUC = parse_metric("roc_auc").named("own_auc")


def sizes(measured: Measured) -> pl.DataFrame:
    """The weights of each group's classes, and the sums of their squares where those are known."""
    sums = measured.sums
    return pl.DataFrame({n + end: sums.get(n + end, sums[n]) for n in "PN" for end in ("", "2")})


def pair_counts(job: Job, rows: Rows) -> dict[str | None, list[pl.DataFrame]]:
    """By slice: the correctly ordered pairs of each group's positives, and of its negatives."""
    outer, models, long = job.by + ["model"] * job.long, job.rules.scores, job.long
    inner = {name: [key for key in job.keys_of(name) if key not in outer] for name in job.slices}

    def count(block: Block) -> Iterator[pl.DataFrame]:
        pairs = weighted(pl.col("pairs"), block.weights[:1])
        sums = sum_rows(block, {"P:pairs": pairs * ROW.label, "N:pairs": pairs * ~ROW.label})
        yield numbered(pl.DataFrame(sums))

    def work(block: Block) -> Iterator[pl.DataFrame]:
        for index, model in enumerate(models):
            own = block.map(partial(of_model, index=index))
            slots = [TP - pl.col("pos"), POSITIVES_ABOVE, N - NEGATIVES_ABOVE]
            own = replace(own, rows=rank(own, locate=True).annotate({"pairs": slots}))
            for name, keys in inner.items():
                for frame in within(own, keys, Plan(count, together=False)):
                    frame = frame.with_columns(slice=pl.lit(name))
                    yield frame if long else frame.with_columns(model=pl.lit(model))

    found: dict[str | None, list[pl.DataFrame]] = {name: [] for name in inner}
    plan, keep = Plan(work, together=True), pl.exclude(outer) if outer else pl.all()
    for frame in each_block(rows.chunks, outer, keep, job.rules.weights, plan):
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
    counts = (
        pl.concat(pairs)
        if pairs
        else table.select(keys).with_columns(**{f"{n}:pairs": 0.0 for n in "PN"})
    )
    table = table.join(counts, keys, "left", nulls_equal=True, maintain_order="left")

    def outside(column: str) -> Floats:
        return (
            table.select(pl.col(column).sum().over(*job.by, "model") - pl.col(column))
            .to_series()
            .to_numpy()
        )

    inner = table.select((pl.col("own_auc") * pl.col("P") * pl.col("N")).fill_null(0)).to_series()
    columns = {}
    for area, (inside, other) in _SIDES.items():
        own, rest = table[inside].to_numpy(), outside(other)
        with np.errstate(all="ignore"):
            share = (table[f"{inside}:pairs"] - inner).to_numpy() / own / rest
            columns[area] = value = np.where((own > 0) & (rest > 0), share.clip(0, 1), np.nan)
            if confidence is not None:
                rows = own**2 / table[f"{inside}2"].to_numpy(), rest**2 / outside(f"{other}2")
                interval = _interval(value, *rows, confidence.z)
                columns |= {area + end: x for end, x in zip(SUFFIXES, interval, strict=True)}
    return table.hstack(pl.DataFrame(columns, nan_to_null=True))


def _interval(value: Floats, inside: Floats, outside: Floats, z: float) -> Interval:
    variance = newcombe_variance(value, inside, outside)
    bounds = formulas.score_interval(value, variance, inside, outside, newcombe_variance, z)
    enough = formulas.several(inside) & formulas.several(outside)
    return formulas.where(enough, Interval(np.sqrt(variance), *bounds))
