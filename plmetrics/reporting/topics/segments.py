"""Where the models are weak, and the tables that show it.

Weakness is read from ROC AUC, which unlike most metrics does not move with the prevalence.
"""

from typing import Any

import polars as pl

from plmetrics import plot
from plmetrics.plot.dots import room_for
from plmetrics.plot.results import Results
from plmetrics.plot.words import capitalised, counted, title_of
from plmetrics.reporting.blocks import Cell, Finding, Grid, Section
from plmetrics.reporting.evidence import can_show_failure, widened
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import UNDEFINED, amount, decimal, interval, listed, quoted

# With fewer rows of either class, an interval for ROC AUC cannot be trusted.
FEWEST = 10
_MOST_NAMED = 3
_MOST_METRICS = 3
_MOST_DRAWN = 12
_MOST_ROWS, _MOST_CELLS = 2000, 24_000


def _judged(tables: Tables) -> Results | None:
    """The segments' rows, each marked as `is_large` enough to judge and as `is_weak`.

    `margin` is the shortfall that would be significant, and `urgency` puts first the winner's weak
    segments, then the other weak ones, and then the rest, each by how surely it falls short.
    """
    results, confidence = tables.roster.results(tables.evaluation), tables.request.confidence
    # The segments of a key that is a time are in the trend.
    is_segment = ~tables.evaluation["slice"].is_in(["overall", tables.time_key or "overall"])
    overall = tables.overall.select("sample", "model", overall="roc_auc")
    rows = results.rows.with_row_index().filter(is_segment)
    if rows.is_empty():
        return None
    rarer = pl.min_horizontal("positives", pl.col("n") - pl.col("positives"))
    needed = "roc_auc" if confidence is None else "roc_auc_upper"
    rows = rows.join(overall, ["sample", "model"], maintain_order="left").with_columns(
        is_large=(rarer >= FEWEST)
        & pl.col(needed).is_not_null()
        & ~pl.col("model").is_in(tables.backwards)
    )
    highest, is_weak = pl.col("roc_auc"), pl.lit(value=False)
    if confidence is not None:
        highest = widened("roc_auc", "upper", confidence, int(rows["is_large"].sum()))
        is_weak = (pl.col("is_large") & (highest < pl.col("overall"))).fill_null(value=False)
    # A shortfall is between -1 and 1, so steps of 2 keep the three kinds apart.
    kind = pl.when(~is_weak).then(0).when(pl.col("model") == tables.order[0]).then(4).otherwise(2)
    rows = rows.with_columns(
        is_weak=is_weak,
        margin=highest - pl.col("roc_auc"),
        urgency=pl.when("is_large").then(kind + pl.col("overall") - highest),
    )
    return results.having(rows)


def finding(tables: Tables) -> Finding | None:
    """Name the weakest segments, the winner's first."""
    results = _judged(tables)
    if results is None or (rows := tables.for_findings(results.rows)).is_empty():
        return None
    name, count = tables.roster.name, results.segments
    large = rows.filter("is_large").sort("place", "urgency", descending=[False, True])
    caveats = _unjudged(tables, results.having(rows))
    if large.is_empty():
        return Finding("Segments", "The segments are too small to judge", caveats)
    if count == len(tables.roster.sample_names):
        return Finding("Segments", "There is only one segment, and none to compare it with", [])
    if tables.request.confidence is None:
        headline = "The lowest figures, which without intervals may be chance"
        return Finding("Segments", headline, _describe(tables, results.having(large)) + caveats)
    weak = large.filter("is_weak")
    if weak.is_empty():
        return _none_weak(tables, large, caveats)

    first, leader = weak["model"][0], rows["model"][0]
    places = list(results.having(weak.filter(model=first)).names().values())
    where = quoted(places[0]) if len(places) == 1 else counted(len(places), "segment")
    details = _describe(tables, results.having(weak))
    if len(places) == count:
        details.append(
            "It is below its overall figure in every segment, so part of that figure comes from "
            "telling the segments apart."
        )
    if weak.height > _MOST_NAMED:
        models = tables.roster.names(weak["model"].slice(_MOST_NAMED))
        details.append(f"The table of ROC AUC by segment marks more, for {models}.")
    steady = [
        model for model in large["model"].unique(maintain_order=True) if model not in weak["model"]
    ]
    if steady:
        sentence = f"No significant weakness was found for {tables.roster.names(steady)}."
        details.insert(0 if leader in steady else len(details), sentence)
    headline = f"{name(first)} is significantly weak in {where}"
    return Finding("Segments", headline, details + caveats, "warn")


