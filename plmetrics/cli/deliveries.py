"""What each kind of command does with the result of its verb."""

import inspect
from collections.abc import Callable
from typing import Any

import polars as pl

import plmetrics
from plmetrics.cli.messages import tell
from plmetrics.cli.running import Output, Run
from plmetrics.errors import InputError

Verb = Callable[..., Any]


def deliver_table(run: Run, verb: Verb) -> None:
    """Print or write a verb's one table."""
    run.check_outputs()
    keywords = run.call.keywords
    try:
        run.deliver(Output(run.result_of(verb, keywords), run.call.out))
    except pl.exceptions.InvalidOperationError:
        if keywords.get("native"):
            # A native plan meets a bad value as a failed cast. The default plan explains it.
            run.result_of(verb, keywords | {"native": False}).select(pl.len()).collect()
        raise


def deliver_audit(run: Run, verb: Verb) -> None:
    """Deliver an audit, and the gaps between its groups."""
    from plmetrics.tables.gaps import gap_metrics

    keywords = dict(run.call.keywords)
    gaps_out, min_size = keywords.pop("gaps_out", None), keywords.pop("min_size", 30)
    run.check_outputs(gaps_out)
    table = run.result_of(verb, keywords).collect()
    outputs = [Output(table, run.call.out)]
    if gaps_out or gap_metrics(table.columns):
        outputs.append(Output(plmetrics.fairness_gaps(table, min_size), gaps_out, "Gaps"))
    run.deliver(*outputs)


def deliver_findings(run: Run, verb: Verb) -> None:
    """Deliver the weak slices. To have none passes a gate, if there was something to search."""
    run.check_outputs()
    findings = run.result_of(verb, run.call.keywords).collect()
    all_clear = None
    if findings.is_empty():
        if _had_rows_to_search(run, verb):
            all_clear = "No slice is significantly weak."
        else:
            tell("Note", "Nothing was searched: a model has too few positives, or one class.")
    run.deliver(Output(findings, run.call.out, all_clear=all_clear))


def _had_rows_to_search(run: Run, verb: Verb) -> bool:
    """Whether each model has a segment that is large enough to hold a weak slice."""
    keywords, parameters = run.call.keywords, inspect.signature(verb).parameters
    metric = keywords.get("metric", parameters["metric"].default)
    min_positives = keywords.get("min_positives", parameters["min_positives"].default)
    shared = inspect.signature(plmetrics.evaluate).parameters.keys() - {"ci", "cluster"}
    plain = {name: value for name, value in keywords.items() if name in shared}
    overall = run.result_of(plmetrics.evaluate, plain | {"metrics": metric})
    searched = pl.col(metric).is_not_null() & (pl.col("positives") >= min_positives)
    by_model = overall.group_by("model").agg(searched=searched.any()).collect()["searched"]
    return bool(len(by_model) and by_model.all())


def deliver_page(run: Run, verb: Verb) -> None:
    """Write the report, whose table of metrics only the gates see."""
    if not (run.call.out or "").lower().endswith((".html", ".htm")):
        raise InputError("The report is a web page. Name it, as in --out report.html.")
    page = {"path": run.call.out, "settings": run.call.as_typed}
    metrics = run.result_of(verb, run.call.keywords | page)
    run.deliver(Output(metrics, None))
