"""The slices of the features in which a model is weak."""

import polars as pl

from plmetrics.plot.names import text_of
from plmetrics.plot.words import capitalised, counted, title_of
from plmetrics.reporting.blocks import Cell, Finding, Grid, Section
from plmetrics.reporting.evidence import can_show_failure
from plmetrics.reporting.tables import FEWEST_POSITIVES, Tables
from plmetrics.reporting.wording import (
    amount,
    decimal,
    interval,
    interval_clause,
    listed,
    p_value,
    quoted,
)

_MOST_NAMED = 3


def finding(tables: Tables) -> Finding | None:
    """Name the weakest slices, the winner's first."""
    if tables.weak_slices is None:
        return None
    overall = tables.for_findings(tables.overall)
    if overall.is_empty():
        return None
    name, title = tables.roster.name, title_of(tables.request.judged[0].name)
    rows = tables.for_findings(tables.roster.results(tables.weak_slices).rows)
    if rows.is_empty():
        return _none_found(tables, overall)
    details = [
        f"Where {text_of(row['condition'])}, the {title} of "
        f"{name(row['model'], row['sample'])} is {decimal(row['value'])}"
        f"{interval_clause(row, None)} on {counted(row['positives'], 'positive')}, against "
        f"{decimal(row['overall'])} overall."
        for row in rows.head(_MOST_NAMED).iter_rows(named=True)
    ]
    first, leader = rows["model"][0], overall["model"][0]
    if first != leader:
        details.insert(0, f"No significantly weak slice was found for {name(leader)}.")
    if rows.height > _MOST_NAMED:
        models = tables.roster.names(rows["model"].slice(_MOST_NAMED))
        details.append(f"The table of weak slices has more, for {models}.")
    count = counted(rows.filter(model=first).height, "slice")
    return Finding("Slices", f"{name(first)} is significantly weak in {count}", details, "warn")


def _none_found(tables: Tables, overall: pl.DataFrame) -> Finding:
    """An all-clear, as far as the search could have found a weak slice."""
    assert tables.searchable is not None
    limits = (
        "The search covers one or two conditions on the features, in slices of at least "
        f"{FEWEST_POSITIVES} positives. A smaller or milder weakness can go unseen."
    )
    if tables.blunt_models(tables.request.judged[0]):
        headline = "No slice can be weak at a threshold that selects nobody or everybody"
        return Finding("Slices", headline, [], "warn")
    rarer = pl.min_horizontal("positives", pl.col("n") - pl.col("positives"))
    large = overall.filter(rarer >= 2 * FEWEST_POSITIVES)
    if large.is_empty():
        return Finding("Slices", "The data is too small to search for weak slices", [limits])
    metric = tables.request.judged[0].name
    features = tables.for_findings(tables.roster.results(tables.searchable).rows).join(
        large.select("sample", "model", overall=metric), ["sample", "model"], "left"
    )
    divides = pl.col("smaller_side") >= FEWEST_POSITIVES
    is_covered = divides & can_show_failure(metric, pl.col("overall"), pl.col("margin"))
    lacking = features.filter(~is_covered)["feature"].unique().sort()
    if lacking.is_empty():
        return Finding("Slices", "The search found no significantly weak slice", [limits])
    caveat = (
        f"Not covered in full: {listed(quoted(text_of(name)) for name in lacking)}. A feature "
        f"needs a slice with {FEWEST_POSITIVES} positives inside and outside it, whose interval is "
        "narrow enough to tell the model from a useless one."
    )
    headline = "No weak slice was found, but not every feature can be judged"
    if features.filter(divides).is_empty():
        headline = "The features do not divide the data enough to rule out a weak slice"
    elif features.filter(is_covered).is_empty():
        headline = "The search is too uncertain to rule out a weak slice"
    return Finding("Slices", headline, [caveat, limits])


def section(tables: Tables) -> Section | None:
    """The table of weak slices, if any were found."""
    if tables.weak_slices is None:
        return None
    roster = tables.roster
    rows = tables.for_findings(roster.results(tables.weak_slices).rows)
    if rows.is_empty():
        return None
    body = [
        [
            Cell(text_of(row["condition"])),
            *map(Cell, roster.labels(row["model"], row["sample"])),
            *(Cell(amount(row[size])) for size in ("n", "positives")),
            Cell(decimal(row["value"]), interval(row, None), "warn"),
            Cell(decimal(row["overall"])),
            Cell(p_value(row["p_adjusted"])),
        ]
        for row in rows.iter_rows(named=True)
    ]
    title = capitalised(title_of(tables.request.judged[0].name))
    header = ["Condition", *roster.header, "Rows", "Positives", title, "Overall", "p-value"]
    text = (
        "In each of these slices a model is significantly worse than it is overall, allowing for "
        "the whole search. A slice that an earlier one explains is left out."
    )
    grid = Grid("Weak slices, the surest first", header, body, names=1 + len(roster.header))
    return Section("Weak slices", [text], grids=[grid])
