"""A random call of each verb, with the rows that brute force says it must give.

An expected row has the codes of its keys, and some of the other columns. Those that it lacks,
such as most intervals, are checked by comparing the routes with each other.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

import plmetrics as plm
from plmetrics.metrics import parse_metrics
from tests import oracles
from tests.differential import dtypes
from tests.differential.cases import MODELS
from tests.support import METRICS


@dataclass(frozen=True)
class Call:
    verb: Callable
    keywords: dict
    # The rows, or for a verb that chooses its rows, a function of the table that gives them.
    expected: list | Callable

    def expected_for(self, table):
        return self.expected(table) if callable(self.expected) else self.expected


def some_metrics(case, count, *, counts=True):
    """ROC AUC, and a random few of the other metrics that a case's scores allow."""
    allowed = [
        metric.name
        for metric in parse_metrics(METRICS)
        if case.has_probabilities or not (metric.kind == "probability" or metric.reads_threshold)
        if counts or not metric.is_count
    ]
    return list(dict.fromkeys(["roc_auc", *map(str, case.rng.choice(allowed, count))]))


def some_intervals(case):
    method = str(case.rng.choice(["auto", "auto", "bootstrap", "wald"]))
    cluster = "customer" if case.rng.random() < 0.4 else None
    return {"ci": 0.9, "ci_method": method, "resamples": 20, "cluster": cluster}


def value(metric, sample):
    return oracles.reference(metric, sample.labels, sample.scores, sample.weights, sample.threshold)


def sizes(case, sample):
    dropped = {"dropped": sample.dropped} if "missing" in case.options else {}
    return {"n": sample.n, "positives": sample.positives, **dropped}


def each_sample(case, keys):
    """Yield the start of an expected row, the model and the sample, for each segment and model."""
    for codes, rows in case.segments(keys):
        for model in MODELS:
            yield {**codes, "model": model}, model, case.sample(rows, model)


def metric_rows(case, metrics, keys):
    return [
        named | sizes(case, sample) | {metric: value(metric, sample) for metric in metrics}
        for named, _, sample in each_sample(case, keys)
    ]


def evaluate(case):
    metrics = some_metrics(case, 4)
    keywords = {"metrics": metrics, "threshold": case.threshold}
    return Call(plm.evaluate, keywords, metric_rows(case, metrics, case.by))


def intervals(case):
    call = evaluate(case)
    return Call(call.verb, call.keywords | some_intervals(case), call.expected)


def fairness(case):
    metrics = some_metrics(case, 2)
    keywords = {"metrics": [*metrics, "bpsn_auc"], "threshold": case.threshold, "sensitive": "site"}
    expected = metric_rows(case, metrics, [*case.by, "site"])
    return Call(plm.fairness, keywords | some_intervals(case), expected)


def curve(case, model, sample):
    """The points of a curve after its origin."""
    thresholds = {score for score, w in zip(sample.scores, sample.weights, strict=True) if w > 0}
    points = oracles.points(sample.labels, sample.scores, sample.weights)[1:]
    return [
        {"threshold": case.turned(threshold, model), "tp": tp, "fp": fp}
        for threshold, (tp, fp) in zip(sorted(thresholds, reverse=True), points, strict=True)
    ]


def curves(case):
    expected = [
        named | point
        for named, model, sample in each_sample(case, case.by)
        for point in [{"tp": 0, "fp": 0}, *curve(case, model, sample)]
    ]
    return Call(plm.curves, {}, expected)


def given_thresholds(case):
    expected = [
        named | {name: value(name, sample) for name in ("tp", "fp", "fn", "tn", "recall")}
        for named, _, sample in each_sample(case, case.by)
    ]
    return Call(plm.curves, {"thresholds": [case.threshold]}, expected)


def operating_point(case):
    expected = []
    for named, model, sample in each_sample(case, case.by):
        points = [{"tp": 0, "fp": 0}, *curve(case, model, sample)]
        expected.append(named | max(points, key=lambda point: 2 * point["tp"] - point["fp"]))
    return Call(plm.operating_point, {"maximize": 2 * pl.col("tp") - pl.col("fp")}, expected)


def gains(case):
    bins, expected = int(case.rng.integers(1, 12)), []
    for named, model, sample in each_sample(case, case.by):
        total, bands_ended = sum(sample.weights), 0
        for point in curve(case, model, sample):
            selected = point["tp"] + point["fp"]
            if (reached := math.floor(selected * bins / total + 1e-9)) > bands_ended:
                band = {"threshold": point["threshold"], "precision": point["tp"] / selected}
                expected.append(named | band)
                bands_ended = reached
    return Call(plm.gains, {"bins": bins}, expected)


def calibration(case):
    expected = []
    for named, _, sample in each_sample(case, case.by):
        rows = sorted(zip(sample.scores, sample.labels, sample.weights, strict=True))
        for number, members in groupby(rows, lambda row: min(int(row[0] * 4), 3)):
            scores, labels, weights = np.array(list(members)).T
            if weights.sum() or not case.is_frequency:
                means = {"mean_score": scores @ weights, "prevalence": labels @ weights}
                means = {name: oracles.ratio(top, weights.sum()) for name, top in means.items()}
                expected.append(named | {"bin": number} | means)
    return Call(plm.calibration, {"bins": 4, **some_intervals(case)}, expected)


