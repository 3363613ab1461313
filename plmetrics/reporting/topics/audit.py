"""The section on fairness: the charts of ratios, each group's rates, and the gaps."""

from typing import Any

import polars as pl

from plmetrics import plot
from plmetrics.plot.dots import room_for
from plmetrics.plot.names import text_of
from plmetrics.plot.words import capitalised, title_of
from plmetrics.reporting.blocks import Cell, Grid, Section, Tone
from plmetrics.reporting.tables import RATES, Tables
from plmetrics.reporting.topics.groups import FEWEST, harm_of, judged_groups, worse_off
from plmetrics.reporting.wording import amount, interval, percent, ratio
from plmetrics.tables.gaps import fairness_gaps

_MOST_ROWS = 600
_MOST_DRAWN = 12
_GAPS = {
    "demographic_parity_difference": "Selection rate (demographic parity)",
    "equal_opportunity_difference": "Recall (equal opportunity)",
    "equalized_odds_difference": "Recall or false positive rate (equalized odds)",
    "predictive_parity_difference": "Precision (predictive parity)",
}


def section(tables: Tables) -> Section | None:
    """The audit's charts and tables."""
    if (table := tables.fairness) is None:
        return None
    results = judged_groups(tables, table)
    rows, has_impact = results.rows, "impact_ratio" in table.columns
    for rate in RATES:
        marked = rows.filter(f"{rate}_gap").select("model", segment=worse_off(tables, rate))
        is_marked = pl.struct("model", "segment").is_in(marked.to_struct().implode())
        rows = rows.with_columns(is_marked.alias(f"{rate}_marked"))
    rows = rows.with_row_index().with_columns(
        is_marked=pl.any_horizontal("is_adverse", *(f"{rate}_marked" for rate in RATES))
    )
    shown = rows
    if rows.height > _MOST_ROWS:
        shown = rows.sort("is_marked", "n", descending=True, maintain_order=True).head(_MOST_ROWS)
    names = results.having(shown).names()
    body = [_cells(tables, names[row["segment"]], row) for row in shown.iter_rows(named=True)]
    columns = [*RATES, "impact_ratio"] if has_impact else RATES
    header = ["Group", "Model", "Rows", *(capitalised(title_of(name)) for name in columns)]
    grids = [Grid("Rates by group", header, body, names=2, count=rows.height), _gaps(tables, table)]

    text = (
        "Each group's rates are compared with those of its attribute's reference group; a ratio of "
        "1 is parity. Where two differ by more than chance explains, allowing for the number of "
        "comparisons, the colour marks the group that is worse off. Bold alone marks a gap that "
        "favours neither. A gap shows that outcomes differ, and not why."
    )
    if has_impact:
        text += " The impact ratio is over the best-treated group, and is marked below 0.8."
    room = min(room_for(len(results.models)), _MOST_DRAWN)
    largest_first = results.having(rows.sort("n", descending=True, maintain_order=True))
    drawn = largest_first.first(room, pl.col("is_marked").any())
    if drawn.segments < results.segments:
        text += f" The charts show {room} of {results.segments:,} groups, the marked ones first."
    charts = [
        plot.fairness(table[drawn.rows["index"].sort()], metrics=metric)
        for metric in ("impact" if has_impact else "selection_rate", "recall", "fpr")
    ]
    return Section("Fairness", [text], charts, grids=grids)


def _cells(tables: Tables, name: str, row: dict[str, Any]) -> list[Cell]:
    cells = [
        Cell(name, "reference" if row["is_reference"] else ""),
        Cell(tables.roster.model_names[row["model"]]),
        Cell(amount(row["n"])),
    ]
    for rate in RATES:
        tone: Tone = "warn" if harm_of(tables, rate) else "notable"
        is_marked = row[f"{rate}_marked"]
        cells.append(
            Cell(percent(row[rate]), interval(row, rate, percent), tone if is_marked else "")
        )
    if "impact_ratio" in row:
        below = (
            "best treated" if row["is_impact_reference"] else interval(row, "impact_ratio", ratio)
        )
        cells.append(Cell(ratio(row["impact_ratio"]), below, "warn" if row["is_adverse"] else ""))
    return cells


def _gaps(tables: Tables, table: pl.DataFrame) -> Grid:
    roster, sample_key = tables.roster, tables.request.sample_key
    gaps = fairness_gaps(table, FEWEST, by=[] if sample_key is None else [sample_key])
    body = []
    for attribute, row in zip(gaps["slice"], roster.results(gaps).rows.to_dicts(), strict=True):
        left_out = f"{row['groups_excluded']:,} left out" if row["groups_excluded"] else ""
        body.append(
            [
                Cell(text_of(attribute)),
                *map(Cell, roster.labels(row["model"], row["sample"])),
                Cell(amount(row["groups"]), left_out),
                *(Cell(percent(row[name]).removesuffix("%")) for name in _GAPS),
            ]
        )
    caption = "Gaps between the highest and the lowest group, in percentage points, untested"
    names = ["Attribute", *roster.header]
    return Grid(caption, [*names, "Groups", *_GAPS.values()], body, names=len(names))
