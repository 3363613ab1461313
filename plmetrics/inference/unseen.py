"""What ranking metrics would be with rows that the sample happens to lack.

No resample holds a negative above the sample's first, although the population may hold many. A
bootstrap interval therefore reaches at least to the values with such rows added. That matters on
few rows, and where one down-sampled negative outweighs many positives.
"""

from typing import NamedTuple

import numpy as np

from plmetrics.counts.measure import Measured, values_of
from plmetrics.counts.table import CountTable, combine
from plmetrics.execution.arrays import Floats
from plmetrics.inference.formulas import typical_weights
from plmetrics.metrics.definition import Metric, StepTerm, terms_of

_USUALLY_MISSING = 0.4  # Of a row; Jeffreys' prior adds a half to a count.


class Unseen(NamedTuple):
    """A metric's value with some more rows above, or below, all rows of each group."""

    positives_first: Floats
    negatives_first: Floats
    positives_last: Floats
    usual: Floats  # With the negatives that a sample usually lacks at the top.


def with_unseen_rows(measured: Measured, metric: Metric, z: float) -> Unseen:
    """Add as many rows as could be missing by chance, at the level of `z`."""
    # A count of 0 has the likelihood exp(-mean), so its interval ends at a mean of z^2 / 2.
    typical = typical_weights(measured)
    positives, negatives = (z * z / 2 * typical[name] for name in "PN")
    none = np.zeros_like(positives)
    return Unseen(
        _value_with(measured, metric, positives, none, none),
        _value_with(measured, metric, none, negatives, none),
        _value_with(measured, metric, none, none, positives),
        _value_with(measured, metric, none, _USUALLY_MISSING * typical["N"], none),
    )


def _value_with(
    measured: Measured,
    metric: Metric,
    positives_first: Floats,
    negatives_first: Floats,
    positives_last: Floats,
) -> Floats:
    assert measured.ranking is not None
    terms, none = terms_of([metric], StepTerm), np.zeros_like(positives_first)
    totals = {
        "P": measured.sums["P"] + positives_first + positives_last,
        "N": measured.sums["N"] + negatives_first,
    }
    seen = measured.ranking.extended(
        lambda _, table: table.following(positives_first, negatives_first, totals)
    )
    sums = [seen.reduce(terms)]
    # The added positives are steps of their own.
    for pos, tp, fp in (
        (positives_first, positives_first, none),
        (positives_last, totals["P"], totals["N"]),
    ):
        if pos.any():
            columns = {"gap": none, "neg": none, "pos": pos, "tp": tp, "fp": fp}
            sums.append(CountTable(columns, np.arange(len(pos)), False, totals).reduce(terms))
    return values_of([metric], totals | combine(terms, sums)).to_series().to_numpy()
