"""Synthetic data, and ways to run the same request through every interface."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import numpy as np
import polars as pl
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from plmetrics.counts import routes
from plmetrics.execution import memory
from plmetrics.execution.resources import Resources
from plmetrics.metrics import DEFINITIONS

METRICS = [
    name if definition.parameter is None else f"{name}:{definition.parameter.example}"
    for name, definition in DEFINITIONS.items()
] + ["precision_at_top:3", "recall_at_top:25%", "recall_at_fpr:0.5", "partial_roc_auc:0.6"]
RANKING = [name for name in METRICS if DEFINITIONS[name.partition(":")[0]].kind == "ranking"]


def scored(rows=600, seed=0, prevalence=0.3, digits=None):
    """Synthetic labels, three models' probabilities, weights and keys."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < prevalence
    shared = rng.normal(size=rows)
    scores = {
        name: 1 / (1 + np.exp(0.5 - skill * y - 0.7 * shared - 0.7 * rng.normal(size=rows)))
        for name, skill in {"a": 1.2, "b": 0.8, "c": 0.1}.items()
    }
    return pl.DataFrame(
        {
            "y": y.astype(int),
            **{
                name: score if digits is None else score.round(digits)
                for name, score in scores.items()
            },
            "w": rng.lognormal(size=rows),
            "k": rng.integers(0, 4, rows),
            "g": rng.choice(["north", "south", "east", "west"], rows, p=[0.7, 0.15, 0.1, 0.05]),
            "sex": rng.choice(["F", "M"], rows),
            "id": np.arange(rows),
        }
    )


@st.composite
def small_frames(draw):
    """A few rows with many ties, zero weights and groups that may lack a class."""
    row = st.tuples(
        st.integers(0, 1),
        st.integers(0, 8).map(lambda n: n / 8) | st.floats(0, 1, width=32),
        st.integers(0, 3),
        st.sampled_from(["a", "b", None]),
    )
    schema = {"y": pl.Int64, "s": pl.Float64, "k": pl.Int64, "g": pl.String}
    return pl.DataFrame(draw(st.lists(row, min_size=1, max_size=30)), schema, orient="row")


@contextmanager
def small_parts(rows):
    """Run as if memory held only so many rows."""
    real = Resources.runners

    def runners(self, row_bytes, height):
        return real(self, 200, height)

    budget = mock.patch.object(memory, "budget", return_value=200 * rows)
    with mock.patch.object(Resources, "runners", runners), budget:
        yield


@contextmanager
def two_passes(wanted):
    """Force the two-pass count on any job that allows it, or forbid it."""
    real = routes.count_in_passes

    def forced(rows, positives, groupings, weighting, metrics, most_groups):
        roomy = replace(rows.runner, rows=10**7, room=10**9)
        return real(
            replace(rows, runner=replace(rows.runner, room=10**9, row_bytes=10**9)),
            replace(positives, runner=roomy),
            *(groupings, weighting, metrics, 10**6),
        )

    with mock.patch.object(routes, "count_in_passes", forced if wanted else lambda *_: None):
        yield


def assert_same(left, right, tolerance=1e-12):
    left, right = left.lazy().collect(), right.lazy().collect()
    assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=tolerance)
