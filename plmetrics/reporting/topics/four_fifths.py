"""What to say of the four-fifths rule."""

from collections.abc import Callable
from typing import Any

import polars as pl

from plmetrics.plot.dots import FOUR_FIFTHS
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.topics.groups import AUDIT, FEWEST, IS_BELOW_FOUR_FIFTHS
from plmetrics.reporting.wording import interval_clause, listed, percent, ratio

_MOST_NAMED = 3
_OUTCOMES = {"selected": "is selected", "unselected": "is not selected"}
# Gives a group's name within a sentence, from its segment.
Namer = Callable[[int], str]


def sentences_on(tables: Tables, rows: pl.DataFrame, group: Namer) -> list[str]:
    """Say who fails the rule, and for which models it is met, with the winner first."""
    if "impact_ratio" not in rows.columns:
        return ["The four-fifths rule is not applied, as the favourable outcome is not given."]
    adverse = rows.filter("is_adverse")
    surest = "impact_ratio" if tables.request.confidence is None else "impact_ratio_upper"
    failures = adverse.sort("place", surest, nulls_last=True).head(_MOST_NAMED)
    sentences = [_failure(tables, row, group) for row in failures.iter_rows(named=True)]
    if adverse.height > _MOST_NAMED:
        sentences.append("The table of rates by group marks the other failures.")

    doubtful = rows.filter(IS_BELOW_FOUR_FIFTHS, ~pl.col("is_large"), ~pl.col("is_adverse"))
    if doubtful.height:
        names = listed(map(group, doubtful["segment"].unique(maintain_order=True)))
        sentences.append(f"Below four fifths, but on too few rows to be sure: {names}.")

    # A group could have failed only if all unfavourable outcomes together exceed a fifth of it.
    unfavoured = (pl.col("n") * (1 - pl.col("favorable_rate"))).sum().over(AUDIT)
    is_rated = pl.col("is_large") & ~pl.col("is_impact_reference")
    is_rated &= pl.col("impact_ratio").is_not_null()
    others = rows.with_columns(
        could_fail=unfavoured > (1 - FOUR_FIFTHS) * pl.col("n"),
        has_small_groups=~pl.col("is_large").all(),
    )
    others = others.filter(is_rated, ~pl.col("model").is_in(adverse["model"].implode()))
    if others.is_empty():
        return sentences or ["The four-fifths rule cannot be applied: no two groups have a rate."]
    is_tested = pl.col("could_fail").any().over("model")
    outcomes = [others.filter(is_tested), others.filter(~is_tested)]
    for met in sorted(
        (part for part in outcomes if part.height), key=lambda part: part["place"][0]
    ):
        is_winner = met["place"][0] == rows["place"][0]
        sentences.insert(0 if is_winner else len(sentences), _no_failure(tables, met, group))
    return sentences


def _failure(tables: Tables, row: dict[str, Any], group: Namer) -> str:
    # A group that never gets the outcome has a ratio of 0, which says nothing of the other's rate.
    best = ""
    if row["impact_ratio"]:
        best = f"{percent(row['favorable_rate'] / row['impact_ratio'])} for "
    sentence = (
        f"{tables.roster.name(row['model'])} treats {group(row['segment'])} worse: it "
        f"{_OUTCOMES[str(tables.request.favorable)]} {percent(row['favorable_rate'])} of the time, "
        f"against {best}{group(row['best'])}, the best-treated group. That is an impact ratio of "
        f"{ratio(row['impact_ratio'])}{interval_clause(row, 'impact_ratio', ratio)}, so the "
        "four-fifths rule is not met."
    )
    return f"{sentence} That could be chance." if could_be_chance(row) else sentence


def could_be_chance(row: dict[str, Any]) -> bool:
    """Whether the interval of a failing impact ratio reaches four fifths, or has no upper end."""
    upper = row.get("impact_ratio_upper", 0)
    return upper is None or upper >= FOUR_FIFTHS


def _no_failure(tables: Tables, rows: pl.DataFrame, group: Namer) -> str:
    """What can be said of some models that have no impact ratio below four fifths."""
    models = tables.roster.names(rows["model"])
    if not rows["could_fail"].any():
        return (
            f"The four-fifths rule says nothing of {models}: so few rows get the unfavourable "
            "outcome that no group could fail it."
        )
    segment, lowest = rows.sort("impact_ratio")["segment", "impact_ratio"].row(0)
    among = f" among groups of {FEWEST} rows or more" if rows["has_small_groups"].any() else ""
    sentence = (
        f"The four-fifths rule is met for {models}{among}: the lowest impact ratio is "
        f"{ratio(lowest)}, for {group(segment)}."
    )
    favoured = rows.filter(pl.col("impact_ratio") * FOUR_FIFTHS > 1)["segment"]
    if len(favoured):
        sentence += (
            f" It would not be met against {listed(map(group, favoured.unique().sort()))}, but a "
            "group that is rare or has a missing value does not count as the best-treated one."
        )
    if "impact_ratio_lower" in rows.columns and (rows["impact_ratio_lower"] < FOUR_FIFTHS).any():
        sentence += " That could be chance, as an interval reaches below 0.8."
    return sentence
