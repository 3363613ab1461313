"""Whether a model has got worse, and since when."""

from typing import Any

import polars as pl

from plmetrics import plot
from plmetrics.inference.spread import FEWEST_PERIODS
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
    """The rows of `monitor` in the order of time, with `period` and `when` as text."""
    periods = table["period"].unique(maintain_order=True)
    texts = pl.DataFrame({"period": periods, "text": period_texts(periods)}).with_row_index("time")
    named = table.select("period").join(texts, "period", nulls_equal=True, maintain_order="left")
    rows = tables.roster.results(table.drop("period")).rows.with_columns(
        period=named["text"],
        # Within a sentence, a bare number would not read as a time.
        when="period " + named["text"] if periods.dtype.is_numeric() else named["text"],
        time=named["time"],
        is_shift=table["period"] == table["changed_at"],
        is_drop=pl.col("change") * direction(tables.request.judged[0]) < 0,
        has_drifted=_has_drifted().over("model"),
    )
    return rows.with_columns(has_ended=_has_ended().over("model"))


def _has_ended() -> pl.Expr:
    """Whether a shift is over: the latest periods are back near those before it."""
    is_after = pl.col("is_shift").cum_max()
    before = pl.col("value").filter(~is_after).mean()
    value, verdict = (
        pl.col(name).filter(is_after & _IS_JUDGED).tail(_LATEST_PERIODS)
        for name in ("value", "verdict")
    )
    remaining = (value.mean() - before) / pl.col("change").first()
    is_back = (remaining < 0.5) & (verdict != "worse").all()
    # A few periods are too noisy to clear a drop that was too small to show in any one of them.
    could_tell = ~pl.col("is_drop").first() | (pl.col("verdict") == "worse").any()
    return (could_tell & is_back).fill_null(value=False)


def _has_drifted() -> pl.Expr:
    """Whether a period's PSI is large, and not only because the period is small.

    `n` leaves out rows that await their label. Such a period counts if the model's periods are
    usually large enough, and the one before it has drifted too.
    """
    is_large, rows = pl.col("psi") >= LARGE_PSI, pl.col("n")
    is_usually_enough = rows.filter(rows > 0).median() >= _FEWEST_FOR_PSI
    return is_large & ((rows >= _FEWEST_FOR_PSI) | (is_usually_enough & is_large.shift()))


def _lasting_drops(rows: pl.DataFrame) -> pl.DataFrame:
    """The `model` and start, `when`, of each lasting change for the worse."""
    return rows.filter("is_shift", "is_drop", ~pl.col("has_ended"))["model", "when"]


def current_drops(tables: Tables) -> dict[int, str]:
    """For each model that is still worse at the end, the time since when."""
    if tables.trend is None or tables.trend.is_empty():
        return {}
    rows = _rows(tables, tables.trend)
    # A drop in the last period or two is too recent to count as lasting.
    stays_worse = (pl.col("verdict") == "worse").cum_min(reverse=True).over("model")
    recent = rows.filter(_IS_JUDGED).filter(stays_worse).unique("model", keep="first")
    return dict(recent["model", "when"].rows()) | dict(_lasting_drops(rows).rows())


def finding(tables: Tables) -> Finding | None:
    """Give the date of a lasting drop, or else the periods that are worse, the winner's first."""
    if tables.trend is None:
        return None
    if tables.trend.is_empty():
        return Finding("Trend", "No row has a time, so there is no trend", [], "warn")
    rows = tables.for_findings(_rows(tables, tables.trend))
    if rows.is_empty():
        return None
    name, leader = tables.roster.name, rows["model"][0]
    drops = _lasting_drops(rows)
    latest = rows.filter(pl.col("time") == pl.col("time").max())
    worse, drifted = rows.filter(verdict="worse"), latest.filter("has_drifted")
    eventful = {*rows.filter("is_shift")["model"], *worse["model"], *drifted["model"]}
    periods = rows.unique("time").sort("time")["time", "when"]
    details = [
        _history(tables, history, periods)
        for (model,), history in rows.group_by("model", maintain_order=True)
        if model in eventful or model == leader or history["verdict"].count() < periods.height
    ][:_MOST_NAMED]

    if drops.height:
        model, when = drops.row(0)
        headline = f"{name(model)} has been worse since {when}"
        details.append("The date is that of the clearest step. A slow decline may be older.")
    elif worse.height:
        times = worse.filter(model=worse["model"][0])["when"]
        when = times[0] if len(times) == 1 else counted(len(times), "period")
        headline = f"{name(worse['model'][0])} was significantly worse in {when}"
    elif drifted.height:
        headline = f"The scores of {name(drifted['model'][0])} have drifted"
    else:
        return Finding("Trend", _calm_headline(tables, rows), details)
    return Finding("Trend", headline, details, "warn")


