"""The bucketed search counts as `searchsorted` does."""

import numpy as np
import pytest

from plmetrics.counts.edges import edge_counter

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "edges",
    [
        np.empty(0),
        np.arange(5.0),
        np.sort(RNG.lognormal(0, 9, 5000)).astype(np.float32),
        np.r_[-np.inf, np.arange(40.0), np.inf],
        np.r_[-1e308, np.arange(40.0), 1e308],
        np.arange(40) * 5e-324,
        np.repeat(np.arange(30), 3) + 2**62,
    ],
)
def test_every_value_reaches_the_edges_up_to_it(edges):
    beside = [edges - 1, edges + 1, np.zeros(1, edges.dtype)]
    if edges.dtype.kind == "f":
        beside += [np.nextafter(edges, -np.inf), np.array([-np.inf, np.inf], edges.dtype)]
    values = np.concatenate([edges, *beside])
    assert (edge_counter(edges)(values) == np.searchsorted(edges, values, side="right")).all()
