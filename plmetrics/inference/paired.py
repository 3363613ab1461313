"""Testing the difference between two models that score the same rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.measure import Measured, measure, values_of
from plmetrics.counts.totals import ROW
from plmetrics.execution.arrays import Floats
from plmetrics.inference import bootstrap, influence
from plmetrics.inference.bootstrap import summary
from plmetrics.inference.estimates import bounds_of, has_spread, interval_terms, rarer_rows
from plmetrics.inference.formulas import effective_rows
from plmetrics.inference.settings import Confidence
from plmetrics.inputs.rows import MODEL_COLUMNS
from plmetrics.metrics.definition import Influence, Metric, Row

BASELINE = Row(ROW.label, pl.col("baseline_probability"), pl.col("baseline_selected"))
_SWAP = {kind: f"baseline_{kind}" for kind in MODEL_COLUMNS}
_SWAP |= {new: old for old, new in _SWAP.items()}
# So many degrees of freedom that Student's t is the normal distribution.
_NORMAL = 1e18


def _measure_side(
    block: Block, metrics: list[Metric], sloped: list[Metric], side: str
) -> tuple[Measured, pl.DataFrame, Block]:
    """Measure `score`; give the rows its slopes, and the other model's columns as their own."""
    measured = measure(block, metrics, interval_terms(metrics), keep_row_index=bool(sloped))
    values, slopes = values_of(metrics, measured.sums), {}
    for metric in sloped:
        name, kind = f"{side}:{metric.name}", metric.formula.uncertainty
        assert isinstance(kind, Influence)
        value = values[metric.name].to_numpy()
        ranking = influence.with_slopes(measured, name, kind, value, chords=True)
        measured, slopes[name] = replace(measured, ranking=ranking), influence.slope_columns(name)
    if measured.ranking is not None and slopes:
        block = replace(block, rows=measured.ranking.annotate(slopes))
    swapped = block.map(lambda rows: rows.rename(_SWAP, strict=False))
    return replace(measured, ranking=None), values, swapped


def differences(
    block: Block, metrics: list[Metric], confidence: Confidence
) -> Iterator[pl.DataFrame]:
    """For each metric, give a row per group that tests `score` against `baseline_score`."""
    resampled = confidence.resampled(metrics)
    sloped = [m for m in metrics if m.kind == "ranking" and m not in resampled]
    own, values, rows = _measure_side(block, metrics, sloped, "own")
    other, baseline, rows = _measure_side(rows, metrics, sloped, "baseline")
    own = replace(own, block=rows)
    with np.errstate(all="ignore"):
        drawn = bootstrap.replicates(block, None, resampled, [ROW, BASELINE], confidence)
    for metric in metrics:
        pair = values[metric.name].to_numpy(), baseline[metric.name].to_numpy()
        low, high = bounds_of(own, metric)
        with np.errstate(all="ignore"):
            if metric in resampled:
                se = summary.deviation(drawn[0][metric.name] - drawn[1][metric.name])
                se, freedom = se * high if metric.is_count else se, rarer_rows(own) - 1
            else:
                se, freedom = _by_formula(own, other, metric, *pair)
            se = np.where(has_spread(own, metric), se, np.nan)
            columns = _test(*pair, se, np.maximum(freedom, 1), high - low, confidence.z)
        frame = pl.DataFrame(
            {name: own.sums[name] for name in ("n", "positives")} | columns, nan_to_null=True
        )
        yield frame.with_columns(p_value=(pl.col("z").abs() * 0.5**0.5).erfc()).drop("z")


def _by_formula(
    own: Measured, other: Measured, metric: Metric, value: Floats, baseline: Floats
) -> tuple[Floats, Floats]:
    """The standard error of a difference, and its degrees of freedom (Satterthwaite 1946)."""
    kind = metric.formula.uncertainty
    assert kind is not None
    if isinstance(kind, Influence):
        slope = pl.col(f"own:{metric.name}") - pl.col(f"baseline:{metric.name}")
        known: dict[str, Floats] = {}
    else:
        slope, known = influence.row_slope(own, kind, value, ROW, "own")
        rival, more = influence.row_slope(other, kind, baseline, BASELINE, "baseline")
        slope, known = slope - rival, known | more
    spreads = influence.row_spreads(own, slope, known)
    parts = influence.corrected(own, spreads, by_class=isinstance(kind, Influence))
    variance = parts[0] + parts[1]
    if isinstance(kind, Influence) and kind.normal:
        return np.sqrt(variance), np.full_like(variance, _NORMAL)
    each = (np.maximum(effective_rows(own, name) - 1, 1) for name in "PN")
    doubt = [(part / variance) ** 2 / rows for part, rows in zip(parts, each, strict=True)]
    # A variance that comes from a few rows is doubtful however many others there are.
    heavy = np.add(*influence.row_spreads(own, slope, known, power=4)) / variance**2 / 2
    return np.sqrt(variance), np.nan_to_num(1 / np.maximum(doubt[0] + doubt[1], heavy), nan=1.0)


def _test(
    value: Floats, baseline: Floats, se: Floats, freedom: Floats, span: float | Floats, z: float
) -> dict[str, Floats]:
    """Student's t test, through Wallace's (1959) transformation of t to a normal deviate."""
    noise = 1e-13 * np.maximum(np.abs(value), np.abs(baseline))
    difference = np.where(np.abs(value - baseline) <= noise, 0.0, value - baseline)
    se = np.where(np.isnan(difference), np.nan, np.where(se <= noise + 1e-16, 0.0, se))
    shrink = (8 * freedom + 1) / (8 * freedom + 3)
    deviate = shrink * np.sqrt(freedom * np.log1p((difference / se) ** 2 / freedom))
    reach = se * np.sqrt(freedom * np.expm1((z / shrink) ** 2 / freedom))
    return {
        "value": value,
        "baseline_value": baseline,
        "difference": difference,
        "se": se,
        "lower": np.maximum(difference - reach, -span),
        "upper": np.minimum(difference + reach, span),
        "z": np.where(se == 0, np.where(difference == 0, 0.0, np.nan), deviate),
    }


def holm(p_values: pl.Series) -> pl.Series:
    """Adjust p-values for the number of tests that are not null (Holm 1979)."""
    values = p_values.to_numpy()
    order = np.argsort(values)[: p_values.count()]
    adjusted = np.full(len(values), np.nan)
    scaled = values[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return pl.Series(adjusted, nan_to_null=True)
