"""Turning raw columns into the rows that are counted.

Checked rows have a Boolean `label`, any Float64 `weight` and its `square`, and for model i:

    score{i}        higher is more positive, and null where the row is dropped for that model
    selected{i}     whether the score reaches the threshold, if a metric asks
    probability{i}  the chance of a positive as a Float64, if a metric asks

With no label, `label` is false on every row. With late labels, it is null where there is none.
Other columns, such as the keys and `cluster`, pass through.
"""

from collections.abc import Mapping

import polars as pl

from plmetrics.execution import queries
from plmetrics.inputs.checks import check_negatives, check_values
from plmetrics.inputs.values import (
    Rules,
    as_number,
    is_missing,
    is_positive,
    is_selected,
    negated,
    threshold_for,
)

MODEL_COLUMNS = ("score", "selected", "probability")


def clean(raw: pl.DataFrame, rules: Rules, group: pl.Series | None = None) -> pl.DataFrame:
    """Check raw rows, and give them the columns that metrics read.

    The dtypes that come out follow from those that go in, and never from the values, so that the
    chunks of one table agree.
    """
    amounts = [role for role in ("weight", "value") if role in raw.columns]
    if amounts:
        raw = raw.with_columns(raw[role].cast(pl.Float64) for role in amounts)
    schema = raw.schema

    # The conditions under which a row is dropped for every model.
    unusable = []
    shared = {"weight": rules.weight, "value": rules.value, "cluster": rules.cluster}
    for role, name in shared.items():
        if name is not None and check_values(rules, role, name, raw[role]):
            unusable.append(is_missing(pl.col(role), schema[role]))

    columns = []
    if rules.label is None:
        raw = raw.with_columns(label=pl.lit(None if rules.late_labels else False, pl.Boolean))
    else:
        has_missing = check_values(rules, "label", rules.label, raw["label"])
        check_negatives(rules, raw["label"], group)
        unlabelled = is_missing(pl.col("label"), schema["label"])
        positive = is_positive(rules, pl.col("label"), schema["label"]).cast(pl.Boolean)
        if has_missing and rules.late_labels:
            positive = pl.when(~unlabelled).then(positive)
        elif has_missing:
            unusable.append(unlabelled)
        if schema["label"] != pl.Boolean or rules.pos_label is not None:
            columns.append(positive)
    if "square" in rules.weighting.columns:
        columns.append(pl.col("weight").pow(2).alias("square"))
    for index in range(len(rules.scores)):
        columns += _model_columns(raw, rules, index, unusable)
    if not columns:
        return raw
    made = queries.select(raw, columns).to_dict()
    return pl.DataFrame(raw.to_dict() | made)


def _model_columns(
    raw: pl.DataFrame, rules: Rules, index: int, unusable: list[pl.Expr]
) -> list[pl.Expr]:
    """The columns of one model that are new or changed."""
    name, column = rules.scores[index], f"score{index}"
    dtype = raw.schema[column]
    if check_values(rules, "score", name, raw[column]):
        unusable = [*unusable, is_missing(pl.col(column), dtype)]
    given = as_number(pl.col(column), dtype)

    # In long format, the rows of one score column may differ in direction and in threshold.
    is_lower: bool | pl.Expr = rules.is_lower(name)
    if "model" in raw.columns and not isinstance(rules.lower_is_positive, bool | None):
        is_lower = pl.col("model").cast(pl.String).is_in(list(rules.lower_is_positive))

    columns = []
    if rules.selects:
        columns.append(_selected(raw, rules, name, given).alias(f"selected{index}"))
    if rules.probabilities_for is not None:
        chance = given.cast(pl.Float64)
        columns.append(_either(is_lower, 1 - chance, chance).alias(f"probability{index}"))

    score = given.cast(pl.Float32) if dtype == pl.Float16 else given
    score = _either(is_lower, negated(score, dtype), score)
    if unusable:
        score = pl.when(~pl.any_horizontal(unusable)).then(score)
    if not score.meta.is_column():
        columns.append(score.alias(column))
    return columns


def _either(is_lower: bool | pl.Expr, if_lower: pl.Expr, if_higher: pl.Expr) -> pl.Expr:
    if isinstance(is_lower, pl.Expr):
        return pl.when(is_lower).then(if_lower).otherwise(if_higher)
    return if_lower if is_lower else if_higher


def _selected(raw: pl.DataFrame, rules: Rules, name: str, score: pl.Expr) -> pl.Expr:
    def by_rule_of(model: object) -> pl.Expr:
        threshold = threshold_for(rules.threshold, model)
        return is_selected(score, threshold, lower_is_positive=rules.is_lower(model))

    differ = isinstance(rules.threshold, Mapping) or isinstance(rules.lower_is_positive, frozenset)
    if "model" not in raw.columns or not differ:
        return by_rule_of(name)
    models = raw["model"].unique()
    conditions = [pl.col("model").eq_missing(model) & by_rule_of(model) for model in models]
    return pl.any_horizontal(pl.lit(value=False), *conditions)


def of_model(rows: pl.DataFrame, index: int) -> pl.DataFrame:
    """The rows that one model scores, with its columns named `score`, `selected` and so on."""
    renamed = {f"{kind}{index}": kind for kind in MODEL_COLUMNS}
    kept = [
        column.alias(renamed[column.name]) if column.name in renamed else column
        for column in rows.get_columns()
        if column.name in renamed or not column.name.startswith(MODEL_COLUMNS)
    ]
    rows = pl.DataFrame(kept)
    return rows.drop_nulls("score") if rows["score"].has_nulls() else rows
