"""Standard errors of an average over classes, or of the difference between two models' averages.

A row is in every class, so its influence on the average is the sum of its influence values on the
classes, times their shares. Where a metric has no influence values, the rows are resampled with the
same draws for every class. Either way only one class is held at a time.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import measure, values_of
from plmetrics.counts.totals import ROW, sum_rows
from plmetrics.execution import interrupts, queries
from plmetrics.execution.arrays import Floats
from plmetrics.execution.chunks import Chunks
from plmetrics.inference import bootstrap
from plmetrics.inference.bootstrap import MODEL, summary
from plmetrics.inference.clusters import sum_by_cluster
from plmetrics.inference.formulas import several
from plmetrics.inference.hashing import hash_rows
from plmetrics.inference.influence import has_influence, influence_values, interval_terms, per_group
from plmetrics.inference.paired import BASELINE
from plmetrics.inference.settings import Confidence
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import moments, unbiased
from plmetrics.inputs.rows import MODEL_COLUMNS, has_classes
from plmetrics.inputs.values import Weighting
from plmetrics.metrics import Metric
from plmetrics.metrics.threshold import PREVALENCE
from plmetrics.tables.averages.base import count_clusters
from plmetrics.tables.averages.class_values import ClassValues

_SIDES = (MODEL, BASELINE)
_SWAPPED = {name: f"baseline_{name}" for name in MODEL_COLUMNS}
_SWAPPED |= {baseline: name for name, baseline in _SWAPPED.items()}
_UNIT = ["group", "cluster"]


class Error(NamedTuple):
    """For each group, the error of one model's average or of the difference between two."""

    se: Floats
    freedom: Floats
    sum_se: Floats  # Of the sum of the two, which a metric with an ideal value needs.


