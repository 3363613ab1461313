"""Counting rows by their Boolean columns: the cells of a confusion matrix."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Floats, Ints, as_bools
from plmetrics.execution.sums import tally


def by_flags(
    rows: pl.DataFrame, group: Ints, groups: int, flags: Sequence[str], weights: Sequence[str]
) -> Floats:
    """Count the rows, and sum each weight, by group and by each combination of flags.

    The axes are: the count and the weights; the groups; the flags as the bits of a number.
    """
    if groups == 1 and not weights:
        cells = [rows[flags[0]].not_(), rows[flags[0]]]
        for flag in flags[1:]:
            cells = [cell & own for cell in cells for own in (rows[flag].not_(), rows[flag])]
        return np.array([[[cell.sum() for cell in cells]]], np.float64)
    bits = [as_bools(rows[flag]) for flag in flags]

    def cell(span: slice) -> Ints:
        combination = bits[0][span].view(np.uint8)
        for own in bits[1:]:
            combination = combination + combination + own[span].view(np.uint8)
        if groups == 1:
            return combination
        cells: Ints = np.left_shift(group[span], len(bits), dtype=np.uint32, casting="unsafe")
        cells += combination
        return cells

    summed = [None, *(rows[name].to_numpy() for name in weights)]
    return tally(rows.height, groups << len(bits), cell, summed).reshape(len(summed), groups, -1)
