"""Where the models are weak, and the tables that show it."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from plmetrics import plot
from plmetrics.plot.dots import room_for
from plmetrics.plot.results import Results
from plmetrics.plot.words import capitalised, counted, title_of
from plmetrics.reporting.blocks import Cell, Finding, Grid, Section
from plmetrics.reporting.evidence import widened
from plmetrics.reporting.figures import amount, decimal, interval, quoted, series
from plmetrics.reporting.tables import Tables

# With fewer rows of either class, an interval for ROC AUC cannot be trusted.
FEWEST = 10
_NAMED = 3
_MOST_ROWS, _MOST_CELLS = 2000, 24_000


@dataclass(frozen=True)
class Segments:
    """The segments' rows, marked as `large` enough to judge and as `weak`.

    Weakness is read from ROC AUC, which unlike most metrics does not move with the prevalence.
    """

    tables: Tables
    results: Results

    @classmethod
    def of(cls, tables: Tables) -> Self | None:
        """Judge the segments, if there are any."""
        results, models = Results.of(tables.evaluation), tables.overall.height
        if results.rows.height == models:
            return None
        overall = results.rows.head(models).select("model", overall="roc_auc")
        rows = results.rows.with_row_index().slice(models)
        rows = rows.join(overall, "model", maintain_order="left")
        rarer = pl.min_horizontal("positives", pl.col("n") - pl.col("positives"))
        rows = rows.with_columns(large=(rarer >= FEWEST) & pl.col("roc_auc").is_not_null())
        kindest, weak = pl.col("roc_auc"), pl.lit(value=False)
        if tables.confidence is not None:
            kindest = widened("roc_auc", "upper", tables.confidence, int(rows["large"].sum()))
            weak = (pl.col("large") & (kindest < pl.col("overall"))).fill_null(value=False)
        shortfall = pl.when("large").then(pl.col("overall") - kindest)
        return cls(tables, results.having(rows.with_columns(weak=weak, shortfall=shortfall)))

    def finding(self) -> Finding:
        """Name the weakest segments."""
        rows, count = self.results.rows, self.results.segments
        large = rows.filter("large").sort("shortfall", descending=True, nulls_last=True)
        small = count - large["segment"].n_unique()
        caveat = [
            f"Too small to judge, with fewer than {FEWEST} positives or negatives: {small:,} of "
            f"{counted(count, 'segment')}."
        ] * bool(small)
        if large.is_empty():
            return Finding("Segments", "The segments are too small to judge", caveat)
        if self.tables.confidence is None:
            headline = "The lowest figures, which without intervals may be chance"
            return Finding("Segments", headline, [*self._describe(large), *caveat])
        weak = large.filter("weak")
        if weak.is_empty():
            detail = (
                f"In {counted(count - small, 'segment')}, no model's ROC AUC is further below its "
                "overall one than chance explains. A small segment can still hide a weakness."
            )
            return Finding("Segments", "No segment is significantly weak", [detail, *caveat])
        places = [*self.results.having(weak).names().values()]
        models = [self.results.models[own] for own in weak["model"].unique(maintain_order=True)]
        who = f"{quoted(models[0])} is" if len(models) == 1 else f"{len(models)} models are"
        where = quoted(places[0]) if len(places) == 1 else counted(len(places), "segment")
        details = self._describe(weak)
        others = (name for name in self.results.models if name not in models)
        if len(places) > _NAMED:
            details.append("The others are marked in the table of ROC AUC by segment.")
        if steady := series(map(quoted, others)):
            details.append(f"No significant weakness was found for {steady}.")
        return Finding("Segments", f"{who} significantly weak in {where}", details + caveat, "warn")

    def _describe(self, rows: pl.DataFrame) -> list[str]:
        """Describe the first few segments, each by its first row."""
        named = rows.unique("segment", keep="first", maintain_order=True).head(_NAMED)
        names, sentences = self.results.having(named).names(), []
        for row in named.iter_rows(named=True):
            facts = [f"interval {own}"] if (own := interval(row, "roc_auc")) else []
            facts.append(counted(row["positives"], "positive"))
            sentences.append(
                f"In {quoted(names[row['segment']])}, {quoted(self.results.models[row['model']])} "
                f"has a ROC AUC of {decimal(row['roc_auc'])} ({'; '.join(facts)}), against "
                f"{decimal(row['overall'])} overall."
            )
        return sentences

    def section(self) -> Section:
        """A chart and a table of each metric that the models are judged by."""
        metrics = [*dict.fromkeys(["roc_auc", *(own.name for own in self.tables.judged)])][:3]
        models = self.results.models
        room = min(_MOST_CELLS // (len(metrics) * (len(models) + 2)), _MOST_ROWS)
        shown = self.results.first(room, pl.col("shortfall").max())
        names, grids = shown.names(), []
        segments = {own: rows.to_dicts() for (own,), rows in shown.rows.group_by("segment")}
        for metric in metrics:
            body = []
            for segment, name in names.items():
                rows = segments[segment]
                cells = [Cell("n/a")] * len(models)
                for row in rows:
                    weak = row["weak"] and metric == "roc_auc"
                    cells[row["model"]] = Cell(
                        decimal(row[metric]), interval(row, metric), "warn" if weak else ""
                    )
                sizes = (Cell(amount(max(row[own] for row in rows))) for own in ("n", "positives"))
                body.append([Cell(name), *sizes, *cells])
            caption = f"{capitalised(title_of(metric))} by segment, weakest segments first"
            header = ["Segment", "Rows", "Positives", *models]
            grids.append(Grid(caption, header, body, count=self.results.segments))
        text = (
            "Weakness is judged by ROC AUC, because most other metrics, such as average precision, "
            "also rise and fall with a segment's share of positives. A marked figure lies below "
            "the model's overall one by more than chance explains, allowing for the number of "
            "segments and models."
        )
        drawn = shown.first(room_for(len(models)) - 1, pl.col("shortfall").max())
        if drawn.segments < self.results.segments:
            text += f" The chart shows the {drawn.segments} weakest of {self.results.segments:,}."
        table = pl.concat([self.tables.overall, self.tables.evaluation[drawn.rows["index"]]])
        chart = plot.segments(table, metrics=metrics)
        return Section("Segments", [text], [chart], grids=grids)
