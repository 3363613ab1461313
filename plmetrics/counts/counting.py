"""Filling the count table by sorting rows that are in memory."""

import numpy as np
import polars as pl

from plmetrics.counts.cells import sum_by_flags
from plmetrics.counts.groups import common_values, number_column
from plmetrics.counts.steps import StepRows, find_steps
from plmetrics.counts.table import SLOTS, SQUARED, CountTable
from plmetrics.execution.arrays import SPAN, Floats, Ints, filled, take

# The weight columns that rows may have, and the suffix of the slots that sum each.
_SUFFIXES = {"weight": "", "square": SQUARED}
# Counting equal scores beats sorting them once each stands for about this many rows of its group.
_HEAVY_TIE = 8


def count_by_sorting(rows: pl.DataFrame, groups: int, *, all_scores: bool) -> CountTable:
    """Build the count table of some rows. With `all_scores`, steps also have their `threshold`."""
    integral = "weight" not in rows.columns
    if rows.height >= 4 * SPAN:
        scores = common_values(rows["score"])
        if scores is not None and _HEAVY_TIE * groups * len(scores) <= rows.height:
            rows = collapse(rows, groups)
    keep_row_index = all_scores or "weight" in rows.columns
    steps = find_steps(rows, groups, all_scores=all_scores, keep_row_index=keep_row_index)
    return weigh(rows, steps, integral=integral, all_scores=all_scores)


def weigh(rows: pl.DataFrame, steps: StepRows, *, integral: bool, all_scores: bool) -> CountTable:
    """Fill the steps with the rows' `weight` and `square` where they have those, else counts."""
    columns: dict[str, Floats] = {}
    for name, suffix in _SUFFIXES.items():
        if name in rows.columns:
            sums = steps.sum_by_slot(take(rows[name].to_numpy(), steps.row_index))
            columns |= {slot + suffix: values for slot, values in sums.items()}
    if not columns:
        columns = dict(zip(SLOTS, map(_as_floats, steps.counts), strict=True))
    if all_scores:
        columns["threshold"] = _thresholds(rows["score"].cast(pl.Float64).to_numpy(), steps)
    return CountTable(columns, steps.starts, integral)


def _as_floats(counts: Ints) -> Floats:
    # Zeros that are never written take no memory, and most tables have no tied negatives.
    if not counts.any():
        return np.zeros(len(counts))
    return filled(len(counts), np.float64, counts.__getitem__)


def _thresholds(scores: Floats, steps: StepRows) -> Floats:
    """The score of the last row of each step."""
    if not len(scores):
        return np.zeros(len(steps.ends))

    def in_span(span: slice) -> Floats:
        # Adding 0 turns -0.0, which ties with 0.0, into it.
        thresholds: Floats = scores.take(steps.row_index.take(steps.ends[span] - 1)) + 0.0
        return thresholds

    return filled(len(steps.ends), np.float64, in_span)


def collapse(rows: pl.DataFrame, groups: int) -> pl.DataFrame:
    """Merge the rows that share a group, a score and a label into one weighted row."""
    score_number, scores = number_column(rows["score"], ordered=False)
    if groups * len(scores) > max(rows.height, SPAN):
        return rows
    group = rows["group"].to_numpy() if groups > 1 else None

    def pair_number(span: slice) -> Ints:
        if group is None:
            return score_number[span]
        number: Ints = group[span] * np.uint32(len(scores)) + score_number[span]
        return number

    weights = [name for name in _SUFFIXES if name in rows.columns]
    by_label = sum_by_flags(rows, pair_number, groups * len(scores), ["label"], weights)
    counts, *sums = by_label.reshape(1 + len(weights), -1)
    used = np.flatnonzero(counts)
    pair, label = np.divmod(used, 2)
    totals = dict(zip(weights, sums, strict=True)) or {"weight": counts}
    return pl.DataFrame(
        {
            "group": pair // len(scores),
            "score": scores.gather(pair % len(scores)),
            "label": label == 1,
            **{name: total[used] for name, total in totals.items()},
        }
    )
