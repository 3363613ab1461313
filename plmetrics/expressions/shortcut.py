"""Ranking metrics of two NumPy arrays, without the engine's fixed cost.

A scorer or a training callback is called many times on few rows, and then checking them in
Polars takes longer than ranking them. Plainly valid arrays go straight to the count table.
"""

import numpy as np
import polars as pl

from plmetrics.counts.counting import count_by_sorting
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import Array
from plmetrics.expressions.request import Request
from plmetrics.metrics.definition import StepTerm, terms_of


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
    if label.ndim != 1 or score.ndim != 1:
        return None
    is_positive, is_negative = label == 1, label == 0
    if not (is_positive | is_negative).all() or np.isnan(score).any():
        return None
    rows = pl.DataFrame([pl.Series("score", score), pl.Series("label", is_positive)])
    table = count_by_sorting(rows, 1, all_scores=False).accumulated()
    return {**table.totals, **table.reduce(terms_of(request.metrics, StepTerm))}
