"""Expressions work in every Polars context, on both engines."""

import datetime
from typing import NamedTuple

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.expressions.request import Request
from plmetrics.metrics import parse_metrics
from plmetrics.native.rows import Given, Inputs
from plmetrics.native.terms import row_sum, row_terms
from tests.oracles import reference
from tests.support import assert_same, scored


class Asked(NamedTuple):
    name: str
    native: bool

    @property
    def error(self):
        return pl.exceptions.PolarsError if self.native else plm.InputError


# One metric for each way of computing: a sort, sums of cells and of scores, and binned sums.
NAMES = ["roc_auc", "f1", "log_loss", "ece:3"]
KINDS = [Asked(name, native) for name in NAMES for native in (False, True)]
DF = scored(120, digits=1).with_columns(t=pl.datetime(2025, 1, 1) + pl.duration(hours=pl.col("id")))


@pytest.fixture(params=["in-memory", "streaming"])
def collect(request):
    return lambda query: query.collect(engine=request.param)


def metric(asked, score="a", label="y", **options):
    name, *parameter = asked.name.split(":")
    return getattr(plm, name)(label, score, *parameter, native=asked.native, **options)


def expected(asked, rows, score="a"):
    return pytest.approx(reference(asked.name, rows["y"].to_list(), rows[score].to_list()))


@pytest.mark.parametrize("asked", KINDS, ids=str)
class TestContexts:
    def test_select_gives_a_result_for_each_column(self, asked, collect):
        for scores in (pl.col("a", "b"), pl.col("^[ab]$"), pl.selectors.by_name("a", "b")):
            row = collect(DF.lazy().select(metric(asked, scores))).row(0, named=True)
            assert row == {name: expected(asked, DF, name) for name in "ab"}

    def test_with_columns_broadcasts(self, asked, collect):
        column = collect(DF.lazy().with_columns(metric(asked)))["a"]
        assert column.to_list() == [expected(asked, DF)] * DF.height

    def test_with_columns_computes_once(self, asked, collect):
        # Once for each row would be quadratic in time and memory.
        df = scored(2000)
        found = collect(df.lazy().with_columns(metric(asked, pl.col("a", "b"))))
        assert_same(found["a", "b"].unique(), df.select(metric(asked, pl.col("a", "b"))))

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
        label, score = (pl.col(name).filter(pl.col("k") > 1) for name in "ya")
        holed = DF.lazy().with_columns(pl.when(pl.col("k") > 1).then("a"))
        query = holed.group_by("g").agg(metric(asked, score, label))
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
            with pytest.raises(asked.error, match=f"'{name}' has missing values"):
                collect(holed.group_by("g").agg(metric(asked, weight="w")))
            dropped = collect(holed.select(metric(asked, weight="w", missing="drop")))
            assert dropped.item() == expected(asked, DF[5:])

    def test_bad_values_raise(self, asked, collect):
        for change, message in ((pl.col("y") * 2, "'y' has .* 0/1"), (-pl.col("w"), "'w' has")):
            with pytest.raises(asked.error, match=message):
                collect(DF.lazy().with_columns(change).select(metric(asked, weight="w")))
        for missing in ("raise", "drop"):
            with pytest.raises(asked.error, match="Boolean or 0/1"):
                collect(DF.lazy().select(metric(asked, label="sex", missing=missing)))
        with pytest.raises(pl.exceptions.ColumnNotFoundError):
            collect(DF.lazy().select(metric(asked, "absent")))

    def test_lower_is_positive(self, asked, collect):
        mirrored = DF.lazy().with_columns(a=1 - (pl.col("b") * 8).round() / 8)
        grid = DF.with_columns(a=(pl.col("b") * 8).round() / 8)
        for named in (True, "a", ["a"]):
            found = collect(mirrored.select(metric(asked, lower_is_positive=named)))
            assert found.item() == expected(asked, grid)

    def test_scores_of_0_and_1_with_the_label_0_need_a_direction(self, asked, collect):
        predicted = DF.with_columns(a=(pl.col("a") > 0.5).cast(pl.Int8))
        with pytest.raises(asked.error, match="has only 0 and 1"):
            collect(predicted.lazy().select(metric(asked, pos_label=0)))
        found = predicted.lazy().select(metric(asked, pos_label=0, lower_is_positive=True))
        flipped = predicted.select(y=1 - pl.col("y"), a=1 - pl.col("a"))
        assert collect(found).item() == expected(asked, flipped)

    def test_each_group_may_have_its_own_negative_label(self, asked, collect):
        named = DF.lazy().with_columns(y=pl.when(y=1).then(pl.lit("bad")).otherwise("g"))
        query = named.group_by("g").agg(metric(asked, pos_label="bad")).sort("g")
        assert_same(collect(query), DF.group_by("g").agg(metric(asked)).sort("g"))
        with pytest.raises(asked.error, match="one value"):
            collect(named.select(metric(asked, pos_label="bad")))


@pytest.mark.parametrize("name", NAMES)
def test_a_pair_of_scores_is_read_as_from_predict_proba(name, collect):
    asked, pair = Asked(name, native=False), [1 - pl.col("a"), pl.col("a")]
    spark = pl.struct(
        type=1,
        size=pl.lit(None, pl.Int32),
        indices=pl.lit(None, pl.List(pl.Int32)),
        values=pl.concat_list(pair),
    )
    for scores in (pl.concat_list(pair), pl.concat_arr(pair), spark):
        query = DF.lazy().with_columns(a=scores).group_by("g").agg(metric(asked))
        for g, value in collect(query).rows():
            assert value == expected(asked, DF.filter(g=g))
    with pytest.raises(plm.InputError, match="3 scores"):
        collect(DF.lazy().select(metric(asked, pl.concat_list("a", "b", "c"))))
    with pytest.raises(plm.InputError, match="the labels are 1, 2"):
        collect(DF.lazy().select(metric(asked, pl.concat_list(pair), pl.col("y") + 1, pos_label=1)))


@pytest.mark.parametrize("native", [False, True])
def test_counts_are_summed_in_64_bits(native):
    # Over 2**32 rows take too long, so this checks the dtype in which Polars adds them up.
    request = Request("struct", parse_metrics(["tn", "observed_to_expected"]))
    typed = [Given(name, pl.col(name), None if native else DF.schema[name]) for name in "ay"]
    rows = request.scored(Inputs(request.rules("a", "y"), *typed))
    for term in row_terms(request.metrics):
        (uncast,) = row_sum(term, rows).meta.pop()
        assert DF.select(uncast).dtypes[0] in (pl.Int64, pl.Float64)


@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("weight", [None, "k"])
def test_structs_and_curves_equal_the_verbs(collect, weight, native):
    options = {"weight": weight, "native": native}
    score, common = pl.col("a").metrics, {"label": "y", "scores": "a", "by": "g", "weight": weight}

    def grouped(expr):
        return collect(DF.lazy().group_by("g").agg(expr).sort("g"))

    table = plm.evaluate(DF, threshold=0.3, **common).drop("model", "n", "positives", "prevalence")
    assert_same(grouped(score.summary("y", threshold=0.3, **options)).unnest("a"), table)
    cells = grouped(score.confusion_matrix("y", threshold=0.3, **options)).unnest("a")
    assert_same(cells, table.select("g", "tp", "fp", "fn", "tn"))
    points = grouped(score.curve("y", **options)).explode("a").unnest("a")
    assert_same(points, plm.curves(DF, **common).drop("model"))
