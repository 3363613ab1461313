"""Dealing rows into ordered ranges of keys or scores, between fences that a sample gives."""

import polars as pl

from plmetrics.counts.groups import number_groups, sort_groups
from plmetrics.execution.arrays import Ints
from plmetrics.execution.chunks import Chunks, Loader, merged


def _sample(rows: Chunks, names: list[str]) -> tuple[pl.DataFrame, int]:
    """A sorted sample of some columns, and how many of its rows stand for most of a chunk."""
    every = max(rows.runner.rows // 500, 1)
    samples = rows.compute(lambda chunk: chunk[names].sample(-(-chunk.height // every), seed=0))
    return sort_groups(pl.concat(samples), names), max(int(0.7 * rows.runner.rows / every), 1)


def key_ranges(rows: Chunks, keys: list[str], keep: pl.Expr, key_rows: Chunks) -> list[Chunks]:
    """Split a table whose segments are too many to list into ascending ranges of keys."""
    sample, per_range = _sample(key_rows, keys)
    fences = sample.gather_every(per_range)[1:]

    def coarse(column: pl.Series) -> pl.Series:
        """Few values in place of many, in the same order with respect to the fences."""
        if not (column.dtype == pl.String or column.dtype.is_integer()):
            return column
        known = fences[column.name].drop_nulls().sort()
        places = known.search_sorted(column, "left") + known.search_sorted(column, "right")
        return places.alias(column.name).set(column.is_null(), None)

    def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        numbers, _ = number_groups(pl.DataFrame([*map(coarse, pl.concat([fences, chunk[keys]]))]))
        part = numbers[: fences.height].searchsorted(numbers[fences.height :], side="right")
        return chunk.select(keep, *keys), part

    return [part for part in rows.shuffle(route, fences.height + 1) if part.loaders]


def score_ranges(rows: Chunks) -> list[list[Loader]]:
    """Deal one group's rows into descending ranges of score, of a chunk each.

    A score too common for that is a range alone, in as many chunks as it takes.
    """
    sample, per_range = _sample(rows, ["score"])
    if sample.is_empty():
        return [list(rows.loaders[:1])]
    runs = sample["score"].rle().struct.unnest()
    common = runs["len"] > per_range // 5
    fenced = common | ((runs["len"].cum_sum() // per_range).diff() > 0).fill_null(value=True)
    fences, alone = runs["value"].filter(fenced), common.filter(fenced).to_numpy()

    def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        part = 2 * fences.search_sorted(chunk["score"], "left")
        if alone.any():
            nearest = (part // 2).clip(upper_bound=len(fences) - 1)
            part += (fences.gather(nearest) == chunk["score"]) & pl.Series(alone).gather(nearest)
        return chunk, part.to_numpy()

    parts = enumerate(rows.shuffle(route, 2 * len(fences) + 1))
    ranges = [[*p.loaders] if i % 2 else [merged(p.loaders)] for i, p in parts if p.loaders]
    return ranges[::-1]
