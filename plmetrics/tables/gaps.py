"""`fairness_gaps`: how far apart the groups of an audit are."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, TypeVar

import polars as pl

from plmetrics.errors import InputError, check_count, unknown
from plmetrics.execution.lazy import lazily
from plmetrics.inputs.values import column
from plmetrics.metrics import find_definition
from plmetrics.tables.gap_keys import segment_keys

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_METRICS = ("selection_rate", "recall", "fpr", "precision", "roc_auc")


class _Gap(NamedTuple):
    """The highest value minus the lowest, and the lowest over the highest."""

    difference: pl.Expr
    ratio: pl.Expr


def fairness_gaps(
    table: Frame, min_size: int = 30, *, by: str | Iterable[str] | None = None
) -> Frame:
    """Summarise `fairness`'s table as the spread of each rate across the groups of a slice.

    A group whose `n` is below `min_size` is left out of every gap, and a group whose rate is
    undefined is left out of that rate's gap; `groups_excluded` counts both. A gap is null with
    fewer than two groups left, or when the table lacks its metric.

    Args:
        table: The result of `fairness`, or some of its rows and columns.
        min_size: The smallest group that counts.
        by: The audit's `by` keys, or `[]` for none. By default the table's rows show them, and so
            asking for the schema of lazy gaps runs the audit.

    Examples:
        >>> df = pl.DataFrame(
        ...     {"y": [1, 0, 1, 0], "p": [0.9, 0.6, 0.7, 0.2], "sex": ["M", "M", "F", "F"]}
        ... )
        >>> table = plm.fairness(df, label="y", scores="p", sensitive="sex", threshold=0.5)
        >>> gaps = plm.fairness_gaps(table, min_size=1)
        >>> gaps.select("demographic_parity_ratio", "equalized_odds_difference").row(0)
        (0.5, 1.0)
    """
    check_count("min_size", min_size, 0)
    is_frame = isinstance(table, pl.DataFrame | pl.LazyFrame)
    names: list[str] = table.collect_schema().names() if is_frame else []
    if not {"slice", "model", "n"} <= set(names) or not (metrics := gap_metrics(names)):
        raise InputError(
            "`table` needs the columns 'slice', 'model', 'n' and, after 'model', at least one of "
            f"{', '.join(_METRICS)}. Pass the result of `plm.fairness`."
        )
    if by is not None:
        return _gaps(table, _checked_keys(by, names), metrics, min_size)
    if isinstance(table, pl.DataFrame):
        return _gaps(table, segment_keys(table, list(metrics.values())), metrics, min_size)
    gaps = cache(lambda: fairness_gaps(table.collect(), min_size))

    def schema() -> pl.Schema:
        try:
            return gaps().schema
        except InputError:
            # Polars would wrap an error in a schema. This one comes again, as it is, with the rows.
            keys = _checked_keys(names[: names.index("model")], names)
            return _gaps(table, keys, metrics, min_size).collect_schema()

    return lazily(lambda: [gaps()], schema)


def gap_metrics(columns: list[str]) -> dict[str, str]:
    """For each metric that has a gap and is in a table, its column, which may be an alias."""
    found: dict[str, str] = {}
    for name in columns[columns.index("model") :]:
        definition = find_definition(name)
        if definition is not None and definition.name in _METRICS:
            found.setdefault(definition.name, name)
    return found


def _checked_keys(by: str | Iterable[str], columns: list[str]) -> list[str]:
    keys = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    for key in keys:
        if not isinstance(key, str) or key not in columns:
            raise unknown("column for `by` called", str(key), columns)
    return [key for key in dict.fromkeys(keys) if key not in ("slice", "model")]


def _gaps(table: Frame, by: list[str], metrics: dict[str, str], min_size: int) -> Frame:
    is_large = pl.col("n") >= min_size

    def gap_of(metric: str) -> _Gap:
        if metric not in metrics:
            return _Gap(pl.lit(None, pl.Float64), pl.lit(None, pl.Float64))
        rates = pl.col(metrics[metric]).filter(is_large)
        measurable = rates.count() >= 2
        return _Gap(
            difference=pl.when(measurable).then(rates.max() - rates.min()),
            ratio=pl.when(measurable & (rates.max() > 0)).then(rates.min() / rates.max()),
        )

    gaps = {
        "demographic_parity": gap_of("selection_rate"),
        "equal_opportunity": gap_of("recall"),
        "equalized_odds": _wider(gap_of("recall"), gap_of("fpr")),
        "predictive_parity": gap_of("precision"),
    }
    columns: dict[str, pl.Expr] = {}
    for name, gap in gaps.items():
        columns |= {f"{name}_difference": gap.difference, f"{name}_ratio": gap.ratio}
    excluded = pl.any_horizontal(~is_large, *(pl.col(name).is_null() for name in metrics.values()))
    columns |= {
        "roc_auc_range": gap_of("roc_auc").difference,
        "groups": pl.len().cast(pl.Int64),
        "groups_excluded": excluded.sum().cast(pl.Int64),
    }
    if clashes := [name for name in by if name in columns]:
        raise InputError(f"The key {clashes[0]!r} has the name of a result column. Rename it.")
    return table.group_by("slice", *map(column, by), "model", maintain_order=True).agg(**columns)


def _wider(first: _Gap, second: _Gap) -> _Gap:
    """The wider of two gaps, which is unknown if either is."""
    has_differences = first.difference.is_not_null() & second.difference.is_not_null()
    has_ratios = first.ratio.is_not_null() & second.ratio.is_not_null()
    return _Gap(
        pl.when(has_differences).then(pl.max_horizontal(first.difference, second.difference)),
        pl.when(has_ratios).then(pl.min_horizontal(first.ratio, second.ratio)),
    )
