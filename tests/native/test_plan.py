"""The native plan is a plain Polars query, and gives the default plan's tables."""

import io
import sys
from unittest import mock

import polars as pl
import pytest

import plmetrics as plm
from tests.support import assert_same, scored

DF = scored(400, digits=2)
SOME = ["roc_auc", "average_precision", "ks", "tp", "mcc", "net_benefit", "brier", "ece:7"]
HOLED = DF.with_columns(
    pl.when(pl.col("id") % 7 > 0).then("a").otherwise(float("nan")),
    pl.when(pl.col("id") % 11 > 0).then("y"),
    pl.when(pl.col("id") % 13 > 0).then("k"),
    pl.when(pl.col("g") != "west").then("b"),
    pl.when(pl.col("id") % 5 > 0).then("sex"),
)
LONG = DF.unpivot(["a", "b"], index=["y", "g", "w"], variable_name="model")
BY_REGION = pl.DataFrame(
    {"g": ["east", "north", "south", "west"], "threshold": [0.2, 0.4, 0.5, 0.7]}
)

JOBS = {
    "models and slices": (DF, {"by": "sex", "slices": [[], "g", ["g", "k"]]}),
    "weights": (DF, {"by": "g", "weight": "w"}),
    "missing": (HOLED, {"by": ["g", "sex"], "weight": "k", "missing": "drop"}),
    "frequencies": (HOLED, {"weight": "k", "weight_kind": "frequency", "missing": "drop"}),
    "one model reversed": (DF, {"by": "g", "lower_is_positive": "b", "weight": "k"}),
    "long": (LONG, {"scores": "value", "by": ["model", "g"], "lower_is_positive": ["a"]}),
    "pairs": (DF.with_columns(pl.concat_arr("b", "a"), a=pl.concat_list("a", "c")), {}),
    "label 0": (DF, {"pos_label": 0, "by": pl.col("g").cast(pl.Categorical)}),
    "no rows": (DF.clear(), {"slices": [[], "g"]}),
}


def on_both_plans(verb, data, **options):
    options = {"label": "y", "scores": ["a", "b"]} | options
    return verb(data.lazy(), native=True, **options), verb(data, **options)


def assert_plans_agree(verb, data, **options):
    query, expected = on_both_plans(verb, data, **options)
    for engine in ("in-memory", "streaming"):
        assert_same(query.collect(engine=engine), expected)


@pytest.mark.parametrize("job", JOBS)
def test_tables_equal_the_default(job):
    data, options = JOBS[job]
    assert_plans_agree(plm.evaluate, data, metrics=SOME, threshold=0.4, **options)
    assert_plans_agree(plm.curves, data, **options)


@pytest.mark.parametrize("job", ["missing", "long", "no rows"])
@pytest.mark.parametrize(
    "points", [{"thresholds": [0.3, 0.5, -1, 2]}, {"max_points": 2}, {"max_points": 15}]
)
def test_chosen_points_equal_the_default(job, points):
    data, options = JOBS[job]
    assert_plans_agree(plm.curves, data, metrics=["mcc", "net_benefit"], **options, **points)


@pytest.mark.parametrize("threshold", [{"a": 0.3, "b": 0.6}, BY_REGION])
def test_a_threshold_for_each_model_or_segment(threshold):
    common = {"metrics": ["tp", "net_benefit"], "threshold": threshold}
    assert_plans_agree(plm.evaluate, DF, slices=[[], "g"], **common)
    assert_plans_agree(plm.evaluate, LONG, scores="value", by=["g", "model"], **common)