def _unjudged(tables: Tables, results: Results) -> list[str]:
    """Say which segments are too small for all models, and which a single model lacks."""
    rows, sentences = results.rows, []
    is_judged = pl.col("is_large").any().over("segment")
    if small := rows.filter(~is_judged)["segment"].n_unique():
        lack = f"fewer than {FEWEST} positives or negatives"
        if tables.request.cluster is not None:
            lack += ", or too few clusters"
        sentences.append(
            f"Too small to judge, with {lack}: {small:,} of {counted(results.segments, 'segment')}."
        )
    judged = rows.filter(is_judged)
    for model in rows["model"].unique(maintain_order=True):
        # In long format, a model has no row at all for a segment that it does not score.
        covered = judged.filter("is_large", model=model)["segment"].implode()
        lacking = results.having(judged.filter(~pl.col("segment").is_in(covered))).names()
        if lacking:
            where = listed(map(quoted, lacking.values()))
            sentences.append(
                f"{tables.roster.name(model)} scores too few rows to judge in {where}."
            )
    return sentences[: 1 + _MOST_NAMED]


def _none_weak(tables: Tables, large: pl.DataFrame, caveats: list[str]) -> Finding:
    """An all-clear, as far as the tests could have found a weakness."""
    is_telling = can_show_failure("roc_auc", pl.col("overall"), pl.col("margin"))
    telling = large.filter(is_telling)
    if telling.is_empty():
        detail = "Even a segment in which a model only guesses could go unseen."
        headline = "The segments are too small to rule out a weakness"
        return Finding("Segments", headline, [detail, *caveats])
    models = tables.roster.names(telling["model"])
    typical = telling.select(pl.col("margin").median()).item()
    detail = (
        f"In {counted(telling['segment'].n_unique(), 'segment')}, the ROC AUC of {models} is no "
        "further below the overall one than chance explains. In a typical one, a shortfall of less "
        f"than {decimal(typical)} could go unseen."
    )
    if vague := large["segment"].n_unique() - telling["segment"].n_unique():
        caveats = [f"In {vague:,} more, even a model that only guesses could go unseen.", *caveats]
    headline = "No segment is significantly weak"
    if caveats:
        headline = "No weakness was found, but not every segment can be judged"
    return Finding("Segments", headline, [detail, *caveats])


def _describe(tables: Tables, results: Results) -> list[str]:
    """Describe the first few rows."""
    named = results.having(results.rows.head(_MOST_NAMED))
    names, sentences = named.names(), []
    for row in named.rows.iter_rows(named=True):
        facts = [f"interval {bounds}"] if (bounds := interval(row, "roc_auc")) else []
        facts.append(counted(row["positives"], "positive"))
        sentences.append(
            f"In {quoted(names[row['segment']])}, {tables.roster.name(row['model'])} has a ROC AUC "
            f"of {decimal(row['roc_auc'])} ({'; '.join(facts)}), against "
            f"{decimal(row['overall'])} overall."
        )
    return sentences


def section(tables: Tables) -> Section | None:
    """A chart and a table of each metric that the models are judged by."""
    if (results := _judged(tables)) is None:
        return None
    judged = (metric.name for metric in tables.request.judged)
    metrics = list(dict.fromkeys(["roc_auc", *judged]))[:_MOST_METRICS]
    models, urgency = results.models, pl.col("urgency").max()
    shown = results.first(
        min(_MOST_CELLS // (len(metrics) * (len(models) + 2)), _MOST_ROWS), urgency
    )
    rows_of: dict[int, list[dict[str, Any]]] = {}
    for row in shown.rows.iter_rows(named=True):
        rows_of.setdefault(row["segment"], []).append(row)
    names = shown.names()
    grids = [
        Grid(
            f"{capitalised(title_of(metric))} by segment, weakest segments first",
            ["Segment", "Rows", "Positives", *models],
            [
                _cells(name, rows_of[segment], metric, len(models))
                for segment, name in names.items()
            ],
            count=results.segments,
        )
        for metric in metrics
    ]
    text = (
        "Weakness is judged by ROC AUC, because most other metrics, such as average precision, "
        "also rise and fall with a segment's share of positives. A marked figure lies below the "
        "model's overall one by more than chance explains, allowing for the number of segments "
        "and models."
    )
    drawn = shown.first(min(room_for(len(models)) - 1, _MOST_DRAWN), urgency)
    if drawn.segments < results.segments:
        text += f" The chart shows the {drawn.segments} weakest of {results.segments:,}."
    overall = tables.evaluation.filter(slice="overall")
    overall = overall.filter(tables.overall["sample"].is_in(drawn.rows["sample"].implode()))
    table = pl.concat([overall, tables.evaluation[drawn.rows["index"]]])
    charts = [plot.segments(table, metrics=name, max_segments=table.height) for name in metrics]
    return Section("Segments", [text], charts, grids=grids)


def _cells(name: str, rows: list[dict[str, Any]], metric: str, models: int) -> list[Cell]:
    figures = [Cell(UNDEFINED)] * models
    for row in rows:
        is_marked = row["is_weak"] and metric == "roc_auc"
        figures[row["model"]] = Cell(
            decimal(row[metric]), interval(row, metric), "warn" if is_marked else ""
        )
    sizes = (Cell(amount(max(row[size] for row in rows))) for size in ("n", "positives"))
    return [Cell(name), *sizes, *figures]
