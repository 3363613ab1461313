"""`weak_slices`, on synthetic data with planted weaknesses."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import plmetrics as plm
from benchmarks import slice_search
from benchmarks.slice_search import TWO_CATEGORIES, Scenario
from plmetrics.tables.weak_slices import searchable_features
from tests.support import assert_same, small_parts

search = partial(plm.weak_slices, label="y", scores="s", features=["c0", "c1", "x0"], resamples=50)
PLANTED = Scenario(positives=2000, prevalence=0.4, weak=TWO_CATEGORIES, weak_auc=0.5)
CONDITION = """"c0" = 'a' AND "c1" = 'b'"""


def drawn(**changes):
    return replace(PLANTED, **changes).draw(np.random.default_rng(0))


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "roc_auc"},
        {"metric": "auc", "weight": "w"},
        {"metric": "roc_auc", "cluster": pl.col("cluster") // 3},
        {"metric": "average_precision"},
        {"metric": "equal_error_rate"},
        {"metric": "fnr", "threshold": 0.5},
        {"metric": "mcc", "threshold": 0.5},
        {"metric": "lift", "threshold": 0.5},
        {"metric": "net_benefit", "threshold": 0.4},
        {"metric": "log_loss"},
    ],
)
def test_the_weak_slice_is_found_alone_with_the_figures_of_evaluate(options):
    df = drawn(weak_auc=0.2)
    (found,) = search(df, **options).to_dicts()
    assert found["condition"] == CONDITION
    assert found["p_adjusted"] < 0.05

    name = options["metric"]
    keywords = {key: value for key, value in options.items() if key != "metric"}
    measured = partial(plm.evaluate, label="y", scores="s", metrics=name, **keywords)
    inside = measured(df.filter(TWO_CATEGORIES), ci=0.95, resamples=50).row(0, named=True)
    expected = [inside[key] for key in ("n", "positives", name, f"{name}_lower", f"{name}_upper")]
    figures = [found[key] for key in ("n", "positives", "value", "lower", "upper")]
    assert figures == pytest.approx(expected)
    assert found["overall"] == pytest.approx(measured(df)[name].item())


def test_a_miscalibrated_slice_is_found_by_ece():
    df = drawn(weak=None, positives=6000).with_columns(
        s=pl.when(c0="a").then(pl.col("s") ** 4).otherwise("s")
    )
    assert search(df, features=["c0", "c1"], metric="ece")["condition"].to_list() == [
        "\"c0\" = 'a'"
    ]


def test_several_weaknesses_come_surest_first_and_ranges_span_bins():
    df = drawn(weak=TWO_CATEGORIES | (pl.col("x0") >= 0.6), positives=8000)
    table = search(df)
    assert table["condition"].to_list() == ['"x0" >= 0.6', CONDITION]
    assert table["p_adjusted"].is_sorted()
    assert_same(search(df, top=1), table.head(1))


def test_depth_and_min_positives_limit_the_slices():
    df = drawn(weak=TWO_CATEGORIES & (pl.col("c2") == "c"), positives=8000, weak_auc=0.1)
    call = partial(search, df, features=["c0", "c1", "c2"])
    deep = call(depth=3)
    assert deep["condition"].to_list() == [CONDITION + " AND \"c2\" = 'c'"]
    positives = deep["positives"].item()
    assert call(depth=3, min_positives=positives)["positives"].to_list() == [positives]
    assert call(depth=3, min_positives=positives + 1)["positives"].min() > positives


def test_the_p_value_is_near_the_binomial_one_times_the_slices_of_all_segments():
    groups = np.repeat(np.arange(100), 100)
    found = np.arange(len(groups)) % 100 >= np.where(groups == 0, 15, 2)
    df = pl.DataFrame({"g": groups.astype(str), "y": 1, "s": found.astype(float)})
    call = partial(search, features="g", metric="recall", threshold=0.5)
    alone = call(df).row(0, named=True)
    exact = 100 * binom.sf(14, 100, 1 - alone["overall"])
    assert exact / 3 < alone["p_adjusted"] < exact * 3

    segments = pl.concat(df.with_columns(k=k) for k in (0, 1))
    assert call(segments, by="k")["p_adjusted"].to_list() == pytest.approx(
        [2 * alone["p_adjusted"]] * 2
    )


def test_a_few_misses_in_a_small_slice_are_no_finding():
    # Three misses in 30, at a recall of 0.99, are five standard errors out but not rare.
    groups = np.repeat(np.arange(300), 30)
    misses = np.select([groups == 0, groups < 88], [3, 1], 0)
    found = np.arange(len(groups)) % 30 >= misses
    df = pl.DataFrame({"g": groups.astype(str), "y": 1, "s": found.astype(float)})
    assert search(df, features="g", metric="recall", threshold=0.5).is_empty()


def test_a_slice_with_no_true_positive_by_chance_is_no_finding():
    scenario = slice_search.with_metric("mcc", 0.2, **slice_search.RARE)
    assert slice_search.false_findings(scenario, 2, seed=0) == 0


@pytest.mark.parametrize("metric", ["precision_at_top:10", "ndcg:10", "lift_at_top:100"])
def test_the_top_rows_of_a_slice_are_not_weak_for_being_fewer(metric):
    assert search(Scenario().draw(np.random.default_rng(0)), metric=metric).is_empty()


def test_a_weak_slice_is_found_by_its_top_rows():
    assert search(drawn(), metric="precision_at_top:30")["condition"].to_list() == [CONDITION]


def test_repeated_rows_are_no_evidence_once_their_cluster_is_named():
    repeated = pl.concat([drawn(weak=None)] * 12)
    assert not search(repeated).is_empty()
    assert search(repeated, cluster="cluster").is_empty()


def test_segments_and_models_are_searched_apart():
    df = drawn(positives=4000, weak_auc=0.2).with_columns(
        k=pl.col("x1") < 0.5, sound=drawn(positives=4000, weak=None)["s"]
    )
    df = df.with_columns(s=pl.when("k").then("s").otherwise("sound"))
    table = search(df, scores=["sound", "s"], by="k")
    assert table.select("k", "model", "condition").rows() == [(True, "s", CONDITION)]
    long = df.unpivot(["s", "sound"], index=["y", "k", "c0", "c1", "x0"], variable_name="model")
    assert_same(search(long, scores="value", by=["k", "model"]), table)


def test_the_usual_laws_hold():
    df = drawn(weak=slice_search.CATEGORY_AND_BIN, weak_auc=0.2)
    table = search(df)
    assert table.height == 1
    assert_same(search(df.reverse().lazy()), table)
    assert_same(search(df.with_columns(s=-pl.col("s")), lower_is_positive=True), table)

    counted = df.with_columns(times=pl.col("cluster") % 3)
    repeated = counted[np.repeat(np.arange(df.height), counted["times"])]
    assert_same(search(counted, weight="times", weight_kind="frequency"), search(repeated), 1e-9)

    gappy = pl.concat([df, df.head(50).with_columns(s=pl.lit(None, pl.Float64))])
    assert_same(search(gappy, missing="drop").drop("dropped"), table)


@pytest.mark.parametrize("options", [{"weight": "w"}, {"by": "c2", "metric": "brier", "depth": 1}])
def test_results_do_not_depend_on_the_memory(options):
    df = drawn(weak=pl.col("x0") < 0.4, weak_auc=0.3).sort("x0")
    expected = search(df, **options)
    assert not expected.is_empty()
    with small_parts(1500):
        assert_same(search(df, **options), expected, 1e-9)


def test_one_of_thousands_of_values_is_found_beside_an_identifier():
    merchant = (pl.col("cluster") % 2100).cast(pl.String)
    df = drawn(positives=30_000, prevalence=0.5, weak=merchant == "7", weak_auc=0.001)
    df = df.with_columns(
        merchant=merchant, id=pl.col("cluster").cast(pl.String), half=pl.col("x0") < 2
    )
    table = search(df, features=["id", "merchant", "half"], min_positives=5)
    assert table["condition"].to_list() == ["\"merchant\" = '7'"]


def test_a_pair_is_found_among_more_cells_than_fit_one_table():
    shop, day = (pl.col("cluster") % 70).cast(pl.String), (pl.col("cluster") % 71).cast(pl.String)
    df = drawn(weak=None).with_columns(shop=shop, day=day)
    weak = df.head(200).with_columns(shop=pl.lit("3"), day=pl.lit("5"), s=1 - pl.col("s"))
    table = search(pl.concat([df, weak]), features=["shop", "day"], min_positives=10)
    assert table["condition"].to_list() == [""""shop" = '3' AND "day" = '5'"""]


def test_a_selector_leaves_out_the_label_and_the_scores():
    df = drawn().select("y", "s", "c0", "c1", "x0")
    assert_same(search(df, features=pl.all()), search(df))


@pytest.mark.parametrize(
    "change",
    [
        lambda df: df.clear(),
        lambda df: df.head(20),
        lambda df: df.filter("y"),
        lambda df: df.with_columns(s=pl.col("y").cast(pl.Float64)),
        lambda df: df.with_columns(s=0.5),
        lambda df: df.with_columns(c0=None, c1=pl.lit("a"), x0=pl.lit(None, pl.Float64)),
    ],
    ids=["no rows", "few rows", "one class", "perfect", "constant", "no conditions"],
)
def test_with_nothing_to_find_the_table_is_empty(change):
    table = search(change(drawn()))
    assert table.is_empty()
    figures = ["n", "positives", "value", "lower", "upper", "overall", "p_adjusted"]
    assert table.columns == ["model", "condition", *figures]


MANY_NUMBERS = [(pl.col("x0") * index % 1).alias(f"f{index}") for index in range(1, 41)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "selection_rate"}, "neither higher nor lower"),
        ({"metric": "fp"}, "a count"),
        ({"metric": ["roc_auc", "ks"]}, "Give one name"),
        ({"features": []}, "`features`"),
        ({"features": "c00"}, "Did you mean 'c0'"),
        ({"features": pl.concat_list("x0", "x1")}, "'x0' has dtype List"),
        ({"depth": 0}, "`depth`"),
        ({"bins": 1}, "`bins`"),
        ({"ci": None}, "needs `ci`"),
        ({"features": MANY_NUMBERS, "depth": 3}, "10,700 sets of features, and the limit is 5,000"),
        ({"features": ["x0", "x1"], "bins": 100}, "slices, and the limit is 10,000,000"),
    ],
)
def test_bad_input_is_explained(options, message):
    with pytest.raises(plm.InputError, match=message):
        search(drawn(), **options)


def test_a_small_run_of_the_simulation():
    skewed = slice_search.NOTHING_WEAK["`recall` of 0.98"]
    assert slice_search.false_findings(skewed, 10, seed=0) <= 0.1
    assert slice_search.false_findings(Scenario(auc=0.98), 10, seed=0) <= 0.1
    assert slice_search.discoveries(slice_search.PLANTED, 3, seed=0) == (1, 0)


def test_results_are_the_same_on_dask(client):
    options = {"features": ["c0", "x0"], "by": "c2", "depth": 1}
    df = drawn(weak=pl.col("x0") < 0.4, weak_auc=0.3)
    assert_same(search(df, executor=client, **options), search(df, **options), 1e-9)


def test_a_feature_is_searchable_if_one_of_its_slices_can_be_tested():
    rows = pl.DataFrame({"id": range(400)}).with_columns(
        y=pl.col("id") % 4 == 0,
        s=pl.col("id") % 7,
        name=pl.col("id").cast(pl.String),
        constant=pl.lit("all"),
        site=pl.col("id") < 280,
    )
    call = {"label": "y", "scores": "s", "features": ["id", "name", "constant", "site"]}
    table = searchable_features(rows, **call)
    assert table["smaller_side"].to_list() == [40, 0, 0, 30]
    site = plm.evaluate(rows.filter(site=False), "y", "s", ci=0.95).row(0, named=True)
    margin = (site["roc_auc_upper"] - site["roc_auc_lower"]) / 2
    assert table["margin"][1:].to_list() == [None, None, pytest.approx(margin)]
    with small_parts(100):
        assert_same(searchable_features(rows, **call), table)
    assert searchable_features(rows, **call, cluster="site")["margin"][3] is None
    assert searchable_features(rows, **call, min_positives=100)["margin"].count() == 0
