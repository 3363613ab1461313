"""Working through resamples a few at a time, so that memory stays bounded."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from plmetrics.counts.measure import values_of
from plmetrics.counts.table import Columns
from plmetrics.execution.arrays import SPAN, Floats
from plmetrics.execution.runner import Runner
from plmetrics.metrics.definition import Metric

T = TypeVar("T")
Replicates = dict[str, Floats]


def few_at_a_time(resamples: range, width: int) -> list[range]:
    """Split resamples of `width` values each into runs that fit the processor's cache."""
    count = max(2 * SPAN // max(width, 1), 1)
    return [resamples[first : first + count] for first in range(0, len(resamples), count)]


def stacked(pieces: Iterable[Columns]) -> Replicates:
    """Join the values of consecutive runs of resamples."""
    first, *others = pieces
    return {name: np.concatenate([own, *(o[name] for o in others)]) for name, own in first.items()}


def each_resampled(
    runner: Runner, work: Callable[[T, range], Columns], items: Sequence[T], resamples: int
) -> Iterator[Columns]:
    """Run all resamples of each item. A lone item's resamples are shared among the threads."""
    if len(items) > 1:
        return runner.map(lambda item: work(item, range(resamples)), items)
    share = -(-resamples // runner.threads)
    shares = [range(resamples)[first : first + share] for first in range(0, resamples, share)]
    return iter([stacked(runner.map(partial(work, items[0]), shares))])


def finished(metrics: Sequence[Metric], sums: Columns, resamples: int) -> Replicates:
    """Finish metrics from their resampled terms."""
    values = values_of(metrics, {name: own.ravel() for name, own in sums.items()})
    return {own.name: own.to_numpy().reshape(resamples, -1) for own in values}
