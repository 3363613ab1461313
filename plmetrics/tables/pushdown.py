"""Applying a filter on a result's keys or models to the job, so that the rest is never computed."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import polars as pl

from plmetrics.execution.queries import conjuncts
from plmetrics.inputs.checks import may_be_predictions
from plmetrics.inputs.values import column
from plmetrics.tables.job import Job

Select = Callable[[pl.LazyFrame], pl.LazyFrame]


def narrowed_job(job: Job, condition: pl.Expr, schema: pl.Schema) -> tuple[Job, Select] | None:
    """A job for the result rows that may meet a condition, and what selects its columns.

    It serves only tables whose rows each depend on one segment and model. There is none if no row
    can meet the condition.
    """
    terms = [term for term in conjuncts(condition) if term.meta.is_row_separable(schema=schema)]
    job = copy(job)
    if None not in job.slices:
        job.slices = {name: job.slices[name] for name in _passing("slice", [*job.slices], terms)}
    models = list(job.rules.scores) if job.long else _passing("model", job.rules.scores, terms)
    if not job.slices or not models:
        return None
    select = _keep_segments(job, terms)
    return job, select if len(models) == len(job.rules.scores) else _keep_models(
        job, models, select
    )


def _passing(name: str, values: Sequence[str | None], terms: Sequence[pl.Expr]) -> list[str]:
    """The values of a text column that meet the terms which are about it alone."""
    about = [term for term in terms if set(term.meta.root_names()) == {name}]
    return pl.DataFrame({name: values}).filter(pl.lit(value=True), *about)[name].to_list()


def _keep_segments(job: Job, terms: Sequence[pl.Expr]) -> Select:
    """Filter the input by the terms about keys that every slice has."""
    layout = job.layout
    # These rules are checked against the models or the scores of all segments.
    if may_be_predictions(job.rules) or (job.long and job.rules.lower_is_positive is not None):
        return layout.select
    shared = set.intersection(*(set(job.keys_of(name)) for name in job.slices))
    keys = {layout.names[key]: key for key in shared}
    # An input such as a rank depends on the other rows, which must then be read.
    separable = all(expr.meta.is_row_separable(schema=job.source.schema) for expr in layout.exprs)

    on_computed = []
    for term in terms:
        names = set(term.meta.root_names())
        if not names or not names <= keys.keys():
            continue
        if separable and all(layout.is_plain_key(name) for name in names):
            job.source = job.source.filtered(term)
        else:
            on_computed.append(term)
    if not on_computed:
        return layout.select

    # The terms use the user's names, which may be among our own.
    aside = {name: f"plmetrics:{name}" for name in layout.dtypes}
    named = [column(aside[key]).alias(name) for name, key in keys.items()]
    restored = [column(hidden).alias(name) for name, hidden in aside.items()]
    return lambda rows: (
        layout.select(rows).rename(aside).with_columns(named).filter(on_computed).select(restored)
    )


def _keep_models(job: Job, models: list[str], select: Select) -> Select:
    """Leave the job only some of its score columns, numbered from 0 again."""
    layout = job.layout
    old_names = {name: name for name in layout.dtypes if not name.startswith("score")}
    for index, model in enumerate(models):
        old_names[f"score{index}"] = f"score{job.rules.scores.index(model)}"
    job.rules = replace(job.rules, scores=tuple(models))
    job.layout = replace(
        layout,
        names={new: layout.names[old] for new, old in old_names.items()},
        dtypes={new: layout.dtypes[old] for new, old in old_names.items()},
    )
    return lambda rows: select(rows).select(
        pl.col(old).alias(new) for new, old in old_names.items()
    )
