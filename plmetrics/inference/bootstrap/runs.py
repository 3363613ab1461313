"""Resampled sums over runs of many units, which cost a draw for each unit and resample.

Units are drawn a block at a time, so that their draws are summed while still in the cache.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from plmetrics.execution import interrupts
from plmetrics.execution.arrays import SPAN, Floats, Ints
from plmetrics.inference.bootstrap.batches import batches
from plmetrics.inference.bootstrap.draws import LANES, Units


def resampled_sums(
    units: Units, sizes: Ints, factors: Sequence[Floats | None], resamples: range
) -> Iterator[Floats]:
    """Sum the units' resampled weights, times each of some `factors`, over consecutive runs.

    `sizes` are the runs' numbers of units. Each batch of resamples gives an array whose axes are
    the factors, the resamples and the runs.
    """
    occupied = np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[occupied]
    # The sums of a batch may take as much memory as one more column of the units.
    width = len(factors) * max(len(sizes), LANES)
    batch_size = max(max(4 * SPAN, len(units)) // width, 1)
    batch_size = min(batch_size, max(SPAN // max(len(units), 1), LANES))
    if batch_size > LANES:
        batch_size -= batch_size % LANES

    # A piece is the part of a run that lies in one block.
    block_starts = np.arange(0, len(units), max(SPAN // max(batch_size, LANES), 1))
    piece_starts = np.union1d(starts, block_starts)
    block_bounds = np.append(block_starts, len(units)).tolist()
    piece_bounds = np.searchsorted(piece_starts, block_bounds).tolist()
    first_pieces = np.searchsorted(piece_starts, starts)
    scales = [units.row_weights(factor) for factor in factors]

    for batch in batches(resamples, 1, batch_size):
        piece_sums = np.empty((len(factors), len(piece_starts), len(batch)))
        for index in range(len(block_starts)):
            interrupts.check()
            block = slice(block_bounds[index], block_bounds[index + 1])
            pieces = slice(piece_bounds[index], piece_bounds[index + 1])
            rows, offsets = units.draw_rows(block, batch), piece_starts[pieces] - block.start
            for scale, out in zip(scales, piece_sums[:, pieces], strict=True):
                _sum_pieces(rows, None if scale is None else scale[block], offsets, out)
        sums = np.zeros((len(factors), len(batch), len(sizes)))
        sums[:, :, occupied] = np.add.reduceat(piece_sums, first_pieces, axis=1).transpose(0, 2, 1)
        yield sums


def _sum_pieces(rows: Floats, scale: Floats | None, offsets: Ints, out: Floats) -> None:
    if scale is not None and len(offsets) == 1:
        np.matmul(scale, rows, out=out[0])  # Several times as fast, for long runs.
    else:
        np.add.reduceat(rows if scale is None else rows * scale[:, None], offsets, axis=0, out=out)
