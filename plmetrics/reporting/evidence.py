"""Telling a real gap from the largest of many chance ones."""

from dataclasses import replace

import polars as pl

from plmetrics.inference.settings import Confidence


def widened(name: str, end: str, confidence: Confidence, tests: int) -> pl.Expr:
    """One end of a column's interval, moved out so that all of many intervals hold at once.

    The level follows Bonferroni's rule. The interval's own reach is scaled, rather than the
    standard error, because that is too small in a group with few rows.
    """
    strict = replace(confidence, level=1 - (1 - confidence.level) / max(tests, 1))
    return pl.col(name) + (pl.col(f"{name}_{end}") - pl.col(name)) * (strict.z / confidence.z)
