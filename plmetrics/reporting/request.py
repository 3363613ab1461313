"""What a report is about: its keywords, checked and taken apart for the verbs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, Self

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inference.settings import Confidence, Method
from plmetrics.inputs.values import Threshold, column
from plmetrics.inputs.vectors import element_dtype
from plmetrics.metrics import Metric, parse_metrics
from plmetrics.metrics.definition import default_metrics
from plmetrics.sources.wanted import resolve
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Column, Columns, as_exprs, as_slices
from plmetrics.tables.options import Options, Slices

AREAS = ("roc_auc", "average_precision")
# The level of the sections that are tests by nature, in a report that has no intervals.
USUAL_LEVEL = 0.95
_MOST_JUDGED = 3
# The keywords that every verb takes as they were given.
_PASSED_ON = (
    *("label", "scores", "weight", "weight_kind", "pos_label", "lower_is_positive", "missing"),
    *("memory_limit", "executor", "scratch", "storage_options"),
)


@dataclass(frozen=True, kw_only=True)
class Request(Options):
    """The keywords of `report` that bear on its tables."""

    metrics: str | Iterable[str] | None = None
    threshold: Threshold | None = None
    baseline: Any = None
    id: Column | None = None
    across: Column | None = None
    time: Column | None = None
    every: str | timedelta | None = "1d"
    features: Columns | None = None
    sensitive: Slices | None = None
    reference: Mapping[str, Any] | pl.Expr | None = None
    favorable: Literal["selected", "unselected"] | None = None
    ci: float | None = USUAL_LEVEL
    ci_method: Method = "auto"
    resamples: int = 1000
    seed: int = 0
    # The needed columns of `data`, once they have been read.
    held: pl.DataFrame | pl.LazyFrame | None = None

    def checked(self) -> Self:
        """Refuse keywords that do not go together, and list any iterator, as all are read often."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        listed: dict[str, Any] = {
            name: list(value)
            for name, value in given.items()
            if isinstance(value, Iterator) and name != "data"
        }
        request = replace(self, **listed)
        is_audit = isinstance(self.reference, Mapping) or self.favorable is not None
        if self.sensitive is None and is_audit:
            raise InputError(
                "`reference` and `favorable` are for fairness. Give `sensitive` as well."
            )
        if isinstance(self.reference, pl.Expr) and self.time is None:
            raise InputError("A condition as `reference` is for the trend. Give `time` as well.")
        return request

    @property
    def rows(self) -> Any:
        """What the verbs read."""
        return self.data if self.held is None else self.held

    @cached_property
    def job(self) -> Job:
        """The columns that the keywords name."""
        others = {"across": self.across, "time": self.time, "id": self.id}
        job = Job(replace(self, data=self.rows), {**others, "features": self.features})
        if self.id is not None and not job.long:
            raise InputError(
                "`id` is for long format: one score column, and the key 'model' in `by`."
            )
        return job

    @cached_property
    def confidence(self) -> Confidence | None:
        """What is asked of intervals."""
        return Confidence.asked(self.ci, self.ci_method, self.resamples, self.seed, self.cluster)

    @cached_property
    def asked(self) -> list[Metric]:
        """The metrics of the table that `report` returns."""
        usual = default_metrics(self.threshold)
        return parse_metrics(usual if self.metrics is None else self.metrics)

    @cached_property
    def judged(self) -> list[Metric]:
        """The metrics by which the models are judged."""
        graded = [
            metric
            for metric in self.asked
            if metric.definition.better != "neither" and not metric.is_count
        ]
        return (
            graded[:_MOST_JUDGED] if self.metrics is not None and graded else parse_metrics(AREAS)
        )

    @property
    def can_pair(self) -> bool:
        """Whether it is known which rows of two models belong together."""
        return not self.job.long or self.id is not None

    @property
    def sample_key(self) -> str | None:
        """The name of the column of `across`."""
        return self.job.layout.names.get("across")

    @cached_property
    def _keys(self) -> dict[str, pl.Expr]:
        """Each key of `by` on its own, by name."""
        keys = {}
        for expr in as_exprs("by", self.by):
            names = resolve(expr, self.job.source.schema).names()
            for name in names:
                if expr.meta.is_column_selection():
                    keys[name] = column(name)
                else:
                    keys[name] = expr if len(names) == 1 else pl.struct(expr).struct.field(name)
        return keys

    @property
    def model_keys(self) -> list[pl.Expr]:
        """In long format, the key that names the models."""
        return [self._keys["model"]] if self.job.long else []

    @property
    def segment_keys(self) -> dict[str, pl.Expr]:
        """The keys of `by` that name neither the models nor the samples."""
        others = ("model" if self.job.long else None, self.sample_key)
        return {name: key for name, key in self._keys.items() if name not in others}

    @property
    def groupings(self) -> list[list[pl.Expr]]:
        """The slices that give the overall rows, and then the segments."""
        keys = list(self.segment_keys.values())
        within = [] if self.slices is None else as_slices("slices", self.slices)
        return [[], keys, *([*keys, *grouping] for grouping in within)]

    def score_dtype(self, model: Any) -> pl.DataType:
        """The dtype of a model's scores."""
        index = 0 if self.job.long else self.job.rules.scores.index(model)
        return element_dtype(self.job.layout.dtypes[f"score{index}"])

    def intervals(self, *, required: bool = False) -> dict[str, Any]:
        """The keywords for intervals, with a level even if none was asked for, if `required`."""
        if self.ci is None and not required:
            return {"ci": None}
        shared = {name: getattr(self, name) for name in ("ci_method", "resamples", "seed")}
        return {"ci": self.ci or USUAL_LEVEL, "cluster": self.cluster, **shared}

    def run(self, verb: Callable[..., Any], **keywords: Any) -> pl.DataFrame:
        """Compute a verb's table, by default with a result for each sample and model."""
        shared = {name: getattr(self, name) for name in _PASSED_ON}
        by = [*as_exprs("across", self.across), *self.model_keys]
        table = verb(self.rows, **{**shared, "by": by, **keywords})
        rows: pl.DataFrame = table.collect() if isinstance(table, pl.LazyFrame) else table
        return rows
