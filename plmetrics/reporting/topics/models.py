"""The section with the models' overall metrics, and the tests between them."""

from typing import Any

import polars as pl

from plmetrics.plot.words import capitalised, title_of
from plmetrics.reporting.blocks import VERDICT_TONES, Cell, Grid, Section
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import UNDEFINED, amount, decimal, interval, p_value, percent

_SIZES = {"n": "Rows", "dropped": "Dropped", "clusters": "Clusters"}
VERDICT_HEADER = ["Verdict", "Difference", "p-value"]


def section(tables: Tables) -> Section:
    """A table of each model's metrics, and one of the paired tests."""
    request = tables.request
    text = []
    if request.confidence is not None:
        text.append("The range under a figure is its interval.")
    if not tables.contest.same_rows:
        text.append("The models differ in their rows, so compare them only by the paired tests.")
    grids = [_metrics(tables)]
    if tables.contest.tests is not None:
        grids.append(_tests(tables, tables.contest.tests))
    return Section("Models", [" ".join(text)] if text else [], grids=grids)


def _metrics(tables: Tables) -> Grid:
    request, roster = tables.request, tables.roster
    shown = (metric for metric in (*request.judged, *request.asked) if not metric.is_count)
    metrics = list(dict.fromkeys(metric.name for metric in shown))
    sizes = {name: title for name, title in _SIZES.items() if name in tables.overall.columns}
    rows = [
        [
            *map(Cell, roster.labels(row["model"], row["sample"])),
            *(Cell(decimal(row[name]), interval(row, name)) for name in metrics),
            *(Cell(amount(row[name])) for name in sizes),
            Cell(amount(row["positives"]), percent(row["prevalence"])),
        ]
        for row in tables.overall.iter_rows(named=True)
    ]
    titles = [capitalised(title_of(name)) for name in metrics]
    header = [*roster.header, *titles, *sizes.values(), "Positives"]
    return Grid("Metrics of each model", header, rows, names=len(roster.header))


def _tests(tables: Tables, tests: pl.DataFrame) -> Grid:
    roster, rows = tables.roster, []
    for test in tests.sort("metric", "sample", maintain_order=True).iter_rows(named=True):
        figures = verdict_cells(test)
        if {test["model"], test["baseline"]} & set(tables.backwards):
            figures[0] = Cell(UNDEFINED, "runs backwards")
        rows.append(
            [
                Cell(capitalised(title_of(test["metric"]))),
                *map(Cell, roster.labels(test["model"], test["sample"])),
                Cell(roster.model_names[test["baseline"]]),
                *figures,
                Cell(amount(test["n"])),
            ]
        )
    caption = "Paired tests, with Holm's adjustment among those against the same model"
    names = ["Metric", *roster.header, "Against"]
    return Grid(caption, [*names, *VERDICT_HEADER, "Rows"], rows, names=len(names) + 1)


def verdict_cells(test: dict[str, Any]) -> list[Cell]:
    """A row of `compare` under `VERDICT_HEADER`."""
    return [
        Cell(test["verdict"] or UNDEFINED, tone=VERDICT_TONES.get(test["verdict"], "")),
        Cell(decimal(test["difference"], "+"), interval(test, None)),
        Cell(p_value(test["p_adjusted"])),
    ]
