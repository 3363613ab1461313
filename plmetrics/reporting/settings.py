"""The inputs and settings behind a report, without any credential."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from plmetrics import __version__
from plmetrics.plot.names import text_of
from plmetrics.plot.words import capitalised
from plmetrics.reporting.request import Request
from plmetrics.reporting.wording import listed, quoted
from plmetrics.sources.source import Filtered, input_paths
from plmetrics.sources.storage import without_secrets
from plmetrics.sources.wanted import plain_name

# In the order of the page. Only these keywords are known to be harmless.
_TITLES = {
    "data": "Data",
    "join": "Joined with",
    "filter": "Filter",
    "label": "Label",
    "pos_label": "Positive label",
    "scores": "Scores",
    "lower_is_positive": "Lower scores are positive",
    "weight": "Weight",
    "weight_kind": "Kind of weight",
    "cluster": "Clusters",
    "across": "Samples",
    "time": "Time",
    "every": "Period",
    "by": "Segments",
    "slices": "Slices",
    "features": "Features",
    "id": "Id",
    "sensitive": "Sensitive attributes",
    "reference": "Reference",
    "favorable": "Favourable outcome",
    "threshold": "Threshold",
    "baseline": "Baseline",
    "missing": "Missing values",
    "metrics": "Metrics",
    "ci": "Intervals",
    "memory_limit": "Memory limit",
    "executor": "Run on",
}
_MOST_PATHS = 10


def settings_of(request: Request, typed: Mapping[str, str]) -> dict[str, str]:
    """Describe the keywords that apply, by title. What the user `typed` comes before our words."""
    texts = {name: _written(getattr(request, name, None)) for name in _TITLES if name != "data"}
    texts |= {
        "data": _source(request.data),
        "scores": ", ".join(map(text_of, request.job.rules.scores)),
        "lower_is_positive": _lower_models(request),
        "weight_kind": "" if request.weight is None else request.weight_kind,
        "every": "" if request.time is None else texts["every"],
        "missing": "Dropped" if request.missing == "drop" else "",
        "metrics": ", ".join(metric.name for metric in request.asked),
        "ci": _intervals(request),
        "executor": "" if request.executor is None else "A Dask cluster",
    }
    if isinstance(request.data, Filtered):
        texts["filter"] = f"A condition on {_columns_of(request.data.condition)}"
    texts |= {name: text_of(text) for name, text in typed.items() if text}
    shown = {title: texts.pop(name) for name, title in _TITLES.items()}
    shown |= {capitalised(text_of(name)): text for name, text in texts.items()}
    shown["Software"] = f"plmetrics {__version__}, Polars {pl.__version__}"
    return {title: text for title, text in shown.items() if text}


def what_is_positive(request: Request, typed: Mapping[str, str]) -> str:
    """Say which rows the page calls positive."""
    label = quoted(text_of(typed.get("label") or _written(request.label)))
    if request.pos_label is not None:
        value = quoted(text_of(request.pos_label))
    else:
        value = "true" if request.job.layout.dtypes["label"] == pl.Boolean else "1"
    return f"A positive is a row where {label} is {value}. Any other row is a negative."


def _source(data: Any) -> str:
    if paths := input_paths(data):
        return listed((text_of(without_secrets(path)) for path in paths), _MOST_PATHS)
    return f"A {type(data).__name__}"


def _lower_models(request: Request) -> str:
    if isinstance(request.lower_is_positive, bool):
        return "For all models" if request.lower_is_positive else ""
    return _written(request.lower_is_positive)


def _intervals(request: Request) -> str:
    if (confidence := request.confidence) is None:
        return "None"
    text = f"{100 * confidence.level:g}%"
    if confidence.method == "wald":
        text += ", by Wald's method"
    if resampled := [metric.name for metric in confidence.resampled(request.asked)]:
        text += (
            f", for {listed(resampled)} from {confidence.resamples:,} bootstrap resamples with "
            f"seed {confidence.seed}"
        )
    return f"{text}. {'Rows' if request.cluster is None else 'Clusters'} are taken as independent."


def _columns_of(expr: pl.Expr) -> str:
    return listed(map(text_of, dict.fromkeys(expr.meta.root_names()))) or "some columns"


def _written(value: Any, *, is_nested: bool = False) -> str:
    """A keyword's value in words. A nested list is a grouping, or an intersection."""
    if value is None:
        return ""
    if isinstance(value, pl.Expr):
        name = plain_name(value)
        return f"an expression of {_columns_of(value)}" if name is None else text_of(name)
    if isinstance(value, pl.DataFrame | pl.LazyFrame):
        return "From a table"
    if isinstance(value, Mapping):
        return ", ".join(f"{text_of(key)}: {text_of(item)}" for key, item in value.items())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = [_written(item, is_nested=True) for item in value]
        return (" and ".join(items) or "overall") if is_nested else ", ".join(items)
    return text_of(value)
