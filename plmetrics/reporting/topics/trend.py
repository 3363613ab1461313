"""Whether a model has got worse, and since when."""

from typing import Any

import polars as pl

from plmetrics import plot
from plmetrics.plot.periods import LARGE_PSI, period_texts
from plmetrics.plot.words import capitalised, counted, title_of
from plmetrics.reporting.blocks import VERDICT_TONES, Cell, Finding, Grid, Section
from plmetrics.reporting.evidence import can_show_failure
from plmetrics.reporting.races import direction
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import UNDEFINED, amount, decimal, interval, listed

_MOST_NAMED = 4
_MOST_PERIODS = 1000
_LATEST_PERIODS = 5
# The chart of the most successful models, as more bands would hide each other.
_MOST_DRAWN = 4
# With no drift, the PSI of n rows in ten bins is about chi-square(9) / n. From this many rows on,
# chance alone all but never makes it large.
_FEWEST_FOR_PSI = 200
_IS_JUDGED = pl.col("verdict") != "reference"


def _rows(tables: Tables, table: pl.DataFrame) -> pl.DataFrame:
    """The rows of `monitor` in the order of time, with `period` as text."""
    periods = table["period"].unique(maintain_order=True)
    texts = pl.DataFrame({"period": periods, "text": period_texts(periods)}).with_row_index("time")
    named = table.select("period").join(texts, "period", nulls_equal=True, maintain_order="left")
    return tables.roster.results(table.drop("period")).rows.with_columns(
        period=named["text"],
        time=named["time"],
        is_shift=table["period"] == table["changed_at"],
        has_ended=_has_ended().over("model"),
        has_drifted=_has_drifted().over("model"),
    )


def _has_ended() -> pl.Expr:
    """Whether a stretch of worse periods is over, and the latest are near the reference again."""
    value, verdict = (
        pl.col(name).filter(_IS_JUDGED).tail(_LATEST_PERIODS) for name in ("value", "verdict")
    )
    distance = (value.mean() - pl.col("reference_value").mean()).abs()
    is_back = (verdict != "worse").all() & (distance < pl.col("change").abs().max() / 2)
    return ((pl.col("verdict") == "worse").any() & is_back).fill_null(value=False)


def _has_drifted() -> pl.Expr:
    """Whether a period's PSI is large, and not only because the period is small.

    `n` leaves out rows that await their label. Such a period counts if the model's periods are
    usually large enough, and the one before it has drifted too.
    """
    is_large, rows = pl.col("psi") >= LARGE_PSI, pl.col("n")
    is_usually_enough = rows.filter(rows > 0).median() >= _FEWEST_FOR_PSI
    return is_large & ((rows >= _FEWEST_FOR_PSI) | (is_usually_enough & is_large.shift()))


def lasting_drops(tables: Tables) -> pl.DataFrame:
    """The `model` and first `period` of each lasting change for the worse, the winner's first."""
    if tables.trend is None or tables.trend.is_empty():
        return pl.DataFrame(schema={"model": pl.UInt32, "period": pl.String})
    is_drop = pl.col("change") * direction(tables.request.judged[0]) < 0
    drops = tables.for_findings(_rows(tables, tables.trend)).filter(
        "is_shift", is_drop, ~pl.col("has_ended")
    )
    return drops["model", "period"]


def finding(tables: Tables) -> Finding | None:
    """Give the date of a lasting drop, or else the periods that are worse, the winner's first."""
    if tables.trend is None:
        return None
    if tables.trend.is_empty():
        return Finding("Trend", "No row has a time, so there is no trend", [], "warn")
    rows = tables.for_findings(_rows(tables, tables.trend))
    if rows.is_empty():
        return None
    metric, name = tables.request.judged[0], tables.roster.name
    title = title_of(metric.name)
    drops = lasting_drops(tables)
    worse, drifted = rows.filter(verdict="worse"), _latest(rows).filter("has_drifted")
    eventful = {*rows.filter("is_shift")["model"], *worse["model"], *drifted["model"]}
    details = [
        _history(name(model), title, history)
        for (model,), history in rows.group_by("model", maintain_order=True)
        if model in eventful or model == rows["model"][0]
    ][:_MOST_NAMED]
    if unjudged := rows.filter(pl.col("verdict").is_null())["time"].n_unique():
        count = counted(unjudged, "period")
        details.append(f"Not judged, for lack of positives, negatives or labels: {count}.")

    if drops.height:
        model, period = drops.row(0)
        headline = f"{name(model)} has been worse since {period}"
    elif worse.height:
        periods = worse.filter(model=worse["model"][0])["period"]
        when = periods[0] if len(periods) == 1 else counted(len(periods), "period")
        headline = f"{name(worse['model'][0])} was significantly worse in {when}"
    elif drifted.height:
        headline = f"The scores of {name(drifted['model'][0])} have drifted"
    else:
        return Finding("Trend", _calm_headline(rows, metric.name), details)
    return Finding("Trend", headline, details, "warn")


