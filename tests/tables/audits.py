"""Small audits for the tests of `fairness` and `fairness_gaps`."""

from functools import partial

import polars as pl

import plmetrics as plm

audit = partial(plm.fairness, label="y", scores="a", sensitive="g", threshold=0.5)


def counted(**groups):
    """Rows from each group's numbers of true and false positives and false and true negatives."""
    outcomes = [(1, 1.0), (0, 1.0), (1, 0.0), (0, 0.0)]
    rows = [
        (name, *outcome)
        for name, counts in groups.items()
        for outcome, count in zip(outcomes, counts, strict=True)
        for _ in range(count)
    ]
    return pl.DataFrame(rows, ["g", "y", "a"], orient="row")
