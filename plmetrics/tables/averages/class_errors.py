"""Standard errors of an average over classes, or of the difference between two models' averages."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.inference.hashing import hash_rows
from plmetrics.inference.influence import has_influence
from plmetrics.inference.settings import Confidence
from plmetrics.inputs.rows import has_classes
from plmetrics.metrics import Metric
from plmetrics.tables.averages.class_influence import errors_by_influence
from plmetrics.tables.averages.class_resampling import errors_by_resampling
from plmetrics.tables.averages.class_values import ClassValues, Error


def standard_errors(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[str, Error]:
    """The errors of one model, or of a model and its baseline, by the metric's name."""
    resampled = confidence.resampled(metrics)
    if confidence.method != "bootstrap":
        # Every row of every class must be drawn, so even F1 is better served by its derivatives.
        resampled = [metric for metric in resampled if not has_influence(metric)]
    by_formula = [metric for metric in metrics if metric not in resampled]
    if not confidence.clustered:
        block = block.map(_identified)
    errors = errors_by_influence(block, models, by_formula, confidence)
    errors |= errors_by_resampling(block, models, resampled, confidence)
    return {m.name: _with_lone_rows(errors[m.name], models, m) for m in metrics}


def _identified(rows: pl.DataFrame) -> pl.DataFrame:
    """Give rows an `identity` that their order cannot change. Equal rows share theirs."""
    label_and_scores = [name for name in rows.columns if has_classes(name)]
    return rows.with_columns(identity=hash_rows(rows[label_and_scores]))


def _with_lone_rows(error: Error, models: Sequence[ClassValues], metric: Metric) -> Error:
    """Allow for the classes with one positive or one negative, whose spread no row can show."""
    model = models[0]
    if metric.kind != "ranking":
        return error._replace(se=np.where(model.rows > 1, error.se, np.nan))
    positives, shares = model.column("positives"), model.shares(metric)
    is_lone = np.minimum(positives, model.column("n") - positives) <= 1
    variance = error.se**2
    if len(models) == 2:
        # Between equal models, the square of a difference estimates its variance.
        difference = model.column(metric.name) - models[1].column(metric.name)
        variance += np.where(is_lone & (shares > 0), (shares * difference) ** 2, 0.0).sum(axis=0)
    has_spread = (~is_lone & (shares > 0)).any(axis=0)
    return error._replace(se=np.where(has_spread, np.sqrt(variance), np.nan))
