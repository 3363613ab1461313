"""The tables behind a report, each from a verb."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from plmetrics.counts.curve import CELLS
from plmetrics.errors import InputError, unknown
from plmetrics.inference.settings import SUFFIXES
from plmetrics.metrics import Metric
from plmetrics.plot.points import MOST_POINTS
from plmetrics.reporting.evidence import widened
from plmetrics.reporting.lookups import Lookup, look_up
from plmetrics.reporting.periods import trend_of
from plmetrics.reporting.races import Contest, run_contest
from plmetrics.reporting.request import AREAS, Request
from plmetrics.reporting.roster import Roster
from plmetrics.reporting.thresholds import Thresholds
from plmetrics.tables.calibration import calibration
from plmetrics.tables.compare import compare
from plmetrics.tables.curves import curves
from plmetrics.tables.evaluate import evaluate
from plmetrics.tables.fairness import fairness
from plmetrics.tables.layout import as_exprs
from plmetrics.tables.weak_slices import searchable_features, weak_slices

RATES = ("selection_rate", "recall", "fpr", "precision")
# The positives that a weak slice needs.
FEWEST_POSITIVES = 30
# With no intervals to tell, a ROC AUC counts as below chance from here down.
_CLEARLY_BACKWARDS = 0.45
# Nearer to 0.5, the interval is widened as for so many tests, since one useless model in forty
# would else be said to run backwards.
_BACKWARDS_TESTS = 100


@dataclass(frozen=True)
class Tables:
    """Everything that a report shows. A table that does not apply is `None`."""

    request: Request
    roster: Roster
    thresholds: Thresholds
    evaluation: pl.DataFrame
    # The evaluation's row for each sample and model, numbered by the roster, with the confusion
    # matrix at its threshold.
    overall: pl.DataFrame
    contest: Contest
    # The models' positions, the most successful first, and that of the baseline model.
    order: list[int]
    baseline: int | None
    curves: pl.DataFrame
    lookups: list[Lookup]
    calibration: pl.DataFrame | None
    # The key of the segments that the trend shows, and the table of `monitor`.
    time_key: str | None
    trend: pl.DataFrame | None
    sample_tests: pl.DataFrame | None
    weak_slices: pl.DataFrame | None
    # How well that search could test each feature.
    searchable: pl.DataFrame | None
    fairness: pl.DataFrame | None

    @property
    def result(self) -> pl.DataFrame:
        """The evaluation without the areas, if only the page needs them."""
        extra = set(AREAS) - {metric.name for metric in self.request.asked}
        names = [name + suffix for name in extra for suffix in ("", *SUFFIXES)]
        return self.evaluation.drop(names, strict=False)

    @property
    def is_below_chance(self) -> pl.Expr:
        """Whether a row of `overall` ranks worse than guessing does."""
        is_far_below = pl.col("roc_auc") <= _CLEARLY_BACKWARDS
        if (confidence := self.request.confidence) is None:
            return is_far_below
        is_surely_below = widened("roc_auc", "upper", confidence, _BACKWARDS_TESTS) < 0.5
        return (pl.col("roc_auc_upper") < 0.5) & (is_far_below | is_surely_below)

    @cached_property
    def backwards(self) -> list[int]:
        """The models that rank worse than chance, and in no sample better."""
        if self.request.confidence is None:
            is_above = pl.col("roc_auc") >= 1 - _CLEARLY_BACKWARDS
        else:
            is_above = pl.col("roc_auc_lower") > 0.5
        rows = self.overall.filter((self.is_below_chance.any() & ~is_above.any()).over("model"))
        return rows["model"].unique(maintain_order=True).to_list()

    @cached_property
    def blunt(self) -> pl.DataFrame:
        """The overall rows whose threshold selects nobody or everybody, as `selects` says."""
        selected, unselected = pl.col("tp") + pl.col("fp"), pl.col("fn") + pl.col("tn")
        rows = self.overall.filter(pl.col("n") > 0, (selected == 0) | (unselected == 0))
        selects = pl.when(selected == 0).then(pl.lit("nobody")).otherwise(pl.lit("everybody"))
        return self.for_findings(rows.with_columns(selects=selects))

    def blunt_models(self, metric: Metric) -> list[int]:
        """The models whose figure on a metric says nothing of them, because of their threshold."""
        return self.blunt["model"].to_list() if metric.kind == "threshold" else []

    def winner_first(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Numbered rows in the order of their models' success, with that `place` as a column."""
        return _in_order(rows, self.order)

    def for_findings(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The same, without the models that run backwards.

        Where such a model seems weakest it is strongest, and it selects the wrong rows.
        """
        return self.winner_first(rows.filter(~pl.col("model").is_in(self.backwards)))


def gather(request: Request) -> Tables:
    """Compute the tables of a report."""
    # Bands on curves come by formula, whichever method the metrics use.
    bands = {"ci": request.ci, "cluster": request.cluster} if request.ci else {}
    asked = [metric.name for metric in request.asked]
    drawn = request.run(curves, max_points=MOST_POINTS, **bands)
    if not (drawn["tp"] + drawn["fp"]).sum():
        raise InputError("There are no rows to report on. Check the input and its filters.")
    roster = Roster.of(drawn, request.sample_key)
    thresholds = Thresholds.of(request, roster, drawn)
    baseline = _baseline_model(request, roster)

    measuring = {"threshold": thresholds.by_model, **request.intervals()}
    testing = {"threshold": thresholds.by_model, **request.intervals(required=True)}
    judged = [metric.name for metric in request.judged]
    audit = _audit(request, measuring)
    sample_tests = None
    if request.across is not None:
        sample_tests = request.run(
            compare,
            across=request.across,
            baseline=request.baseline if baseline is None else None,
            by=request.model_keys,
            metrics=judged,
            **testing,
        )
    evaluation = request.run(
        evaluate, metrics=[*asked, *AREAS], slices=request.groupings, **measuring
    )
    overall = roster.results(evaluation.filter(slice="overall")).rows
    contest = run_contest(request, roster, thresholds, overall, baseline)
    order = contest.order(len(roster.models))
    lookups, matrices = look_up(request, roster, thresholds, drawn, _in_order(overall, order))
    overall = overall.drop(CELLS, strict=False)
    overall = overall.join(matrices, ["sample", "model"], "left", maintain_order="left")
    time_key, trend = trend_of(request, evaluation, {"metrics": judged[0], **testing})
    weak = searchable = None
    if request.features is not None:
        search = {"features": request.features, "min_positives": FEWEST_POSITIVES, **testing}
        weak = request.run(weak_slices, metric=judged[0], **search)
        searchable = request.run(searchable_features, metric=judged[0], **search)
    return Tables(
        request=request,
        roster=roster,
        thresholds=thresholds,
        evaluation=evaluation,
        overall=overall,
        contest=contest,
        order=order,
        baseline=baseline,
        curves=drawn,
        lookups=lookups,
        calibration=_calibration(request, roster, thresholds),
        time_key=time_key,
        trend=trend,
        sample_tests=sample_tests,
        weak_slices=weak,
        searchable=searchable,
        fairness=audit,
    )


def _in_order(rows: pl.DataFrame, order: list[int]) -> pl.DataFrame:
    places = {model: place for place, model in enumerate(order)}
    place = pl.col("model").replace_strict(places, return_dtype=pl.Int64)
    return rows.with_columns(place=place).sort("place", maintain_order=True)


def _baseline_model(request: Request, roster: Roster) -> int | None:
    """The position of the model that `baseline` names. With `across` it need not name one."""
    if request.baseline is None:
        return None
    names = [str(model) for model in roster.models]
    if not isinstance(request.baseline, pl.Expr) and str(request.baseline) in names:
        return names.index(str(request.baseline))
    if request.across is None:
        raise unknown("model for `baseline` called", str(request.baseline), names)
    return None


def _audit(request: Request, measuring: dict[str, Any]) -> pl.DataFrame | None:
    """The table of `fairness`, whose impact ratios are always over the best-treated group."""
    if request.sensitive is None:
        return None
    groups = {"sensitive": request.sensitive, "favorable": request.favorable, **measuring}
    reference = None if isinstance(request.reference, pl.Expr) else request.reference
    table = request.run(fairness, metrics=RATES, reference=reference, **groups)
    if not reference or request.favorable is None:
        return table
    unnamed = request.run(fairness, metrics="selection_rate", **groups)
    impact = ["impact_ratio", "is_impact_reference"]
    impact += [f"impact_ratio{suffix}" for suffix in SUFFIXES if request.ci is not None]
    return table.with_columns(unnamed[impact])


def _calibration(request: Request, roster: Roster, thresholds: Thresholds) -> pl.DataFrame | None:
    """The calibration of the models whose scores are probabilities."""
    if not any(thresholds.is_probability):
        return None
    if all(thresholds.is_probability) and request.weight is None:
        return request.run(calibration, **request.intervals())
    # The verb refuses any score out of range, even of another model or on a row of zero weight.
    scores = [
        score.pipe_with_dtype(_within_unit_range) for score in as_exprs("scores", request.scores)
    ]
    table = request.run(calibration, scores=scores, **request.intervals())
    is_probability = pl.Series(thresholds.is_probability)
    return table.filter(is_probability.gather(roster.model_positions(table["model"])))


def _within_unit_range(score: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Clip a number. A list of each class's probability is left as it is."""
    return score if dtype.is_nested() else score.cast(pl.Float64).clip(0, 1)
