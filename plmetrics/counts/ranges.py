"""Partitioning rows into ordered ranges of keys or scores, at split points that a sample gives."""

import polars as pl

from plmetrics.counts.groups import number_groups, sort_groups
from plmetrics.execution.arrays import Ints
from plmetrics.execution.chunks import Chunks, compact, merged

# So many sampled rows stand for a task's rows, and so many for a range. The margin between the two
# is eight standard deviations of the sample.
_SAMPLED_PER_TASK, _SAMPLED_PER_RANGE = 500, 350
# A value that fills this share of a range gets one to itself.
_COMMON_SHARE = 0.2


def partition_by_range(
    rows: Chunks, names: list[str], sampled: Chunks | None = None
) -> list[Chunks]:
    """Partition rows into ascending ranges of some columns, of a chunk each.

    A value too common for that is a range alone, in as many chunks as it takes. `sampled` is a
    cheaper way to read only those columns.
    """
    split_points, alone = _split_points(sampled or rows, names)
    if split_points.is_empty():
        return [Chunks(rows.loaders[:1], rows.runner)]

    def route(chunk: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        """Part 2i has the rows up to split point i, and part 2i + 1 any that are alone at it."""
        points, values = _comparable(split_points, chunk[names])
        below = points.search_sorted(values, "left")
        part = 2 * below
        if alone.any():
            nearest = below.clip(upper_bound=len(points) - 1)
            part += (points.gather(nearest) == values) & alone.gather(nearest)
        return chunk, part.to_numpy()

    ranges = []
    for number, part in enumerate(rows.shuffle(route, 2 * split_points.height + 1)):
        if part.loaders:
            ranges.append(part if number % 2 else Chunks([merged(part.loaders)], rows.runner))
    return ranges


def _split_points(rows: Chunks, names: list[str]) -> tuple[pl.DataFrame, pl.Series]:
    """The values at which ranges end, and whether each is so common that it is a range alone."""
    stride = max(rows.runner.rows // _SAMPLED_PER_TASK, 1)
    per_range = max(rows.runner.rows * _SAMPLED_PER_RANGE // _SAMPLED_PER_TASK // stride, 1)

    def sample(chunk: pl.DataFrame) -> pl.DataFrame:
        return compact(chunk[names].sample(-(-chunk.height // stride), seed=0))

    counted = pl.concat(rows.compute(sample)).group_by(names).len("rows")
    counted = sort_groups(counted, names)
    common = counted["rows"] > _COMMON_SHARE * per_range
    fills_range = (counted["rows"].cum_sum() // per_range).diff() > 0
    splits = common | fills_range.fill_null(value=True)
    return counted[names].filter(splits), common.filter(splits)


def _comparable(split_points: pl.DataFrame, rows: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Both as one column of numbers, which compare with each other as the rows do."""
    if rows.columns == ["score"]:
        return split_points.to_series(), rows.to_series()
    both = pl.concat([split_points, rows])
    numbers, _ = number_groups(pl.DataFrame([_coarse(key, split_points[key.name]) for key in both]))
    return pl.Series(numbers[: split_points.height]), pl.Series(numbers[split_points.height :])


def _coarse(key: pl.Series, split_points: pl.Series) -> pl.Series:
    """Few values in place of many, which spares a sort: those between two split points merge."""
    if not (key.dtype == pl.String or key.dtype.is_integer()):
        return key
    points = split_points.drop_nulls().sort()
    places = points.search_sorted(key, "left") + points.search_sorted(key, "right")
    return places.alias(key.name).set(key.is_null(), None)
