"""`fairness_gaps`: how far apart the groups of an audit are."""

from functools import cache
from typing import TypeVar

import polars as pl

from plmetrics.errors import InputError, check_count
from plmetrics.execution.queries import lazily
from plmetrics.inputs.values import column
from plmetrics.tables.running import Table

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_RATES = ("selection_rate", "recall", "fpr", "precision", "roc_auc")
_SEGMENTS = "_plmetrics_segments"


def noting_segments(table: Table, by: list[str]) -> Table:
    """Note on a result which of its keys are `by` keys, since its schema cannot say."""
    vars(table)[_SEGMENTS] = by
    return table


def fairness_gaps(table: Frame, min_size: int = 30) -> Frame:
    """Summarise `fairness`'s table as the spread of each rate across the groups of a slice.

    A group with fewer than `min_size` rows is left out of every gap, and a group whose rate is
    undefined is left out of that rate's gap; `groups_excluded` counts both. A gap is null with
    fewer than two groups left, or when the table lacks its metric.

    The LazyFrame that `fairness` returns gives a LazyFrame whose schema is known at once. With
    any other, asking for the schema reads the table, to tell its `by` keys from the others.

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
    framed = isinstance(table, pl.DataFrame | pl.LazyFrame)
    names: list[str] = table.collect_schema().names() if framed else []
    if not {"slice", "model", "n"} <= {*names} or not {*_RATES} & {*names}:
        raise InputError(
            "`table` needs the columns 'slice', 'model', 'n' and at least one of "
            f"{', '.join(_RATES)}. Pass the result of `plm.fairness`."
        )
    noted: list[str] | None = vars(table).get(_SEGMENTS)
    if noted is not None and set(noted) <= set(names):
        return _gaps(table, noted, min_size)
    if isinstance(table, pl.DataFrame):
        return _gaps(table, split_keys(table)[0], min_size)
    gaps = cache(lambda: fairness_gaps(table.collect(), min_size))
    return lazily(lambda: [gaps()], lambda: gaps().schema)


def split_keys(table: pl.DataFrame) -> tuple[list[str], list[str]]:
    """The `by` keys of a result table, and the keys that its slices name."""
    keys = [name for name in table.columns[: table.columns.index("model")] if name != "slice"]
    slices = table["slice"].unique().to_list() if "slice" in table.columns else []

    def sliced(key: str) -> bool:
        # A key of a slice that was filtered out of the table is left all null.
        unused = bool(slices) and table[key].null_count() == table.height
        return unused or any(f",{key}," in f",{name}," for name in slices)

    return [key for key in keys if not sliced(key)], [key for key in keys if sliced(key)]


def _gaps(table: Frame, by: list[str], min_size: int) -> Frame:
    present = [name for name in _RATES if name in table.collect_schema()]
    large = pl.col("n") >= min_size

    def spread(name: str) -> tuple[pl.Expr, pl.Expr]:
        if name not in present:
            return pl.lit(None, pl.Float64), pl.lit(None, pl.Float64)
        rate = pl.col(name).filter(large)
        measurable = rate.count() >= 2
        ratio = pl.when(measurable & (rate.max() > 0)).then(rate.min() / rate.max())
        return pl.when(measurable).then(rate.max() - rate.min()), ratio

    def worse(first: pl.Expr, second: pl.Expr, *, larger: bool) -> pl.Expr:
        both = first.is_not_null() & second.is_not_null()
        return pl.when(both).then(
            (pl.max_horizontal if larger else pl.min_horizontal)(first, second)
        )

    recall, fpr = spread("recall"), spread("fpr")
    measures = {
        "demographic_parity": spread("selection_rate"),
        "equal_opportunity": recall,
        "equalized_odds": (
            worse(recall[0], fpr[0], larger=True),
            worse(recall[1], fpr[1], larger=False),
        ),
        "predictive_parity": spread("precision"),
    }
    columns: dict[str, pl.Expr] = {}
    for name, (difference, ratio) in measures.items():
        columns |= {f"{name}_difference": difference, f"{name}_ratio": ratio}
    excluded = pl.any_horizontal(~large, *(pl.col(name).is_null() for name in present))
    columns |= {
        "roc_auc_range": spread("roc_auc")[0],
        "groups": pl.len().cast(pl.Int64),
        "groups_excluded": excluded.sum().cast(pl.Int64),
    }
    if clashes := [name for name in by if name in columns]:
        raise InputError(f"The key {clashes[0]!r} has the name of a result column. Rename it.")
    return table.group_by("slice", *map(column, by), "model", maintain_order=True).agg(**columns)