@pytest.mark.parametrize(
    ("scores", "threshold"),
    [
        (pl.Series([0.1, 0.7, 0.7, 0.2, 0.1, 0.9], dtype=pl.Float16), 0.1),
        (pl.Series([0.1, 0.7, 0.7, 0.2, 0.1, 0.9], dtype=pl.Float32), 0.7),
        (pl.Series([0.0, -0.0, float("inf"), -float("inf"), -0.0, 0.0]), 0),
        (pl.Series([0, 255, 3, 3, 4, 0], dtype=pl.UInt8), 3.5),
        (pl.Series([0, 255, 3, 3, 4, 0], dtype=pl.UInt8), -1),
        (pl.Series([True, False, True, True, False, False]), 0.5),
        (pl.Series(["0.10", "0.30", "0.25", "0.30", "0.10", "9"]).cast(pl.Decimal(5, 2)), 0.3),
    ],
)
@pytest.mark.parametrize("lower", [False, True])
def test_every_dtype_of_score(scores, threshold, lower):
    df = pl.DataFrame({"y": [1, 0, 1, 0, 0, 1], "a": scores})
    options = {"metrics": ["roc_auc", "tp", "fp"], "threshold": threshold}
    common = {"scores": "a", "lower_is_positive": lower}
    assert_plans_agree(plm.evaluate, df, **common, **options)
    assert_plans_agree(plm.curves, df, **common)
    assert_plans_agree(plm.curves, df, **common, thresholds=threshold)
    for function, keywords in ((plm.summary, options), (plm.curve, {})):
        native, default = (
            df.select(function("y", "a", lower_is_positive=lower, native=native, **keywords))
            for native in (True, False)
        )
        assert_same(native, default)


def test_integers_beyond_float64_keep_their_order():
    df = pl.DataFrame({"y": [0, 1, 0, 1], "a": [2**62 + step for step in range(4)]})
    assert plm.evaluate(df, "y", "a", native=True)["roc_auc"].item() == 0.75
    assert df.select(plm.roc_auc("y", "a", native=True)).item() == 0.75
    above = plm.confusion_matrix("y", pl.col("a") - 1, threshold=2.0**62, native=True)
    assert df.select(above).item() == {"tp": 2, "fp": 1, "fn": 0, "tn": 1}
    with pytest.raises(pl.exceptions.PolarsError, match="the same Float64 threshold"):
        plm.curves(df, "y", "a", native=True)


@pytest.mark.parametrize("by", [[], ["g"]])
@pytest.mark.parametrize("weight", [None, "w"])
def test_no_optimisation_changes_a_value_on_large_unsorted_data(by, weight):
    df = scored(150_000, prevalence=0.05, digits=5)
    areas = ["roc_auc", "average_precision"]
    table, expected = on_both_plans(plm.evaluate, df, scores="a", by=by, weight=weight)
    # Apart, the two expressions have their sorts in common.
    exprs = [getattr(plm, name)("y", "a", weight=weight, native=True).alias(name) for name in areas]
    query = df.lazy().group_by(by).agg(exprs).sort(by) if by else df.lazy().select(exprs)
    for engine in ("in-memory", "streaming"):
        for flags in (pl.QueryOptFlags(), pl.QueryOptFlags.none()):
            assert_same(table.collect(engine=engine, optimizations=flags), expected, 1e-11)
            found = query.collect(engine=engine, optimizations=flags)
            assert_same(found[areas], expected[areas], 1e-11)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_it_serialises_without_cloudpickle(tmp_path, suffix):
    path = tmp_path / f"scores.{suffix}"
    getattr(DF, f"write_{suffix}")(path)
    options = {"by": "g", "weight": "w", "pos_label": 0, "missing": "drop", "native": True}
    summary = plm.summary("y", pl.col("a", "b"), SOME, weight="w", native=True)
    queries = [
        plm.evaluate(path, "y", ["a", "b"], metrics=[*SOME, "ndcg:5"], **options),
        plm.curves(path, "y", "a", **options),
        DF.lazy().select(summary, curve=plm.curve("y", "a", native=True)),
    ]
    for query in queries:
        with mock.patch.dict(sys.modules, {"cloudpickle": None}):
            serialised = query.serialize()
        assert_same(pl.LazyFrame.deserialize(io.BytesIO(serialised)), query)
        assert "python" not in query.explain().lower().replace(str(tmp_path).lower(), "")


