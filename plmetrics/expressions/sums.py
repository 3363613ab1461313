"""Metrics that are sums over rows, as native aggregations.

Beside the sums, each group yields its extreme values. They are the only ones that can break a
rule, so checking them checks the group.
"""

from collections.abc import Callable, Sequence

import polars as pl

from plmetrics.inputs import values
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
    """Aggregate the metrics' terms, check each group, and `finish` the sums."""
    roles = dict(zip(("score", "label", "weight"), inputs, strict=False))
    (score, score_dtype), (label, label_dtype) = inputs[:2]
    score, positive = (
        values.as_number(score, score_dtype),
        values.is_positive(rules, label, label_dtype),
    )
    selected = score >= values.threshold_for(rules.threshold, rules.scores[0])
    row = Row(positive, score.cast(pl.Float64), selected)
    weights = [own.cast(pl.Float64) for own, _ in inputs[2:]]
    absent = {role: values.is_missing(*own) for role, own in roles.items()}

    needed = {name for metric in metrics for name in metric.value.meta.root_names()}
    fields = {}
    for term in [*terms_of(metrics, RowTerm), *(own for own in CLASSES if own.name in needed)]:
        value = term.of(row)
        if term in CLASSES and label.meta.is_literal():
            value = value & score.is_not_null()
        value = value * weights[0] if weights else value
        if rules.missing == "drop":
            value = pl.when(~pl.any_horizontal(absent.values())).then(value)
        fields[term.name] = value.sum().cast(pl.Float64)

    extremes = {"score": score} if rules.needs_probabilities else {}
    extremes |= {"weight": weights[0]} if weights else {}
    if label_dtype.is_integer() and rules.pos_label is None:
        extremes["label"] = label
    elif label_dtype != pl.Boolean:
        extremes["label"] = pl.when(~positive).then(label)
    for role, own in extremes.items():
        fields |= {f"{role}:min": own.min(), f"{role}:max": own.max()}
    for role, (own, own_dtype) in roles.items() if rules.missing == "raise" else ():
        fields[f"{role}:nulls"] = own.null_count()
        if own_dtype.is_float():
            fields[f"{role}:nan"] = own.is_nan().any()

    def checked(groups: pl.Series) -> pl.Series:
        sums = groups.struct.unnest()
        _check(sums, rules, label_dtype)
        return finish(sums)

    return pl.struct(**fields).map_batches(checked, dtype, is_elementwise=True)


def _check(sums: pl.DataFrame, rules: Rules, label_dtype: pl.DataType) -> None:
    def extremes(role: str) -> pl.Series:
        return pl.concat([sums[f"{role}:min"], sums[f"{role}:max"]])

    for role, name in (
        ("label", rules.label),
        ("weight", rules.weight),
        ("score", rules.scores[0]),
    ):
        for flag, witness in (("nulls", None), ("nan", float("nan"))):
            if f"{role}:{flag}" in sums.columns and sums[f"{role}:{flag}"].sum():
                values.check_missing(rules, role, str(name), pl.Series([witness], dtype=pl.Float64))
    if "label:min" in sums.columns:
        group = pl.int_range(sums.height, eager=True)
        positive = pl.Series([values.positive_value(rules, label_dtype)]).cast(label_dtype)
        labels = pl.concat([extremes("label"), positive.new_from_index(0, sums.height)])
        values.check_labels(rules, labels, pl.concat([group] * 3))
    if "weight:min" in sums.columns:
        values.check_weights(rules, extremes("weight"))
    if "score:min" in sums.columns:
        values.check_probabilities(rules, rules.scores[0], extremes("score"))
