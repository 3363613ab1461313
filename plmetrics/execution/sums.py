"""Sums over runs and bins of an array, in parallel and without a build-up of rounding."""

from collections.abc import Callable, Sequence

import numpy as np

from plmetrics.execution.arrays import SPAN, Array, Floats, Ints, in_spans

# So many floats can be added one by one with a relative error well below 1e-12.
_PLAIN_SUM = 1 << 14
# A span has at least this many rows for each bin, or clearing its bins would be most of the work.
_ROWS_PER_BIN = 8
# Keeps a Float64's sign, exponent and leading 22 bits: 2**30 like values then add up exactly.
_LEADING_BITS = -(1 << 30)


def run_lengths(starts: Ints, total: int) -> Ints:
    """The length of each run, from where the runs start and where the last one ends."""
    out = np.empty(len(starts), np.int64)
    np.subtract(starts[1:], starts[:-1], out=out[:-1])
    out[-1:] = total - starts[-1:]
    return out


def sums_before(parts: Sequence[Floats]) -> Floats:
    """For each of consecutive parts the sum of all before it, and then the sum of them all."""
    return np.cumsum([np.zeros_like(parts[0]), *parts], axis=0)


def run_numbers(sizes: Ints) -> Ints:
    """For runs of the given sizes, the number of the run that each item is in."""
    if len(sizes) == 1:
        return np.zeros(sizes[0], np.uint32)  # This takes no memory until it is written to.
    return np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)


def sum_runs(values: Floats, starts: Ints, sizes: Ints | None = None) -> Floats:
    """Sum ascending runs, which may be empty, along the last axis. By default they adjoin."""
    lengths = run_lengths(starts, values.shape[-1]) if sizes is None else sizes
    out = np.zeros((*values.shape[:-1], len(starts)))

    def sum_span(span: slice) -> None:
        first, length, sums = starts[span], lengths[span], out[..., span]
        # `reduceat` is slow for each run, and most runs have one item or none.
        if length.any():
            np.multiply(values.take(first, axis=-1, mode="clip"), length == 1, out=sums)
        if len(long := np.flatnonzero(length > 1)):
            edges = np.stack([first[long], first[long] + length[long]], axis=-1).ravel()
            runs_and_gaps = np.add.reduceat(values[..., : edges[-1]], edges[:-1], axis=-1)
            sums[..., long] = runs_and_gaps[..., ::2]

    in_spans(len(starts), sum_span)
    return out


def cumulative_sum(values: Floats, starts: Ints, *, integral: bool = False) -> Floats:
    """Accumulate non-negative values within non-empty runs, with no build-up of rounding."""
    accumulate = _accumulate_integers if integral else _accumulate_fractions
    out = np.empty(len(values))
    if len(values) <= SPAN:
        accumulate(values, starts, out)
        return out

    # Each span is accumulated alone, and its first run then goes on from the spans before it.
    span_starts = np.arange(0, len(values), SPAN)
    span_ends = np.minimum(span_starts + SPAN, len(values))
    first_run = np.searchsorted(starts, span_starts, side="right") - 1
    last_run = np.searchsorted(starts, span_ends) - 1
    last_run_start = np.maximum(starts[last_run], span_starts)
    left_open = sum_runs(values, last_run_start, span_ends - last_run_start)
    carried = np.empty(len(span_starts))
    accumulate(left_open, np.flatnonzero(starts[last_run] >= span_starts), carried)

    def accumulate_span(span: slice) -> None:
        index = span.start // SPAN
        later_starts = starts[first_run[index] + 1 : last_run[index] + 1] - span.start
        sums = out[span]
        accumulate(values[span], np.append(0, later_starts), sums)
        if starts[first_run[index]] < span.start:
            sums[: later_starts[0] if len(later_starts) else None] += carried[index - 1]

    in_spans(len(values), accumulate_span)
    return out


def _accumulate_integers(values: Array, starts: Ints, out: Array) -> None:
    """Whole numbers add exactly, so taking each run's total off the next item restarts the sum."""
    integers = values.astype(np.int64)  # These also add several times faster than floats.
    if len(starts) > 1:
        integers[starts[1:]] -= np.add.reduceat(integers, starts)[:-1]
    out[:] = np.cumsum(integers, out=integers)


def _accumulate_fractions(values: Floats, starts: Ints, out: Floats) -> None:
    """Split each value into a multiple of a tiny power of two, and a remainder.

    The power is the least that keeps the run's total below 2**62. The multiples add exactly, as
    integers, and the remainders are too small for their rounding to matter.
    """

    def for_each_item(by_run: Floats) -> Floats:
        return by_run if len(starts) == 1 else np.repeat(by_run, run_lengths(starts, len(values)))

    _, total_bits = np.frexp(np.add.reduceat(values, starts))
    exponents = np.maximum(total_bits - 62, np.finfo(np.float64).minexp)
    remainders = values * for_each_item(np.ldexp(1.0, -exponents))
    multiples = remainders.astype(np.int64)
    remainders -= multiples
    np.cumsum(remainders, out=out)
    if len(starts) > 1:
        out -= for_each_item(np.append(0.0, out[starts[1:] - 1]))
    _accumulate_integers(multiples, starts, multiples)
    out += multiples
    out *= for_each_item(np.ldexp(1.0, exponents))


def binned_sums(
    length: int, bins: int, bin_of: Callable[[slice], Ints], weights: Sequence[Floats | None]
) -> Floats:
    """Sum each of `weights` (`None` counts rows) by the bins of each span's rows."""
    only_counts = all(weight is None for weight in weights)
    size = max(2 * SPAN if only_counts else _PLAIN_SUM, _ROWS_PER_BIN * bins)

    def summed(bin_numbers: Ints, values: Floats | None) -> Array:
        if values is None or size <= _PLAIN_SUM:
            return np.bincount(bin_numbers, values, bins)
        # The leading bits of like values add up exactly, and the rest are too small to matter.
        leading = (values.view(np.int64) & _LEADING_BITS).view(np.float64)
        rest = values - leading
        return np.bincount(bin_numbers, leading, bins) + np.bincount(bin_numbers, rest, bins)

    def sum_span(span: slice) -> list[Array]:
        bin_numbers = bin_of(span).astype(np.intp, copy=False)
        return [summed(bin_numbers, None if weight is None else weight[span]) for weight in weights]

    totals = np.zeros((len(weights), bins))
    for sums in in_spans(length, sum_span, size):
        totals += sums
    return totals
