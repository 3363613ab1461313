"""The finding on which model is best, and how sure that is."""

from typing import Any, NamedTuple

import polars as pl

from plmetrics.plot.words import capitalised, counted, title_of
from plmetrics.reporting.blocks import Finding, Tone
from plmetrics.reporting.races import Race
from plmetrics.reporting.request import AREAS
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.topics import backwards, trend
from plmetrics.reporting.wording import decimal, interval_clause, listed, p_clause, quoted

_MOST_SAMPLES_NAMED = 5


class _Verdict(NamedTuple):
    """What can be said of the models in one sample. A `winner` has been shown to deserve it."""

    headline: str
    details: list[str]
    tone: Tone = ""
    winner: int | None = None


def finding(tables: Tables) -> Finding:
    """Say which model is best."""
    topic = "Model" if len(tables.roster.models) == 1 else "Models"
    if backwards.might_win(tables.overall, pl.col("model").is_in(tables.backwards)):
        headline = backwards.headline(tables, tables.backwards)
        return Finding(topic, headline, backwards.details(tables), "warn")
    samples = range(len(tables.roster.sample_names))
    verdicts = [_verdict(tables, sample) for sample in samples]
    verdict = verdicts[0] if tables.roster.samples is None else _over_samples(tables, verdicts)
    verdict = _in_view_of_the_trend(tables, verdict)
    notes = [*backwards.details(tables), *_against_baseline(tables), *_untested(tables)]
    return Finding(topic, verdict.headline, verdict.details + notes, verdict.tone)


def _verdict(tables: Tables, sample: int) -> _Verdict:
    rows = tables.overall.filter(sample=sample)
    if rows["roc_auc"].count() == 0:
        found = "positives" if rows["prevalence"].max() else "negatives"
        detail = f"The data has only {found}, and both are needed to tell how well scores work."
        return _Verdict("The models cannot be judged on one class", [detail], "warn")
    is_reversed_here = tables.is_below_chance & ~pl.col("model").is_in(tables.backwards)
    if reversed_here := backwards.might_win(rows, is_reversed_here):
        detail = "In another sample they do not, so check how its scores and labels were made."
        return _Verdict(backwards.headline(tables, reversed_here), [detail], "warn")
    if len(tables.roster.models) == 1:
        return _alone(tables, rows.row(0, named=True))
    races = [race for race in tables.contest.races if race.sample == sample]
    races.sort(key=lambda race: tables.order.index(race.leader))
    details = [_sentence(tables, race) for race in races]
    leaders = {race.leader for race in races}
    if len(leaders) > 1 and {race.metric.name for race in races} == set(AREAS) and sample == 0:
        details.append(
            "ROC AUC weighs the whole ranking alike. Average precision stresses the top scores, "
            "which matter most when few rows are acted on."
        )
    return _among_several(tables, races, rows)._replace(details=details)


def _alone(tables: Tables, row: dict[str, Any]) -> _Verdict:
    chance = {"roc_auc": 0.5, "average_precision": row["prevalence"]}
    details = []
    for name in dict.fromkeys(["roc_auc", *(metric.name for metric in tables.request.judged)]):
        guess = f", where guessing gives {decimal(chance[name])}" if name in chance else ""
        figure = decimal(row[name]) + interval_clause(row, name)
        details.append(f"{capitalised(title_of(name))} is {figure}{guess}.")
    name, lower = tables.roster.name(0), row.get("roc_auc_lower")
    if lower is None:
        return _Verdict(f"{name} has a ROC AUC of {decimal(row['roc_auc'])}", details)
    if lower > 0.5:
        return _Verdict(f"{name} ranks significantly better than chance", details, "good", 0)
    return _Verdict(f"{name} is not shown to rank better than chance", details, "warn")


def _among_several(tables: Tables, races: list[Race], rows: pl.DataFrame) -> _Verdict:
    """The headline for some races, which the models' overall `rows` may rule out."""
    is_tested, same_rows = tables.contest.tests is not None, tables.contest.same_rows
    if not any(race.rivals for race in races):
        return _Verdict("The models cannot be compared: too few have a figure", [], "warn")
    if not same_rows and not tables.request.can_pair:
        return _Verdict("No winner: the models were scored on different rows", [], "warn")
    least = "roc_auc" if tables.request.confidence is None else "roc_auc_lower"
    better_than_chance = rows.filter(pl.col(least) > 0.5)["model"].to_list()
    if not better_than_chance:
        return _Verdict("No model is shown to rank better than chance", [], "warn")
    if blunt := [race for race in races if race.leader in tables.blunt_models(race.metric)]:
        leader, title = tables.roster.name(blunt[0].leader), title_of(blunt[0].metric.name)
        selects = tables.blunt.filter(model=blunt[0].leader)["selects"][0]
        return _Verdict(f"No winner: {leader} leads on {title}, but selects {selects}", [], "warn")
    won = [race for race in races if race.rivals and not (is_tested and race.close)]
    if not won:
        return _Verdict("No model is significantly ahead of all the others", [])
    best = won[0].leader
    if any(race.leader != best and not (is_tested and best in race.close) for race in races):
        return _Verdict("The best model depends on the metric", [])

    name = tables.roster.name(best)
    if best not in better_than_chance:
        return _Verdict(f"{name} leads, but is not shown to rank better than chance", [], "warn")
    if not is_tested:
        return _Verdict(f"{name} has the best figures, untested for significance", [])
    headline = f"{name} is the best model, by a significant margin"
    if len(won) < len(races):
        ahead = listed(title_of(race.metric.name) for race in won)
        level = listed(title_of(race.metric.name) for race in races if race not in won)
        headline = f"{name} is best on {ahead}, and not significantly behind on {level}"
    if same_rows:
        return _Verdict(headline, [], "good", best)
    return _Verdict(f"On the rows that the models share, {headline}", [], "", best)


