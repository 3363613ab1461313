"""Turning raw columns into the rows that are counted."""

from collections.abc import Mapping

import polars as pl

from plmetrics.inputs import values
from plmetrics.inputs.values import Rules, as_number, is_missing, threshold_for


def clean(raw: pl.DataFrame, rules: Rules, group: pl.Series | None = None) -> pl.DataFrame:
    """Check raw rows, and give them a Boolean `label`, Float64 weights and `selected` columns.

    A row that is dropped for a model has a null score there. Other columns pass through.
    """
    schema = raw.schema
    label, columns = pl.col("label"), []
    absent = [is_missing(label, schema["label"])] * values.check_missing(
        rules, "label", rules.label, raw["label"]
    )
    values.check_labels(rules, raw["label"], group)
    if schema["label"] != pl.Boolean or rules.pos_label is not None:
        columns.append(values.is_positive(rules, label, schema["label"]).cast(pl.Boolean))

    if rules.weight is not None:
        weight = raw["weight"].cast(pl.Float64)
        if values.check_missing(rules, "weight", rules.weight, weight):
            absent.append(is_missing(pl.col("weight"), schema["weight"]))
        values.check_weights(rules, weight)
        columns.append(pl.lit(weight))
        if rules.squares:
            columns.append(pl.lit(weight * weight).alias("square"))

    for index, name in enumerate(rules.scores):
        own = f"score{index}"
        dtype, score = schema[own], as_number(pl.col(own), schema[own])
        gaps = [is_missing(pl.col(own), dtype)] * values.check_missing(
            rules, "score", name, raw[own]
        )
        values.check_probabilities(rules, name, raw[own])
        if rules.selects:
            columns.append(_selected(raw, rules, name, score).alias(f"selected{index}"))
        if dtype == pl.Float16:
            score = score.cast(pl.Float32)
        if gaps or absent:
            score = pl.when(~pl.any_horizontal(*gaps, *absent)).then(score)
        if not score.meta.is_column():
            columns.append(score.alias(own))
    return raw.with_columns(columns) if columns else raw


def _selected(raw: pl.DataFrame, rules: Rules, name: str, score: pl.Expr) -> pl.Expr:
    if "model" not in raw.columns or not isinstance(rules.threshold, Mapping):
        return score >= threshold_for(rules.threshold, name)
    model = pl.col("model")
    own = [
        model.eq_missing(value) & (score >= threshold_for(rules.threshold, value))
        for value in raw["model"].unique()
    ]
    return pl.any_horizontal(pl.lit(value=False), *own)


def of_model(rows: pl.DataFrame, index: int) -> pl.DataFrame:
    """The rows that one model scores, with its columns named `score` and `selected`."""
    renamed = {f"score{index}": "score", f"selected{index}": "selected"}
    own = [
        column.alias(renamed[column.name]) if column.name in renamed else column
        for column in rows.get_columns()
        if column.name in renamed or not column.name.startswith(("score", "selected"))
    ]
    rows = pl.DataFrame(own)
    return rows.drop_nulls("score") if rows["score"].has_nulls() else rows
