"""Metrics that are sums over rows, as native aggregations, which stream in bounded memory."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from plmetrics.inputs import values
from plmetrics.inputs.checks import check_negatives, check_values
from plmetrics.inputs.values import Rules
from plmetrics.metrics import Metric
from plmetrics.metrics.definition import CLASSES, Row, RowTerm, terms_of


def summed(
    inputs: Sequence[tuple[pl.Expr, pl.DataType]],
    rules: Rules,
    metrics: Sequence[Metric],
    finish: Callable[[pl.DataFrame], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    """Aggregate the metrics' terms from checked values, and `finish` the sums."""
    (_, score_dtype), (label, label_dtype) = inputs[:2]
    threshold = values.threshold_for(rules.threshold, rules.scores[0])

    def total(term: RowTerm, score: pl.Expr, label: pl.Expr, *weight: pl.Expr) -> pl.Expr:
        score = values.as_number(score, score_dtype)
        positive = values.is_positive(rules, label, label_dtype)
        value = term.of(
            Row(positive, score.cast(pl.Float64), score >= threshold, pl.lit(float(threshold)))
        )
        if term in CLASSES and label.meta.is_literal():
            value = value & score.is_not_null()
        value = value * weight[0].cast(pl.Float64) if weight else value
        if rules.missing == "drop":
            absent = (values.is_missing(*own) for own in inputs)
            value = pl.when(~pl.any_horizontal(absent)).then(value)
        return value.sum().cast(pl.Float64).alias(term.name)

    checked = [
        own.map_batches(partial(_checked, rules, role), own_dtype, is_elementwise=True)
        for role, (own, own_dtype) in zip(("score", "label", "weight"), inputs, strict=False)
    ]
    needed = {name for metric in metrics for name in metric.reads}
    first, *others = [*terms_of(metrics, RowTerm), *(own for own in CLASSES if own.name in needed)]
    # One sum reads the inputs through the checks, which is enough for all.
    fields = [total(first, *checked), *(total(own, *(e for e, _ in inputs)) for own in others)]
    named = rules.pos_label is not None and label_dtype != pl.Boolean
    if named:
        negative = pl.when(~values.is_positive(rules, label, label_dtype)).then(label)
        fields += [negative.min().alias("least label"), negative.max().alias("greatest label")]

    def finished(groups: pl.Series) -> pl.Series:
        sums = groups.struct.unnest()
        if named:
            _check_extremes(rules, sums["least label"], sums["greatest label"])
        return finish(sums)

    return pl.struct(fields).map_batches(finished, dtype, is_elementwise=True)


def _checked(rules: Rules, role: str, column: pl.Series) -> pl.Series:
    name = {"score": rules.scores[0], "label": rules.label}.get(role, str(rules.weight))
    check_values(rules, role, name, column)
    return column


def _check_extremes(rules: Rules, least: pl.Series, greatest: pl.Series) -> None:
    """A group has one negative label if its least is its greatest."""
    group = pl.int_range(len(least), eager=True)
    positive = pl.Series([values.positive_value(rules, least.dtype)]).cast(least.dtype)
    labels = pl.concat([least, greatest, positive.new_from_index(0, len(least))])
    check_negatives(rules, labels, pl.concat([group] * 3))