def _latest(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("time") == pl.col("time").max())


def _calm_headline(rows: pl.DataFrame, metric: str) -> str:
    """What can be said where nothing was found."""
    judged = rows.filter(_IS_JUDGED)
    if judged.is_empty():
        return "No period after the reference can be judged"
    margin = ((pl.col("upper") - pl.col("lower")) / 2).median()
    if not judged.select(
        can_show_failure(metric, pl.col("reference_value").median(), margin)
    ).item():
        return "The periods are too small to tell whether there is a decline"
    if _latest(rows)["verdict"].has_nulls():
        return f"No significant decline was found up to {judged.sort('time')['period'][-1]}"
    return "No significant decline was found"


def _history(name: str, title: str, rows: pl.DataFrame) -> str:
    """What happened to one model."""
    sentences = []
    for period, change, has_ended in rows.filter("is_shift")[
        "period", "change", "has_ended"
    ].rows():
        moved = f"{'fell' if change < 0 else 'rose'} by {decimal(abs(change))}"
        ending = ", but is back near the reference" if has_ended else ""
        sentences.append(f"The {title} of {name} {moved} on average from {period} on{ending}.")
    if not sentences:
        sentences.append(f"No lasting shift was found in the {title} of {name}.")
    judged, worse = rows.filter(_IS_JUDGED), rows.filter(verdict="worse")["period"]
    if judged.height:
        reference = decimal(judged["reference_value"][0])
        which = f" ({listed(worse)})" if len(worse) else ""
        if len(worse) > _MOST_NAMED:
            which = f" (between {worse[0]} and {worse[-1]})"
        sentences.append(
            f"It is significantly worse than the reference, {reference}, in {len(worse) or 'none'} "
            f"of {counted(judged.height, 'period')}{which}, and is {decimal(judged['value'][-1])} "
            f"in {judged['period'][-1]}."
        )
    period, psi, has_drifted = rows["period", "psi", "has_drifted"].row(-1)
    if has_drifted:
        sentences.append(f"Its scores have drifted: the PSI is {psi:.2f} in {period}.")
    return " ".join(sentences)


def section(tables: Tables) -> Section | None:
    """The chart and the table of the first judged metric, in the order of time."""
    if tables.trend is None or tables.trend.is_empty():
        return None
    rows, models = _rows(tables, tables.trend), tables.roster.model_names
    by_period = rows.sort("time", maintain_order=True).partition_by("time")
    body = [_period_cells(period.to_dicts(), len(models)) for period in by_period[-_MOST_PERIODS:]]
    caption = f"{capitalised(title_of(tables.request.judged[0].name))} by period"
    header = ["Period", "Rows", "Positives", *models]
    grid = Grid(caption, header, body, count=len(by_period), keeps_last=True)
    text = (
        "Each period is compared with the reference, allowing for how much the reference periods "
        "differ among themselves. A marked figure is significantly worse or better. The band is "
        "each period's interval, and the lower panel has the drift of the scores (PSI)."
    )
    if len(models) > _MOST_DRAWN:
        text += f" The chart shows the {_MOST_DRAWN} leading models."
    drawn = tables.trend.filter(rows["model"].is_in(tables.order[:_MOST_DRAWN]))
    return Section("Trend", [text], [plot.trend(drawn)], grids=[grid])


def _period_cells(rows: list[dict[str, Any]], models: int) -> list[Cell]:
    figures = [Cell(UNDEFINED)] * models
    for row in rows:
        tone = VERDICT_TONES.get(row["verdict"], "")
        figures[row["model"]] = Cell(decimal(row["value"]), interval(row, None), tone)
    is_reference = any(row["verdict"] == "reference" for row in rows)
    sizes = (Cell(amount(max(row[size] for row in rows))) for size in ("n", "positives"))
    return [Cell(rows[0]["period"], "reference" if is_reference else ""), *sizes, *figures]
