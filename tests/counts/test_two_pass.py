"""Few positives are counted in two passes, into the table that a sort gives."""

import math
from functools import partial
from itertools import count
from unittest import mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plmetrics as plm
from plmetrics.execution import costs
from plmetrics.sources.source import Filtered
from tests.support import METRICS, RANKING, assert_same, scored, small_parts, two_passes

EDGES = [0.0, -0.0, math.inf, -math.inf, 5e-324, 1.0, math.nextafter(1, 2), -1.0]
SCORES = st.sampled_from(EDGES) | st.floats(allow_nan=False) | st.floats(0.5, 0.500001)
ROWS = st.tuples(st.booleans(), SCORES, st.sampled_from(["a", "b", None]))
RARE = scored(12_000, prevalence=0.02).with_columns(y=pl.col("y") * (pl.col("g") != "west"))
WITH_NULLS = RARE.with_columns(
    pl.when(pl.col("id") != 9000).then("b"), pl.when(pl.col("id") % 99 > 0).then("y")
)
no_scratch = partial(mock.patch, "plmetrics.execution.scratch.Scratch.folder", None)


@settings(max_examples=25)
@given(st.lists(ROWS, min_size=2, max_size=30))
def test_any_scores_fall_into_the_right_steps(rows):
    df = pl.DataFrame(rows, {"y": pl.Boolean, "s": pl.Float64, "g": pl.String}, orient="row")
    df = pl.concat([df, df.with_columns(y=False, s=-pl.col("s"))])
    verb = partial(plm.evaluate, df, "y", "s", slices=[[], "g"], metrics=RANKING)
    with small_parts(len(rows)), two_passes(True), no_scratch():
        counted = verb()
    assert_same(counted, verb())


@pytest.mark.parametrize(
    ("df", "options"),
    [
        (RARE, {}),
        (RARE, {"by": ["g", "k"], "metrics": METRICS}),
        (RARE, {"slices": ["g", "sex"], "metrics": ["gini", "recall", "brier"], "ci": 0.9}),
        (RARE, {"by": "g", "weight": "w", "ci": 0.9, "metrics": ["roc_auc", "ks"], "resamples": 9}),
        (RARE, {"by": "g", "weight": "k", "ci": 0.9, "metrics": ["ks", "fpr"], "resamples": 9}),
        (RARE, {"by": "g", "lower_is_positive": "b"}),
        (RARE.sort("y", descending=True), {"by": "g"}),
        (RARE.sort("g"), {"by": "g"}),
        (RARE.with_columns((pl.col("a", "b") * 50).cast(pl.Int16)), {"by": "g"}),
        (RARE.with_columns(y=0), {"by": "g"}),
        (WITH_NULLS, {"by": "g", "missing": "drop"}),
        (WITH_NULLS, {"by": "g", "missing": "drop", "weight": "k", "weight_kind": "frequency"}),
        (scored(12_000), {"by": "g", "metrics": ["f1", "brier"]}),
    ],
)
def test_files_need_no_scratch_space(tmp_path, df, options):
    df.write_parquet(tmp_path / "in.parquet")
    verb = partial(plm.evaluate, label="y", scores=["a", "b"], **options)
    with small_parts(3000), no_scratch():
        counted = verb(tmp_path / "in.parquet").collect()
    assert_same(counted, verb(df), 1e-11)


def test_a_filter_that_matches_nothing(tmp_path):
    RARE.write_parquet(tmp_path / "in.parquet")
    nothing = Filtered(tmp_path / "in.parquet", pl.col("id") < 0)
    with small_parts(3000):
        assert plm.evaluate(nothing, "y", "a").collect()["n", "roc_auc"].rows() == [(0, None)]
        assert plm.evaluate(nothing, "y", "a", by="g").collect().is_empty()


@pytest.mark.parametrize("options", [{}, {"weight": "w", "ci": 0.9}])
def test_repeated_positives_take_no_more_room(options):
    df = pl.concat([scored(2000, prevalence=0.05)] * 30)
    with small_parts(4000), no_scratch():
        counted = plm.evaluate(df, "y", "a", **options)
    assert_same(counted, plm.evaluate(df, "y", "a", **options))


def test_rows_that_differ_in_the_second_pass_are_refused(tmp_path):
    RARE.write_parquet(tmp_path / "in.parquet")
    calls = count()
    drifting = pl.col("a").map_batches(lambda a: a + next(calls), pl.Float64, is_elementwise=True)
    with small_parts(3000), pytest.raises(plm.InputError, match="not the same"):
        plm.evaluate(tmp_path / "in.parquet", "y", drifting).collect()


@pytest.mark.parametrize("df", [RARE, scored(12_000)], ids=["rare", "balanced"])
@pytest.mark.parametrize(
    "options",
    [
        {"slices": [[], "g"]},
        {"by": "g", "metrics": METRICS, "weight": "w"},
        {"by": "g", "metrics": ["f1", "ece"], "ci": 0.9, "resamples": 9},
        {"by": "g", "average_over": "g"},
        {"by": "id"},
    ],
)
def test_large_files_that_fit_in_memory_take_passes_or_are_held(tmp_path, monkeypatch, df, options):
    monkeypatch.setattr(costs, "STREAMED_FROM", 0)
    monkeypatch.setattr(costs, "STREAMED_TASK", 3000)
    df.write_parquet(tmp_path / "in.parquet")
    verb = partial(plm.evaluate, label="y", scores=["a", "b"], **options)
    with no_scratch():
        assert_same(verb(tmp_path / "in.parquet"), verb(df), 1e-11)


def test_groups_without_positives_may_be_too_many():
    df = RARE.with_columns(g=pl.when(y=1).then(0).otherwise("id"))
    with small_parts(3000):
        counted = plm.evaluate(df, "y", "a", by="g")
    assert_same(counted, plm.evaluate(df, "y", "a", by="g"))


def test_a_cluster_needs_no_shared_scratch(client, tmp_path):
    RARE.write_parquet(tmp_path / "in.parquet")
    verb = partial(plm.evaluate, label="y", scores=["a", "b"], slices=[[], "g"], weight="w")
    with no_scratch():
        assert_same(verb(tmp_path / "in.parquet", executor=client), verb(RARE))
