"""Resampled sums over runs of many units, which cost a draw for each unit and resample.

Units are drawn a block at a time, so that their draws are summed while still in the cache.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from plmetrics.execution import interrupts
from plmetrics.execution.arrays import SPAN, Floats, Ints
from plmetrics.inference.bootstrap.batches import batches
from plmetrics.inference.bootstrap.draws import LANES, Units

# The sums of a batch may be so many, or as many as four more columns of the units would hold.
_HELD_SUMS, _SUMS_PER_UNIT = 1 << 21, 4


def resampled_sums(
    units: Units, sizes: Ints, factors: Sequence[Floats | None], resamples: range
) -> Iterator[Floats]:
    """Sum the units' resampled weights, times each of some `factors`, over consecutive runs.

    `sizes` are the runs' numbers of units. Each array that this yields is for the next few
    resamples. Its axes are the factors, the resamples and the runs.
    """
    occupied = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[occupied]
    scales = [units.row_weights(factor) for factor in factors]
    batch_size = _batch_size(len(units), len(factors) * len(occupied))
    for batch in batches(resamples, 1, batch_size):
        drawn = _sum_batch(units, starts, scales, batch)
        for lanes in batches(range(len(batch)), len(sizes), 6 * SPAN):
            sums = np.zeros((len(factors), len(lanes), len(sizes)))
            sums[:, :, occupied] = drawn[:, :, lanes.start : lanes.stop].transpose(0, 2, 1)
            yield sums


def _batch_size(units: int, sums: int) -> int:
    """How many resamples to draw at once: a power of two, to keep in step with the `LANES`."""
    fitting = max(_HELD_SUMS, _SUMS_PER_UNIT * units) // max(sums, 1)
    filling_a_block = max(SPAN // max(units, 1), LANES)
    return 1 << max(min(fitting, filling_a_block).bit_length() - 1, 0)


def _sum_batch(units: Units, starts: Ints, scales: Sequence[Floats | None], batch: range) -> Floats:
    """Sum runs that are not empty. The axes are the scales, the runs and the resamples."""
    sums = np.zeros((len(scales), len(starts), len(batch)))
    block_size = max(SPAN // max(len(batch), LANES), 1)
    for first in range(0, len(units), block_size):
        interrupts.check()
        block = slice(first, first + block_size)
        # The block's first run may have begun in an earlier one.
        after_first, stop = np.searchsorted(starts, [block.start + 1, block.stop]).tolist()
        offsets = np.maximum(starts[after_first - 1 : stop] - first, 0)
        rows = units.draw_rows(block, batch)
        for scale, of_scale in zip(scales, sums, strict=True):
            weights = None if scale is None else scale[block]
            of_scale[after_first - 1 : stop] += _sum_runs(rows, weights, offsets)
    return sums


def _sum_runs(rows: Floats, weights: Floats | None, offsets: Ints) -> Floats:
    """Sum the drawn rows of a block, times their weights, over the runs that start at `offsets`."""
    if weights is not None and len(offsets) == 1:
        return weights @ rows  # Several times as fast.
    if weights is not None:
        rows = rows * weights[:, None]
    # `reduceat` goes down one column at a time. Read as complex numbers, two add up at once.
    pairs = rows.view(np.complex128) if rows.shape[1] % 2 == 0 else rows
    return np.add.reduceat(pairs, offsets, axis=0).view(np.float64)
