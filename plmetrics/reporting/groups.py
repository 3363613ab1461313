"""How sensitive groups fare against their reference, and the tables that show it."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from plmetrics import plot
from plmetrics.plot.dots import FOUR_FIFTHS
from plmetrics.plot.results import Results
from plmetrics.plot.words import capitalised, counted, text_of, title_of
from plmetrics.reporting.blocks import Cell, Finding, Grid, Section
from plmetrics.reporting.evidence import widened
from plmetrics.reporting.figures import amount, interval, percent, quoted, ratio
from plmetrics.reporting.tables import RATES, Tables
from plmetrics.tables.gaps import fairness_gaps

FEWEST = 30
_NAMED = 3
_MOST_ROWS = 600
_MEANINGS = {
    "selection_rate": "selects {} of the rows",
    "recall": "finds {} of the positives",
    "fpr": "wrongly selects {} of the negatives",
    "precision": "is right about {} of the rows it selects",
}
_GAPS = {
    "demographic_parity_difference": "Selection rate (demographic parity)",
    "equal_opportunity_difference": "Recall (equal opportunity)",
    "equalized_odds_difference": "Recall or false positive rate (equalized odds)",
    "predictive_parity_difference": "Precision (predictive parity)",
}


@dataclass(frozen=True)
class Groups:
    """The groups' rows, marked as `adverse` by the four-fifths rule and with each `<rate>_gap`."""

    tables: Tables
    table: pl.DataFrame
    results: Results

    @classmethod
    def of(cls, tables: Tables) -> Self | None:
        """Judge the groups, if there are any."""
        if (table := tables.fairness) is None:
            return None
        results, confidence = Results.of(table), tables.confidence
        reference = pl.col("is_reference")
        rows = results.rows.with_columns(slice=table["slice"]).with_columns(
            judged=~reference & (pl.col("n") >= FEWEST),
            reference=pl.col("segment").filter(reference).first().over("slice"),
        )
        marks = dict.fromkeys([*(f"{rate}_gap" for rate in RATES), "adverse"], pl.lit(value=False))
        if "impact_ratio" in rows.columns:
            marks["adverse"] = pl.col("impact_ratio") < FOUR_FIFTHS - 1e-12
        if confidence is not None:
            tests = int(rows["judged"].sum()) * len(RATES)
            for rate in RATES:
                lower, upper = (
                    widened(f"{rate}_difference", end, confidence, tests)
                    for end in ("lower", "upper")
                )
                marks[f"{rate}_gap"] = (lower > 0) | (upper < 0)
        marks = {n: (pl.col("judged") & own).fill_null(value=False) for n, own in marks.items()}
        return cls(tables, table, results.having(rows.with_columns(**marks)))

    def finding(self) -> Finding:
        """Name the groups that fail the four-fifths rule, and the widest significant gaps."""
        rows = self.results.rows
        names = {segment: quoted(name) for segment, name in self.results.names().items()}
        small = rows.filter(pl.col("n") < FEWEST)["segment"].n_unique()
        caveats = [f"Too small to judge, with fewer than {FEWEST} rows: {counted(small, 'group')}."]
        caveats *= bool(small)
        if not self.tables.threshold_given:
            caveats.append("No threshold was given, and the gaps at the one in use may differ.")
        if rows.filter("judged")["selection_rate_difference"].count() == 0:
            return Finding("Fairness", "There are no two groups to compare", caveats)
        adverse = rows.filter("adverse")
        details = self._four_fifths(adverse, names) + self._widest(names) + caveats
        apart = rows.filter(pl.any_horizontal(f"{rate}_gap" for rate in RATES))
        for found, fault in (
            (adverse, "Outcomes fail the four-fifths rule for"),
            (apart, "Outcomes differ significantly from the reference for"),
        ):
            if groups := found["segment"].n_unique():
                who = names[found["segment"][0]] if groups == 1 else counted(groups, "group")
                return Finding("Fairness", f"{fault} {who}", details, "warn")
        if self.tables.confidence is None:
            return Finding("Fairness", "The gaps are not tested, as intervals are off", details)
        detail = "That is no proof of equal treatment: wide intervals can hide a real gap."
        return Finding("Fairness", "No gap between groups is significant", [detail, *details])

    def _four_fifths(self, adverse: pl.DataFrame, names: dict[int, str]) -> list[str]:
        if "impact_ratio" not in adverse.columns:
            return ["The four-fifths rule is not applied, as the favourable outcome is not given."]
        if adverse.is_empty():
            lowest = self.results.rows.filter("judged").select(pl.min("impact_ratio")).item()
            if lowest is None:
                return ["The four-fifths rule cannot be applied: no impact ratio is defined."]
            return [f"The four-fifths rule is met: the lowest impact ratio is {ratio(lowest)}."]
        sentences = []
        surest = "impact_ratio" if self.tables.confidence is None else "impact_ratio_upper"
        for row in adverse.sort(surest, nulls_last=True).head(_NAMED).iter_rows(named=True):
            reach = f" (interval {own})" if (own := interval(row, "impact_ratio", ratio)) else ""
            doubt = " That could be chance." * ((row.get("impact_ratio_upper") or 0) >= FOUR_FIFTHS)
            sentences.append(
                f"With {quoted(self.results.models[row['model']])}, {names[row['segment']]} gets "
                f"the favourable outcome {ratio(row['impact_ratio'])} times as often{reach} as "
                f"{names[row['reference']]}.{doubt}"
            )
        return sentences

    def _widest(self, names: dict[int, str]) -> list[str]:
        """Describe each rate's significant gap whose ratio is furthest from 1."""
        sentences = []
        for rate, meaning in _MEANINGS.items():
            gaps = self.results.rows.filter(f"{rate}_gap")
            widest = gaps.sort(pl.col(f"{rate}_ratio").log().abs(), descending=True).head(1)
            for row in widest.iter_rows(named=True):
                other = percent(max(row[rate] - row[f"{rate}_difference"], 0))
                sentences.append(
                    f"{quoted(self.results.models[row['model']])} "
                    f"{meaning.format(percent(row[rate]))} in {names[row['segment']]}, against "
                    f"{other} in {names[row['reference']]}."
                )
        return sentences

    def section(self) -> Section:
        """The chart of ratios, each group's rates, and the gaps."""
        rows, names = self.results.rows, self.results.names()
        impact = ["impact_ratio"] * ("impact_ratio" in rows.columns)
        marked = pl.any_horizontal("adverse", *(f"{rate}_gap" for rate in RATES))
        shown = rows.with_row_index().sort(marked, "n", descending=True).head(_MOST_ROWS)

        def cells(row: dict[str, Any]) -> list[Cell]:
            figures = [(rate, percent, row[f"{rate}_gap"]) for rate in RATES]
            figures += [(name, ratio, row["adverse"]) for name in impact]
            return [
                Cell(names[row["segment"]], "reference" * row["is_reference"]),
                Cell(self.results.models[row["model"]]),
                Cell(amount(row["n"])),
                *(
                    Cell(style(row[name]), interval(row, name, style), "warn" if flag else "")
                    for name, style, flag in figures
                ),
            ]

        header = ["Group", "Model", "Rows", *(capitalised(title_of(n)) for n in (*RATES, *impact))]
        body = [*map(cells, shown.sort("index").to_dicts())]
        text = (
            "Each group is compared with the reference group of its attribute, at the thresholds "
            "above; a ratio of 1 is parity. A marked rate differs from the reference by more than "
            "chance explains, allowing for the number of comparisons. A gap shows that outcomes "
            "differ, and not why."
        )
        text += " An impact ratio is marked when it is below 0.8." * bool(impact)
        grids = [Grid("Rates by group", header, body, names=2, count=rows.height), self._gaps()]
        metrics = ["impact" if impact else "selection_rate", "recall", "fpr"]
        return Section(
            "Fairness", [text], [plot.fairness(self.table, metrics=metrics)], grids=grids
        )

    def _gaps(self) -> Grid:
        body = [
            [
                *(Cell(text_of(row[name])) for name in ("slice", "model")),
                Cell(
                    amount(row["groups"]),
                    f"{row['groups_excluded']:,} left out" * bool(row["groups_excluded"]),
                ),
                *(Cell(percent(row[name]).removesuffix("%")) for name in _GAPS),
            ]
            for row in fairness_gaps(self.table, FEWEST).iter_rows(named=True)
        ]
        caption = "Gaps between the highest and the lowest group, in percentage points, untested"
        return Grid(caption, ["Attribute", "Model", "Groups", *_GAPS.values()], body, names=2)
