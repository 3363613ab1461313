"""Counting rows into the steps of known positives, with look-ups in place of a sort."""

import threading

import numpy as np

from plmetrics.counts.order import ordinals
from plmetrics.counts.steps import Steps
from plmetrics.execution.arrays import SPAN, Array, Floats, Ints, in_spans, take
from plmetrics.execution.sorting import sort_keys

# A score's leading bits name a stretch of scores, and the next ones its place in that stretch.
_STRETCH_BITS, _PLACE_BITS = 16, 32
# What a step and a cell of the index take.
STEP_BYTES, CELL_BYTES = 28, 4
_CELLS_PER_STEP, _MOST_CELLS = 16, 1 << 28


class Ladder:
    """The steps of all groups, and an index of cells that share each group's steps about evenly.

    Most cells hold no step, so all rows in one lie in the same gap and need only be counted. The
    few other rows are searched for among the steps of their cell.
    """

    def __init__(self, scores: Floats, pos: Ints, starts: Ints, most_cells: int) -> None:
        """Take each step's score and positives, and where each group's steps start."""
        self._scores, self._pos, self._bounds = scores, pos, np.append(starts, len(scores))
        scores[self._bounds[1:] - 1] = -np.inf  # No row is below a closing step.
        self._rows, self._tied = np.zeros(len(scores), np.int64), np.zeros(len(scores), np.int64)
        self._lock = threading.Lock()

        sample = _depths(scores[:: max(len(scores) // (4 * SPAN), 1)]) >> _PLACE_BITS
        shares = np.bincount(sample, minlength=1 << _STRETCH_BITS) / len(sample)
        cells = min(_CELLS_PER_STEP * len(scores), most_cells, _MOST_CELLS) // len(starts)
        self._widths = (shares * cells).astype(np.int64)
        self._bases = np.cumsum(self._widths) - self._widths
        self._per_group = int(self._widths.sum()) + 1
        # For each cell: the first step in it or after it, and a bit that says if it has one.
        self._first = np.zeros((self._per_group * len(starts) // 64 + 1) * 64 + 1, np.int32)
        for at in range(0, len(scores), SPAN):
            group = np.searchsorted(starts, np.arange(at, min(at + SPAN, len(scores))), "right") - 1
            np.add.at(self._first, self._cells(scores[at : at + SPAN], group) + 1, np.int32(1))
        self._stepped = np.packbits(self._first[1:] > 0).view(">i8").astype(np.int64)
        np.cumsum(self._first, out=self._first)

    def _cells(self, scores: Floats, group: Ints) -> Ints:
        cells = _depths(scores)
        stretch = cells >> _PLACE_BITS
        cells &= (1 << _PLACE_BITS) - 1
        cells *= self._widths.take(stretch, mode="clip")
        cells >>= _PLACE_BITS
        cells += self._bases.take(stretch, mode="clip")
        cells += np.multiply(group, self._per_group, dtype=np.int64, out=stretch)
        return cells

    def count(self, scores: Floats, group: Ints) -> None:
        """Count rows into the steps. Several threads may do so at once."""
        if not len(scores):
            return
        cells = np.empty(len(scores), np.uint32)

        def place(span: slice) -> Ints:
            """Note the rows' cells. Give the cell and number of each row that is beside a step."""
            cells[span] = own = self._cells(scores[span], group[span])
            bits = self._stepped.take(own >> 6, mode="clip")
            bits <<= own & 63
            near = np.flatnonzero(bits < 0)
            return (own.take(near) << 32) + (near + int(span.start))

        # Sorted, the cells lead through the tables in order, which the processor's cache needs.
        near = sort_keys(np.concatenate(in_spans(len(scores), place)).view(np.uint64)).view(
            np.int64
        )
        own, first = scores.take(near & 0xFFFFFFFF), self._first.take(near >> 32)
        steps = self._search(own, first, self._first.take((near >> 32) + 1))
        tied = steps[own == self._scores.take(steps)]
        every = take(self._first, sort_keys(cells))
        with self._lock:
            np.add.at(self._rows, every, 1)
            np.add.at(self._rows, first, -1)
            np.add.at(self._rows, steps, 1)
            np.add.at(self._tied, tied, 1)

    def count_merged(self, scores: Floats, group: Ints, rows: Ints) -> None:
        """Count a few scores that each stand for a number of `rows`."""
        steps = self._search(scores, self._bounds[group], self._bounds[group + 1])
        with self._lock:
            np.add.at(self._rows, steps, rows)
            np.add.at(self._tied, steps, rows * (scores == self._scores.take(steps)))

    def _search(self, scores: Floats, low: Ints, high: Ints) -> Ints:
        """The first step from `low` to `high` that is not above each score."""
        middle = (low + high) >> 1
        above = self._scores.take(middle) > scores
        low, high = low + (middle + 1 - low) * above, middle + (high - middle) * above
        if len(rest := np.flatnonzero(low < high)):
            low[rest] = self._search(scores.take(rest), low.take(rest), high.take(rest))
        return low

    def steps(self, first: int, last: int) -> Steps:
        """The count table of some groups, once all rows are counted, the positives included."""
        own, starts = slice(*self._bounds[[first, last]]), self._bounds[first:last]
        pos = self._pos[own].astype(np.float64)
        tied = np.where(pos > 0, self._tied[own], 0.0)
        columns: dict[str, Array] = {"gap": self._rows[own] - tied, "neg": tied - pos, "pos": pos}
        return Steps(columns, starts - starts[0], whole=True)


def _depths(scores: Floats) -> Ints:
    """The leading bits of scores, as integers from 0 that rise as the scores fall."""
    depths = ordinals(scores)
    np.subtract(np.uint64((1 << 63) - 1), depths, out=depths)
    depths >>= 64 - _STRETCH_BITS - _PLACE_BITS
    return depths.view(np.int64)
