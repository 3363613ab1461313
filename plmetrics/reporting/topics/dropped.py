"""The finding on rows that were dropped for a missing value."""

from typing import Any

import polars as pl

from plmetrics.plot.words import counted
from plmetrics.reporting.blocks import Finding
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import listed, percent, quoted

_MOST_NAMED = 4
# A smaller share of dropped rows is stated, but is no warning.
_LARGE_SHARE = 0.01


def finding(tables: Tables) -> Finding | None:
    """Say how many rows each model lacks, and which segments and groups it lacks altogether."""
    if "dropped" not in tables.overall.columns or not tables.overall["dropped"].sum():
        return None
    share = pl.col("dropped") / (pl.col("n") + pl.col("dropped"))
    rows = tables.overall.filter(pl.col("dropped") > 0).with_columns(share=share)
    rows = rows.sort("share", descending=True, maintain_order=True)
    if tables.contest.same_rows:
        rows = rows.unique("sample", keep="first", maintain_order=True)
    details = [_sentence(tables, row) for row in rows.head(_MOST_NAMED).iter_rows(named=True)]
    if rows.height > _MOST_NAMED:
        details.append("The table of models has the others.")
    if not tables.contest.same_rows:
        details.append(
            "Each model's figures and curves are of the rows that it scores, so they cannot be "
            "compared with another's. Only the paired tests use the rows that two models share."
        )
    largest = rows["share"][0]
    up_to = "" if rows.height == 1 else "Up to "
    whose = "the" if tables.contest.same_rows else "a model's"
    if tables.roster.samples is not None:
        whose = "a sample's"
    headline = f"{up_to}{percent(largest)} of {whose} rows were dropped for missing values"
    is_serious = largest >= _LARGE_SHARE or not tables.contest.same_rows
    return Finding("Missing", headline, details, "warn" if is_serious else "")


def _sentence(tables: Tables, row: dict[str, Any]) -> str:
    roster = tables.roster
    who = roster.name(row["model"], row["sample"])
    if tables.contest.same_rows and len(roster.models) > 1:
        who = "every model"
        if roster.samples is not None:
            who += f" in {quoted(roster.sample_names[row['sample']])}"
    count = f"{row['dropped']:,} of {counted(row['n'] + row['dropped'], 'row')}"
    sentence = f"For {who}, {count} were dropped ({percent(row['share'])})"
    names: dict[str, None] = {}
    for table in (tables.evaluation.filter(pl.col("slice") != "overall"), tables.fairness):
        if table is not None:
            segments = roster.results(table)
            lost = segments.rows.filter(model=row["model"], sample=row["sample"], n=0)
            names |= dict.fromkeys(segments.having(lost).names().values())
    if not names:
        return f"{sentence}."
    return f"{sentence}, including all of {listed(map(quoted, names))}."
