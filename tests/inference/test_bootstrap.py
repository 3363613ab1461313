"""The bootstrap over units behaves as one over rows."""

import tracemalloc
from contextvars import copy_context

import numpy as np
import polars as pl
import pytest

import plmetrics as plm
from plmetrics.execution import interrupts
from plmetrics.inference.bootstrap import summary
from plmetrics.inference.bootstrap.batches import batches
from plmetrics.inference.bootstrap.draws import Units
from plmetrics.inference.hashing import mix
from tests.support import assert_same, scored

FEW = ["roc_auc", "ks", "pr_auc", "f1", "mcc", "tp", "brier", "ece:2"]
ERRORS = [f"{name}_se" for name in FEW]


def resampled(df, metrics=FEW, resamples=50, **options):
    options |= {"ci": 0.95, "ci_method": "bootstrap", "resamples": resamples}
    return plm.evaluate(df, label="y", scores="a", metrics=metrics, **options)


@pytest.mark.parametrize(("weight", "digits"), [(None, None), (None, 1), ("w", None)])
def test_standard_errors_match_resampling_the_rows(weight, digits):
    df, rng = scored(400, digits=digits), np.random.default_rng(0)
    copies = df[rng.integers(0, 400, 400 * 1500)].with_columns(id=np.arange(400 * 1500) // 400)
    values = plm.evaluate(copies, label="y", scores="a", by="id", metrics=FEW, weight=weight)
    # A weighted count is resampled as its share of the total weight.
    names = [name for name in FEW if name != "tp" or weight is None]
    table = resampled(df, resamples=3000, weight=weight)
    expected = values.select(names).std().row(0)
    assert [table[f"{name}_se"].item() for name in names] == pytest.approx(expected, rel=0.08)


def test_the_seed_decides_the_result_and_the_order_of_rows_does_not():
    df = scored()
    first = resampled(df, seed=3)
    assert_same(resampled(df.reverse(), seed=3), first)
    assert (resampled(df, seed=4).select(ERRORS).to_numpy() != first[ERRORS].to_numpy()).all()


def test_groups_with_the_same_rows_are_resampled_independently():
    df = pl.concat(scored(100).with_columns(g=pl.lit(name)) for name in "xy")
    first, second = resampled(df, by="g").select(ERRORS).to_numpy()
    assert (first != second).all()


def test_other_groups_and_metrics_do_not_change_a_result():
    df = scored()
    alone = resampled(df.filter(g="south"), ["ks", "f1"], by="g")
    assert_same(resampled(df, by="g").filter(g="south").select(alone.columns), alone)


def test_undefined_resamples_do_not_count_as_zero():
    # One resample in seven has no positive, and all others have a perfect score.
    df = pl.DataFrame({"y": [1, 1] + [0] * 30}).with_columns(a="y")
    table = resampled(df, ["roc_auc", "recall", "mcc"], 500)
    assert table.select("^.*_se$").row(0) == pytest.approx((0, 0, 0))
    assert table.select("^.*_upper$").row(0) == (1, 1, 1)


def test_a_deviation_needs_half_of_the_resamples():
    values = np.array([[1, np.nan], [np.nan, np.nan], [2, 5], [6, np.nan]])
    with np.errstate(all="ignore"):
        found = summary.standard_error(values)
    np.testing.assert_allclose(found, [np.std([1, 2, 6], ddof=1), np.nan])


def test_draws_have_the_moments_of_summed_poisson_weights_and_are_uncorrelated():
    weight, squares = np.array([0, 1, 1, 7, 500, 6.0]), np.array([0, 1, 1, 7, 500, 14.0])
    draws = Units(mix(np.arange(6)), weight, squares).draw(range(40_000))
    assert draws.min() == 0
    assert draws.mean(axis=0) == pytest.approx(weight, rel=0.02)
    assert draws.var(axis=0) == pytest.approx(squares, rel=0.05)
    assert np.corrcoef(draws[:, 1:].T) == pytest.approx(np.eye(5), abs=0.02)


def test_splitting_many_groups_into_tasks_keeps_their_values():
    # So many bins leave room for only about 100 groups in a task.
    options = {"metrics": ["tp", "ece:10000"], "by": pl.col("id") % 300}
    plain = plm.evaluate(scored(3000), label="y", scores="a", **options)
    assert_same(resampled(scored(3000), resamples=200, **options)[plain.columns], plain)


def test_draws_by_lanes_have_the_same_moments():
    weight, squares = np.array([1, 1, 3, 7, 500, 6.0]), np.array([1, 1, 9, 7, 500, 14.0])
    units = Units(mix(np.arange(6)), weight, squares)
    draws = units.draw_rows(slice(0, 6), range(5, 40_000)).T * units.row_weights(None)
    assert draws.mean(axis=0) == pytest.approx(weight, rel=0.02)
    assert draws.var(axis=0) == pytest.approx(squares, rel=0.05)
    assert np.corrcoef(draws.T) == pytest.approx(np.eye(6), abs=0.02)


@pytest.mark.parametrize("closeness", [1, 1e-4])
def test_a_paired_standard_error_matches_resampling_the_rows(closeness):
    metrics = ["pr_auc", "ece:2", "brier"] if closeness == 1 else ["ece:2"]
    rng = np.random.default_rng(0)
    df = scored(400).with_columns(b=pl.col("a") + closeness * (pl.col("b") - pl.col("a")))
    copies = df[rng.integers(0, 400, 400 * 1000)].with_columns(id=np.arange(400 * 1000) // 400)
    values = plm.evaluate(copies, "y", ["a", "b"], by="id", metrics=metrics)
    first, second = (values.filter(model=model).select(metrics) for model in "ab")
    table = plm.compare(df, "y", ["a", "b"], metrics=metrics, ci_method="bootstrap", resamples=3000)
    assert table["se"].to_list() == pytest.approx((second - first).std().row(0), rel=0.08)


@pytest.mark.parametrize(
    "key",
    [pl.Series([0.0, -0.0] * 50), pl.Series([5_000_000] * 100, dtype=pl.Int32).cast(pl.Date)],
    ids=["both zeros", "a date beyond 9999"],
)
def test_a_seed_follows_from_the_value_of_a_key(key):
    df = scored(100).with_columns(g=key)
    assert_same(resampled(df.reverse(), by="g").drop("g"), resampled(df, by="g").drop("g"))


def test_many_bins_and_resamples_are_not_held_at_once():
    tracemalloc.start()
    resampled(scored(1000), ["ece:10000"], 10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


def test_too_many_resampled_values_are_refused():
    metrics = [f"f_beta:{beta}" for beta in range(1, 52)]
    with pytest.raises(plm.InputError, match="at most 98,039 `resamples`"):
        resampled(scored(10), metrics, 100_000)


def test_a_stopped_job_ends_between_two_batches():
    stop, context = interrupts.Stop(), copy_context()
    context.run(interrupts.obey, stop)
    remaining = batches(range(100), 1, 10)
    assert context.run(next, remaining) == range(10)
    stop.requested = True
    with pytest.raises(KeyboardInterrupt):
        context.run(next, remaining)
