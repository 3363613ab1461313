"""Standard errors of an average over classes, or of the difference between two models' averages."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.inference.hashing import hash_values, mix
from plmetrics.inference.influence import has_influence
from plmetrics.inference.settings import Confidence
from plmetrics.inputs.classes import element
from plmetrics.inputs.rows import MODEL_COLUMNS
from plmetrics.inputs.values import Rules
from plmetrics.metrics import Metric
from plmetrics.tables.averages.class_influence import errors_by_influence
from plmetrics.tables.averages.class_resampling import errors_by_resampling
from plmetrics.tables.averages.class_values import ClassValues, Error


def standard_errors(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[str, Error]:
    """The errors of one model, or of a model and its baseline, by the metric's name.

    The rows must have a `cluster`, or else be `identified`.
    """
    resampled = confidence.resampled(metrics)
    if confidence.method != "bootstrap":
        # Every row of every class must be drawn, so even F1 is better served by its derivatives.
        resampled = [metric for metric in resampled if not has_influence(metric)]
    by_formula = [metric for metric in metrics if metric not in resampled]
    errors = errors_by_influence(block, models, by_formula, confidence)
    errors |= errors_by_resampling(block, models, resampled, confidence)
    return {m.name: _with_lone_rows(errors[m.name], models, m) for m in metrics}


def identified(rows: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """Give rows an `identity` that their order cannot change. Equal rows share theirs."""
    assert rules.classes is not None
    # What else a row has follows from its scores, unless its threshold is that of its segment.
    kinds = MODEL_COLUMNS if rules.threshold_tables else ("score",)
    names = [name for name in sorted(rows.columns) if name.endswith(("label", *kinds))]
    identity = np.zeros(rows.height, np.uint64)
    for name, position in product(names, range(len(rules.classes))):
        identity = mix(identity, hash_values(element(rows[name], position)))
    return rows.with_columns(identity=identity)


def _with_lone_rows(error: Error, models: Sequence[ClassValues], metric: Metric) -> Error:
    """Allow for the classes with one positive or one negative, whose spread no row can show."""
    model = models[0]
    if metric.kind == "probability":
        return error._replace(se=np.where(model.rows > 1, error.se, np.nan))
    positives, shares = model.column("positives"), model.of_metric(metric).shares
    is_lone = np.minimum(positives, model.column("n") - positives) <= 1
    variance = error.se**2
    if len(models) == 2:
        # Between equal models, the square of a difference estimates its variance.
        difference = model.of_metric(metric).values - models[1].of_metric(metric).values
        variance += np.where(is_lone & (shares > 0), (shares * difference) ** 2, 0.0).sum(axis=0)
    if metric.kind == "ranking":
        has_spread = (~is_lone & (shares > 0)).any(axis=0)
    else:
        has_spread = model.rows > 1
    return error._replace(se=np.where(has_spread, np.sqrt(variance), np.nan))
