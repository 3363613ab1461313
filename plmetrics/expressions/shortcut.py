"""Ranking metrics of two small NumPy arrays, without the engine's fixed cost.

A scorer or a training callback is called many times on few rows, and then checking and packing
them takes longer than ranking them. This fills the count table as the native plan does: it sorts
each class, and looks the positives up among the negatives.
"""

import numpy as np
import polars as pl

from plmetrics.counts.table import Columns, CountTable
from plmetrics.execution.arrays import Array
from plmetrics.expressions.request import Request
from plmetrics.metrics.definition import StepTerm, terms_of

# From about here, the engine's sort on all cores is faster.
_MOST_ROWS = 1_000_000


def ranking_sums(
    request: Request, label: Array | pl.Series, score: Array | pl.Series
) -> Columns | None:
    """The metrics' terms, or None unless the request is plain and the values are valid."""
    is_plain = (
        all(metric.kind == "ranking" for metric in request.metrics)
        and request.shape != "curve"
        and request.weight is None
        and request.pos_label in (None, 1)
        and request.lower_is_positive in (None, False)
        and not request.native
    )
    if not is_plain or isinstance(label, pl.Series) or isinstance(score, pl.Series):
        return None
    if score.shape[1:] == (2,):
        score = score[:, 1]  # As from `predict_proba`.
    if label.ndim != 1 or score.ndim != 1 or len(score) > _MOST_ROWS:
        return None
    is_positive, is_negative = label == 1, label == 0
    if not (is_positive | is_negative).all() or np.isnan(score).any():
        return None
    table = _count_table(np.compress(is_positive, score), np.compress(is_negative, score))
    return {**table.totals, **table.reduce(terms_of(request.metrics, StepTerm))}


def _count_table(positives: Array, negatives: Array) -> CountTable:
    """The count table of one group. Each class's scores are sorted in place, ascending."""
    positives.sort()
    negatives.sort()
    starts_a_tie = np.ones(len(positives), np.bool_)
    np.not_equal(positives[1:], positives[:-1], out=starts_a_tie[1:])
    positives_below = np.flatnonzero(starts_a_tie)
    steps = positives[positives_below]

    negatives_below = np.searchsorted(negatives, steps)
    tied_negatives = np.zeros(len(steps))
    if len(negatives):
        # Few steps have any, so only those are looked up again.
        tied = np.flatnonzero(negatives.take(negatives_below, mode="clip") == steps)
        tied_negatives[tied] = (
            np.searchsorted(negatives, steps[tied], "right") - negatives_below[tied]
        )

    def descending(by_step: Array) -> Array:
        """From the highest score down, and with a 0 for the closing step, which is below all."""
        return np.append(by_step[::-1], 0.0)

    tp, fp = (
        len(positives) - descending(positives_below),
        len(negatives) - descending(negatives_below),
    )
    columns = {"tp": tp, "fp": fp, "pos": np.diff(tp, prepend=0), "neg": descending(tied_negatives)}
    return CountTable(
        columns, np.zeros(1, np.intp), integral=True, totals={"P": tp[-1:], "N": fp[-1:]}
    )