def _calm_headline(tables: Tables, rows: pl.DataFrame) -> str:
    """What can be said where no decline was found. An all-clear must hold for every model."""
    metric, name = tables.request.judged[0], tables.roster.name
    if blunt := tables.blunt_models(metric):
        return f"The trend of {name(blunt[0])} says nothing at a threshold that selects all or none"
    judged = rows.filter(_IS_JUDGED)
    if judged.is_empty():
        return "No period after the reference can be judged"
    unjudged = rows.join(judged, "model", "anti")["model"].unique()
    if len(unjudged):
        return f"No decline was found, but {tables.roster.names(unjudged)} cannot be judged"
    margin = ((pl.col("upper") - pl.col("lower")) / 2).median()
    by_model = judged.group_by("model", maintain_order=True).agg(
        pl.col("time", "when").last(),
        is_telling=can_show_failure(metric.name, pl.col("reference_value").first(), margin),
    )
    if not by_model["is_telling"][0]:
        return "The periods are too small to tell whether there is a decline"
    last_time, last_judged = by_model.sort("time")["time", "when"].row(0)
    if last_time < rows["time"].max():
        return f"No significant decline was found up to {last_judged}"
    if (gains := rows.filter("is_shift", ~pl.col("is_drop"), ~pl.col("has_ended"))).height:
        return f"{name(gains['model'][0])} has been better since {gains['when'][0]}"
    return "No significant decline was found"


def _history(tables: Tables, rows: pl.DataFrame, periods: pl.DataFrame) -> str:
    """What happened to one model, which may lack some of all the `periods`."""
    name, title = tables.roster.name(rows["model"][0]), title_of(tables.request.judged[0].name)
    sentences = []
    if (shifts := rows.filter("is_shift")).height:
        when, change, has_ended = shifts["when", "change", "has_ended"].row(0)
        moved = f"{'fell' if change < 0 else 'rose'} by {decimal(abs(change))}"
        ending = ", but the latest periods no longer show that" if has_ended else ""
        sentences.append(f"The {title} of {name} {moved} on average from {when} on{ending}.")
    elif rows["value"].count() >= FEWEST_PERIODS:
        sentences.append(f"No lasting shift was found in the {title} of {name}.")
    else:
        sentences.append(f"Too few periods give the {title} of {name} to look for a lasting shift.")
    judged, worse = rows.filter(_IS_JUDGED), rows.filter(verdict="worse")["when"]
    if judged.height:
        references = rows.filter(verdict="reference")["when"]
        span = f" ({_span(references)})" if len(references) else ""
        sentences.append(
            f"It is {decimal(judged['reference_value'][0])} in the reference{span}, and "
            f"{decimal(judged['value'][-1])} in {judged['when'][-1]}."
        )
        count = counted(judged.height, "judged period")
        if worse.is_empty():
            sentences.append(f"Of {count}, none is significantly worse on its own.")
        else:
            sentences.append(
                f"It is significantly worse in {len(worse)} of {count} ({_span(worse)})."
            )
    unjudged = periods.join(rows.drop_nulls("verdict"), "time", "anti", maintain_order="left")
    if unjudged.height:
        sentences.append(
            f"Not judged, for lack of scores, labels, a class or a reference: "
            f"{counted(unjudged.height, 'period')} ({_span(unjudged['when'])})."
        )
    when, psi, has_drifted = rows["when", "psi", "has_drifted"].row(-1)
    if has_drifted:
        sentences.append(f"Its scores have drifted: the PSI is {psi:.2f} in {when}.")
    return " ".join(sentences)


def _span(periods: pl.Series) -> str:
    if len(periods) > _MOST_NAMED:
        return f"between {periods[0]} and {periods[-1]}"
    return listed(periods)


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
