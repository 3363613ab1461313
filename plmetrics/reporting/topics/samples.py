"""Whether each model holds up on other samples than the baseline one."""

from typing import Any

import polars as pl

from plmetrics.plot.names import text_of
from plmetrics.plot.words import capitalised, counted, title_of
from plmetrics.reporting.blocks import Cell, Finding, Grid, Section
from plmetrics.reporting.evidence import can_show_failure
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.topics.models import VERDICT_HEADER, verdict_cells
from plmetrics.reporting.wording import decimal, interval, listed, p_clause, quoted

_MOST_NAMED = 4


def finding(tables: Tables) -> Finding | None:
    """Name the samples on which a model is significantly worse, the winner's first."""
    if tables.sample_tests is None:
        return None
    if tables.sample_tests.is_empty():
        return Finding("Samples", "There is no other sample to compare the baseline with", [])
    roster, baseline = tables.roster, _baseline_name(tables, tables.sample_tests)
    tests = tables.for_findings(roster.results(tables.sample_tests).rows)
    if tests.is_empty():
        return None
    lead = tables.request.judged[0].name
    margin = (pl.col("upper") - pl.col("lower")) / 2
    is_telling = can_show_failure(lead, pl.col("baseline_value"), margin)
    is_telling &= ~pl.col("model").is_in(tables.blunt_models(tables.request.judged[0]))
    unjudged = tests.filter(pl.col("verdict").is_null() | ~is_telling, metric=lead)
    caveats = []
    if unjudged.height:
        names = (quoted(roster.sample_names[sample]) for sample in unjudged["sample"].unique())
        caveats.append(f"The test could not have shown even a large drop in {listed(names)}.")
    if any(metric.name != "roc_auc" for metric in tables.request.judged):
        caveats.append(
            "Unlike ROC AUC, most metrics also move with a sample's share of positives, which the "
            "table of models shows."
        )
    worse = tests.filter(verdict="worse").sort("place", "p_adjusted", maintain_order=True)
    details = [_sentence(tables, test, baseline) for test in worse.head(_MOST_NAMED).to_dicts()]
    better = tests.filter(verdict="better", metric=lead)
    gains = [_sentence(tables, test, baseline) for test in better.head(_MOST_NAMED).to_dicts()]
    is_chosen = tables.request.baseline is not None and tables.baseline is None
    if worse.is_empty() and better.height and not is_chosen:
        # Nobody chose the baseline, and "test" sorts before "train": this may well be a drop.
        headline = (
            f"{roster.name(better['model'][0])} is significantly worse in {baseline} than in "
            f"{_samples_of_first_model(tables, better)}"
        )
        hint = "The baseline is the first sample in sorted order. Set baseline to choose another."
        return Finding("Samples", headline, [*gains, hint, *caveats], "warn")
    if worse.is_empty():
        details = gains or [_sentence(tables, test, baseline) for test in tests.head(2).to_dicts()]
        headline = f"No model is significantly worse than in {baseline}"
        if unjudged.height:
            headline = "Not every sample can be judged"
        return Finding("Samples", headline, details + caveats)
    first, leader = worse["model"][0], tests["model"][0]
    if first != leader and leader not in better["model"]:
        details.insert(0, f"No significant drop was found for {roster.name(leader)}.")
    where = _samples_of_first_model(tables, worse)
    headline = f"{roster.name(first)} is significantly worse in {where} than in {baseline}"
    metrics = worse.filter(model=first)["metric"].unique(maintain_order=True)
    if "roc_auc" not in metrics:
        # Another share of positives is enough to move these, though the model ranks as well.
        headline = (
            f"{roster.name(first)} has a significantly worse {listed(map(title_of, metrics))} in "
            f"{where} than in {baseline}"
        )
        if "roc_auc" in tests["metric"]:
            headline += ", but no drop in ROC AUC is shown"
    return Finding("Samples", headline, details + gains + caveats, "warn")


def _samples_of_first_model(tables: Tables, tests: pl.DataFrame) -> str:
    samples = tests.filter(model=tests["model"][0])["sample"].unique()
    if len(samples) == 1:
        return quoted(tables.roster.sample_names[samples[0]])
    return counted(len(samples), "sample")


def _baseline_name(tables: Tables, tests: pl.DataFrame) -> str:
    if isinstance(tables.request.baseline, pl.Expr):
        return "the baseline rows"
    return quoted(f"{text_of(tables.request.sample_key)}: {text_of(tests['baseline'][0])}")


def _sentence(tables: Tables, test: dict[str, Any], baseline: str) -> str:
    sentence = (
        f"On {title_of(test['metric'])}, {tables.roster.name(test['model'], test['sample'])} has "
        f"{decimal(test['value'])}, against {decimal(test['baseline_value'])} in {baseline}"
        f"{p_clause(test['p_adjusted'])}."
    )
    if test["verdict"] == "inconclusive" and (bounds := interval(test, None)):
        sentence += f" The true difference may be anything from {bounds}."
    return sentence


def section(tables: Tables) -> Section | None:
    """The tests of each model on each sample against itself on the baseline."""
    if tables.sample_tests is None or tables.sample_tests.is_empty():
        return None
    roster = tables.roster
    rows = [
        [
            *map(Cell, roster.labels(test["model"], test["sample"])),
            Cell(capitalised(title_of(test["metric"]))),
            *verdict_cells(test),
            *(Cell(decimal(test[name])) for name in ("value", "baseline_value")),
        ]
        for test in roster.results(tables.sample_tests).rows.iter_rows(named=True)
    ]
    header = [*roster.header, "Metric", *VERDICT_HEADER, "Value", "Baseline"]
    text = (
        f"Each model is compared with itself in {_baseline_name(tables, tables.sample_tests)}. "
        "The p-values allow for the number of comparisons."
    )
    return Section("Samples", [text], grids=[Grid("Tests between samples", header, rows, names=4)])
