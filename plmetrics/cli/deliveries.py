"""What each kind of command does with the result of its verb."""

import re
from collections.abc import Callable
from dataclasses import replace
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
    if _selects_all_or_none(table):
        reason = "because the threshold selects nobody or everybody"
        outputs = [replace(one, moot=(_rate_comparisons(one.table), reason)) for one in outputs]
    run.deliver(*outputs)


def _selects_all_or_none(audit: pl.DataFrame) -> bool:
    """Whether some model treats all rows alike, so that no group can differ from another."""
    if "selection_rate" not in audit.columns:
        return False
    rate = pl.col("selection_rate")
    by_model = audit.group_by("model").agg(alike=(rate.max() == 0) | (rate.min() == 1))
    return by_model["alike"].any()


def _rate_comparisons(table: pl.DataFrame | pl.LazyFrame) -> list[str]:
    """The columns that compare groups by what the threshold selects."""
    from plmetrics.metrics import DEFINITIONS

    others = tuple(name for name, metric in DEFINITIONS.items() if metric.kind != "threshold")
    comparisons = filter(re.compile(r"_(difference|ratio)(_|$)").search, table.collect_schema())
    return [name for name in comparisons if not name.startswith(others)]


def deliver_findings(run: Run, verb: Verb) -> None:
    """Deliver the weak slices. To have none passes a gate, if there was something to search."""
    run.check_outputs()
    findings = run.result_of(verb, run.call.keywords).collect()
    all_clear = None
    if findings.is_empty():
        if _had_slices_to_test(run):
            all_clear = "No slice is significantly weak."
        else:
            tell(
                "Note", "A model has no slice with enough positives, negatives or clusters to test."
            )
    run.deliver(Output(findings, run.call.out, all_clear=all_clear))


def _had_slices_to_test(run: Run) -> bool:
    """Whether each model has a slice that could have been found weak."""
    from plmetrics.tables.weak_slices import searchable_features

    features = run.result_of(searchable_features, run.call.keywords)
    tested = features.group_by("model").agg(pl.col("margin").count()).collect()["margin"]
    return bool(len(tested) and tested.min())


def deliver_page(run: Run, verb: Verb) -> None:
    """Write the report, whose table of metrics only the gates see."""
    if not (run.call.out or "").lower().endswith((".html", ".htm")):
        raise InputError("The report is a web page. Name it, as in --out report.html.")
    page = {"path": run.call.out, "settings": run.call.as_typed}
    metrics = run.result_of(verb, run.call.keywords | page)
    run.deliver(Output(metrics, None))
