"""The finding on fairness: who is treated worse, and whether the data could have shown it."""

from collections.abc import Callable
from typing import Any

import polars as pl

from plmetrics.plot.dots import FOUR_FIFTHS
from plmetrics.plot.words import counted
from plmetrics.reporting.blocks import Finding
from plmetrics.reporting.tables import RATES, Tables
from plmetrics.reporting.topics.groups import AUDIT, FEWEST, harm_of, judged_groups, worse_off
from plmetrics.reporting.wording import interval_clause, listed, percent, quoted, ratio, score

_MOST_NAMED = 3
_MEANINGS = {
    "selection_rate": "selects {} of the rows",
    "recall": "finds {} of the positives",
    "fpr": "wrongly selects {} of the negatives",
    "precision": "is right about {} of the rows it selects",
}
_OUTCOMES = {"selected": "is selected", "unselected": "is not selected"}
# Gives a group's name within a sentence, from its segment.
Namer = Callable[[int], str]


def finding(tables: Tables) -> Finding | None:
    """Name the groups that fail the four-fifths rule, and the widest significant gaps."""
    if tables.fairness is None:
        return None
    results = judged_groups(tables, tables.fairness)
    names = results.names()

    def group(segment: int) -> str:
        return quoted(names[segment])

    is_audited = ~pl.col("model").is_in(tables.backwards) | pl.col("is_adverse")
    all_rows = tables.winner_first(results.rows.filter(is_audited))
    if all_rows.is_empty():
        return Finding("Fairness", "Scores that run backwards cannot be audited", [], "warn")
    rows, blunt = _without_blunt_thresholds(tables, all_rows)
    caveats = [*blunt, *_caveats(tables, all_rows)]
    if rows.is_empty():
        headline = "Fairness cannot be judged at a threshold that selects nobody or everybody"
        return Finding("Fairness", headline, caveats, "warn")
    adverse = rows.filter("is_adverse")
    if adverse.is_empty() and not rows["is_compared"].any():
        return Finding("Fairness", "There are no two groups to compare", caveats)
    details = [*_four_fifths(tables, rows, group), *_widest_gaps(tables, rows, group), *caveats]

    harmed = pl.concat(
        rows.filter(f"{rate}_gap").select(segment=worse_off(tables, rate))
        for rate in RATES
        if harm_of(tables, rate)
    )
    for found, fault in (
        (adverse, "Outcomes fail the four-fifths rule for"),
        (harmed, "Outcomes are significantly worse for"),
    ):
        if count := found["segment"].n_unique():
            segments = found["segment"].unique(maintain_order=True)
            who = listed(map(group, segments)) if count <= 2 else counted(count, "group")
            return Finding("Fairness", f"{fault} {who}", details, "warn")
    if any(rows[f"{rate}_gap"].any() for rate in RATES):
        return Finding("Fairness", "Outcomes differ significantly between groups", details, "warn")
    if tables.request.confidence is None:
        return Finding("Fairness", "The gaps are not tested, as intervals are off", details)
    is_complete = not blunt and not tables.backwards and all_rows["is_large"].all()
    return _no_gap(rows, details, is_complete=is_complete)


