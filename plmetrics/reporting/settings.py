"""The inputs and settings behind a report, without any credential."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from plmetrics import __version__
from plmetrics.reporting.figures import series
from plmetrics.reporting.tables import Tables
from plmetrics.sources.paths import as_paths
from plmetrics.sources.source import Filtered
from plmetrics.sources.storage import without_secrets
from plmetrics.sources.wanted import plain_name

_TITLES = {
    "label": "Label",
    "pos_label": "Positive label",
    "scores": "Scores",
    "weight": "Weight",
    "weight_kind": "Kind of weight",
    "by": "Segments",
    "slices": "Slices",
    "id": "Id",
    "sensitive": "Sensitive attributes",
    "reference": "Reference groups",
    "favorable": "Favourable outcome",
    "threshold": "Threshold",
    "baseline": "Baseline",
    "missing": "Missing values",
    "memory_limit": "Memory limit",
}
_MOST_PATHS = 10


def settings(tables: Tables, keywords: Mapping[str, Any]) -> dict[str, str]:
    """Describe the data and the keywords that are known to be harmless."""
    data = tables.request.data
    conditions: list[str] = []
    while isinstance(data, Filtered):
        data, conditions = data.data, [*conditions, str(data.condition)]
    paths = [*map(without_secrets, as_paths(data) or [])]
    shown = {"Data": series(paths, _MOST_PATHS) if paths else f"A {type(data).__name__}"}
    shown["Filter"] = " and ".join(conditions)
    given = {title: keywords.get(name) for name, title in _TITLES.items()}
    shown |= {title: _written(value) for title, value in given.items() if value is not None}
    shown["Metrics"] = _written([metric.name for metric in tables.asked])
    shown["Intervals"] = "None"
    if (own := tables.confidence) is not None:
        method = "by formula where there is one, and else " * (own.method == "auto")
        shown["Intervals"] = (
            f"{100 * own.level:g}%, {method}from {own.resamples:,} bootstrap resamples with seed "
            f"{own.seed}. Rows are taken as independent."
        )
    shown["Run on"] = "A Dask cluster" * (keywords.get("executor") is not None)
    shown["Software"] = f"plmetrics {__version__}, Polars {pl.__version__}"
    return {title: text for title, text in shown.items() if text}


def _written(value: Any, *, nested: bool = False) -> str:
    if isinstance(value, pl.Expr):
        return plain_name(value) or str(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {own}" for key, own in value.items())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        text = ", ".join(_written(own, nested=True) for own in value)
        return f"({text or 'overall'})" if nested else text
    return str(value)
