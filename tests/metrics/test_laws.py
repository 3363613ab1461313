"""Laws that every registered metric obeys. Registering a metric puts it under all of them."""

from dataclasses import dataclass

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plmetrics as plm
from plmetrics.metrics import DEFINITIONS, parse_metrics
from tests.oracles import reference
from tests.support import METRICS, RANKING, assert_same, scored, small_frames, small_parts

WEIGHTS = st.sampled_from([None, "k"])
UNFITTED = [metric.name for metric in parse_metrics(METRICS) if not metric.is_fitted]
# An example of a law measures every metric twice. Brute force, which is the stricter, gets more.
law = settings(max_examples=6)


@dataclass(frozen=True)
class Plan:
    """The default plan or the native one, with all the metrics that it can give."""

    native: bool
    metrics: list[str]

    def table(self, df, metrics=None, **options):
        metrics = metrics or self.metrics
        return plm.evaluate(df, "y", "s", metrics=metrics, native=self.native, **options)


DEFAULT, NATIVE = Plan(native=False, metrics=METRICS), Plan(native=True, metrics=UNFITTED)
both_plans = pytest.mark.parametrize("plan", [DEFAULT, NATIVE], ids=["default", "native"])


@both_plans
@settings(max_examples=25)
@given(df=small_frames(), weight=WEIGHTS)
def test_agrees_with_brute_force(plan, df, weight):
    for row in plan.table(df, by="g", weight=weight).iter_rows(named=True):
        group = df.filter(pl.col("g").eq_missing(row["g"]))
        columns = [group[name].to_list() for name in ("y", "s", weight) if name]
        assert (row["n"], row["positives"]) == (group.height, group["y"].sum())
        for name in plan.metrics:
            expected = reference(name, *columns)
            assert row[name] == pytest.approx(expected, abs=1e-10 * max(abs(expected or 0), 1)), (
                name
            )


@both_plans
@law
@given(df=small_frames(), weight=WEIGHTS, seed=st.integers(0, 99))
def test_row_order_changes_nothing(plan, df, weight, seed):
    shuffled = df.sample(fraction=1, shuffle=True, seed=seed)
    assert_same(plan.table(shuffled, by="g", weight=weight), plan.table(df, by="g", weight=weight))


@both_plans
@law
@given(df=small_frames())
def test_integer_weights_equal_repeated_rows(plan, df):
    repeated = df.gather([index for index, times in enumerate(df["k"]) for _ in range(times)])
    expected = plan.table(repeated)[plan.metrics].cast(pl.Float64)
    assert_same(plan.table(df, weight="k")[plan.metrics], expected)


@both_plans
@law
@given(df=small_frames(), weight=WEIGHTS)
def test_grouped_equals_one_group_at_a_time(plan, df, weight):
    groups = df.sort("g", nulls_last=True).partition_by("g")
    alone = pl.concat(plan.table(group, weight=weight) for group in groups)
    assert_same(plan.table(df, by="g", weight=weight).drop("g"), alone)


@law
@given(small_frames(), WEIGHTS, st.integers(2, 12))
def test_memory_changes_nothing(df, weight, rows):
    with small_parts(rows):
        in_parts = DEFAULT.table(df, slices=[[], "g"], weight=weight)
    assert_same(in_parts, DEFAULT.table(df, slices=[[], "g"], weight=weight))


@both_plans
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@settings(max_examples=3)
@given(df=small_frames(), weight=WEIGHTS)
def test_expression_equals_verb(plan, engine, df, weight):
    def expression(asked):
        name, *parameter = asked.split(":")
        method = getattr(pl.col("s").metrics, name)
        return method("y", *parameter, weight=weight, native=plan.native).alias(asked)

    query = df.lazy().group_by("g").agg(map(expression, plan.metrics)).sort("g", nulls_last=True)
    expected = DEFAULT.table(df, by="g", weight=weight)[["g", *plan.metrics]]
    assert_same(query.collect(engine=engine), expected)


@both_plans
@law
@given(df=small_frames(), weight=WEIGHTS)
def test_ranking_metrics_ignore_a_monotone_transform(plan, df, weight):
    expected = plan.table(df, RANKING, weight=weight)
    for transform in (pl.col("s").rank("dense").cast(pl.Int64) - 3, pl.col("s") * 2.0**900):
        assert_same(plan.table(df.with_columns(transform), RANKING, weight=weight), expected)


@both_plans
@law
@given(df=small_frames(), weight=WEIGHTS)
def test_lower_is_positive_mirrors_the_scores(plan, df, weight):
    # On a grid of powers of two, `1 - s` is exact.
    df = df.with_columns((pl.col("s") * 64).round() / 64)
    mirrored = df.with_columns(s=1 - pl.col("s"))
    assert_same(
        plan.table(mirrored, weight=weight, threshold=0.75, lower_is_positive=True),
        plan.table(df, weight=weight, threshold=0.25),
    )


@both_plans
def test_label_encoding_changes_nothing(plan):
    df = scored(40, digits=1).rename({"a": "s"})
    expected = plan.table(df)
    named = df.with_columns(y=pl.when(pl.col("y") == 1).then(pl.lit("a")).otherwise(pl.lit("z")))
    for dtype in (pl.String, pl.Categorical, pl.Enum(["z", "a"])):
        assert_same(plan.table(named.cast({"y": dtype}), pos_label="a"), expected)
    assert_same(plan.table(df.cast({"y": pl.Boolean})), expected)
    assert_same(plan.table(df.with_columns(y=1.0 - pl.col("y")), pos_label=0), expected)


@both_plans
@pytest.mark.parametrize("scale", [1e-200, 1e90])
def test_the_scale_of_weights_changes_only_counts(plan, scale):
    df = scored().rename({"a": "s"})
    shares = [
        metric.name
        for metric in parse_metrics(plan.metrics)
        if not metric.is_count and ("%" in metric.name or not _takes_rows(metric))
    ]
    scaled = plan.table(df, shares, weight=pl.col("w") * scale)
    assert_same(scaled, plan.table(df, shares, weight="w"))


def _takes_rows(metric):
    parameter = metric.definition.parameter
    return parameter is not None and parameter.name == "k"


@both_plans
def test_a_constant_model_scores_chance(plan):
    row = plan.table(scored().with_columns(s=0.3)).row(0, named=True)
    assert (row["roc_auc"], row["equal_error_rate"]) == pytest.approx((0.5, 0.5), abs=1e-15)
    assert row["lift_at_top:100"] == pytest.approx(1)
    assert [row["average_precision"], row["pr_auc"]] == pytest.approx([row["prevalence"]] * 2)


@both_plans
def test_repeating_negatives_lowers_only_the_pr_areas(plan):
    df = scored().rename({"a": "s"})
    before, after = plan.table(df), plan.table(pl.concat([df, df.filter(y=0)]))
    for name in ("roc_auc", "average_precision_at_prevalence:0.01"):
        assert after[name][0] == pytest.approx(before[name][0], abs=1e-12)
    for name in ("average_precision", "pr_auc"):
        assert after[name][0] < before[name][0] - 0.05


@pytest.mark.parametrize("name", DEFINITIONS)
def test_every_metric_is_documented_and_has_a_function(name, pytestconfig):
    assert getattr(plm, name).__doc__.startswith(DEFINITIONS[name].formula.__doc__)
    assert f"| `{name}" in (pytestconfig.rootpath / "docs/metrics.md").read_text()
