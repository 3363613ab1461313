"""Turning raw columns into the rows that are counted.

Checked rows have a Boolean `label`, any Float64 `weight` and its `square`, and for model i:

    score{i}        higher is more positive, and null where the row is dropped for that model
    selected{i}     whether the score reaches the threshold, if a metric asks
    cutoff{i}       that threshold as the chance of a positive, if a metric asks
    probability{i}  the chance of a positive as a Float64, if a metric asks

With no label, `label` is false on every row. With late labels, it is null where there is none.
Other columns, such as the keys and `cluster`, pass through.

A column may hold a value for each slice, or for each class. `of_slice`, `of_class` and `of_model`,
in that order, narrow the rows to those of one plain binary problem.
"""

import operator
from functools import reduce

import polars as pl

from plmetrics.execution import queries
from plmetrics.inputs import classes, vectors
from plmetrics.inputs.checks import check_negatives, check_pairs, check_values
from plmetrics.inputs.model_columns import ModelScores
from plmetrics.inputs.scores import positive_element
from plmetrics.inputs.values import Rules, is_missing, is_positive

MODEL_COLUMNS = ("score", "selected", "cutoff", "probability")


def clean(raw: pl.DataFrame, rules: Rules, group: pl.Series | None = None) -> pl.DataFrame:
    """Check raw rows, and give them the columns that metrics read.

    The dtypes that come out follow from those that go in and from the rules, so that the chunks of
    one table agree. For a table of several chunks, the rules must have been through `survey`.
    """
    columns = raw.to_dict()
    for role in ("weight", "value"):
        if role in columns:
            columns[role] = columns[role].cast(pl.Float64)
    if "square" in rules.weighting.columns:
        columns["square"] = columns["weight"] * columns["weight"]

    # Where a row lacks one of these, it is dropped for every model.
    shared = {"weight": rules.weight, "value": rules.value, "cluster": rules.cluster}
    unusable = [
        _missing_in(columns[role])
        for role, name in shared.items()
        if name is not None and check_values(rules, role, name, columns[role])
    ]
    columns["label"], unlabelled = _label(raw, rules, group)
    if unlabelled is not None:
        unusable.append(unlabelled)

    segments = [table.segment_of(raw) for table in rules.threshold_tables] if rules.selects else []
    for index, name in enumerate(rules.scores):
        scores = _scores(raw, rules, index, unusable)
        for kind, column in ModelScores(scores, name, rules, raw, segments).columns().items():
            columns[f"{kind}{index}"] = column
    return pl.DataFrame(columns)


def _computed(column: pl.Series, expr: pl.Expr) -> pl.Series:
    """The result of an expression in which a column is `pl.first()`."""
    return queries.select(column.to_frame(), [expr]).to_series()


def _missing_in(column: pl.Series) -> pl.Series:
    return _computed(column, is_missing(pl.first(), column.dtype))


def _label(
    raw: pl.DataFrame, rules: Rules, group: pl.Series | None
) -> tuple[pl.Series, pl.Series | None]:
    """The checked label, and the rows that are dropped for lack of one, if there are any."""
    if rules.label is None:
        constant = None if rules.late_labels else False
        return pl.repeat(constant, raw.height, dtype=pl.Boolean, eager=True), None
    label = raw["label"]
    missing = _missing_in(label) if check_values(rules, "label", rules.label, label) else None
    if rules.classes is not None:
        return classes.class_flags(label, rules), missing
    check_negatives(rules, label, group)
    # A cast needs no query, which a small call would wait for. A long column is faster in one.
    is_few_integers = label.dtype.is_integer() and len(label) < queries.STREAM_FROM
    if rules.pos_label is None and (label.dtype == pl.Boolean or is_few_integers):
        return label.cast(pl.Boolean), None if rules.late_labels else missing
    positive = is_positive(rules, pl.first(), label.dtype).cast(pl.Boolean)
    if rules.late_labels and missing is not None:
        return _computed(label, pl.when(~missing).then(positive)), None
    return _computed(label, positive), missing


def _scores(raw: pl.DataFrame, rules: Rules, index: int, unusable: list[pl.Series]) -> pl.Series:
    """One model's checked scores, which are null on the rows that it cannot use."""
    name, scores = rules.scores[index], raw[f"score{index}"]
    if rules.classes is None:
        scores = _one_score(scores, name, rules, raw.get_column("label", default=None))
    else:
        scores = _class_scores(scores, name, rules, len(rules.classes))
    return _without(scores, reduce(operator.or_, unusable)) if unusable else scores


def _one_score(scores: pl.Series, name: str, rules: Rules, label: pl.Series | None) -> pl.Series:
    if vectors.is_vector(scores.dtype):
        check_pairs(rules, name, scores, label)
        scores = _computed(scores, positive_element(rules, pl.first(), scores.dtype)[0])
    if check_values(rules, "score", name, scores) and scores.dtype.is_float():
        return _computed(scores, pl.first().fill_nan(None))
    return scores.cast(pl.UInt8) if scores.dtype in (pl.Boolean, pl.Null) else scores


def _class_scores(scores: pl.Series, name: str, rules: Rules, width: int) -> pl.Series:
    matrix = classes.as_matrix(scores, name, width)
    check_values(rules, "score", name, matrix)
    if check_values(rules, "score", name, classes.flattened(matrix)):
        matrix = _without(matrix, classes.has_missing_score(matrix))
    if vectors.element_dtype(matrix.dtype) in (pl.Boolean, pl.Null):
        return matrix.cast(pl.Array(pl.UInt8, width))
    return matrix


def _without(scores: pl.Series, dropped: pl.Series) -> pl.Series:
    return scores.to_frame().select(pl.when(~dropped).then(pl.first())).to_series()


def of_slice(rows: pl.DataFrame, position: int) -> pl.DataFrame:
    """The rows as one slice selects them, where each slice has its own table of thresholds."""
    return rows.with_columns(
        classes.element(column, position)
        for column in rows.get_columns()
        if column.name.startswith(("selected", "cutoff"))
    )


def _has_classes(name: str) -> bool:
    """Whether a column of checked rows has a value for each class, when there are classes."""
    return name == "label" or name.removeprefix("baseline_").startswith(MODEL_COLUMNS)


def of_class(rows: pl.DataFrame, position: int) -> pl.DataFrame:
    """The rows as a binary problem: one class against the rest."""
    columns = rows.to_dict()
    for name in filter(_has_classes, rows.columns):
        column = classes.element(columns[name], position)
        columns[name] = column.cast(pl.Float64) if "probability" in name else column
    return pl.DataFrame(columns)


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


def swap_models(pair: pl.DataFrame) -> pl.DataFrame:
    """Exchange the columns of a model, such as `score`, with those of its baseline."""
    names = {kind: f"baseline_{kind}" for kind in MODEL_COLUMNS}
    return pair.rename(names | {new: old for old, new in names.items()}, strict=False)
