"""Sums in bins of score. Each bin of each group becomes a group, and the usual sums do the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.blocks import Block
from plmetrics.counts.groups import number_column
from plmetrics.counts.totals import sum_rows
from plmetrics.execution.arrays import Array, Floats, filled

# For some rows, a function that gives the bins of a span of them.
Binning = Callable[[pl.DataFrame], Callable[[slice], Array]]


def bin_probabilities(probabilities: Floats, bins: int) -> Floats:
    """The bin of each probability among equal bins, each of which includes its lower edge."""
    # The product errs upwards, if at all, and the true edge then corrects it.
    guess: Floats = np.floor(probabilities * (bins * (1 + 1e-15)))
    np.minimum(guess, bins - 1, out=guess)
    guess -= probabilities < guess / bins
    return guess


def equal_binning(bins: int) -> Binning:
    """Equal bins of the rows' `probability`."""

    def binning(rows: pl.DataFrame) -> Callable[[slice], Array]:
        probabilities = rows["probability"].to_numpy()
        return lambda span: bin_probabilities(probabilities[span], bins)

    return binning


def equal_bins(probability: pl.Expr, bins: int) -> pl.Expr:
    """`bin_probabilities` as an expression."""

    def of_column(column: pl.Series) -> pl.Series:
        return pl.Series(bin_probabilities(column.to_numpy(), bins).astype(np.uint32))

    return probability.map_batches(of_column, pl.UInt32, is_elementwise=True)


def by_bin(block: Block, bins: int, binning: Binning) -> Block:
    """Make a group of each bin of each group, empty or not: `group * bins + bin`."""
    group, number = np.divmod(np.arange(block.groups * bins), bins)
    keys = pl.DataFrame([*(key.gather(group) for key in block.keys), pl.Series("bin", number)])
    rows = block.map(partial(_numbered_by_bin, groups=block.groups, bins=bins, binning=binning))
    negated = None if block.negated is None else block.negated[group]
    return replace(rows, keys=keys, negated=negated)


def _numbered_by_bin(rows: pl.DataFrame, groups: int, bins: int, binning: Binning) -> pl.DataFrame:
    group, bin_of = rows["group"].to_numpy(), binning(rows)
    # Floats become signed integers several times faster than unsigned ones.
    signed, unsigned = (np.int32, np.uint32) if groups * bins < 1 << 31 else (np.int64, np.uint64)

    def number(span: slice) -> Array:
        return bin_of(span) if groups == 1 else group[span] * signed(bins) + bin_of(span)

    return rows.with_columns(group=filled(rows.height, signed, number).view(unsigned))


def binned_magnitudes(block: Block, value: pl.Expr, bins: int) -> Floats:
    """Sum a value in equal bins of probability, and add up the magnitudes of each group's sums."""
    number = partial(_numbered_by_bin, groups=block.groups, bins=bins, binning=equal_binning(bins))
    binned = block.map(number)
    if binned.rows.single and block.groups * bins > (rows := binned.rows.collect()).height:
        # Most bins are empty, so only those in use get a number.
        numbers, used = number_column(rows["group"])
        binned = block.map(lambda _: rows.with_columns(group=numbers))
        group_of_bin = used.to_numpy().astype(np.int64) // bins
    else:
        group_of_bin = np.arange(block.groups * bins) // bins
    binned = replace(binned, keys=pl.DataFrame(height=len(group_of_bin)))
    sums = sum_rows(binned, {"sum": value})["sum"]
    return np.bincount(group_of_bin, np.abs(sums), block.groups).astype(np.float64)
