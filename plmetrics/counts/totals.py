"""Sums over the rows of each group. They add up across chunks, so they need no sort."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.steps import Columns
from plmetrics.execution import queries
from plmetrics.execution.arrays import Floats, take
from plmetrics.metrics.definition import Row

ROW = Row(pl.col("label"), pl.col("score").cast(pl.Float64), pl.col("selected"))


def weighted(value: pl.Expr, weights: Sequence[str]) -> pl.Expr:
    """Multiply a row's value by the last of the weight columns, if there are any."""
    return value * pl.col(weights[-1]) if weights else value


def bin_of(score: pl.Expr, edges: pl.Series) -> pl.Expr:
    """The number of ascending edges that a score reaches."""
    return pl.lit(edges).search_sorted(score, side="right")


def equal_bins(score: pl.Expr, bins: int) -> pl.Expr:
    """The bin of a probability among equal bins, each of which includes its lower edge."""
    return bin_of(score, pl.Series(np.arange(1, bins) / bins))


def sum_by(
    block: Block,
    values: Mapping[str, pl.Expr],
    keys: Mapping[str, pl.Expr] | None = None,
    known: Columns | None = None,
) -> pl.DataFrame:
    """Sum values by `group` and more `keys`. They may use columns `known` for each group."""
    alone, keys = block.groups == 1, dict(keys or {})
    sums = [value.sum().cast(pl.Float64).alias(name) for name, value in values.items()]

    def add(chunk: pl.DataFrame) -> pl.DataFrame:
        for name, own in (known or {}).items():
            column = pl.lit(own[0]) if alone else pl.Series(take(own, chunk["group"].to_numpy()))
            chunk = chunk.with_columns(column.alias(name))
        query = chunk.lazy().with_columns(**keys)
        by = [*keys] if alone else ["group", *keys]
        query = query.group_by(by).agg(sums) if by else query.select(sums)
        return queries.collect(query.with_columns(group=0) if alone else query, chunk.height)

    total = queries.add_up(block.rows.each(add), ["group", *keys])
    assert total is not None
    return total


def by_group(sums: pl.DataFrame, groups: int) -> dict[str, Floats]:
    """Lay sums out in the order of the groups, with 0 for a group that has none."""
    group, out = sums["group"].to_numpy(), {}
    for column in sums.drop("group"):
        out[column.name] = np.zeros(groups)
        out[column.name][group] = column.to_numpy()
    return out


def sum_rows(
    block: Block, values: Mapping[str, pl.Expr], known: Columns | None = None
) -> dict[str, Floats]:
    """Sum values over the rows of each group."""
    return by_group(sum_by(block, values, known=known), block.groups)


def row_count() -> pl.Expr:
    """A value that is 1 on each row."""
    return ROW.label.is_not_null()
