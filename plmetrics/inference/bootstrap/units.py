"""Merging rows into the units that are resampled."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import ROW, weighted
from plmetrics.execution import queries
from plmetrics.inference.bootstrap.draws import Units, group_seeds, seed_array
from plmetrics.inference.hashing import hash_rows, hash_values, mix
from plmetrics.inference.settings import Confidence
from plmetrics.inputs.values import Weighting
from plmetrics.metrics.definition import Row


class Side(NamedTuple):
    """Where the rows hold one model's columns."""

    score: pl.Expr
    row: Row


MODEL = Side(pl.col("score"), ROW)


def as_units(
    block: Block, keys: Mapping[str, pl.Expr], sums: Mapping[str, pl.Expr], confidence: Confidence
) -> Block:
    """Merge the rows of a group that share `keys` and any cluster, and add up `sums`.

    Each unit gets the `id` from which it is drawn. The units of one cluster share theirs.
    """
    totals = {name: pl.col(name).sum() for name in block.weights} or {"weight": pl.len()}
    totals |= {name: weighted(value, block.weights[:1]).sum() for name, value in sums.items()}
    by = ["group", *keys]
    clustered, identified, seed = confidence.clustered, confidence.identified, confidence.seed
    if clustered or identified:
        by.append("cluster" if clustered else "identity")
    seeds = group_seeds(block.keys, seed)

    def merge(rows: pl.DataFrame) -> pl.DataFrame:
        if clustered:
            rows = rows.with_columns(cluster=hash_values(rows["cluster"]))
        query = rows.lazy().with_columns(**keys).group_by(by).agg(**totals)
        return queries.collect(query.cast(dict.fromkeys(totals, pl.Float64)), rows.height)

    def identify(units: pl.DataFrame) -> pl.DataFrame:
        if clustered:
            # All the weight of a unit comes and goes together, as that of one row does.
            ids = mix(seed_array(seed), units["cluster"].to_numpy())
            return units.drop("cluster").with_columns(id=ids, square=pl.col("weight").pow(2))
        identity = hash_rows(units.select("identity" if identified else by[1:]))
        return units.with_columns(id=mix(seeds[units["group"].to_numpy()], identity))

    units = block.rows.map(merge)
    if not units.single:
        units = units.partitioned_by(by).map(lambda rows: rows.group_by(by).sum())
    weighting = block.weighting if block.weights else Weighting(("weight",))
    return replace(block, rows=units.map(identify).stored(), weighting=weighting)


def units_of(rows: pl.DataFrame) -> Units:
    """Make the rows of `as_units` ready to be drawn."""
    squares = rows["square"].to_numpy() if "square" in rows.columns else None
    return Units(rows["id"].to_numpy(), rows["weight"].to_numpy(), squares)
