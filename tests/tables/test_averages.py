"""Averages over classes and over a key, with their intervals and tests."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sk

import plmetrics as plm
from tests.support import assert_same, scored, small_parts
from tests.tables.test_classes import NAMES, long_format, multiclass

DF = multiclass()
USERS = scored(900).with_columns(user=(pl.col("id") ** 0.7).cast(int))
AVERAGES = ["macro", "weighted", "micro"]
over_classes = partial(plm.evaluate, label="y", scores="a", classes=NAMES)
over_users = partial(plm.evaluate, label="y", scores="a", by="user", average_over="user")


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("weight", [None, "w"])
def test_class_averages_are_scikit_learns(average, weight):
    metrics = ["roc_auc", "average_precision", "precision", "recall", "f1"]
    table = over_classes(DF, average=average, metrics=metrics, weight=weight)
    y, scores = DF["number"].to_numpy(), DF["a"].to_numpy()
    options = {"average": average, "sample_weight": weight and DF[weight].to_numpy()}
    right = [
        sk.roc_auc_score(y, scores, multi_class="ovr", **options),
        sk.average_precision_score(np.eye(3)[y], scores, **options),
        *sk.precision_recall_fscore_support(y, scores.argmax(axis=1), **options)[:3],
    ]
    np.testing.assert_allclose(table[metrics].row(0), right)
    assert table.columns[:5] == ["model", "n", "positives", "groups", "groups_excluded"]
    assert table.row(0)[:5] == ("a", 300, 300, 3, 0)


def test_a_class_with_no_positives_is_skipped_and_counted():
    rows = DF.filter(pl.col("y") != "dog")
    table = over_classes(rows, average="macro", metrics=["roc_auc", "fp"], ci=0.9)
    by_class = over_classes(rows, metrics=["roc_auc", "fp"])
    assert table["roc_auc", "fp"].row(0) == pytest.approx(by_class["roc_auc", "fp"].mean().row(0))
    assert table["groups", "groups_excluded"].row(0) == (3, 1)
    assert table["roc_auc_lower"][0] < table["roc_auc"][0] < table["roc_auc_upper"][0]


def test_a_lazy_average_may_be_narrowed():
    run = partial(over_classes, by="g", average="macro")
    for name in ("n", "groups_excluded", "roc_auc"):
        assert_same(run(DF.lazy()).filter(g="south").select(name), run(DF)[1:].select(name))


def test_two_classes_have_the_binary_error_and_test():
    pairs = USERS.with_columns(pl.concat_arr(-pl.col(m), m).alias(m) for m in "ab")
    options = {"classes": True, "average": "macro", "ci_method": "wald"}
    binary = plm.compare(USERS, "y", ["a", "b"], ci_method="wald")
    figures = ["value", "difference", "se", "lower", "p_value"]
    assert_same(plm.compare(pairs, "y", ["a", "b"], **options)[figures], binary[figures], 1e-9)


@pytest.mark.parametrize("average", AVERAGES)
def test_errors_are_those_of_the_jackknife_and_the_bootstrap(average):
    rows, metrics = multiclass(1500), ["roc_auc", "f1", "brier"]
    run = partial(over_classes, average=average, metrics=metrics)
    # Leave out one of 100 folds at a time.
    folds = pl.DataFrame({"fold": range(100)})
    left = run(
        rows.join(folds, how="cross").filter(pl.col("id") % 100 != pl.col("fold")), by="fold"
    )
    jackknife = left[metrics].std().to_numpy() * 99 / 10
    errors = [f"{name}_se" for name in metrics]
    by_fold = run(rows, ci=0.95, cluster=pl.col("id") % 100)
    np.testing.assert_allclose(by_fold[errors], jackknife, rtol=0.03)
    assert by_fold["clusters"].item() == 100
    resampled = run(rows, ci=0.95, ci_method="bootstrap", resamples=300)
    np.testing.assert_allclose(resampled[errors], run(rows, ci=0.95)[errors], rtol=0.15)


@pytest.mark.parametrize("average", AVERAGES)
def test_frequency_weights_are_repeated_rows(average):
    rows = DF.with_columns(k=pl.col("id") % 4)
    repeated = rows.gather(np.repeat(np.arange(rows.height), rows["k"]))
    options = {"classes": NAMES, "average": average, "metrics": ["roc_auc", "f1", "ks"]}
    for verb in (plm.evaluate, plm.compare):
        run = partial(verb, label="y", scores=["a", "b"], ci=0.9, resamples=30, **options)
        assert_same(run(rows, weight="k", weight_kind="frequency"), run(repeated), 1e-9)


@pytest.mark.parametrize(("average", "verb"), [("micro", plm.evaluate), ("weighted", plm.compare)])
def test_class_averages_are_the_same_on_every_route(average, verb):
    options = {"classes": NAMES, "average": average, "metrics": ["roc_auc", "f1", "ks"]}
    run = partial(verb, label="y", ci=0.9, resamples=20, **options)
    right = run(DF, scores=["a", "b"], slices=[[], "g"])
    with small_parts(280):
        assert_same(run(DF.reverse(), scores=["a", "b"], slices=[[], "g"]), right, 1e-10)
    paired = {"id": "id"} if verb is plm.compare else {}
    long = run(long_format(DF), scores="value", by="model", slices=[[], "g"], **paired)
    assert_same(long, right, 1e-10)


@pytest.mark.parametrize("average", ["macro", "weighted", "rows"])
def test_an_average_over_a_key_is_that_of_its_table(average):
    metrics = ["roc_auc", "tp"]
    table = over_users(USERS, by=["user", "sex"], average=average, metrics=metrics)
    assert table.columns[:6] == ["sex", "model", "n", "positives", "groups", "groups_excluded"]
    for row in table.iter_rows(named=True):
        users = plm.evaluate(USERS.filter(sex=row["sex"]), "y", "a", by="user", metrics=metrics)
        assert (row["n"], row["groups"]) == (users["n"].sum(), users.height)
        assert row["groups_excluded"] == users["roc_auc"].null_count() > 0
        for name in metrics:
            used = users.drop_nulls(name)
            shares = {"macro": None, "weighted": used["positives"], "rows": used["n"]}[average]
            assert row[name] == pytest.approx(np.average(used[name], weights=shares))


def test_groups_are_the_units_of_students_interval_and_test():
    by_user = plm.evaluate(USERS, "y", ["a", "b"], by="user").drop_nulls("roc_auc")
    a, b = (by_user.filter(model=model)["roc_auc"] for model in "ab")
    table = over_users(USERS, metrics="roc_auc", ci=0.9)
    right = stats.ttest_1samp(a, 0).confidence_interval(0.9)
    assert table["roc_auc_lower", "roc_auc_upper"].row(0) == pytest.approx(right, rel=1e-4)
    test = plm.compare(USERS, "y", ["a", "b"], by="user", average_over="user")
    assert test["difference", "se"].row(0) == pytest.approx(((b - a).mean(), stats.sem(b - a)))
    assert test["p_value"].item() == pytest.approx(stats.ttest_rel(a, b).pvalue, rel=1e-2)
    assert test["groups"].item() - test["groups_excluded"].item() == len(a)


def test_metrics_of_any_range_are_compared_together():
    metrics = ["roc_auc", "log_loss", "lift", "tp"]
    run = partial(plm.compare, USERS, "y", ["a", "b"], by="user", average_over="user", adjust=None)
    assert_same(run(metrics=metrics), pl.concat(run(metrics=name) for name in metrics))


def test_equal_models_seldom_differ_on_rare_classes():
    rng, samples, rows = np.random.default_rng(0), 600, 150
    shares = 0.6 ** np.arange(8)
    y = rng.choice(8, samples * rows, p=shares / shares.sum())
    shared = 1.5 * np.eye(8)[y] + 0.7 * rng.normal(size=(len(y), 8))
    models = {name: shared + 0.7 * rng.normal(size=shared.shape) for name in "ab"}
    data = {"y": y, "sample": np.arange(len(y)) // rows, **models}
    options = {"classes": True, "average": "macro", "metrics": "recall", "adjust": None}
    tests = plm.compare(data, "y", ["a", "b"], by="sample", **options)
    assert 0.01 < (tests["verdict"] != "inconclusive").mean() <= 0.065


@pytest.mark.parametrize("verb", [plm.evaluate, plm.compare])
def test_pooled_groups_are_clusters(verb):
    run = partial(verb, USERS, "y", ["a", "b"], ci=0.9)
    table = run(by="user", average_over="user", average="micro")
    assert_same(table.drop("groups_excluded"), run(cluster="user").rename({"clusters": "groups"}))


@pytest.mark.parametrize("average", ["rows", "micro"])
@pytest.mark.parametrize("verb", [plm.evaluate, plm.compare])
def test_key_averages_are_the_same_on_every_route(average, verb):
    rows = DF.with_columns(id=pl.col("id") % 100, user=(pl.col("id") // 25).replace(3, None))
    options = {"classes": NAMES, "average": average, "average_over": "user", "missing": "drop"}
    run = partial(verb, label="y", slices=[[], "g"], ci=0.9, **options)
    right = run(rows, scores=["a", "b"], by="user")
    assert right.filter(slice="overall")["groups"].unique().item() == 12
    long = rows.unpivot(["a", "b"], index=["y", "g", "id", "user"], variable_name="model")
    paired = {"id": "id"} if verb is plm.compare else {}
    with small_parts(350):
        assert_same(run(long, scores="value", by=["model", "user"], **paired), right, 1e-10)


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize("verb", [plm.evaluate, plm.compare])
def test_clusters_within_the_groups_change_nothing(verb, average):
    options = {"by": ["user", "sex"], "average_over": "user", "average": average, "ci": 0.9}
    run = partial(verb, USERS, "y", ["a", "b"], **options)
    table = run(cluster="user")
    assert_same(table.drop("clusters"), run())
    assert table["clusters"].to_list() == table["groups"].to_list()


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize("verb", [plm.evaluate, plm.compare])
def test_groups_that_repeat_the_same_clusters_are_no_more_evidence(verb, average):
    once = scored(300)
    daily = once.join(pl.DataFrame({"day": range(5)}), how="cross")
    run = partial(verb, label="y", scores=["a", "b"], metrics="roc_auc", ci=0.9)
    options = {"by": "day", "average_over": "day", "average": average, "cluster": "id"}
    table = run(daily, **options)
    assert table["clusters", "groups"].row(0) == (300, 5)
    se = "se" if verb is plm.compare else "roc_auc_se"
    np.testing.assert_allclose(table[se], run(once)[se], rtol=0.3)
    if verb is plm.evaluate:
        assert run(daily, **options, ci=None)["clusters"].to_list() == [300, 300]
        with small_parts(1400):
            assert_same(run(daily.reverse(), **options), table, 1e-10)


@pytest.mark.parametrize("average", AVERAGES)
def test_no_rows(average):
    assert over_users(USERS.clear(), average=average)["n", "groups", "roc_auc"].rows() == [
        (0, 0, None)
    ]
    options = {"by": "user", "average_over": "user", "average": average}
    assert plm.compare(USERS.clear(), "y", ["a", "b"], **options)["verdict"].to_list() == [None]
    table = over_classes(DF.clear(), average=average, ci=0.9)
    assert table["n", "roc_auc", "roc_auc_lower"].row(0) == (0, None, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"average": "mean"}, "`average` is 'mean'. Use one of"),
        ({"average": "macro", "average_over": None}, "nothing to average over"),
        ({"average_over": "sex"}, "`average_over` is 'sex'. Name a key that is also in `by`"),
        ({"slices": ["user"]}, "which `slices` has too"),
    ],
)
def test_errors(options, message):
    with pytest.raises(plm.InputError, match=message):
        over_users(USERS, **options)
