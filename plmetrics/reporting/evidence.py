"""Telling a real gap from the largest of many chance ones."""

from dataclasses import replace

import polars as pl

from plmetrics.inference.settings import Confidence


def widened(name: str, end: str, confidence: Confidence, tests: int) -> pl.Expr:
    """One end of a column's interval, moved out so that all of many intervals hold at once.

    The level follows Bonferroni's rule. The distance to the bound is scaled, rather than the
    standard error, because that is too small in a group with few rows.
    """
    strict = replace(confidence, level=1 - (1 - confidence.level) / max(tests, 1))
    return pl.col(name) + (pl.col(f"{name}_{end}") - pl.col(name)) * (strict.z / confidence.z)


def can_show_failure(metric: str, reference: pl.Expr, margin: pl.Expr) -> pl.Expr:
    """Whether a test with this margin of error could have told a useless model from `reference`.

    Where it could not, finding nothing is no all-clear. ROC AUC is useless at 0.5, and for any
    other metric the margin must at least be smaller than the figure itself.
    """
    useless = 0.5 if metric == "roc_auc" else 0.0
    return (margin < (reference - useless).abs()).fill_null(value=False)
