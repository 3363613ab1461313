"""Counting the ascending edges that each of many values reaches, faster than `searchsorted`."""

import math
from collections.abc import Callable

import numpy as np

from plmetrics.execution.arrays import Array, Ints

# Equal buckets between the first and the last edge tell where to start. Few edges need none.
_BUCKETS, _FEW_EDGES = 1 << 15, 16


def edge_counter(edges: Array) -> Callable[[Array], Ints]:
    """Make a function that counts the edges that each value reaches.

    A value's bucket leaves few edges in doubt, and a binary search with no branch to mispredict
    settles those. Buckets never fall as values rise, so rounding cannot change the count.
    """
    low, high = (float(edges[0]), float(edges[-1])) if len(edges) > _FEW_EDGES else (0.0, 0.0)
    scale = _BUCKETS / (high - low) if high > low else 0.0
    buckets = _BUCKETS if 0 < scale < math.inf else 0

    def bucket_of(values: Array) -> Ints:
        if not buckets:
            return np.zeros(len(values), np.intp)
        with np.errstate(over="ignore"):
            place = (values.astype(np.float64, copy=False) - low) * scale
        return place.clip(0, buckets).astype(np.intp)

    edges_in_bucket = np.bincount(bucket_of(edges), minlength=buckets + 1)
    edges_before = np.cumsum(edges_in_bucket) - edges_in_bucket
    rounds = int(edges_in_bucket.max()).bit_length()

    def count_reached(values: Array) -> Ints:
        count: Ints = edges_before.take(bucket_of(values))
        for bit in reversed(range(rounds)):
            stride = 1 << bit
            count += stride * (values >= edges.take(count + (stride - 1), mode="clip"))
        np.minimum(count, len(edges), out=count)
        return count

    return count_reached
