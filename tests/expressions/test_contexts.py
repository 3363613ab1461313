"""Expressions work in every Polars context, on both engines."""

import datetime

import polars as pl
import pytest

import plmetrics as plm
from tests.oracles import reference
from tests.support import assert_same, scored

# One metric for each way of computing: a sort, native sums, and binned sums.
KINDS = ["roc_auc", "f1", "log_loss", "ece:3"]
DF = scored(120, digits=1).with_columns(t=pl.datetime(2025, 1, 1) + pl.duration(hours=pl.col("id")))


@pytest.fixture(params=["in-memory", "streaming"])
def collect(request):
    return lambda query: query.collect(engine=request.param)


def metric(asked, score="a", **options):
    name, *parameter = asked.split(":")
    return getattr(plm, name)("y", score, *parameter, **options)


def expected(asked, rows, score="a"):
    return pytest.approx(reference(asked, rows["y"].to_list(), rows[score].to_list()))


@pytest.mark.parametrize("asked", KINDS)
class TestContexts:
    def test_select_gives_a_result_for_each_column(self, asked, collect):
        for scores in (pl.col("a", "b"), pl.col("^[ab]$"), pl.selectors.by_name("a", "b")):
            row = collect(DF.lazy().select(metric(asked, scores))).row(0, named=True)
            assert row == {name: expected(asked, DF, name) for name in "ab"}

    def test_with_columns_broadcasts(self, asked, collect):
        column = collect(DF.lazy().with_columns(metric(asked)))["a"]
        assert column.to_list() == [expected(asked, DF)] * DF.height

    def test_over(self, asked, collect):
        result = collect(DF.lazy().select("g", metric(asked).over("g")))
        values = {g: expected(asked, DF.filter(g=g)) for g in DF["g"].unique()}
        assert result["a"].to_list() == [values[g] for g in DF["g"]]

    def test_overlapping_dynamic_windows(self, asked, collect):
        query = DF.lazy().group_by_dynamic("t", every="1d", period="2d").agg(metric(asked))
        for start, value in collect(query).rows():
            inside = pl.col("t").is_between(start, start + datetime.timedelta(2), closed="left")
            assert value == expected(asked, DF.filter(inside))

    def test_rolling(self, asked, collect):
        result = collect(DF.lazy().rolling("id", period="10i").agg(metric(asked)))
        assert result["a"].to_list() == [
            expected(asked, DF[max(i - 9, 0) : i + 1]) for i in range(120)
        ]

    def test_no_rows(self, asked, collect):
        none = DF.lazy().filter(pl.col("id") < 0)
        assert collect(none.select(metric(asked))).to_dicts() == [{"a": None}]
        grouped = collect(none.group_by("g").agg(metric(asked)))
        assert (grouped.height, grouped.schema["a"]) == (0, pl.Float64)

    def test_filters_inside_a_group(self, asked, collect):
        name, *parameter = asked.split(":")
        label, score = (pl.col(own).filter(pl.col("k") > 1) for own in "ya")
        holed = DF.lazy().with_columns(pl.when(pl.col("k") > 1).then("a"))
        query = holed.group_by("g").agg(getattr(score.metrics, name)(label, *parameter))
        for g, value in collect(query).rows():
            assert value == expected(asked, DF.filter(pl.col("k") > 1, g=g))

    def test_a_constant_weight_or_score(self, asked, collect):
        exprs = metric(asked, weight=pl.lit(2)), metric(asked, pl.lit(0.5).alias("b"))
        flat = DF.with_columns(b=0.5)
        for g, *values in collect(DF.lazy().group_by("g").agg(exprs)).rows():
            assert values == [expected(asked, flat.filter(g=g), name) for name in "ab"]

    def test_it_composes(self, asked, collect):
        gap = (metric(asked) - metric(asked, "b")).alias("gap")
        result = collect(DF.lazy().group_by("g").agg(gap, metric(asked, pl.col("a", "b"))))
        assert result["gap"].to_list() == pytest.approx((result["a"] - result["b"]).to_list())

    def test_missing_values_raise_or_are_dropped(self, asked, collect):
        for name, hole in (("a", float("nan")), ("a", None), ("y", None), ("w", float("nan"))):
            holed = (
                DF.lazy()
                .with_columns(w=1.0)
                .with_columns(pl.when(pl.col("id") > 4).then(name).otherwise(hole))
            )
            with pytest.raises(plm.InputError, match=f"'{name}' has missing values"):
                collect(holed.group_by("g").agg(metric(asked, weight="w")))
            dropped = collect(holed.select(metric(asked, weight="w", missing="drop")))
            assert dropped.item() == expected(asked, DF[5:])

    def test_bad_values_raise(self, asked, collect):
        for change, message in ((pl.col("y") * 2, "'y' has the values"), (-pl.col("w"), "'w' has")):
            with pytest.raises(plm.InputError, match=message):
                collect(DF.lazy().with_columns(change).select(metric(asked, weight="w")))
        with pytest.raises(pl.exceptions.ColumnNotFoundError):
            collect(DF.lazy().select(metric(asked, "absent")))

    def test_each_group_may_have_its_own_negative_label(self, asked, collect):
        named = DF.lazy().with_columns(y=pl.when(y=1).then(pl.lit("bad")).otherwise("g"))
        query = named.group_by("g").agg(metric(asked, pos_label="bad")).sort("g")
        assert_same(collect(query), DF.group_by("g").agg(metric(asked)).sort("g"))
        with pytest.raises(plm.InputError, match="one value"):
            collect(named.select(metric(asked, pos_label="bad")))


@pytest.mark.parametrize("weight", [None, "k"])
def test_structs_and_curves_equal_the_verbs(collect, weight):
    score, common = pl.col("a").metrics, {"label": "y", "scores": "a", "by": "g", "weight": weight}

    def grouped(expr):
        return collect(DF.lazy().group_by("g").agg(expr).sort("g"))

    table = plm.evaluate(DF, threshold=0.3, **common).drop("model", "n", "positives", "prevalence")
    assert_same(grouped(score.summary("y", threshold=0.3, weight=weight)).unnest("a"), table)
    cells = grouped(score.confusion_matrix("y", threshold=0.3, weight=weight)).unnest("a")
    assert_same(cells, table.select("g", "tp", "fp", "fn", "tn"))
    points = grouped(score.curve("y", weight=weight)).explode("a").unnest("a")
    assert_same(points, plm.curves(DF, **common).drop("model"))


def test_a_parameter_goes_by_position_or_by_name():
    score = pl.col("a").metrics
    both = DF.select(
        x=score.f_beta("y", 2, threshold=0.3), z=score.f_beta("y", beta=2, threshold=0.3)
    )
    assert both.row(0) == pytest.approx(
        (reference("f_beta:2", DF["y"], DF["a"], threshold=0.3),) * 2
    )
    with pytest.raises(plm.InputError, match="needs its beta"):
        score.f_beta("y")
    with pytest.raises(TypeError, match="takes no threshold"):
        score.roc_auc("y", threshold=0.5)
