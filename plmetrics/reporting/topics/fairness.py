"""The finding on fairness: who is treated worse, and whether the data could have shown it."""

import polars as pl

from plmetrics.plot.words import counted
from plmetrics.reporting.blocks import Finding
from plmetrics.reporting.tables import RATES, Tables
from plmetrics.reporting.topics.four_fifths import Namer, could_be_chance, sentences_on
from plmetrics.reporting.topics.groups import AUDIT, FEWEST, harm_of, judged_groups, worse_off
from plmetrics.reporting.wording import listed, percent, quoted, score

_MOST_NAMED = 3
_MEANINGS = {
    "selection_rate": "selects {} of the rows",
    "recall": "finds {} of the positives",
    "fpr": "wrongly selects {} of the negatives",
    "precision": "is right about {} of the rows it selects",
}
_IS_ALONE = pl.len().over(AUDIT) == 1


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
    caveats = [*blunt, *_caveats(tables, all_rows, group)]
    if rows.is_empty():
        headline = "Fairness cannot be judged at a threshold that selects nobody or everybody"
        return Finding("Fairness", headline, caveats, "warn")
    adverse = rows.filter("is_adverse")
    if adverse.is_empty() and not rows["is_compared"].any():
        return Finding("Fairness", "There are no two groups to compare", caveats)
    rule, gaps = sentences_on(tables, rows, group), _widest_gaps(tables, rows, group)
    # What the headline rests on comes first.
    details = [*rule, *gaps, *caveats] if adverse.height else [*gaps, *rule, *caveats]

    harmed = pl.concat(
        rows.filter(f"{rate}_gap").select("model", segment=worse_off(tables, rate))
        for rate in RATES
        if harm_of(tables, rate)
    )
    if adverse.height:
        headline = f"Outcomes fail the four-fifths rule for {_who(adverse, group)}"
        headline += _with_models(tables, adverse)
        if all(map(could_be_chance, adverse.iter_rows(named=True))):
            headline += ", though that could be chance"
        return Finding("Fairness", headline, details, "warn")
    if harmed.height:
        headline = f"Outcomes are significantly worse for {_who(harmed, group)}"
        headline += _with_models(tables, harmed)
        return Finding("Fairness", headline, details, "warn")
    if any(rows[f"{rate}_gap"].any() for rate in RATES):
        return Finding("Fairness", "Outcomes differ significantly between groups", details, "warn")
    if tables.request.confidence is None:
        return Finding("Fairness", "The gaps are not tested, as intervals are off", details)
    unjudged = all_rows.filter(~pl.col("is_large") | _IS_ALONE)
    is_complete = not blunt and not tables.backwards and unjudged.is_empty()
    return _no_gap(rows, details, is_complete=is_complete)


def _who(rows: pl.DataFrame, group: Namer) -> str:
    segments = rows["segment"].unique(maintain_order=True)
    return listed(map(group, segments)) if len(segments) <= 2 else counted(len(segments), "group")


def _with_models(tables: Tables, rows: pl.DataFrame) -> str:
    """Name the models that a headline is about, unless the winner is one of them."""
    if tables.order[0] in rows["model"]:
        return ""
    return f" with {tables.roster.names(rows['model'])}"


def _without_blunt_thresholds(tables: Tables, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Set aside the models that select nobody or everybody, and say so. They treat all alike."""
    blunt = tables.blunt["model", "sample", "selects"]
    sentences = [
        f"At the threshold {score(tables.thresholds.value(model))}, "
        f"{tables.roster.name(model, sample)} selects {selects}, so no gap could show. Set the "
        "threshold that is used in practice."
        for model, sample, selects in blunt.head(_MOST_NAMED).rows()
    ]
    return rows.join(blunt, ["sample", "model"], "anti", maintain_order="left"), sentences


def _caveats(tables: Tables, rows: pl.DataFrame, group: Namer) -> list[str]:
    sentences = []
    if (small := rows.filter(~pl.col("is_large"), ~pl.col("is_adverse"))).height:
        who = _who(small, group) + _with_models(tables, small)
        sentences.append(f"Too small to judge, with fewer than {FEWEST} rows: {who}.")
    if (alone := rows.filter(_IS_ALONE)).height:
        sentences.append(f"Not compared, for lack of another group: {_who(alone, group)}.")
    if tables.backwards:
        sentences.append(
            f"The scores of {tables.roster.names(tables.backwards)} run backwards. "
            "Read the other way round, they would select other rows."
        )
    if tables.request.threshold is None:
        sentences.append("No threshold was given, and the gaps at the one in use may differ.")
    return sentences


def _no_gap(rows: pl.DataFrame, details: list[str], *, is_complete: bool) -> Finding:
    """An all-clear, as far as the tests could have found a gap."""
    rate = pl.col("selection_rate") - pl.col("selection_rate_difference")
    # With a wider margin, not even a group that never gets the rarer outcome would stand out.
    is_telling = (pl.col("margin") < pl.min_horizontal(rate, 1 - rate)).fill_null(value=False)
    compared = rows.filter("is_compared")
    telling = compared.filter(is_telling)
    if telling.is_empty():
        return Finding("Fairness", "The data is too sparse to rule out a gap", details)
    margin, usual_rate = telling.select(pl.col("margin").median(), rate.median()).row(0)
    detail = (
        f"That is no proof of equal treatment. The selection rate is about {percent(usual_rate)}, "
        f"and in a typical group a gap of less than {percent(margin).removesuffix('%')} percentage "
        "points could go unseen."
    )
    has_rates = pl.all_horizontal(pl.col(f"{name}_difference").is_not_null() for name in RATES)
    if vague := compared.filter(~(is_telling & has_rates))["segment"].n_unique():
        count = counted(vague, "group")
        details = [*details, f"Too few alerts, positives or negatives to test every rate: {count}."]
    headline = "No group differs significantly from its reference group"
    if vague or not is_complete:
        headline = "No significant gap was found, but not everything can be judged"
    return Finding("Fairness", headline, [detail, *details])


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
