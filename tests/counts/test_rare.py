"""Rare positives are counted in two readings, into the table that a sort gives."""

import math
from functools import partial
from unittest import mock

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plmetrics as plm
from plmetrics.counts import rare
from plmetrics.inputs.source import Filtered
from tests.support import RANKING, assert_same, scored, small_parts

EDGES = [0.0, -0.0, math.inf, -math.inf, 5e-324, 1.0, math.nextafter(1, 2), -1.0]
SCORES = st.sampled_from(EDGES) | st.floats(allow_nan=False) | st.floats(0.5, 0.500001)
no_shuffle = partial(mock.patch, "plmetrics.execution.chunks.Chunks.shuffle", None)


@given(
    st.lists(
        st.tuples(st.booleans(), SCORES, st.sampled_from(["a", "b", None])), min_size=1, max_size=20
    )
)
def test_any_scores_fall_into_the_right_steps(rows):
    df = pl.DataFrame(rows * 3, {"y": pl.Boolean, "s": pl.Float64, "g": pl.String}, orient="row")
    df = pl.concat([df, df.with_columns(y=False), df.with_columns(y=False, s=-pl.col("s"))])
    verb = partial(plm.evaluate, df, label="y", scores="s", slices=[[], "g"], metrics=RANKING)
    with small_parts(df.height - 1), mock.patch.object(rare, "_RARE", 9), no_shuffle():
        counted = verb()
    assert_same(counted, verb())


@pytest.mark.parametrize("by", [None, "g", ["g", "k"]])
@pytest.mark.parametrize("digits", [None, 2])
def test_files_need_no_scratch_space(tmp_path, by, digits):
    df = scored(60_000, prevalence=0.02, digits=digits).cast({"b": pl.Float32})
    df = df.with_columns(y=pl.col("y") * (pl.col("g") != "west"))
    df.write_parquet(tmp_path / "in.parquet")
    options = {"metrics": ["roc_auc", "average_precision", "ks"], "ci": 0.9, "resamples": 20}
    verb = partial(plm.evaluate, label="y", scores=["a", "b"], by=by, **options)
    later = pl.col("id") >= 10_000
    with small_parts(4000), no_shuffle():
        counted = verb(Filtered(tmp_path / "in.parquet", later), scratch=tmp_path / "s").collect()
        nothing = plm.evaluate(
            Filtered(tmp_path / "in.parquet", pl.col("id") < 0), label="y", scores="a"
        ).collect()
    assert_same(counted, verb(df.filter(later)))
    assert nothing["n", "roc_auc"].rows() == [(0, None)]
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("by", [None, "g"])
def test_heavy_ties_are_merged_before_they_are_counted(by):
    df = scored(300_000, prevalence=0.001, digits=2).with_columns(pl.col("a").log())
    verb = partial(plm.evaluate, df, label="y", scores="a", by=by, metrics=RANKING)
    with small_parts(100_000), no_shuffle(), mock.patch.object(rare.Ladder, "count", None):
        counted = verb()
    assert_same(counted, verb())