def _without_blunt_thresholds(tables: Tables, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Set aside the models that select nobody or everybody, and say so. They treat all alike."""
    selected, unselected = pl.col("tp") + pl.col("fp"), pl.col("fn") + pl.col("tn")
    overall = tables.for_findings(tables.overall).filter(pl.col("n") > 0)
    blunt = overall.filter((selected == 0) | (unselected == 0))
    sentences = [
        f"At the threshold {score(tables.thresholds.value(model))}, "
        f"{tables.roster.name(model, sample)} selects {'everybody' if count else 'nobody'}, so no "
        "gap could show. Set the threshold that is used in practice."
        for model, sample, count in blunt.select("model", "sample", selected).rows()[:_MOST_NAMED]
    ]
    return rows.join(blunt, ["sample", "model"], "anti", maintain_order="left"), sentences


def _caveats(tables: Tables, rows: pl.DataFrame) -> list[str]:
    sentences = []
    if small := rows.filter(~pl.col("is_large"))["segment"].n_unique():
        count = counted(small, "group")
        sentences.append(f"Too small to judge, with fewer than {FEWEST} rows: {count}.")
    if tables.backwards:
        sentences.append(
            f"The scores of {listed(map(tables.roster.name, tables.backwards))} run backwards. "
            "Read the other way round, they would select other rows."
        )
    if tables.request.threshold is None:
        sentences.append("No threshold was given, and the gaps at the one in use may differ.")
    return sentences


def _no_gap(rows: pl.DataFrame, details: list[str], *, is_complete: bool) -> Finding:
    """An all-clear, as far as the tests could have found a gap."""
    rate = pl.col("selection_rate") - pl.col("selection_rate_difference")
    margin, rarer_outcome = (
        rows.filter("is_compared")
        .select(pl.col("margin").median(), rarer=pl.min_horizontal(rate, 1 - rate).median())
        .row(0)
    )
    # With such a margin, not even a group that never gets the rarer outcome would stand out.
    if margin is None or margin >= rarer_outcome:
        return Finding("Fairness", "The data is too sparse to rule out a gap", details)
    detail = (
        "That is no proof of equal treatment: in a typical group, a gap in the selection rate of "
        f"less than {percent(margin).removesuffix('%')} percentage points would go unseen."
    )
    headline = "No group differs significantly from its reference group"
    if not is_complete:
        headline = "No significant gap was found, but not everything can be judged"
    return Finding("Fairness", headline, [detail, *details])


def _four_fifths(tables: Tables, rows: pl.DataFrame, group: Namer) -> list[str]:
    if "impact_ratio" not in rows.columns:
        return ["The four-fifths rule is not applied, as the favourable outcome is not given."]
    adverse = rows.filter("is_adverse")
    surest = "impact_ratio" if tables.request.confidence is None else "impact_ratio_upper"
    failures = adverse.sort("place", surest, nulls_last=True).head(_MOST_NAMED)
    sentences = [_failure(tables, row, group) for row in failures.iter_rows(named=True)]
    if adverse.height > _MOST_NAMED:
        sentences.append("The table of rates by group marks the other failures.")

    # A group could have failed only if all unfavourable outcomes together exceed a fifth of it.
    unfavoured = (pl.col("n") * (1 - pl.col("favorable_rate"))).sum().over(AUDIT)
    is_rated = pl.col("is_large") & ~pl.col("is_impact_reference")
    is_rated &= pl.col("impact_ratio").is_not_null()
    others = rows.with_columns(could_fail=unfavoured > (1 - FOUR_FIFTHS) * pl.col("n"))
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
    if "impact_ratio_upper" in row and (row["impact_ratio_upper"] or 1) >= FOUR_FIFTHS:
        sentence += " That could be chance."
    return sentence


def _no_failure(tables: Tables, rows: pl.DataFrame, group: Namer) -> str:
    """What can be said of some models that have no impact ratio below four fifths."""
    models = listed(map(tables.roster.name, rows["model"].unique(maintain_order=True)))
    if not rows["could_fail"].any():
        return (
            f"The four-fifths rule says nothing of {models}: so few rows get the unfavourable "
            "outcome that no group could fail it."
        )
    segment, lowest = rows.sort("impact_ratio")["segment", "impact_ratio"].row(0)
    sentence = (
        f"The four-fifths rule is met for {models}: the lowest impact ratio is {ratio(lowest)}, "
        f"for {group(segment)}."
    )
    if "impact_ratio_lower" in rows.columns and (rows["impact_ratio_lower"] < FOUR_FIFTHS).any():
        sentence += " That could be chance, as an interval reaches below 0.8."
    return sentence


def _widest_gaps(tables: Tables, rows: pl.DataFrame, group: Namer) -> list[str]:
    """For each rate, the leading model's widest significant gap, with the harmed group first."""
    described = []
    for rate, meaning in _MEANINGS.items():
        gaps = rows.filter(f"{rate}_gap").with_columns(harmed=worse_off(tables, rate))
        widest = gaps.sort("place", pl.col(f"{rate}_ratio").log().abs(), descending=[False, True])
        for row in widest.head(1).iter_rows(named=True):
            reference_rate = max(row[rate] - row[f"{rate}_difference"], 0)
            rates = {row["segment"]: row[rate], row["reference"]: reference_rate}
            first = percent(rates.pop(row["harmed"]))
            other, other_rate = rates.popitem()
            sentence = (
                f"{tables.roster.name(row['model'])} {meaning.format(first)} in "
                f"{group(row['harmed'])}, against {percent(other_rate)} in {group(other)}."
            )
            described.append((row["place"], sentence))
    return [sentence for _, sentence in sorted(described, key=lambda pair: pair[0])]
