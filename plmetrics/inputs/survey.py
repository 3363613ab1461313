"""The rules that no chunk can apply alone, because they depend on all rows of a table."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import polars as pl

from plmetrics.execution.chunks import Chunks
from plmetrics.inputs import checks, classes, vectors
from plmetrics.inputs.model_columns import extremes_of
from plmetrics.inputs.scores import Extremes, is_long_integer
from plmetrics.inputs.values import MODEL_NAME, Rules, threshold_for

Select = Callable[[pl.LazyFrame], pl.LazyFrame]
Read = Callable[[Select | None], Chunks]

# More than a message lists, so that it can show that there are others.
_LABELS_SHOWN = 8


def survey(rules: Rules, dtypes: Mapping[str, pl.DataType], read: Read) -> Rules:
    """Make the checks that span chunks, and give the rules by which all chunks are cleaned alike.

    Most jobs need none of these passes, and each reads only a few columns.
    """

    def only(*names: str) -> Chunks:
        return read(lambda rows: rows.select(names))

    models = ["model"] if "model" in dtypes else []
    names_models = isinstance(rules.lower_is_positive, frozenset) or (
        rules.selects and isinstance(rules.threshold, Mapping)
    )
    if models and names_models:
        _check_models(rules, only("model"))
    in_chunks = not read(None).single
    if in_chunks and rules.label is not None and rules.pos_label is not None:
        labels = only("label").compute(lambda chunk: chunk["label"].unique().head(_LABELS_SHOWN))
        checks.check_negatives(rules, pl.concat(labels))

    extremes = {}
    for index, name in enumerate(rules.scores):
        score, dtype = f"score{index}", dtypes[f"score{index}"]
        if checks.may_be_predictions(rules) and not dtype.is_nested():
            _check_predictions(rules, name, only(score, *models))
        if in_chunks and rules.lower_is_positive and is_long_integer(vectors.element_dtype(dtype)):
            extremes[name] = _extremes(rules, name, only(score))
    return replace(rules, score_extremes=extremes) if extremes else rules


def _check_models(rules: Rules, rows: Chunks) -> None:
    """In long format, only the rows say whether the models that the call names are right."""
    found = pl.concat(rows.compute(lambda chunk: chunk.select("model").unique()))
    names = found.select(MODEL_NAME).to_series().unique().sort()
    if len(names):
        checks.check_lower_models(rules, names)
    for name in names if rules.selects else ():
        threshold_for(rules.threshold, name)


def _check_predictions(rules: Rules, name: str, rows: Chunks) -> None:
    """Refuse a model whose scores are all 0 or 1. In long format each model is judged alone."""
    found = []
    for verdicts in rows.compute(_only_zero_or_one):
        if "model" not in verdicts.columns and not verdicts["binary"].all():
            return
        found.append(verdicts)
    verdicts = pl.concat(found).drop_nulls("binary")
    if "model" in verdicts.columns:
        verdicts = verdicts.group_by("model").agg(pl.col("binary").all())
    if verdicts["binary"].any():
        raise checks.predictions_error(rules, name)


def _only_zero_or_one(chunk: pl.DataFrame) -> pl.DataFrame:
    binary = checks.only_zero_or_one(pl.col(chunk.columns[0]), chunk.dtypes[0]).alias("binary")
    return chunk.group_by("model").agg(binary) if "model" in chunk.columns else chunk.select(binary)


def _extremes(rules: Rules, name: str, rows: Chunks) -> Extremes:
    least, greatest = zip(*rows.compute(partial(_chunk_extremes, rules, name)), strict=True)
    return min(least), max(greatest)


def _chunk_extremes(rules: Rules, name: str, chunk: pl.DataFrame) -> Extremes:
    scores = chunk.to_series()
    if rules.classes is not None:
        scores = classes.as_matrix(scores, name, len(rules.classes))
    return extremes_of(scores)
