"""How far a resampled metric may lie above the truth, for its lower bound to allow for."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from plmetrics.counts.measure import Measured, values_of
from plmetrics.counts.table import CountTable
from plmetrics.execution.arrays import Floats
from plmetrics.inference.bootstrap import summary
from plmetrics.inference.formulas import typical_weights
from plmetrics.metrics.definition import Metric, RowTerm, StepTerm, terms_of

# Noise lifts a magnitude or a maximum by about the root of its variance. A resample has twice the
# sample's variance, so it lies above the sample by this share of the sample's own bias.
_SHARE_SHOWN = 2**0.5 - 1
# How much of a negative row may be missing from the top of a ranking.
_UNSEEN_NEGATIVE = 0.3
# A maximum seeks out the threshold where most is missing. For it, so many times the amount by
# which a negative outweighs a positive may be missing as well.
_UNSEEN_EXCESS = 1.2


def takes_maximum(metric: Metric) -> bool:
    """Whether a metric is the best of something over all thresholds."""
    return any(term.reduce == "max" for term in terms_of([metric], StepTerm))


def takes_magnitudes(metric: Metric) -> bool:
    """Whether a metric adds up the magnitudes of sums in bins."""
    return any(term.bins for term in terms_of([metric], RowTerm))


def upward_biases(
    measured: Measured,
    metrics: Sequence[Metric],
    values: pl.DataFrame,
    replicates: Mapping[str, Floats],
) -> dict[str, Floats]:
    """For each metric, the larger of the bias that the resamples show and the one they cannot."""
    biases = {}
    for metric in metrics:
        if metric.is_count:
            continue
        value = values[metric.name].to_numpy()
        bias = np.maximum(summary.mean(replicates[metric.name]) - value, 0) / _SHARE_SHOWN
        if metric.kind == "ranking":
            bias = np.fmax(bias, value - _with_unseen_negative(measured, metric))
        biases[metric.name] = bias
    return biases


def _with_unseen_negative(measured: Measured, metric: Metric) -> Floats:
    """A ranking metric, had part of one more negative been drawn at the top of the ranking.

    No resample holds a negative above the sample's first, although the population may hold many.
    That matters where one negative outweighs many positives.
    """
    assert measured.ranking is not None
    typical = typical_weights(measured)
    unseen = _UNSEEN_NEGATIVE * typical["N"]
    if takes_maximum(metric):
        unseen += _UNSEEN_EXCESS * np.maximum(typical["N"] - typical["P"], 0)
    totals = {"P": measured.sums["P"], "N": measured.sums["N"] + unseen}

    def after_unseen(_: int, table: CountTable) -> CountTable:
        return table.following(np.zeros_like(unseen), unseen, totals)

    sums = measured.ranking.extended(after_unseen).reduce(terms_of([metric], StepTerm))
    return values_of([metric], totals | sums).to_series().to_numpy()
