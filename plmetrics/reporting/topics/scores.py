"""The sections on the scores themselves: curves, confusion matrices and calibration."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import polars as pl

from plmetrics import plot
from plmetrics.counts.thinning import landmarks
from plmetrics.inputs.values import DEFAULT_THRESHOLD
from plmetrics.plot.names import labels_for
from plmetrics.plot.points import FEWEST_POINTS
from plmetrics.plot.style import Chart
from plmetrics.reporting.blocks import Matrix, Section
from plmetrics.reporting.tables import Tables
from plmetrics.reporting.wording import amount, percent, score

_MOST_SAMPLES_DRAWN = 6
_POINTS_PER_PAGE = 3000
_MOST_MATRICES = 60


def curves(tables: Tables) -> Section:
    """The ROC and precision-recall curves."""
    if tables.overall["roc_auc"].count() == 0:
        return Section("Curves", ["There are no curves, because the labels have only one class."])
    text = (
        "Each point is a threshold, with its recall, precision and false positive rate. Higher is "
        "better, and the dashed grey line is what guessing gives. The legends have ROC AUC (AUC) "
        "and average precision (AP)."
    )
    if tables.request.confidence is not None:
        text += " A band is the interval around its curve."
    areas = tables.evaluation.filter(slice="overall")
    samples = min(len(tables.roster.sample_names), _MOST_SAMPLES_DRAWN)
    room = max(_POINTS_PER_PAGE // (samples * len(tables.roster.models)), FEWEST_POINTS)
    charts = []
    for sample, (points, sample_areas) in enumerate(_by_sample(tables, tables.curves, areas)):
        drawn = pl.concat(
            curve.filter(landmarks(curve, room)) for curve in points.partition_by("model")
        )
        for draw in (plot.roc, plot.pr):
            charts.append(_titled(tables, sample, draw(drawn, areas=sample_areas)))
    return Section("Curves", [text, *_samples_left_out(tables)], charts)


def _by_sample(tables: Tables, *frames: pl.DataFrame) -> Iterator[list[pl.DataFrame]]:
    """For each sample that is drawn, its rows of some tables, without their keys."""
    parts = zip(*map(tables.roster.split, frames), strict=True)
    for rows in list(parts)[:_MOST_SAMPLES_DRAWN]:
        yield [part[part.columns[part.columns.index("model") :]] for part in rows]


def _titled(tables: Tables, sample: int, chart: Any) -> Chart:
    """Name a chart's sample under its title."""
    if tables.roster.samples is not None:
        notes = [] if chart.title.subtitle is alt.Undefined else chart.title.subtitle
        chart.title.subtitle = [labels_for(tables.roster.sample_names)[sample], *notes]
    titled: Chart = chart
    return titled


def _samples_left_out(tables: Tables) -> list[str]:
    count = len(tables.roster.sample_names)
    if count <= _MOST_SAMPLES_DRAWN:
        return []
    return [f"The charts show the first {_MOST_SAMPLES_DRAWN} of {count} samples."]


def confusion(tables: Tables) -> Section:
    """Each model's confusion matrix, at the threshold that the findings use."""
    thresholds = tables.thresholds
    text = ["These are at the thresholds that the findings and the other tables use."]
    if tables.request.weight is not None:
        text.append("The figures are sums of weights.")
    if tables.request.threshold is None:
        text.append("No threshold was given.")
        if len(thresholds.tuned) < len(thresholds.by_model):
            text.append(f"Scores between 0 and 1 are cut at {DEFAULT_THRESHOLD}.")
        if thresholds.tuned:
            text.append(
                f"The threshold of {tables.roster.names(thresholds.tuned)} is the point of the "
                "drawn curve with the best F1. It is chosen on this data, which flatters the "
                "figures."
            )
    if tables.overall.height > _MOST_MATRICES:
        text.append(f"Showing the first {_MOST_MATRICES} of {tables.overall.height:,}.")
    rows = tables.overall.head(_MOST_MATRICES).iter_rows(named=True)
    matrices = [_matrix(tables, row) for row in rows]
    return Section("Confusion matrices", [" ".join(text)], matrices=matrices)


def _matrix(tables: Tables, row: dict[str, Any]) -> Matrix:
    model, selected, positives = row["model"], row["tp"] + row["fp"], row["tp"] + row["fn"]
    side = "or less" if tables.thresholds.is_lower[model] else "or more"
    note = (
        f"Threshold {score(tables.thresholds.value(model))} {side} · alerts {amount(selected)} · "
        f"recall {percent(row['tp'] / positives if positives else None)} · "
        f"precision {percent(row['tp'] / selected if selected else None)}"
    )
    title = " · ".join(tables.roster.labels(model, row["sample"]))
    return Matrix(title, note, *(amount(row[cell]) for cell in ("tp", "fp", "fn", "tn")))


def calibration(tables: Tables) -> Section:
    """The calibration chart, or why a model is not in it."""
    roster, text = tables.roster, []
    others = [model for model, fits in enumerate(tables.thresholds.is_probability) if not fits]
    if others:
        names = roster.names(others)
        text.append(f"The scores of {names} are not probabilities, so calibration does not apply.")
    if tables.calibration is None:
        return Section("Calibration", text)
    guide = (
        "Rows are put in ten bins by score. On the diagonal a score can be read as a probability; "
        "below it the model overstates the chance of a positive, and above it understates it."
    )
    if any(tables.thresholds.is_lower):
        guide += " Where lower scores are positive, the probability is 1 minus the score."
    charts = []
    for sample, (bins,) in enumerate(_by_sample(tables, tables.calibration)):
        # Every model keeps a row, and so the colour that it has in the other charts.
        models = roster.models.to_frame()
        rows = models.join(bins, "model", "left", nulls_equal=True, maintain_order="left")
        charts.append(_titled(tables, sample, plot.calibration(rows)))
    return Section("Calibration", [guide, *text, *_samples_left_out(tables)], charts)
