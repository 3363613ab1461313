"""Merging rows into the units that are resampled."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.totals import weighted
from plmetrics.execution import queries
from plmetrics.execution.arrays import Keys
from plmetrics.inference.bootstrap.draws import Units, mix
from plmetrics.inputs.values import Weighting


def as_units(
    block: Block, keys: Mapping[str, pl.Expr], sums: Mapping[str, pl.Expr], salt: Keys
) -> Block:
    """Merge the rows of a group that share a label and `keys`, and give each unit an `id`."""
    weighting = block.weighting if block.weights else Weighting(("weight",))
    values = {name: pl.col(name).sum() for name in block.weights} or {"weight": pl.len()}
    values |= {name: weighted(own, block.weights[:1]).sum() for name, own in sums.items()}
    by = ["group", "label", *keys]

    def merge(chunk: pl.DataFrame) -> pl.DataFrame:
        totals = (own.cast(pl.Float64).alias(name) for name, own in values.items())
        query = chunk.lazy().with_columns(**keys).group_by(by).agg(totals)
        return queries.collect(query, chunk.height)

    def identify(units: pl.DataFrame) -> pl.DataFrame:
        bits = ((units[name].cast(pl.Float64).to_numpy() + 0.0).view(np.uint64) for name in by[1:])
        return units.with_columns(id=mix(salt[units["group"].to_numpy()], *bits))

    units = block.rows.map(merge)
    if not units.single:
        units = units.partitioned_by(by).map(lambda chunk: chunk.group_by(by).sum())
    return replace(block, rows=units.map(identify).stored(), weighting=weighting)


def units_of(rows: pl.DataFrame) -> Units:
    """Make the rows of `as_units` ready to be resampled."""
    squares = rows["square"].to_numpy() if "square" in rows.columns else None
    return Units(rows["id"].to_numpy(), rows["weight"].to_numpy(), squares)
