"""Numbering the clusters of a chunk, which may be nearly as many as its rows.

The numbers have no order. That makes them several times as fast as those of segments, and as a
`group_by`.
"""

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Array, Ints, Keys, filled, in_spans, take
from plmetrics.inference.hashing import mix

_INTEGERS_BY_OFFSET = (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64)
# The rows for each slot of a hash table. With a few rows in a cluster, most slots stay free.
_ROWS_PER_SLOT = 4


def number_clusters(rows: pl.DataFrame, groups: int) -> tuple[Ints, Ints]:
    """Number the distinct pairs of `group` and `cluster`. Give each row's, and a row of each."""
    cluster = rows["cluster"]
    if groups == 1 and rows.height and cluster.dtype in _INTEGERS_BY_OFFSET:
        values = cluster.to_numpy()
        lowest, highest = values.min(), values.max()
        if int(highest) - int(lowest) < rows.height:
            offsets = filled(rows.height, np.intp, lambda span: values[span] - lowest)
            return _compacted(offsets, int(highest - lowest) + 1)
    # Within one chunk Polars' hash will do. Two of a million clusters share one in 1 job in 10^7.
    hashes = cluster.hash().to_numpy()
    if groups > 1:
        of_cluster, of_group, group = hashes, mix(np.arange(groups)), rows["group"].to_numpy()
        hashes = filled(rows.height, np.uint64, lambda s: of_cluster[s] + of_group.take(group[s]))
    return _compacted(*_slots(hashes))


def _slots(hashes: Keys, attempt: int = 0) -> tuple[Ints, int]:
    """Give equal hashes the same slot of a table, and different ones different slots.

    All write themselves into the table. Those that then find another in their slot go on to a
    new table. It does not matter which thread's write lasts.
    """
    bits = max(len(hashes) // _ROWS_PER_SLOT, 1).bit_length()
    multiplier, size = mix(np.array([attempt])) | 1, 1 << bits
    slots, table = np.empty(len(hashes), np.intp), np.empty(size, np.uint64)

    def write(span: slice) -> None:
        slots[span] = hashes[span] * multiplier >> 64 - bits
        table[slots[span]] = hashes[span]

    def find_displaced(span: slice) -> Array:
        is_displaced = table.take(slots[span], mode="clip") != hashes[span]
        return np.flatnonzero(is_displaced) + int(span.start)

    in_spans(len(hashes), write)
    displaced = np.concatenate([np.empty(0, np.intp), *in_spans(len(hashes), find_displaced)])
    if not len(displaced):
        return slots, size
    later_slots, later_size = _slots(take(hashes, displaced), attempt + 1)
    slots[displaced] = size + later_slots
    return slots, size + later_size


def _compacted(slots: Ints, size: int) -> tuple[Ints, Ints]:
    """Renumber slots, in place, so that none is unused. Also give a row of each."""
    example = np.full(size, -1, np.int32)

    def mark(span: slice) -> None:
        example[slots[span]] = np.arange(span.start, span.stop, dtype=np.int32)

    def renumber(span: slice) -> None:
        slots[span] = number.take(slots[span], mode="clip")

    in_spans(len(slots), mark)
    is_used = example >= 0
    number = np.cumsum(is_used, dtype=np.int32) - 1
    in_spans(len(slots), renumber)
    return slots, example[is_used]
