"""What a report is about: its data and keywords, taken apart for the verbs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from plmetrics.inputs.values import Rules, column
from plmetrics.sources.wanted import resolve
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns, as_exprs, as_slices
from plmetrics.tables.options import Options


@dataclass(frozen=True)
class Request:
    """Data whose names and dtypes are checked."""

    data: Any
    rules: Rules
    # What a verb takes to give one result for each model, over all rows.
    options: Mapping[str, Any]
    # The keys of `by` other than `model`, and the slices that give the segments.
    keys: list[pl.Expr]
    slices: list[list[pl.Expr]]
    long: bool
    # The score columns of an integer or Boolean dtype.
    whole: frozenset[str]

    @classmethod
    def of(
        cls,
        data: Any,
        *,
        by: Columns | None = None,
        slices: Column | Iterable[Columns] | None = None,
        **options: Any,
    ) -> Self:
        """Split `by` into the segments' keys and the key that names the models."""
        job = Job(Options(data=data, by=by, slices=slices, **options))
        named = {
            name: _one(expr, name, alone=len(outputs) == 1)
            for expr in as_exprs("by", by)
            for outputs in [resolve(expr, job.source.schema)]
            for name in outputs
        }
        model = named.pop("model") if job.long else None
        keys = [*named.values()]
        within = [] if slices is None else as_slices("slices", slices)
        dtypes = (job.layout.dtypes[f"score{index}"] for index in range(len(job.rules.scores)))
        whole = frozenset(
            name
            for name, dtype in zip(job.rules.scores, dtypes, strict=True)
            if not (dtype.is_float() or dtype.is_decimal())
        )
        groupings = [[], keys, *([*keys, *own] for own in within)]
        return cls(data, job.rules, {**options, "by": model}, keys, groupings, job.long, whole)

    def run(self, verb: Any, **keywords: Any) -> pl.DataFrame:
        """Compute a verb's table."""
        table = verb(self.data, **{**self.options, **keywords})
        rows: pl.DataFrame = table.collect() if isinstance(table, pl.LazyFrame) else table
        return rows


def _one(expr: pl.Expr, name: str, *, alone: bool) -> pl.Expr:
    """The output of an expression that has a given name."""
    if expr.meta.is_column_selection():
        return column(name)
    return expr if alone else pl.struct(expr).struct.field(name)
