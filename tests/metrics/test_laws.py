"""Laws that every registered metric obeys. Registering a metric puts it under all of them."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plmetrics as plm
from plmetrics.metrics import DEFINITIONS
from tests.oracles import reference
from tests.support import METRICS, RANKING, assert_same, scored, small_frames, small_parts

WEIGHTS = st.sampled_from([None, "k"])


def table(df, metrics=METRICS, **options):
    return plm.evaluate(df, label="y", scores="s", metrics=metrics, **options)


@given(small_frames(), WEIGHTS)
def test_agrees_with_brute_force(df, weight):
    for row in table(df, by="g", weight=weight).iter_rows(named=True):
        own = df.filter(pl.col("g").eq_missing(row["g"]))
        columns = [own[name].to_list() for name in ("y", "s", weight) if name]
        assert (row["n"], row["positives"]) == (own.height, own["y"].sum())
        for name in METRICS:
            assert row[name] == pytest.approx(reference(name, *columns), abs=1e-10), name


@given(small_frames(), WEIGHTS, st.integers(0, 99))
def test_row_order_changes_nothing(df, weight, seed):
    shuffled = df.sample(fraction=1, shuffle=True, seed=seed)
    assert_same(table(shuffled, by="g", weight=weight), table(df, by="g", weight=weight))


@given(small_frames())
def test_integer_weights_equal_repeated_rows(df):
    repeated = df.gather([i for i, k in enumerate(df["k"]) for _ in range(k)])
    assert_same(table(df, weight="k")[METRICS], table(repeated)[METRICS].cast(pl.Float64))


@given(small_frames(), WEIGHTS)
def test_grouped_equals_one_group_at_a_time(df, weight):
    groups = df.sort("g", nulls_last=True).partition_by("g")
    alone = pl.concat(table(own, weight=weight) for own in groups)
    assert_same(table(df, by="g", weight=weight).drop("g"), alone)


@given(small_frames(), WEIGHTS, st.integers(2, 12))
def test_memory_changes_nothing(df, weight, rows):
    with small_parts(rows):
        in_parts = table(df, slices=[[], "g"], weight=weight)
    assert_same(in_parts, table(df, slices=[[], "g"], weight=weight))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@given(df=small_frames(), weight=WEIGHTS)
def test_expression_equals_verb(engine, df, weight):
    def expression(asked):
        name, *parameter = asked.split(":")
        return getattr(pl.col("s").metrics, name)("y", *parameter, weight=weight).alias(asked)

    query = df.lazy().group_by("g").agg(map(expression, METRICS)).sort("g", nulls_last=True)
    assert_same(query.collect(engine=engine), table(df, by="g", weight=weight)[["g", *METRICS]])


@given(small_frames(), WEIGHTS)
def test_ranking_metrics_ignore_a_monotone_transform(df, weight):
    expected = table(df, RANKING, weight=weight)
    for transform in (pl.col("s").rank("dense").cast(pl.Int64) - 3, pl.col("s") * 2.0**900):
        assert_same(table(df.with_columns(transform), RANKING, weight=weight), expected)


@given(small_frames())
def test_label_encoding_changes_nothing(df):
    named = df.with_columns(y=pl.when(pl.col("y") == 1).then(pl.lit("a")).otherwise(pl.lit("z")))
    for dtype in (pl.String, pl.Categorical, pl.Enum(["z", "a"])):
        assert_same(table(named.cast({"y": dtype}), pos_label="a"), table(df))
    assert_same(table(df.cast({"y": pl.Boolean})), table(df))
    assert_same(table(df.with_columns(y=1.0 - pl.col("y")), pos_label=0), table(df))


@pytest.mark.parametrize("scale", [1e-200, 1e90])
def test_the_scale_of_weights_changes_only_counts(scale):
    df = scored().rename({"a": "s"})
    shares = [n for n in METRICS if n not in ("tp", "fp", "fn", "tn") and "top" not in n]
    assert_same(table(df, shares, weight=pl.col("w") * scale), table(df, shares, weight="w"))


def test_a_constant_model_scores_chance():
    df = scored().with_columns(s=0.3)
    row = table(df, ["roc_auc", "average_precision", "pr_auc"]).row(0, named=True)
    assert row["roc_auc"] == 0.5
    assert [row["average_precision"], row["pr_auc"]] == pytest.approx([row["prevalence"]] * 2)


def test_repeating_negatives_lowers_only_the_pr_areas():
    df = scored().rename({"a": "s"})
    before, after = table(df), table(pl.concat([df, df.filter(y=0)]))
    for name in ("roc_auc", "average_precision_at_prevalence:0.01"):
        assert after[name][0] == pytest.approx(before[name][0], abs=1e-12)
    for name in ("average_precision", "pr_auc"):
        assert after[name][0] < before[name][0] - 0.05


@pytest.mark.parametrize("name", DEFINITIONS)
def test_every_metric_is_documented_and_has_a_twin(name, pytestconfig):
    assert getattr(plm, name).__doc__.startswith(DEFINITIONS[name].formula.__doc__)
    assert f"| `{name}" in (pytestconfig.rootpath / "docs/metrics.md").read_text()
