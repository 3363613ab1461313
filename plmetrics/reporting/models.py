"""Which model is best, how sure that is, and the tables that show it."""

from typing import Any, NamedTuple

from plmetrics.metrics import Metric
from plmetrics.plot.words import capitalised, counted, text_of, title_of
from plmetrics.reporting.blocks import Cell, Finding, Grid, Section, Tone
from plmetrics.reporting.figures import amount, decimal, interval, p_value, percent, quoted, series
from plmetrics.reporting.tables import Tables, ranked

_TONES: dict[str, Tone] = {"better": "good", "worse": "warn"}


class Race(NamedTuple):
    """The models on one metric. `close` are those not significantly behind the `leader`."""

    title: str
    leader: Any
    close: list[Any]
    sentence: str


def finding(tables: Tables) -> Finding:
    """Say which model is best."""
    first = tables.overall.row(0, named=True)
    if (tables.overall["prevalence"].fill_null(0) % 1 == 0).all():
        found = f"The data has only {'positives' if first['prevalence'] else 'negatives'}"
        detail = f"{found}, and both classes are needed to tell how well scores separate them."
        return Finding("Models", "The models cannot be judged on one class", [detail], "warn")
    if tables.overall.height == 1:
        return _alone(tables, first)
    races = [race for metric in tables.judged if (race := _race(tables, metric))]
    details = [race.sentence for race in races]
    if len({race.leader for race in races}) > 1 and _by_areas(tables):
        details.append(
            "The two measure different things. ROC AUC weighs the whole ranking alike; average "
            "precision stresses the top scores, which matter most when few rows are acted on."
        )
    headline, tone = _headline(races, tested=tables.comparison is not None)
    return Finding(
        "Models", headline, [*details, *_against_baseline(tables), *_untested(tables)], tone
    )


def _by_areas(tables: Tables) -> bool:
    return {metric.name for metric in tables.judged} == {"roc_auc", "average_precision"}


def _alone(tables: Tables, row: dict[str, Any]) -> Finding:
    chance = {"roc_auc": 0.5, "average_precision": row["prevalence"]}
    details = []
    for name in (metric.name for metric in tables.judged):
        reach = f" (interval {own})" if (own := interval(row, name)) else ""
        guess = f", where guessing gives {decimal(chance[name])}" if name in chance else ""
        details.append(f"{capitalised(title_of(name))} is {decimal(row[name])}{reach}{guess}.")
    model, lower = quoted(row["model"]), row.get("roc_auc_lower")
    if lower is None:
        return Finding("Model", f"{model} has a ROC AUC of {decimal(row['roc_auc'])}", details)
    if lower > 0.5:
        return Finding("Model", f"{model} ranks significantly better than chance", details, "good")
    return Finding("Model", f"{model} is not shown to rank better than chance", details, "warn")


def _race(tables: Tables, metric: Metric) -> Race | None:
    order = ranked(tables.overall, metric).select("model", metric.name).rows()
    if not order:
        return None
    (leader, value), title = order[0], title_of(metric.name)
    close = [model for model, _ in order[1:]]
    sentence = f"On {title}, {quoted(leader)} has {decimal(value)}"
    if not close:
        return Race(title, leader, [], f"{sentence}, and no other model has a value.")
    second, next_value = order[1]
    sentence += f" and the runner-up, {quoted(second)}, has {decimal(next_value)}."
    if tables.comparison is not None:
        tests = {
            test["model"]: test
            for test in tables.comparison.filter(metric=metric.name).iter_rows(named=True)
            if test["baseline"] == leader
        }
        close = [model for model in close if tests[model]["verdict"] != "worse"]
        p = p_value(tests[second]["p_adjusted"])
        p = f"(p {p})" if p.startswith("<") else f"(p = {p})"
        if second in close:
            sentence += f" That could be chance {p}."
            if others := series(map(quoted, close[1:])):
                sentence += f" So could the lead over {others}."
        else:
            rest = f", but not the lead over {series(map(quoted, close))}" if close else ""
            sentence += f" That lead is significant {p}{rest}."
    return Race(title, leader, close, sentence)


