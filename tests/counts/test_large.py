"""The routes that only many rows take agree with plain ones."""

import math
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import plmetrics as plm
from plmetrics.counts.groups import number_groups
from plmetrics.execution.arrays import SPAN, as_bools
from plmetrics.execution.sums import binned_sums, cumulative_sum, sum_runs
from tests.support import assert_same, scored, small_parts

ROWS = 9 * SPAN + 17
RNG = np.random.default_rng(0)
# Common values, a tail of rare ones that a sample misses, and nulls.
CODES = pl.Series("key", RNG.zipf(1.6, ROWS) % 100_000).scatter(RNG.integers(0, ROWS, 50), None)
CODE = pl.col("key")


@pytest.mark.parametrize(
    "key",
    [
        CODE,
        CODE.fill_null(0) % 7 - 3,
        CODE * 10**12,
        (CODE * 10**12).cast(pl.Datetime("ns", "UTC")),
        pl.format("k{}", CODE),
        pl.format("a long name of segment {}", CODE),
        pl.when(CODE % 1000 == 999)
        .then(pl.format("a long, rare name {}", CODE))
        .otherwise(CODE.cast(pl.String)),
        pl.format("k{}", CODE).cast(pl.Categorical),
        CODE.replace_strict({1: 0.0, 2: -0.0, 3: math.nan, 4: -math.nan}, default=CODE / 7),
        (CODE / 7).cast(pl.Float32),
    ],
)
def test_groups_are_numbered_in_the_order_of_their_keys(key):
    column = CODES.to_frame().select(key=key)
    keys = pl.concat([column[3:100_001], column[100_001:]], rechunk=False)
    numbers, table = number_groups(keys)
    assert table.equals(keys.unique().sort("key", nulls_last=True))
    assert table.gather(numbers).equals(keys)


def test_flags_are_unpacked_from_any_offset():
    flags = RNG.random(ROWS) < 0.5
    column = pl.Series(flags)
    assert (as_bools(column[5:]) == flags[5:]).all()
    assert (as_bools(pl.concat([column[:3], column[3:]], rechunk=False)) == flags).all()


@pytest.mark.parametrize(
    "starts", [[0], [0, 1, SPAN, SPAN + 1, 5 * SPAN - 1, ROWS - 1], range(0, ROWS, 999)]
)
@pytest.mark.parametrize("integral", [False, True])
def test_running_sums_restart_and_keep_their_precision(starts, integral):
    starts = np.array(starts)
    sizes = np.diff(starts, append=ROWS)
    scales = np.repeat(3.0 if integral else 0.1 * 10.0 ** RNG.integers(-40, 40, len(starts)), 1)
    values = np.repeat(np.broadcast_to(scales, len(starts)), sizes)
    expected = values * (np.arange(ROWS) - np.repeat(starts, sizes) + 1)
    np.testing.assert_allclose(
        cumulative_sum(values, starts, integral=integral), expected, rtol=1e-14
    )
    np.testing.assert_allclose(sum_runs(values, starts), expected[starts + sizes - 1], rtol=1e-14)


@pytest.mark.parametrize("cells", [2, 100_000])
def test_equal_weights_do_not_build_up_rounding(cells):
    at = np.ones(ROWS, np.uint32)
    sums = binned_sums(ROWS, cells, at.__getitem__, [None, np.full(ROWS, 0.1)])
    np.testing.assert_allclose(sums[:, 1], [ROWS, ROWS / 10], rtol=5e-13)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("digits", "groups"), [(None, 1), (None, 4), (2, 1), (2, 4), (3, 300)])
def test_areas_with_and_without_ties(digits, groups, weight):
    df = scored(ROWS, prevalence=0.5, digits=digits).with_columns(g=pl.col("id") % groups)
    table, first_group = (
        plm.evaluate(df, label="y", scores="a", by="g", weight=weight),
        df.filter(g=0),
    )
    options = {"sample_weight": weight and first_group[weight]}
    expected = [
        area(first_group["y"], first_group["a"], **options)
        for area in (roc_auc_score, average_precision_score)
    ]
    assert table["roc_auc", "average_precision"].row(0) == pytest.approx(expected, abs=1e-11)


def test_rows_that_are_grouped_already():
    df = scored(ROWS).with_columns(g=pl.col("id") % 777)
    verb = partial(plm.evaluate, label="y", scores="a", by="g", weight="w")
    assert_same(verb(df.sort("g")), verb(df))


@pytest.mark.parametrize("digits", [None, 2])
@pytest.mark.parametrize(
    ("verb", "options"),
    [
        (plm.curves, {}),
        (plm.calibration, {"weight": "w"}),
        (
            plm.evaluate,
            {"metrics": ["mcc", "brier", "ece", "ks"], "weight": "k", "ci": 0.9, "resamples": 2},
        ),
    ],
)
def test_one_large_part_equals_many_small_ones(verb, options, digits):
    df = scored(ROWS, digits=digits)
    with small_parts(SPAN):
        expected = verb(df, label="y", scores="a", by="sex", **options)
    assert_same(verb(df, label="y", scores="a", by="sex", **options), expected, 1e-11)
