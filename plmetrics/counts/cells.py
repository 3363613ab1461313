"""Counting rows by their Boolean columns: the cells of a confusion matrix."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats, Ints, as_bools
from plmetrics.execution.sums import binned_sums


def sum_by_flags(
    rows: pl.DataFrame,
    group: Callable[[slice], Ints],
    groups: int,
    flags: Sequence[str],
    weights: Sequence[str],
) -> Floats:
    """Count the rows, and sum each weight, by `group` and by the values of one or two flags.

    The axes are: the count and the weights; the groups; the flags as the bits of a number.
    """
    if groups == 1 and not weights:
        first, last = rows[flags[0]], rows[flags[-1]]
        ones, others, both = (int(own.sum()) for own in (first, last, first & last))
        counts = [rows.height - ones - others + both, others - both, ones - both, both]
        return np.array([[counts if len(flags) > 1 else counts[::3]]], np.float64)
    bits = [as_bools(rows[flag]).view(np.uint8) for flag in flags]

    def cell(span: slice) -> Ints:
        own = bits[0][span] if len(bits) == 1 else bits[0][span] * 2 + bits[1][span]
        if groups == 1:
            return own
        cells: Ints = np.left_shift(group(span), len(bits), dtype=np.uint32, casting="unsafe")
        cells += own
        return cells

    summed = [None, *(rows[name].to_numpy() for name in weights)]
    return binned_sums(rows.height, groups << len(bits), cell, summed).reshape(
        len(summed), groups, -1
    )