def _headline(races: list[Race], *, tested: bool) -> tuple[str, Tone]:
    winners = [race for race in races if not (tested and race.close)]
    if not winners:
        return "No model is significantly ahead of all the others", ""
    best = winners[0].leader
    if any(race.leader != best and (not tested or best not in race.close) for race in races):
        return "The best model depends on the metric", ""
    if not tested:
        return f"{quoted(best)} has the best figures, untested for significance", ""
    if len(winners) == len(races):
        return f"{quoted(best)} is the best model, by a significant margin", "good"
    ahead = series(race.title for race in winners)
    level = series(race.title for race in races if race not in winners)
    return f"{quoted(best)} is best on {ahead}, and not significantly behind on {level}", "good"


def _against_baseline(tables: Tables) -> list[str]:
    if tables.baseline is None or tables.comparison is None:
        return []
    tests = [own for own in tables.comparison.to_dicts() if own["baseline"] == tables.baseline]
    sentences = []
    for verdict in _TONES:
        parts = [
            f"{series(models)} on {title_of(metric.name)}"
            for metric in tables.judged
            if (
                models := [
                    quoted(test["model"])
                    for test in tests
                    if (test["metric"], test["verdict"]) == (metric.name, verdict)
                ]
            )
        ]
        found = "; ".join(parts) or "no model"
        sentences.append(
            f"Significantly {verdict} than the baseline {quoted(tables.baseline)}: {found}."
        )
    return [" ".join(sentences)]


def _untested(tables: Tables) -> list[str]:
    if tables.confidence is None:
        return ["The differences are not tested, because intervals are switched off."]
    if tables.comparison is None and tables.request.long:
        return ["The differences are not tested: long format needs an id column to pair the rows."]
    return []


def section(tables: Tables) -> Section:
    """The models' overall metrics, and the tests between them."""
    metrics = [*{own.name: own for own in (*tables.judged, *tables.asked) if not own.is_count}]
    drops = ["dropped"] * ("dropped" in tables.overall.columns)
    header = ["Model", "Rows", *map(capitalised, drops), "Positives"]
    rows = [
        [
            Cell(text_of(row["model"])),
            *(Cell(amount(row[name])) for name in ("n", *drops)),
            Cell(amount(row["positives"]), percent(row["prevalence"])),
            *(Cell(decimal(row[name]), interval(row, name)) for name in metrics),
        ]
        for row in tables.overall.iter_rows(named=True)
    ]
    header += [capitalised(title_of(name)) for name in metrics]
    text = [
        "ROC AUC is the chance that a positive scores above a negative: 0.5 is guessing and 1 is "
        "perfect. Average precision is the share of selected rows that are positive, averaged down "
        "the ranking: guessing gives the share of positives."
    ]
    if tables.confidence is not None:
        text.append(f"The range under a figure is its {100 * tables.confidence.level:g}% interval.")
    grids = [Grid(f"{counted(len(rows), 'model')} on all rows", header, rows)]
    if tables.comparison is not None:
        caption = "Paired tests, with Holm's adjustment among those against the same model"
        header = ["Metric", "Model", "Against", "Verdict", "Difference", "p-value"]
        grids.append(
            Grid(
                caption,
                header,
                [*map(_test, tables.comparison.sort("metric", maintain_order=True).to_dicts())],
                names=4,
            )
        )
    return Section("Models", [" ".join(text)], grids=grids)


def _test(row: dict[str, Any]) -> list[Cell]:
    reach = interval({"d_lower": row["lower"], "d_upper": row["upper"]}, "d")
    return [
        Cell(capitalised(title_of(row["metric"]))),
        *(Cell(text_of(row[name])) for name in ("model", "baseline")),
        Cell(row["verdict"], tone=_TONES.get(row["verdict"], "")),
        Cell(decimal(row["difference"], "+"), reach),
        Cell(p_value(row["p_adjusted"])),
    ]
