"""Turning raw columns into the rows that are counted."""

from collections.abc import Mapping

import polars as pl

from plmetrics.execution import queries
from plmetrics.inputs.checks import check_negatives, check_values
from plmetrics.inputs.values import Rules, as_number, is_missing, is_positive, threshold_for


def clean(raw: pl.DataFrame, rules: Rules, group: pl.Series | None = None) -> pl.DataFrame:
    """Check raw rows, and give them a Boolean `label`, Float64 weights and `selected` columns.

    A row that is dropped for a model has a null score there. Other columns pass through.
    """
    schema = raw.schema
    label, columns = pl.col("label"), []
    absent = [is_missing(label, schema["label"])] * check_values(
        rules, "label", rules.label, raw["label"]
    )
    check_negatives(rules, raw["label"], group)
    if schema["label"] != pl.Boolean or rules.pos_label is not None:
        columns.append(is_positive(rules, label, schema["label"]).cast(pl.Boolean))

    if rules.weight is not None:
        weight = raw["weight"].cast(pl.Float64)
        if check_values(rules, "weight", rules.weight, weight):
            absent.append(is_missing(pl.col("weight"), weight.dtype))
        raw = raw.with_columns(
            weight, *([(weight * weight).alias("square")] if rules.squares else [])
        )

    for index, name in enumerate(rules.scores):
        own = f"score{index}"
        dtype, score = schema[own], as_number(pl.col(own), schema[own])
        gaps = [is_missing(pl.col(own), dtype)] * check_values(rules, "score", name, raw[own])
        if rules.selects:
            columns.append(_selected(raw, rules, name, score).alias(f"selected{index}"))
        if dtype == pl.Float16:
            score = score.cast(pl.Float32)
        if gaps or absent:
            score = pl.when(~pl.any_horizontal(*gaps, *absent)).then(score)
        if not score.meta.is_column():
            columns.append(score.alias(own))
    if not columns:
        return raw
    made = queries.select(raw, columns)
    return made.hstack([own for own in raw if own.name not in made.columns])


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
