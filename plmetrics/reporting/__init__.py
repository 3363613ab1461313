"""`report`: one HTML page on some models, for people who do not write code."""

import os
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any, Literal

import polars as pl

from plmetrics.inference.settings import Method
from plmetrics.inputs.values import Threshold
from plmetrics.outputs.files import check_output, replacing
from plmetrics.reporting.tables import gather
from plmetrics.tables.layout import Column, Columns

__all__ = ["report"]


def report(
    data: Any,
    path: str | os.PathLike[str],
    *,
    sensitive: Column | Iterable[Columns] | None = None,
    threshold: Threshold | None = None,
    reference: Mapping[str, Any] | None = None,
    favorable: Literal["selected", "unselected"] | None = None,
    metrics: str | Iterable[str] | None = None,
    baseline: Any = None,
    id: Column | None = None,
    ci: float | None = 0.95,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    title: str | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Write one self-contained HTML page of findings, charts and tables.

    It needs the extra `plmetrics[plot]`. `data`, `label`, `scores`, `by`, `slices` and the other
    shared keywords are those of `evaluate`.

    Args:
        path: The file to write. An earlier one stays whole if anything fails.
        sensitive: The attributes to audit, with `reference` and `favorable` as in `fairness`.
        threshold: A number, or one per model. Without it, scores within [0, 1] are cut at 0.5,
            and others where F1 is best.
        metrics: As in `evaluate`. Models are judged by the first three that have a direction and
            are not counts, and by default by ROC AUC and average precision.
        baseline: A model to test the others against, as they are against each metric's leader.
        id: In long format, the column that pairs the models' rows. Tests need it there.
        title: The heading of the page.

    Returns:
        The table of `evaluate`: the rows whose `slice` is `"overall"`, and then the segments'.
    """
    check_output(path, data)
    # Importing the charts first reports a missing extra before any work is done.
    import_module("plmetrics.plot")
    from plmetrics.reporting.page import render

    keywords: dict[str, Any] = {
        "sensitive": sensitive,
        "threshold": threshold,
        "reference": reference,
        "favorable": favorable,
        "metrics": metrics,
        "baseline": baseline,
        "id": id,
        **options,
    }
    keywords = {
        name: [*own] if isinstance(own, Iterator) else own for name, own in keywords.items()
    }
    tables = gather(data, ci=ci, ci_method=ci_method, resamples=resamples, seed=seed, **keywords)
    page = render(tables, title or "Model evaluation", keywords)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return tables.result
