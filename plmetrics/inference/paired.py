"""Testing the difference between two models that score the same rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import measure, values_of
from plmetrics.counts.totals import ROW
from plmetrics.execution.arrays import Floats
from plmetrics.inference import bootstrap, student
from plmetrics.inference.bootstrap import MODEL, Side, summary
from plmetrics.inference.influence import influence_values, interval_terms
from plmetrics.inference.settings import Confidence
from plmetrics.inference.sizes import Sample
from plmetrics.inference.variances import Moments, by_class, by_cluster, moments, unbiased
from plmetrics.inputs.rows import MODEL_COLUMNS
from plmetrics.metrics.definition import Influence, Metric, Row

BASELINE = Side(
    pl.col("baseline_score"),
    Row(
        ROW.label,
        pl.col("baseline_probability"),
        pl.col("baseline_selected"),
        pl.col("baseline_cutoff"),
    ),
)
_SWAPPED_NAMES = {name: f"baseline_{name}" for name in MODEL_COLUMNS}
_SWAPPED_NAMES |= {baseline: name for name, baseline in _SWAPPED_NAMES.items()}


def differences(
    block: Block, metrics: list[Metric], confidence: Confidence, margin: float = 0.0
) -> Iterator[pl.DataFrame]:
    """For each metric, give a row per group that tests `score` against `baseline_score`.

    `p_value` is for a true difference that is larger in size than `margin`.
    """
    resampled = confidence.resampled(metrics)
    sample, values, rows, of_model = _measure_side(block, metrics, confidence, MODEL)
    _, baseline_values, rows, of_baseline = _measure_side(rows, metrics, confidence, BASELINE)
    influence = {name: of_model[name] - of_baseline[name] for name in of_model}

    clustered: dict[str, Moments] = {}
    if confidence.clustered:
        sample, _, clustered = by_cluster(sample.measured, rows, metrics, influence)
    with np.errstate(all="ignore"):
        model, baseline = bootstrap.resample_together(
            block, [MODEL, BASELINE], resampled, confidence
        )

    for metric in metrics:
        name = metric.name
        with np.errstate(all="ignore"):
            low, high = sample.bounds_of(metric)
            if metric in resampled:
                se = summary.standard_error(model[name] - baseline[name])
                se, freedom = se * high if metric.is_count else se, sample.rarer_units() - 1
            elif confidence.clustered:
                se, freedom = _by_cluster(sample, metric, clustered[name])
            else:
                se, freedom = _by_row(sample, metric, moments(rows, by_class(influence[name])))
            se = np.where(sample.has_spread(metric), se, np.nan)
            if confidence.method == "wald":
                freedom = np.full_like(se, student.NORMAL)
            pair = values[name].to_numpy(), baseline_values[name].to_numpy()
            test = t_test(*pair, se, freedom, high - low, confidence, margin)
        yield pl.DataFrame(sample.size_columns() | test, nan_to_null=True)


def _measure_side(
    block: Block, metrics: list[Metric], confidence: Confidence, side: Side
) -> tuple[Sample, pl.DataFrame, Block, dict[str, pl.Expr]]:
    """Measure `score`, and then swap the two models' columns, so that the other is next.

    The influence values are those of `side`, once both models have had their turn.
    """
    by_formula = confidence.by_formula(metrics)
    keep_row_index = any(metric.kind == "ranking" for metric in by_formula)
    measured = measure(block, metrics, interval_terms(metrics), keep_row_index=keep_row_index)
    values = values_of(metrics, measured.sums)
    rows, influence = influence_values(
        measured,
        by_formula,
        values,
        prefix="model:" if side is MODEL else "baseline:",
        row=side.row,
        finite_differences=confidence.method != "wald",
    )
    swapped = rows.map(lambda chunk: chunk.rename(_SWAPPED_NAMES, strict=False))
    return Sample(replace(measured, ranking=None)), values, swapped, influence


def _by_row(sample: Sample, metric: Metric, classes: dict[str, Moments]) -> tuple[Floats, Floats]:
    """The standard error of a difference on independent rows, and its degrees of freedom."""
    parts = []
    for name, powers in classes.items():
        # A ranking metric's influence values are centred within each class.
        centred_over = sample.rows(name) if metric.kind == "ranking" else sample.rows("P", "N")
        parts.append((unbiased(powers.second, centred_over), sample.rows(name) - 1))
    variance = parts[0][0] + parts[1][0]
    uncertainty = metric.formula.uncertainty
    if isinstance(uncertainty, Influence) and uncertainty.normal:
        return np.sqrt(variance), np.full_like(variance, student.NORMAL)
    pooled = Moments(variance, classes["P"].fourth + classes["N"].fourth)
    return np.sqrt(variance), np.minimum(student.pooled_freedom(*parts), pooled.freedom)


def _by_cluster(sample: Sample, metric: Metric, powers: Moments) -> tuple[Floats, Floats]:
    """The standard error of a difference on clustered rows, and its degrees of freedom."""
    clusters = sample.units_of(metric)
    return np.sqrt(unbiased(powers.second, clusters)), np.minimum(clusters - 1, powers.freedom)


def t_test(
    value: Floats,
    baseline: Floats,
    se: Floats,
    freedom: Floats,
    span: float | Floats,
    confidence: Confidence,
    margin: float = 0.0,
) -> dict[str, Floats]:
    """The columns of Student's t test of two values, which can differ by at most `span`."""
    rounding = 1e-13 * np.maximum(np.abs(value), np.abs(baseline))
    difference = np.where(np.abs(value - baseline) <= rounding, 0.0, value - baseline)
    se = np.where(np.isnan(difference), np.nan, np.where(se <= rounding + 1e-16, 0.0, se))
    reach = se * student.quantile(confidence.z, freedom)
    return {
        "value": value,
        "baseline_value": baseline,
        "difference": difference,
        "se": se,
        "lower": np.maximum(difference - reach, -span),
        "upper": np.minimum(difference + reach, span),
        "p_value": student.p_value(difference, se, freedom, margin),
    }
