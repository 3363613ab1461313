"""Areas, bands and directions of the curve charts, and the gains, decision and trend charts."""

import datetime
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import plmetrics as plm
from plmetrics.plot.names import told_apart
from plmetrics.plot.points import with_band
from plmetrics.plot.words import title_of
from tests.plot.reading import notes, points, texts
from tests.support import scored

ROWS = scored()


def test_legends_give_each_area_and_axes_both_names():
    table = plm.curves(ROWS, "y", ["a", "b"])
    roc, pr = (texts(draw(table), areas=True) for draw in (plm.plot.roc, plm.plot.pr))
    for model in "ab":
        assert f"{model} (AUC {roc_auc_score(ROWS['y'], ROWS[model]):.3f})" in roc
        assert f"{model} (AP {average_precision_score(ROWS['y'], ROWS[model]):.3f})" in pr
    assert "True positive rate (recall)" in roc


def test_an_area_is_never_more_certain_than_the_points_allow():
    thinned = plm.curves(ROWS, "y", "a", max_points=8)
    assert "(AP ≈ " in "".join(texts(plm.plot.pr(thinned), areas=True))
    exact = plm.evaluate(ROWS, "y", "a")
    label = f"a (AP {exact['average_precision'].item():.3f})"
    assert label in texts(plm.plot.pr(thinned, areas=exact), areas=True)
    assert "a" in texts(plm.plot.roc(plm.curves(ROWS, "y", "a", thresholds=0.5)), areas=True)


def test_each_class_gets_a_panel_with_its_area():
    rows = ROWS.select("y", p=pl.concat_arr(1 - pl.col("a"), "a"))
    words = texts(plm.plot.roc(plm.curves(rows, "y", "p", classes=True)))
    assert {"class: 0", "class: 1"} <= set(words)
    assert words.count(f"AUC {roc_auc_score(ROWS['y'], ROWS['a']):.3f}") == 2


@pytest.mark.parametrize(
    ("draw", "options", "columns"),
    [
        (plm.plot.pr, {}, ["recall", "step"]),
        (plm.plot.decision, {"metrics": "net_benefit"}, ["risk", "net_benefit", "treat_all"]),
    ],
)
def test_lower_scores_draw_the_same_curve(draw, options, columns):
    rows = ROWS.head(100)
    usual = points(draw(plm.curves(rows, "y", "a", **options)))
    table = plm.curves(rows, "y", (1 - pl.col("a")).alias("a"), lower_is_positive=True, **options)
    turned = points(draw(table.sample(fraction=1, shuffle=True, seed=0)))
    assert turned[columns].to_numpy() == pytest.approx(usual[columns].to_numpy(), abs=1e-6)


def test_bands_cover_the_true_curves_pointwise():
    normal, shift, prevalence = NormalDist(), 1.2, 0.3
    rates = np.array([0.05, 0.2, 0.5, 0.8])
    true_recall = np.array([normal.cdf(shift + normal.inv_cdf(fpr)) for fpr in rates])
    false_share = (1 - prevalence) * rates
    true_precision = prevalence * true_recall / (prevalence * true_recall + false_share)
    rng = np.random.default_rng(0)
    y = rng.random(30_000) < prevalence
    rows = pl.DataFrame({"y": y, "a": rng.normal(size=len(y)) + shift * y})
    table = plm.curves(rows, "y", "a", by=pl.row_index() % 150, ci=0.95)

    covered = []
    for curve in table.partition_by("index"):
        hits = []
        for x, y, at, truth in (
            ("fpr", "recall", rates, true_recall),
            ("recall", "precision", true_recall, true_precision),
        ):
            band = with_band(curve, x, y)
            lower, upper = (np.interp(at, band[x], band[end]) for end in ("lower", "upper"))
            hits += list((lower <= truth) & (truth <= upper))
        covered.append(hits)
    assert np.mean(covered, axis=0).min() >= 0.92


def test_only_a_table_with_bounds_gets_bands():
    for ci, marks in ((None, False), (0.95, True)):
        layers = plm.plot.roc(plm.curves(ROWS, "y", "a", ci=ci)).to_dict()["layer"]
        assert any(layer["mark"]["type"] == "area" for layer in layers) == marks


def test_the_decision_chart_has_treating_all_beside_the_model():
    table = plm.curves(ROWS, "y", "a", thresholds=[0.1, 0.2, 0.5], metrics="net_benefit", ci=0.9)
    drawn, share = points(plm.plot.decision(table)).sort("risk"), ROWS["y"].mean()
    expected = [share - (1 - share) * odds for odds in (1 / 9, 1 / 4, 1)]
    assert drawn["treat_all"].to_list() == pytest.approx(expected)
    assert drawn["net_benefit"].to_list() == pytest.approx(table["net_benefit"].reverse().to_list())
    with pytest.raises(plm.InputError, match="metrics='net_benefit'"):
        plm.plot.decision(plm.curves(ROWS, "y", "a"))


def test_gains_run_from_the_origin_through_each_band():
    table = plm.gains(ROWS, "y", "a", bins=4, value="w")
    drawn = points(plm.plot.gains(table))
    for name in ("selection_rate", "recall", "value_recall"):
        assert drawn[name].to_list() == pytest.approx([0, *table[name]])


def test_the_trend_dates_a_shift_in_its_own_zone_and_has_drift_without_labels():
    day = pl.col("id") // 1000
    start = pl.lit(datetime.datetime(2025, 3, 1)).dt.replace_time_zone("Asia/Tokyo")
    rows = scored(14_000).select(
        y=pl.when(day < 12).then("y"),
        a=pl.when(day < 8).then("a").otherwise("c"),
        time=start + pl.duration(days=day),
    )
    chart = plm.plot.trend(plm.monitor(rows, "y", "a", time="time"))
    assert any(text.endswith(" from 2025-03-09") for text in texts(chart))
    assert "Red rings" in notes(chart)
    unlabelled = plm.plot.trend(plm.monitor(rows, None, "a", time="time"))
    assert (len(unlabelled.vconcat), points(unlabelled)["psi"].count()) == (1, 14)


def test_names_that_differ_anywhere_are_told_apart_by_what_differs():
    start, end = "a long name that goes on and on, ", " and has as long an end as its start"
    names = [f"{start}{word}{end}" for word in ("red", "blue")] + [
        start * 2 + "v1",
        start * 2 + "v2",
    ]
    labels = told_apart(names, 36)
    assert all(
        word in label for word, label in zip(("red", "blue", "v1", "v2"), labels, strict=True)
    )
    assert max(map(len, labels)) <= 36
    assert told_apart(["a b", "a  b", "é", "e\u0301"]) == ["a b", "a  b (2)", "é", "e\u0301 (2)"]


def test_aliases_and_parameters_have_titles():
    titles = map(title_of, ["auprc", "ndcg:10", "lr_positive", "lift_at_top:1%"])
    assert list(titles) == [
        "average precision",
        "NDCG 10",
        "positive likelihood ratio",
        "lift at top 1%",
    ]
