"""The tables behind a report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from plmetrics.errors import InputError, unknown
from plmetrics.inference.settings import SUFFIXES, Confidence, Method
from plmetrics.inputs.values import Threshold, as_value_of, threshold_for
from plmetrics.metrics import Metric, parse_metrics
from plmetrics.metrics.definition import default_metrics
from plmetrics.metrics.threshold import f1
from plmetrics.reporting.request import Request
from plmetrics.tables.calibration import calibration
from plmetrics.tables.compare import compare
from plmetrics.tables.curves import curves
from plmetrics.tables.evaluate import evaluate
from plmetrics.tables.fairness import fairness
from plmetrics.tables.layout import Column, Columns, as_exprs

RATES = ("selection_rate", "recall", "fpr", "precision")
_AREAS = default_metrics(None)
_SHOWN = [*_AREAS, "tp", "fp", "fn", "tn", "recall", "precision"]
_POINTS = 300
_MOST_JUDGED = 3


@dataclass(frozen=True)
class Tables:
    """Everything that a report shows. A table that does not apply is `None`."""

    request: Request
    confidence: Confidence | None
    # The metrics that were asked for, and those of them by which the models are judged.
    asked: list[Metric]
    judged: list[Metric]
    # By model. One whose scores are not probabilities has no calibration.
    thresholds: dict[Any, float]
    probabilities: dict[Any, bool]
    threshold_given: bool
    # The models whose threshold was chosen from the data.
    tuned: list[Any]
    baseline: Any
    evaluation: pl.DataFrame
    curves: pl.DataFrame
    comparison: pl.DataFrame | None
    calibration: pl.DataFrame | None
    fairness: pl.DataFrame | None

    @property
    def overall(self) -> pl.DataFrame:
        """The evaluation's row for each model."""
        return self.evaluation.filter(slice="overall")

    @property
    def result(self) -> pl.DataFrame:
        """The evaluation without the metrics that only the page needs."""
        extra = {*_SHOWN} - {metric.name for metric in self.asked}
        names = [name + end for name in extra for end in ("", *SUFFIXES)]
        return self.evaluation.drop(names, strict=False)


def gather(
    data: Any,
    *,
    sensitive: Column | Iterable[Columns] | None = None,
    threshold: Threshold | None = None,
    reference: Mapping[str, Any] | None = None,
    favorable: Literal["selected", "unselected"] | None = None,
    metrics: str | Iterable[str] | None = None,
    baseline: Any = None,
    id: Column | None = None,
    ci: float | None = 0.95,
    ci_method: Method = "auto",
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Tables:
    """Compute the tables of `report`, whose keywords these are."""
    confidence = Confidence.asked(ci, ci_method, resamples, seed)
    intervals = {"ci": ci, "ci_method": ci_method, "resamples": resamples, "seed": seed}
    asked = parse_metrics(default_metrics(threshold) if metrics is None else metrics)
    graded = [own for own in asked if own.definition.better != "neither" and not own.is_count]
    judged = graded[:_MOST_JUDGED] if metrics is not None and graded else parse_metrics(_AREAS)
    request = Request.of(data, **options)
    if sensitive is None and (reference is not None or favorable is not None):
        raise InputError("`reference` and `favorable` are for fairness. Give `sensitive` as well.")
    if id is not None and not request.long:
        raise InputError("`id` is for long format: one score column, and the key 'model' in `by`.")

    points = request.run(curves, max_points=_POINTS)
    if not (points["tp"] + points["fp"]).sum():
        raise InputError("There are no rows to report on. Check the input and its filters.")
    probabilities, thresholds, tuned = _scales(request, points, threshold)
    baseline = as_value_of(baseline, points["model"].dtype, "baseline", "model")
    if baseline is not None and baseline not in thresholds:
        raise unknown("model for `baseline` called", str(baseline), map(str, thresholds))

    cut = {"threshold": thresholds, **intervals}
    audit = None
    if sensitive is not None:
        groups = {"sensitive": sensitive, "reference": reference, "favorable": favorable}
        audit = request.run(fairness, metrics=RATES, **groups, **cut)
    names = [*(metric.name for metric in asked), *_SHOWN]
    evaluation = request.run(evaluate, metrics=names, slices=request.slices, **cut)
    comparison = None
    if confidence is not None and len(thresholds) > 1 and request.long == (id is not None):
        overall = evaluation.filter(slice="overall")
        comparison = _comparison(request, overall, judged, baseline, id, cut)
    return Tables(
        *(request, confidence, asked, judged, thresholds, probabilities, threshold is not None),
        *(tuned, baseline, evaluation, points, comparison),
        _calibration(request, probabilities, intervals),
        audit,
    )


def ranked(overall: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """The rows that have a value of a metric, the best first."""
    higher = metric.definition.better == "higher"
    return overall.drop_nulls(metric.name).sort(metric.name, descending=higher, maintain_order=True)


def _scales(
    request: Request, points: pl.DataFrame, threshold: Threshold | None
) -> tuple[dict[Any, bool], dict[Any, float], list[Any]]:
    """Find the models that give probabilities, the thresholds, and the models with a tuned one."""
    # After its first row, even a thinned curve has the highest and the lowest score.
    scores = pl.col("threshold").slice(1)
    summary = points.group_by("model", maintain_order=True).agg(
        within=scores.is_between(0, 1).all(),
        best=scores.get(f1().value.slice(1).arg_max(), null_on_oob=True),
    )
    probabilities, thresholds, tuned = {}, {}, {}
    for model, within, best in summary.iter_rows():
        score = request.rules.scores[0] if request.long else model
        probabilities[model] = within and score not in request.whole
        thresholds[model] = threshold_for(threshold, model)
        if threshold is None and not within:
            tuned[model] = best
    return probabilities, thresholds | tuned, [*tuned]


def _comparison(
    request: Request,
    overall: pl.DataFrame,
    judged: list[Metric],
    baseline: Any,
    id: Column | None,
    keywords: Mapping[str, Any],
) -> pl.DataFrame | None:
    """Test the other models against each metric's leader, and against the baseline."""
    against: dict[Any, list[str]] = {}
    for metric in judged:
        for leader in ranked(overall, metric)["model"].head(1):
            for model in dict.fromkeys([leader] if baseline is None else [baseline, leader]):
                against.setdefault(model, []).append(metric.name)
    if id is not None and request.keys:
        # An id need only be unique within its segment.
        parts = [*as_exprs("id", id), *request.keys]
        id = pl.struct(part.name.prefix("key " * bool(i)) for i, part in enumerate(parts))
    tests = [
        request.run(compare, baseline=model, metrics=names, id=id, **keywords)
        for model, names in against.items()
    ]
    return pl.concat(tests) if tests else None


def _calibration(
    request: Request, probabilities: Mapping[Any, bool], intervals: Mapping[str, Any]
) -> pl.DataFrame | None:
    """The calibration of the models whose scores are probabilities."""
    if not any(probabilities.values()):
        return None
    if all(probabilities.values()) and request.rules.weight is None:
        return request.run(calibration, **intervals)
    # The verb refuses any score out of range, even of another model or on a row of zero weight.
    scores = [
        own.cast(pl.Float64).clip(0, 1) for own in as_exprs("scores", request.options["scores"])
    ]
    table = request.run(calibration, scores=scores, **intervals)
    return table.filter(pl.Series([probabilities[model] for model in table["model"]]))