def test_polars_sees_the_scan_and_the_sort_and_pushes_a_filter_down(tmp_path):
    DF.write_parquet(tmp_path / "scores.parquet")
    table = plm.evaluate(tmp_path / "scores.parquet", "y", ["a", "b"], by="g", native=True)
    east = table.filter(pl.col("g") == "east")
    plan = east.explain()
    assert all(word in plan for word in ("Parquet SCAN", "sort(desc)", "search_sorted"))
    assert any("SELECTION" in line and "east" in line for line in plan.splitlines())
    assert_same(east, plm.evaluate(DF.filter(g="east"), "y", ["a", "b"], by="g"))


BAD = [
    ({"a": pl.when(pl.col("id") > 0).then("a")}, {}, "'a' has missing values"),
    ({"a": pl.col("a") / pl.col("k") * pl.col("k")}, {}, "'a' has missing values"),
    ({"y": pl.when(pl.col("id") > 0).then("y")}, {}, "'y' has missing values"),
    ({"y": pl.col("y") * 2}, {}, "Boolean or 0/1"),
    ({"w": pl.col("w") - 1}, {"weight": "w"}, "'w' has a value that is negative"),
    ({"a": pl.col("a") * 2}, {"metrics": "brier"}, "outside .0, 1., so brier"),
    ({"a": pl.col("a") * 2}, {"metrics": "f1"}, "Pass `threshold`"),
    ({"y": "g"}, {"pos_label": "east"}, "must be one value"),
    ({"a": "y"}, {"pos_label": 0}, "has only 0 and 1"),
]


@pytest.mark.parametrize(("change", "options", "message"), BAD)
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_bad_values_fail_whatever_is_selected(change, options, message, engine):
    rows = DF.lazy().with_columns(**change)
    table = plm.evaluate(rows, "y", "a", by="sex", native=True, **options)
    grouped = rows.group_by("sex").agg(plm.summary("y", "a", native=True, **options))
    for query in (table, table.select("sex"), table.select(pl.len()), grouped):
        with pytest.raises(pl.exceptions.PolarsError, match=message):
            query.collect(engine=engine)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_no_check_is_moved_before_the_filter_that_removes_bad_rows(tmp_path, engine):
    HOLED.write_parquet(tmp_path / "holed.parquet", row_group_size=50)
    is_complete = pl.col("a").is_not_nan() & pl.col("y").is_not_null()
    complete = HOLED.filter(is_complete)
    for rows in (HOLED.lazy(), pl.scan_parquet(tmp_path / "holed.parquet")):
        for kept in (
            rows.filter(is_complete),
            rows.drop_nulls("y").drop_nans("a"),
            rows.join(complete.lazy().select("id"), "id"),
            rows.join(complete.lazy().select("id"), "id", "semi"),
        ):
            table = plm.evaluate(kept, "y", "a", by="g", native=True)
            assert_same(table.collect(engine=engine), plm.evaluate(complete, "y", "a", by="g"))


def test_a_segment_with_no_threshold_fails():
    with pytest.raises(pl.exceptions.PolarsError, match="has no threshold for"):
        plm.evaluate(DF, "y", "a", by="g", threshold=BY_REGION[1:], native=True)


def test_an_expression_refuses_text_that_looks_like_numbers():
    for name, message in (("a", "does not hold numbers"), ("y", "Boolean or 0/1")):
        with pytest.raises(pl.exceptions.PolarsError, match=message):
            DF.cast({name: pl.String}).select(plm.roc_auc("y", "a", native=True))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"ci": 0.95}, "`ci`"),
        ({"memory_limit": "1GB"}, "`memory_limit`"),
        ({"executor": mock.Mock()}, "`executor`"),
        ({"metrics": "calibration_slope"}, "'calibration_slope'"),
        ({"scores": pl.concat_arr("a", "b"), "classes": True}, "`classes`"),
        ({"by": "g", "average_over": "g"}, "`average"),
    ],
)
def test_what_one_query_cannot_do_is_refused(options, named):
    with pytest.raises(plm.InputError, match=f"{named}.*`native`"):
        plm.evaluate(DF, **{"label": "y", "scores": "a"} | options, native=True)
