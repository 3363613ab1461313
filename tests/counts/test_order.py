import math
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import plmetrics as plm
from plmetrics.counts.groups import number_groups
from plmetrics.counts.order import order_rows
from plmetrics.execution import sorting, sums
from tests.support import assert_same

RNG = np.random.default_rng(0)
ROWS = 300_000
SCORES = {
    "logits": RNG.normal(size=ROWS) * 10,
    "neighbouring floats and outliers": np.append(
        0.5 + RNG.integers(0, 999, ROWS - 2) * 2.0**-53, [np.inf, -np.inf]
    ),
    "zeros": RNG.choice([-0.0, 0.0, 5e-324, -5e-324, 1.0], ROWS),
    "float32": RNG.normal(size=ROWS).astype(np.float32),
    "all of int64": RNG.choice([-(2**63), 2**63 - 1, 2**63 - 2, 0, 1], ROWS),
    "all of uint64": RNG.choice(np.array([0, 1, 2**63, 2**64 - 2, 2**64 - 1], np.uint64), ROWS),
    "int8": RNG.integers(-128, 128, ROWS).astype(np.int8),
    "ascending": np.sort(RNG.random(ROWS)),
    "descending": -np.sort(RNG.random(ROWS)),
}


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize(("groups", "numpy_sorts"), [(1, True), (100_000, True), (7, False)])
def test_order_equals_a_sort_by_three_columns(kind, groups, numpy_sorts, monkeypatch):
    monkeypatch.setattr(sorting, "_numpy_sorts_faster", lambda: numpy_sorts)
    rng = np.random.default_rng(1)
    score, label = SCORES[kind], rng.random(ROWS) < 0.3
    group = (rng.random(ROWS) ** 8 * groups).astype(np.uint32)
    expected = np.lexsort((label, -np.unique(score, return_inverse=True)[1], group))
    tied = (score[expected][1:] == score[expected][:-1]) & (np.diff(group[expected]) == 0)
    for keep_row_index in (False, True):
        order = order_rows(pl.Series(score), label, group, groups, keep_row_index=keep_row_index)
        assert (order.label == label[expected]).all()
        assert (order.tied == np.append(tied, False)).all()
        assert (order.group_ends == np.cumsum(np.bincount(group, minlength=groups))).all()
    assert (score[order.row_index] == score[expected]).all()


@pytest.mark.parametrize("groups", [1, 1000])
def test_a_few_ties_that_no_sample_shows_are_settled(groups):
    rng = np.random.default_rng(3)
    score, label = rng.normal(size=ROWS), rng.random(ROWS) < 0.5
    group = rng.integers(0, groups, ROWS).astype(np.uint32)
    # Runs of four neighbouring rows, whose scores are equal or differ in the last bit.
    for start in range(0, 400, 4):
        score[start : start + 4] = score[start] + np.spacing(score[start]) * rng.integers(0, 2, 4)
        group[start : start + 4] = group[start]
    expected = np.lexsort((label, -score, group))
    order = order_rows(pl.Series(score), label, group, groups, keep_row_index=False)
    assert (order.label == label[expected]).all()
    assert (order.tied[:-1] == (np.diff(score[expected]) == 0)).all()


@pytest.mark.parametrize(
    "scores",
    [
        pl.Series([2**100 + n for n in range(4)], dtype=pl.Int128),
        pl.Series([Decimal(f"0.1{'0' * 30}{n}") for n in range(4)]),
        pl.Series([Decimal(n) / 10 for n in range(-2, 2)]),
        pl.Series([2**60 + n for n in range(4)]),
        pl.Series([-1.0, 0.0, 0.5, 3.0], dtype=pl.Float16),
    ],
    ids=lambda scores: str(scores.dtype),
)
def test_any_score_dtype_ranks_exactly(scores):
    df = pl.DataFrame({"y": [0, 1, 0, 1], "s": scores})
    assert plm.evaluate(df, label="y", scores="s")["roc_auc"][0] == 0.75
    assert df.select(plm.roc_auc("y", "s")).item() == 0.75


@pytest.mark.parametrize(
    "dtype",
    [
        pl.Int16,
        pl.UInt64,
        pl.Int128,
        pl.Float32,
        pl.String,
        pl.Boolean,
        pl.Date,
        pl.Datetime("ns", "UTC"),
        pl.Duration("ms"),
        pl.Decimal(9, 2),
        pl.Binary,
        pl.Categorical,
        pl.List(pl.Int64),
        pl.Struct({"x": pl.Int64}),
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [1, 200_000])
def test_groups_of_any_dtype_are_numbered_in_key_order(dtype, rows):
    rng = np.random.default_rng(2)
    value = pl.col("n")
    if dtype.is_nested():
        value = pl.concat_list(value) if dtype == pl.List else pl.struct(x=value)
    elif dtype in (pl.Binary, pl.Categorical):
        value = value.cast(pl.String)
    keys = pl.DataFrame({"n": rng.zipf(2, rows) % 999, "m": rng.integers(-2, 2, rows) * 10**12})
    keys = keys.select("m", key=pl.when(pl.col("n") != 3).then(value.cast(dtype)))
    numbers, table = number_groups(keys)
    assert_same(table, keys.unique().sort("m", "key", nulls_last=True))
    assert_same(table.gather(numbers), keys)


def test_running_sums_neither_drift_nor_leak_between_groups():
    values = np.concatenate([np.full(1_000_000, 0.1), [1e-30, 3e-30], [1e20, 1.0]])
    found = sums.cumulative_sum(values, np.array([0, 1_000_000, 1_000_002]))
    assert found[999_999] == pytest.approx(math.fsum([0.1] * 1_000_000), rel=1e-15)
    assert found[1_000_000:] == pytest.approx([1e-30, 4e-30, 1e20, 1e20], rel=1e-15, abs=0)
