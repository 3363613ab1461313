"""The sections on the scores themselves: curves, confusion matrices and calibration."""

from plmetrics import plot
from plmetrics.inputs.values import DEFAULT_THRESHOLD
from plmetrics.plot.words import text_of
from plmetrics.reporting.blocks import Section
from plmetrics.reporting.figures import amount, percent, quoted, series
from plmetrics.reporting.tables import Tables


def curves(tables: Tables) -> Section:
    """The ROC and precision-recall curves."""
    if tables.overall["roc_auc"].count() == 0:
        return Section("Curves", ["There are no curves, because the labels have only one class."])
    text = (
        "Hover over a curve to see the threshold and counts. Recall is the share of positives "
        "that are selected, and precision the share of selected rows that are positive. Higher is "
        "better, and the dashed grey line is what guessing gives."
    )
    return Section("Curves", [text], [plot.roc(tables.curves), plot.pr(tables.curves)])


def confusion(tables: Tables) -> Section:
    """Each model's confusion matrix."""
    text = ["A row is selected when its score is at least the threshold."]
    if tables.request.rules.weight is not None:
        text.append("The figures are sums of weights.")
    if not tables.threshold_given:
        text.append("No threshold was given.")
        if len(tables.tuned) < len(tables.thresholds):
            text.append(f"Scores between 0 and 1 are cut at {DEFAULT_THRESHOLD}.")
        if tables.tuned:
            text.append(
                f"The threshold of {series(map(quoted, tables.tuned))} is the point of the drawn "
                "curve with the best F1. It is chosen on this data, which flatters the figures."
            )
    matrices = [
        {
            "model": text_of(row["model"]),
            "threshold": f"{tables.thresholds[row['model']]:.7g}",
            **{cell: amount(row[cell]) for cell in ("tp", "fp", "fn", "tn")},
            **{rate: percent(row[rate]) for rate in ("recall", "precision")},
        }
        for row in tables.overall.iter_rows(named=True)
    ]
    return Section("Confusion matrices", [" ".join(text)], matrices=matrices)


def calibration(tables: Tables) -> Section:
    """The calibration chart, or why a model is not in it."""
    others = series(quoted(model) for model, own in tables.probabilities.items() if not own)
    text = [f"The scores of {others} are not probabilities, so calibration does not apply."]
    text *= bool(others)
    if tables.calibration is None:
        return Section("Calibration", text)
    guide = (
        "Rows are put in ten bins by score. On the diagonal a score can be read as a probability; "
        "below it the model overstates the chance of a positive, and above it understates it."
    )
    # Every model keeps a row, and so the colour that it has in the other charts.
    models = tables.overall.select("model")
    rows = models.join(tables.calibration, "model", "left", nulls_equal=True, maintain_order="left")
    chart = plot.calibration(rows)
    return Section("Calibration", [guide, *text], [chart])