def standard_errors(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[str, Error]:
    """The errors of one model, or of a model and its baseline, by the metric's name."""
    resampled = [m for m in confidence.resampled(metrics) if not has_influence(m)]
    if confidence.method == "bootstrap":
        resampled = confidence.resampled(metrics)
    if not confidence.clustered:
        block = block.map(_identified)
    errors = _by_influence(block, models, [m for m in metrics if m not in resampled], confidence)
    errors |= _by_resampling(block, models, resampled, confidence)
    return {m.name: _with_lone_rows(errors[m.name], models, m) for m in metrics}


def _identified(rows: pl.DataFrame) -> pl.DataFrame:
    """Give rows an `identity` that their order cannot change. Equal rows share theirs."""
    return rows.with_columns(identity=hash_rows(rows.select(filter(has_classes, rows.columns))))


def _with_lone_rows(error: Error, models: Sequence[ClassValues], metric: Metric) -> Error:
    """Allow for the classes with one positive or one negative, whose spread no row can show."""
    model = models[0]
    positives, rows = model.column("positives"), model.column("n")
    is_lone = np.minimum(positives, rows - positives) <= 1
    if metric.kind != "ranking":
        is_lone = rows <= model.terms.classes / len(model.terms)
    shares = model.shares(metric)
    variance = error.se**2
    if len(models) == 2:
        # Between equal models, the square of a difference estimates its variance.
        difference = model.column(metric.name) - models[1].column(metric.name)
        variance += np.where(is_lone & (shares > 0), (shares * difference) ** 2, 0.0).sum(axis=0)
    has_spread = (~is_lone & (shares > 0)).any(axis=0)
    return error._replace(se=np.where(has_spread, np.sqrt(variance), np.nan))


def _by_influence(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[str, Error]:
    if not metrics:
        return {}
    terms, held = models[0].terms, []
    for term in range(len(terms)):
        interrupts.check()
        held.append(_unit_totals(terms.block(block, term), models, term, metrics, confidence))
        if all(totals.single for totals in held):
            held = [_added(held)]
    units = replace(block, rows=_added(held), weighting=Weighting(("weight",), frequency=True))

    # A unit is a cluster, or else as many equal rows as its weights are worth (Kish 1965).
    copies = pl.lit(1.0) if confidence.clustered else pl.col("mass").pow(2) / pl.col("mass squared")
    if not confidence.clustered:
        copies = (copies / terms.classes).fill_nan(0.0)
    units = units.map(lambda rows: rows.with_columns(weight=copies).filter(pl.col("weight") > 0))

    effects = {}
    for metric in metrics:
        model, *baseline = (pl.col(f"{side}:{metric.name}") for side in range(len(models)))
        effects[f"difference:{metric.name}"] = (model - sum(baseline)) / pl.col("weight")
        effects[f"sum:{metric.name}"] = (model + sum(baseline)) / pl.col("weight")
    powers = moments(units, effects)
    count = sum_rows(units, {"units": pl.col("weight")})["units"]

    def error(name: str) -> Error:
        difference, summed = powers[f"difference:{name}"], powers[f"sum:{name}"]
        variances = np.array([difference.second, summed.second])
        if confidence.clustered:
            variances = np.where(several(count), unbiased(variances, count), np.nan)
        se, sum_se = np.sqrt(variances)
        return Error(se, np.minimum(difference.freedom, count - 1), sum_se)

    with np.errstate(all="ignore"):
        return {metric.name: error(metric.name) for metric in metrics}


def _unit_totals(
    block: Block,
    models: Sequence[ClassValues],
    term: int,
    metrics: list[Metric],
    confidence: Confidence,
) -> Chunks:
    """Sum, for each cluster or identity, the influence on the averages through one term."""
    effects = {}
    needs_rows = any(metric.kind == "ranking" for metric in metrics)
    for side, model in enumerate(models):
        measured = measure(block, metrics, interval_terms(metrics), keep_row_index=needs_rows)
        block, influence = influence_values(
            measured,
            metrics,
            values_of(metrics, measured.sums),
            prefix=f"influence:{side}:",
            row=_SIDES[side].row,
            finite_differences=len(models) == 2 and confidence.method != "wald",
        )
        for metric in metrics:
            effect = _on_average(influence[metric.name], Sample(measured), model, term, metric)
            effects[f"{side}:{metric.name}"] = effect
        if len(models) == 2:
            # The other model is next, and after the second turn all columns are back in place.
            block = block.map(lambda rows: rows.rename(_SWAPPED, strict=False))
    if not confidence.clustered:
        block = block.map(lambda rows: rows.rename({"identity": "cluster"}))
        each_row = pl.col("group").is_not_null()
        # The sums are weighted, so the sum of `weight` is that of its squares.
        squared = pl.col("weight") if "square" in block.weights else each_row
        effects |= {"mass": each_row, "mass squared": squared}
    return sum_by_cluster(block, effects).rows


def _on_average(
    influence: pl.Expr, sample: Sample, model: ClassValues, term: int, metric: Metric
) -> pl.Expr:
    """A row's influence on an average, from its influence on one term."""

    def scale(*classes: str) -> pl.Expr:
        rows = sample.rows(*classes)
        return per_group(np.where(several(rows), np.sqrt(unbiased(share**2, rows)), 0.0))

    with np.errstate(all="ignore"):
        share = model.shares(metric)[term]
        # A ranking metric's influence values are centred among the positives and the negatives.
        corrected = scale("P", "N")
        if metric.kind == "ranking":
            corrected = pl.when(ROW.label).then(scale("P")).otherwise(scale("N"))
        effect = pl.when(corrected > 0).then(influence * corrected).otherwise(0.0)
        if model.terms.average != "weighted":
            return effect
        # A positive also adds to the share of its class, and so draws the average towards it.
        distance = model.column(metric.name)[term] - model.average(metric)
        pull = np.nan_to_num(distance / model.weights(metric).sum(axis=0))
    return effect + ROW.label * per_group(pull)


def _added(totals: list[Chunks]) -> Chunks:
    """Add up several terms' totals, unit by unit."""

    def summed(rows: pl.DataFrame) -> pl.DataFrame:
        return queries.collect(rows.lazy().group_by(_UNIT).sum(), rows.height)

    if len(totals) == 1:
        return totals[0]
    together = Chunks([load for chunks in totals for load in chunks.loaders], totals[0].runner)
    if all(chunks.single for chunks in totals):
        return Chunks.of(summed(together.collect()), together.runner)
    return together.partitioned_by(_UNIT).map(summed).stored()


def _by_resampling(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[str, Error]:
    if not metrics:
        return {}
    terms, confidence = models[0].terms, replace(confidence, identified=True)
    is_weighted = terms.average == "weighted"
    asked = [*metrics, PREVALENCE] if is_weighted else metrics
    shape = (len(models), confidence.resamples, block.groups)
    totals = {metric: np.zeros(shape) for metric in metrics}
    weights = {metric: np.zeros(shape) for metric in metrics}
    total_weight = models[0].column("P") + models[0].column("N")

    with np.errstate(all="ignore"):
        for term in range(len(terms)):
            rows = terms.block(block, term)
            drawn = bootstrap.resample_together(rows, _SIDES[: len(models)], asked, confidence)
            for side, model in enumerate(models):
                for metric in metrics:
                    replicates = drawn[side][metric.name]
                    if metric.is_count:
                        replicates = replicates * total_weight[term]
                    # A class that a resample lacks keeps its value. Left out, it would move the
                    # average by its distance from the other classes.
                    value = np.nan_to_num(model.column(metric.name)[term])
                    weight = np.where(model.weights(metric)[term] > 0, 1.0, 0.0)
                    if is_weighted:
                        weight = weight * np.nan_to_num(drawn[side][PREVALENCE.name])
                    totals[metric][side] += weight * np.where(
                        np.isnan(replicates), value, replicates
                    )
                    weights[metric][side] += weight

        units = models[0].column("positives").sum(axis=0)
        if confidence.clustered:
            units = np.minimum(units, count_clusters(block))
        errors = {}
        for metric in metrics:
            model_average, *baseline = totals[metric] / weights[metric]
            se = summary.standard_error(model_average - sum(baseline))
            sum_se = summary.standard_error(model_average + sum(baseline))
            errors[metric.name] = Error(np.where(several(units), se, np.nan), units - 1, sum_se)
    return errors
