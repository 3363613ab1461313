"""The standard error of an average over classes, from influence values.

A row is in every class, so its influence on the average is the sum of its influence values on the
classes, times their shares. Those are added up class by class, so only one class is held at a time.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import measure, values_of
from plmetrics.counts.totals import ROW, sum_rows
from plmetrics.execution import interrupts, queries
from plmetrics.execution.chunks import Chunks
from plmetrics.inference.bootstrap import MODEL
from plmetrics.inference.clusters import sum_by_cluster
from plmetrics.inference.formulas import several
from plmetrics.inference.influence import influence_values, interval_terms, per_group
from plmetrics.inference.paired import BASELINE
from plmetrics.inference.settings import Confidence
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import moments, unbiased
from plmetrics.inputs.rows import swap_models
from plmetrics.inputs.values import Weighting
from plmetrics.metrics import Metric
from plmetrics.tables.averages.class_values import ClassValues, Error

_UNIT_KEYS = ["group", "cluster"]


def errors_by_influence(
    block: Block, models: Sequence[ClassValues], metrics: list[Metric], confidence: Confidence
) -> dict[str, Error]:
    """The errors of one model, or of a model and its baseline, by the metric's name."""
    if not metrics:
        return {}
    terms, held = models[0].terms, []
    block_of = terms.blocks(block)
    for term in range(len(terms)):
        interrupts.check()
        held.append(_unit_totals(block_of(term), models, term, metrics, confidence))
        if all(totals.single for totals in held):
            held = [_added(held)]
    units = replace(block, rows=_added(held), weighting=Weighting(("weight",), frequency=True))

    # A unit is a cluster, or else as many equal rows as its weights are worth (Kish 1965).
    copies = pl.lit(1.0)
    if not confidence.clustered:
        # Both sums have met each row once for every class.
        copies = (pl.col("weights").pow(2) / pl.col("squares") / terms.classes).fill_nan(0.0)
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
            row=(MODEL, BASELINE)[side].row,
            finite_differences=len(models) == 2 and confidence.method != "wald",
        )
        for metric in metrics:
            effect = _on_average(influence[metric.name], Sample(measured), model, term, metric)
            effects[f"{side}:{metric.name}"] = effect
        if len(models) == 2:
            # The other model is next, and after the second turn all columns are back in place.
            block = block.map(swap_models)
    if not confidence.clustered:
        block = block.map(lambda rows: rows.rename({"identity": "cluster"}))
        each_row = pl.col("group").is_not_null()
        # The sums are weighted, so the sum of `weight` is that of its squares.
        squared = pl.col("weight") if "square" in block.weights else each_row
        effects |= {"weights": each_row, "squares": squared}
    return sum_by_cluster(block, effects).rows


def _on_average(
    influence: pl.Expr, sample: Sample, model: ClassValues, term: int, metric: Metric
) -> pl.Expr:
    """A row's influence on an average, from its influence on one term."""
    averaged = model.of_metric(metric)
    share = averaged.shares[term]

    def scale(*classes: str) -> pl.Expr:
        """The term's share, with Bessel's correction for the rows of some classes."""
        rows = sample.rows(*classes)
        # A ranking metric has no influence values where one row is alone.
        if_alone = np.nan_to_num(share) if metric.kind == "threshold" else 0.0
        return per_group(np.where(several(rows), np.sqrt(unbiased(share**2, rows)), if_alone))

    with np.errstate(all="ignore"):
        # For ranking metrics, and rates such as recall, influence values are centred among the
        # positives and among the negatives. A rare class has few of the first.
        corrected = pl.when(ROW.label).then(scale("P")).otherwise(scale("N"))
        if metric.kind == "probability":
            corrected = scale("P", "N")
        effect = pl.when(corrected > 0).then(influence * corrected).otherwise(0.0)
        if model.terms.average != "weighted":
            return effect
        # A positive also adds to the share of its class, and so draws the average towards it.
        distance = averaged.values[term] - averaged.average
        pull = np.nan_to_num(distance / averaged.total_weight)
    return effect + ROW.label * per_group(pull)


def _added(totals: list[Chunks]) -> Chunks:
    """Add up several terms' totals, unit by unit."""

    def summed(rows: pl.DataFrame) -> pl.DataFrame:
        return queries.collect(rows.lazy().group_by(_UNIT_KEYS).sum(), rows.height)

    if len(totals) == 1:
        return totals[0]
    together = Chunks([load for chunks in totals for load in chunks.loaders], totals[0].runner)
    if all(chunks.single for chunks in totals):
        return Chunks.of(summed(together.collect()), together.runner)
    return together.partitioned_by(_UNIT_KEYS).map(summed).stored()
