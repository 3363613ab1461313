"""The standard error of an average over classes, from resamples that all classes share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from plmetrics.counts.blocks import Block
from plmetrics.execution.arrays import Floats
from plmetrics.inference import bootstrap
from plmetrics.inference.bootstrap import MODEL, summary
from plmetrics.inference.formulas import several
from plmetrics.inference.paired import BASELINE
from plmetrics.inference.settings import Confidence
from plmetrics.metrics import Metric
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.tables.averages.class_values import ClassValues, Error
from plmetrics.tables.columns import count_clusters


def errors_by_resampling(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[str, Error]:
    """The errors of one model, or of a model and its baseline, by the metric's name."""
    if not metrics:
        return {}
    units = models[0].column("positives").sum(axis=0)
    if confidence.clustered:
        units = np.minimum(units, count_clusters(block))
    errors = {}
    with np.errstate(all="ignore"):
        for metric, (model, *baseline) in _averages(block, models, metrics, confidence).items():
            se = summary.standard_error(model - sum(baseline))
            sum_se = summary.standard_error(model + sum(baseline))
            errors[metric.name] = Error(np.where(several(units), se, np.nan), units - 1, sum_se)
    return errors


def _averages(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[Metric, Floats]:
    """Each metric's average, by model, resample and group."""
    terms, sides = models[0].terms, (MODEL, BASELINE)[: len(models)]
    asked = [*metrics, PREVALENCE] if terms.average == "weighted" else metrics
    shape = (len(models), confidence.resamples, block.groups)
    totals = {metric: np.zeros(shape) for metric in metrics}
    weights = {metric: np.zeros(shape) for metric in metrics}
    same_draws = replace(confidence, identified=True)
    block_of = terms.blocks(block)
    for term in range(len(terms)):
        drawn = bootstrap.resample_together(block_of(term), sides, asked, same_draws)
        for side, metric in product(range(len(models)), metrics):
            values, weight = _resampled_term(models[side], term, metric, drawn[side])
            totals[metric][side] += weight * values
            weights[metric][side] += weight
    return {metric: totals[metric] / weights[metric] for metric in metrics}


def _resampled_term(
    model: ClassValues, term: int, metric: Metric, drawn: bootstrap.Replicates
) -> tuple[Floats, Floats]:
    """One class's resampled values, and how much each of them counts."""
    values = drawn[metric.name]
    if metric.is_count:  # It is resampled as a share of the total weight.
        values = values * (model.column("P") + model.column("N"))[term]
    # A class that a resample lacks keeps its value. Left out, it would move the average by its
    # distance from the other classes.
    values = np.where(np.isnan(values), np.nan_to_num(model.of_metric(metric).values[term]), values)
    weight = np.where(model.of_metric(metric).shares[term] > 0, 1.0, 0.0)
    if model.terms.average == "weighted":
        weight = weight * np.nan_to_num(drawn[PREVALENCE.name])
    return values, weight