def compare(case):
    metrics, expected = some_metrics(case, 2), []
    for codes, rows in case.segments(case.by):
        baseline, sample = (case.sample(rows, model, also=MODELS) for model in MODELS)
        for metric in metrics:
            values = {"value": value(metric, sample), "baseline_value": value(metric, baseline)}
            expected.append(codes | {"model": "b", "metric": metric} | sizes(case, sample) | values)
    keywords = {"metrics": metrics, "threshold": case.threshold, **some_intervals(case)}
    return Call(plm.compare, keywords | {"id": "id" if case.is_long else None}, expected)


def beside_reference(case, metrics, key, compared, reference, column):
    """Yield each segment, value of `key`, model and metric, with its value on the reference."""
    for codes, rows in case.segments([*case.by, key], compared):
        peers = [row for row in reference if all(case.codes[k][row] == codes[k] for k in case.by)]
        for model in MODELS:
            sample, pooled = case.sample(rows, model), case.sample(peers, model)
            for metric in metrics:
                figures = {"n": sample.n, "value": value(metric, sample)}
                figures[column] = value(metric, pooled) if peers else None
                yield codes | {"model": model, "metric": metric} | figures


def across(case):
    metrics, cut = some_metrics(case, 2, counts=False), case.height // 3
    compared, reference = range(cut, case.height), range(cut)
    expected = beside_reference(case, metrics, "site", compared, reference, "baseline_value")
    keywords = {"across": "site", "baseline": pl.col("id") < cut, "margin": 0.05}
    keywords |= {"metrics": metrics, "threshold": case.threshold, **some_intervals(case)}
    return Call(plm.compare, keywords, list(expected))


def monitor(case):
    metrics = [name for name in some_metrics(case, 1, counts=False) if name != "selection_rate"]
    days = np.unique(case.codes["day"])
    reference = np.flatnonzero(case.codes["day"] <= days[max(len(days) // 4, 1) - 1]).tolist()
    expected = list(beside_reference(case, metrics, "day", None, reference, "reference_value"))
    keywords = {"time": "day", "metrics": metrics, "threshold": case.threshold}
    return Call(plm.monitor, keywords | some_intervals(case), expected)


def average(case):
    metrics, expected = some_metrics(case, 1), []
    for codes, rows in case.segments(case.by):
        for model in MODELS:
            samples = [case.sample(site, model) for _, site in case.segments(["site"], rows)]
            means = {}
            for metric in metrics:
                values = [x for sample in samples if (x := value(metric, sample)) is not None]
                means[metric] = oracles.ratio(sum(values), len(values))
            expected.append(codes | {"model": model} | means)
    keywords = {"metrics": metrics, "threshold": case.threshold, "ci": 0.9}
    keywords |= {"by": [*case.keywords()["by"], "site"], "average_over": "site"}
    return Call(plm.evaluate, keywords, expected)


def classes(case):
    """The sites are the classes, and the two models' columns stand in for their scores."""
    score_of_class = dict(zip(case.levels["site"], (*MODELS, MODELS[0]), strict=True))
    has_label = pl.col("id").is_in(case.present(range(case.height), "y"))
    case.frame = case.frame.with_columns(
        y=pl.when(has_label).then("site"), per_class=pl.concat_list(*score_of_class.values())
    )
    case.is_long, case.lower = False, ()
    case.options |= {"pos_label": None, "lower_is_positive": None}

    metrics, expected = some_metrics(case, 2), []
    for codes, rows in case.segments(case.by):
        for name, column in score_of_class.items():
            case.labels = (case.frame["site"] == name).to_list()
            sample = case.sample(rows, column, also=MODELS)
            values = {metric: value(metric, sample) for metric in metrics}
            expected.append(codes | {"class": name} | sizes(case, sample) | values)
    keywords = {"scores": "per_class", "classes": list(score_of_class), "ci": 0.9, "resamples": 20}
    keywords |= {"metrics": metrics, "threshold": case.threshold}
    return Call(plm.evaluate, keywords, expected)


def weak_slices(case):
    def expected(table):
        """Whatever slices are found, each condition selects the rows that its figures are of."""
        rows = []
        for model, condition in table.select("model", "condition").iter_rows():
            sample = case.sample(case.frame.filter(pl.sql_expr(condition))["id"].to_list(), model)
            rows.append({"n": sample.n, "value": value("roc_auc", sample)})
        return rows

    # At so low a level, even chance gives findings.
    keywords = {"features": ["site", "day", "id"], "bins": 3, "min_positives": 3, "ci": 0.01}
    return Call(plm.weak_slices, keywords | {"by": ["model"] if case.is_long else []}, expected)


# Each way to make a call, with the scores that it takes.
CALLS = {
    evaluate: dtypes.SCORES,
    intervals: dtypes.SCORES,
    curves: dtypes.NUMBERS,
    given_thresholds: dtypes.NUMBERS,
    operating_point: dtypes.NUMBERS,
    gains: dtypes.NUMBERS,
    calibration: dtypes.PROBABILITIES,
    fairness: dtypes.SCORES,
    compare: dtypes.SCORES,
    across: dtypes.SCORES,
    monitor: dtypes.SCORES,
    average: dtypes.SCORES,
    weak_slices: dtypes.SCORES,
    classes: dtypes.SCORES,
}
