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
        return np.array([[_count_bits(rows, flags)]], np.float64)
    bits = [as_bools(rows[flag]).view(np.uint8) for flag in flags]

    def bin_number(span: slice) -> Ints:
        """`| group | first flag | second flag |`"""
        cell = bits[0][span] if len(bits) == 1 else bits[0][span] * 2 + bits[1][span]
        if groups == 1:
            return cell
        number: Ints = np.left_shift(group(span), len(bits), dtype=np.uint32, casting="unsafe")
        number += cell
        return number

    summed = [None, *(rows[name].to_numpy() for name in weights)]
    sums = binned_sums(rows.height, groups << len(bits), bin_number, summed)
    return sums.reshape(len(summed), groups, -1)


def _count_bits(rows: pl.DataFrame, flags: Sequence[str]) -> list[int]:
    """Polars holds a Boolean as one bit, and counts 64 of them at a time."""
    first = int(rows[flags[0]].sum())
    if len(flags) == 1:
        return [rows.height - first, first]
    second, both = int(rows[flags[1]].sum()), int((rows[flags[0]] & rows[flags[1]]).sum())
    return [rows.height - first - second + both, second - both, first - both, both]
