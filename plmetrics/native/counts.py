"""The count table as a Polars plan.

Each class's scores are sorted, the most positive first. A threshold's place among a class's scores
is then the number of its rows at or above that threshold: `tp` for the positives, and `fp` for the
negatives. With weights, that place picks a running sum of the weights.
"""

from typing import Literal

import polars as pl

from plmetrics.metrics.ranking import FP, TP
from plmetrics.native.rows import Scored
from plmetrics.native.stages import Stage

POSITIVES, NEGATIVES = pl.col("positives"), pl.col("negatives")


def count_table(rows: Scored) -> list[Stage]:
    """A step for each score that a positive has, with `pos`, `neg`, `tp`, `fp`, `P` and `N`."""
    steps = distinct(POSITIVES)
    counts = {
        "tp": weight_down_to(steps, rows, "positives"),
        "fp": weight_down_to(steps, rows, "negatives"),
        "fp_above": weight_down_to(steps, rows, "negatives", side="left"),
    }
    return [
        sorted_classes(rows),
        Stage(counts, class_totals(rows)),
        Stage({"pos": TP - TP.shift(fill_value=0), "neg": FP - pl.col("fp_above")}),
    ]


def sorted_classes(rows: Scored) -> Stage:
    """The scores of the `positives` and of the `negatives` in order, with any running weights."""
    columns = {}
    for name, is_in_class in (("positives", rows.row.label), ("negatives", ~rows.row.label)):
        if rows.weight is not None:
            is_in_class &= rows.weight > 0
        scores = rows.score.filter(is_in_class)
        columns[name] = scores.sort(descending=rows.descending)
        if rows.weight is not None:
            weights = rows.weight.filter(is_in_class).sort_by(scores, descending=rows.descending)
            # Entry i is the weight of the first i rows.
            columns[f"{name}_weight"] = preceded_by(0.0, weights).cum_sum()
    return Stage(columns)


def weight_down_to(
    thresholds: pl.Expr, rows: Scored, name: str, side: Literal["left", "right"] = "right"
) -> pl.Expr:
    """The weight of a sorted class above each threshold, and on the `right` side also at it."""
    place = pl.col(name).search_sorted(thresholds, side, descending=rows.descending)
    return place.cast(pl.Float64) if rows.weight is None else pl.col(f"{name}_weight").gather(place)


def class_totals(rows: Scored) -> dict[str, pl.Expr]:
    """The total weights `P` and `N` of the sorted classes."""
    if rows.weight is None:
        return {"P": POSITIVES.len().cast(pl.Float64), "N": NEGATIVES.len().cast(pl.Float64)}
    return {"P": pl.col("positives_weight").last(), "N": pl.col("negatives_weight").last()}


def preceded_by(first: float | pl.Expr, column: pl.Expr) -> pl.Expr:
    """A column with one more value at its start."""
    return column.extend_constant(None, 1).shift(fill_value=first)


def distinct(ordered: pl.Expr) -> pl.Expr:
    """The first of each run of equal values."""
    return ordered.filter(ordered.ne_missing(ordered.shift()))
