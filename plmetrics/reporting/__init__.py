"""`report`: one HTML page on some models, for people who do not write code.

`reading` reads the input, `tables` calls the verbs, each module of `topics` turns their tables into
a finding or a section, and `page` puts those on the page. No statistic is computed here.
"""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plmetrics.errors import with_keyword_hints
from plmetrics.inference.settings import Method
from plmetrics.inputs.values import Missing, Threshold
from plmetrics.outputs.files import check_output, replacing
from plmetrics.reporting.request import Request
from plmetrics.tables.layout import Column, Columns
from plmetrics.tables.options import Models, Slices, WeightKind

if TYPE_CHECKING:
    from distributed import Client

__all__ = ["report"]


@with_keyword_hints
def report(
    data: Any,
    path: str | os.PathLike[str],
    label: Column,
    scores: Columns,
    *,
    by: Columns | None = None,
    slices: Slices | None = None,
    metrics: str | Iterable[str] | None = None,
    threshold: Threshold | None = None,
    baseline: Any = None,
    id: Column | None = None,
    across: Column | None = None,
    time: Column | None = None,
    every: str | timedelta | None = "1d",
    features: Columns | None = None,
    sensitive: Slices | None = None,
    reference: Mapping[str, Any] | pl.Expr | None = None,
    favorable: Literal["selected", "unselected"] | None = None,
    title: str | None = None,
    settings: Mapping[str, str] | None = None,
    ci: float | None = 0.95,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    cluster: Column | None = None,
    weight: Column | None = None,
    weight_kind: WeightKind = "sampling",
    pos_label: Any = None,
    lower_is_positive: Models | None = None,
    missing: Missing = "raise",
    memory_limit: str | int | None = None,
    executor: "Client | None" = None,
    scratch: str | Path | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> pl.DataFrame:
    """Write one self-contained HTML page of findings, charts and tables.

    It needs the extra `plmetrics[plot]`. `data`, `label`, `scores`, `by`, `slices` and the other
    shared keywords are those of `evaluate`.

    Args:
        path: The file to write. An earlier one stays whole if anything fails.
        metrics: As in `evaluate`. Models are judged by the first three that have a direction and
            are not counts, and by default by ROC AUC and average precision.
        threshold: A number, or one per model. Without it, scores within [0, 1] are cut at 0.5,
            and others where F1 is best.
        baseline: A model to test the others against, as they are against each metric's leader.
            With `across` it may instead pick the baseline rows, as in `compare`.
        id: In long format, the column that pairs the models' rows. Tests need it there.
        across: A key whose values are samples, such as development and out-of-time. The page
            compares them, and does not pool them.
        time: Adds the trend, with `every` as in `monitor`. A key of dates in `by` does so too.
        features: Adds the weak slices, as `weak_slices` finds them.
        sensitive: Adds an audit of these attributes, with `favorable` as in `fairness`.
        reference: The audit's reference groups as in `fairness`, or the trend's reference rows as
            in `monitor`.
        title: The heading of the page.
        settings: Text for the page's list of settings, by keyword or under any other title, such
            as `{"filter": "Web payments of March"}`.

    Returns:
        The table of `evaluate`: the rows whose `slice` is `"overall"`, and then the segments'.
        With `across`, it has those rows for each sample.
    """
    arguments = dict(locals())
    check_output(path, data)
    # Importing the charts first reports a missing extra before any work is done.
    import_module("plmetrics.plot")
    from plmetrics.reporting.page import render
    from plmetrics.reporting.reading import read_once
    from plmetrics.reporting.tables import gather

    with read_once(Request.among(arguments).checked()) as request:
        tables = gather(request)
    page = render(tables, title or "Model evaluation", settings or {})
    with replacing(path) as draft:
        draft.write_bytes(page)
    return tables.result