def _sentence(tables: Tables, race: Race) -> str:
    """The leader's figure, the runner-up's, and whether the lead is significant."""
    name, title = tables.roster.name, title_of(race.metric.name)
    if not race.rivals:
        return f"On {title}, only {name(race.leader)} has a figure."
    second = race.rivals[0]
    if second.gain is None:
        return f"On {title}, {name(race.leader)} shares too few rows with the others to compare."
    sentence = (
        f"On {title}, {name(race.leader)} has {decimal(second.leader_value)} and the runner-up, "
        f"{name(second.model)}, has {decimal(second.value)}"
    )
    if tables.request.can_pair and not tables.contest.same_rows:
        sentence += ", on the rows that both score"
    sentence += "."
    if tables.contest.tests is None:
        return sentence
    if second.p_value is None:
        return f"{sentence} The data does not allow a test of that."
    others = listed(name(model) for model in race.close if model != second.model)
    if second.is_beaten:
        exception = f", but not the lead over {others}" if others else ""
        return f"{sentence} That lead is significant{p_clause(second.p_value)}{exception}."
    sentence += f" That could be chance{p_clause(second.p_value)}."
    return f"{sentence} So could the lead over {others}." if others else sentence


def _over_samples(tables: Tables, verdicts: list[_Verdict]) -> _Verdict:
    """One verdict from those of each sample."""
    details = [
        " ".join([f"In {quoted(sample)}: {verdict.headline}.", *verdict.details])
        for sample, verdict in zip(tables.roster.sample_names, verdicts, strict=True)
    ][:_MOST_SAMPLES_NAMED]
    if len(verdicts) > len(details):
        details.append("The table of models has the other samples.")
    if len({verdict.headline for verdict in verdicts}) == 1:
        headline = f"In every sample: {verdicts[0].headline}"
        return verdicts[0]._replace(headline=headline, details=details)
    wins = [verdict.winner for verdict in verdicts if verdict.winner is not None]
    tone: Tone = "warn" if any(verdict.tone == "warn" for verdict in verdicts) else ""
    if len(set(wins)) > 1:
        return _Verdict("The best model depends on the sample", details, tone)
    if not wins:
        return _Verdict("No sample has a clear winner", details, tone)
    claim = "ranks better than chance" if len(tables.roster.models) == 1 else "is clearly ahead"
    count = f"{len(wins)} of {counted(len(verdicts), 'sample')}"
    return _Verdict(f"{tables.roster.name(wins[0])} {claim} in {count}", details, tone)


def _in_view_of_the_trend(tables: Tables, verdict: _Verdict) -> _Verdict:
    """A winner that has since got worse gets no clean bill."""
    drops = trend.current_drops(tables)
    if verdict.winner is None or verdict.winner not in drops:
        return verdict
    detail = (
        f"That is over all periods together. {tables.roster.name(verdict.winner)} has been worse "
        f"since {drops[verdict.winner]}, so it may no longer hold: see the trend."
    )
    headline = f"{verdict.headline}, but it has got worse"
    return _Verdict(headline, [*verdict.details, detail], "", verdict.winner)


def _against_baseline(tables: Tables) -> list[str]:
    if tables.baseline is None or tables.contest.tests is None:
        return []
    name, sentences = tables.roster.name, []
    for verdict in ("better", "worse"):
        tests = tables.contest.tests.filter(baseline=tables.baseline, verdict=verdict)
        parts = []
        for (metric,), rows in tests.group_by("metric", maintain_order=True):
            models = listed(name(*pair) for pair in rows["model", "sample"].rows())
            parts.append(f"{models} on {title_of(metric)}")
        found = "; ".join(parts) or "no model"
        sentences.append(
            f"Significantly {verdict} than the baseline {name(tables.baseline)}: {found}."
        )
    return [" ".join(sentences)]


def _untested(tables: Tables) -> list[str]:
    request = tables.request
    if len(tables.roster.models) == 1:
        return []
    if not request.can_pair:
        return ["The differences are not tested: long format needs an id column to pair the rows."]
    if request.confidence is None:
        return ["The differences are not tested, because intervals are switched off."]
    return []
