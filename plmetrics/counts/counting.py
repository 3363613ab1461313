"""Filling the count table from rows that are in memory."""

import numpy as np
import polars as pl

from plmetrics.counts.cells import sum_by_flags
from plmetrics.counts.groups import common_values, number_column
from plmetrics.counts.steps import StepRows, find_steps
from plmetrics.counts.table import SLOTS, SQUARED, CountTable
from plmetrics.execution.arrays import (
    SPAN,
    Floats,
    Ints,
    filled,
    take,
)


def weigh(rows: pl.DataFrame, cuts: StepRows, *, integral: bool, all_scores: bool) -> CountTable:
    """Fill the steps with the rows' `weight` and `square` where they have those, else counts."""
    columns: dict[str, Floats] = {}
    for name, suffix in (("weight", ""), ("square", SQUARED)):
        if name in rows.columns:
            sums = cuts.sum_by_slot(take(rows[name].to_numpy(), cuts.row_index))
            columns |= {slot + suffix: values for slot, values in sums.items()}
    if not columns:
        columns = {
            slot: filled(len(n), np.float64, n.__getitem__)
            for slot, n in zip(SLOTS, cuts.counts, strict=True)
        }
    if all_scores:
        scores = rows["score"].cast(pl.Float64).to_numpy()
        columns["threshold"] = filled(
            len(cuts.ends),
            np.float64,
            lambda span: (
                scores.take(cuts.row_index.take(cuts.ends[span] - 1)) + 0.0 if len(scores) else 0.0
            ),
        )
    return CountTable(columns, cuts.starts, integral)


def count_by_sorting(rows: pl.DataFrame, groups: int, *, all_scores: bool) -> CountTable:
    """Build the count table of some rows. With `all_scores`, steps also have their `threshold`."""
    integral = "weight" not in rows.columns
    if rows.height >= 4 * SPAN and (common := common_values(rows["score"])) is not None:
        if worth_collapsing(rows.height, groups, len(common)):
            rows = collapse(rows, groups)
        elif not all_scores and rows["score"].dtype == pl.Float64:
            # Ranks fit a sort key whole, which spares telling each tie from a near miss.
            rows = rows.with_columns(score=number_column(rows["score"])[0])
    cuts = find_steps(
        rows, groups, all_scores=all_scores, keep_row_index=all_scores or "weight" in rows.columns
    )
    return weigh(rows, cuts, integral=integral, all_scores=all_scores)


def worth_collapsing(rows: int, groups: int, scores: int) -> bool:
    """Whether so few distinct scores are counted faster than their rows are ranked."""
    return 8 * groups * scores <= rows


def collapse(rows: pl.DataFrame, groups: int) -> pl.DataFrame:
    """Merge the rows that share a group, a score and a label into one weighted row."""
    place, scores = number_column(rows["score"], ordered=False)
    if groups * len(scores) > max(rows.height, SPAN):
        return rows
    outer, names = rows["group"].to_numpy(), [n for n in ("weight", "square") if n in rows.columns]

    def cell(span: slice) -> Ints:
        return place[span] if groups == 1 else outer[span] * np.uint32(len(scores)) + place[span]

    tallied = sum_by_flags(rows, cell, groups * len(scores), ["label"], names)
    counts, *sums = tallied.reshape(1 + len(names), -1)
    used = np.flatnonzero(counts)
    group, score = np.divmod(used >> 1, len(scores))
    weights = {
        name: own[used] for name, own in zip(names or ["weight"], sums or [counts], strict=True)
    }
    return pl.DataFrame(
        {"group": group, "score": scores.gather(score), "label": used & 1 == 1, **weights}
    )
