"""Sums over runs and cells of an array, in parallel and without a build-up of rounding."""

from collections.abc import Callable, Sequence

import numpy as np

from plmetrics.execution.arrays import SPAN, Array, Floats, Ints, filled, in_spans

# So many floats can be added one by one with a relative error well below 1e-12.
_PLAIN_SUM = 1 << 14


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
    counts = run_lengths(starts, values.shape[-1]) if sizes is None else sizes
    out = np.zeros((*values.shape[:-1], len(starts)))

    def add(span: slice) -> None:
        first, size, own = starts[span], counts[span], out[..., span]
        if size.any():
            np.multiply(values.take(first, axis=-1, mode="clip"), size == 1, out=own)
        if len(long := np.flatnonzero(size > 1)):
            edges = np.stack([first[long], first[long] + size[long]], axis=-1).ravel()
            own[..., long] = np.add.reduceat(values[..., : edges[-1]], edges[:-1], axis=-1)[
                ..., ::2
            ]

    in_spans(len(starts), add)
    return out


def cumulative_sum(values: Floats, starts: Ints, *, integral: bool = False) -> Floats:
    """Accumulate non-negative values within non-empty runs, with no build-up of rounding."""
    if len(values) <= SPAN:
        return _cumulative_sum(values, starts, integral=integral).astype(np.float64, copy=False)
    # Each span is accumulated alone, after what the run that it starts in has come to so far.
    cuts = np.arange(0, len(values), SPAN)
    first, stop = np.searchsorted(starts, cuts, side="right"), np.searchsorted(starts, cuts + SPAN)
    opened = np.maximum(starts[stop - 1], cuts)
    tails = sum_runs(values, opened, np.minimum(cuts + SPAN, len(values)) - opened)
    carried = _cumulative_sum(tails, np.flatnonzero(starts[stop - 1] >= cuts), integral=integral)

    def accumulate(span: slice) -> Array:
        index = span.start // SPAN
        inner = np.append(span.start, starts[first[index] : stop[index]]) - span.start
        sums = _cumulative_sum(values[span], inner, integral=integral)
        if starts[first[index] - 1] < span.start:
            sums[: inner[1] if len(inner) > 1 else None] += carried[index - 1]
        return sums

    return filled(len(values), np.float64, accumulate)


def _cumulative_sum(values: Floats, starts: Ints, *, integral: bool) -> Array:
    """Each value is split into a multiple of a tiny power of two, which adds exactly as an
    integer, and a remainder too small for its rounding to matter. `integral` values have none."""

    def restarted(parts: Ints) -> Ints:
        if len(starts) > 1:
            parts[starts[1:]] -= np.add.reduceat(parts, starts)[:-1]
        return np.cumsum(parts, out=parts)

    def spread(own: Floats) -> Floats:
        return own if len(starts) == 1 else np.repeat(own, run_lengths(starts, len(values)))

    if integral:
        return restarted(values.astype(np.int64))
    exponents = np.maximum(np.frexp(np.add.reduceat(values, starts))[1] - 62, -1022)
    scaled = values * spread(np.ldexp(1.0, -exponents))
    multiples = scaled.astype(np.int64)
    scaled -= multiples
    sums = np.cumsum(scaled, out=scaled)
    if len(starts) > 1:
        sums -= spread(np.append(0.0, sums[starts[1:] - 1]))
    sums += restarted(multiples)
    sums *= spread(np.ldexp(1.0, exponents))
    return sums


def binned_sums(
    length: int, cells: int, cell: Callable[[slice], Ints], weights: Sequence[Floats | None]
) -> Floats:
    """Sum each of `weights` (`None` counts rows) by the `cell` of each span's rows."""
    exact = all(own is None for own in weights)
    size = max(2 * SPAN if exact else _PLAIN_SUM, 8 * cells)

    def summed(at: Ints, values: Floats | None) -> Array:
        if values is None or size <= _PLAIN_SUM:
            return np.bincount(at, values, cells)
        # The leading bits of like values add up exactly, and the rest are too small to matter.
        leading = (values.view(np.int64) & -(1 << 30)).view(np.float64)
        return np.bincount(at, leading, cells) + np.bincount(at, values - leading, cells)

    def add(span: slice) -> list[Array]:
        at = cell(span).astype(np.intp, copy=False)
        return [summed(at, None if own is None else own[span]) for own in weights]

    totals = np.zeros((len(weights), cells))
    for sums in in_spans(length, add, size):
        totals += sums
    return totals
