"""The error of an average over a key, where a cluster has rows in several of the key's groups.

The groups are then not independent, and their spread can be far too small: a patient who is seen
every day moves every day's value alike. So the clusters are divided into parts, and the average is
computed without each part in turn (the delete-a-group jackknife). That error counts
where it is larger than the groups' own.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from plmetrics.execution.arrays import Bools, Floats
from plmetrics.inference.hashing import hash_values, mix
from plmetrics.tables.averages.means import Mean
from plmetrics.tables.running import Rows

# Each part costs a pass over the rows. With so many, t is within 5% of the normal quantile.
_PARTS = 32


def clusters_span(rows: Rows, key: str) -> bool:
    """Whether some cluster has rows in two groups of a key."""

    def spans(pairs: pl.DataFrame) -> bool:
        return pairs.unique()["cluster"].is_duplicated().any()

    pairs = rows.chunks.map(
        lambda chunk: chunk.select("cluster", key).drop_nulls("cluster").unique()
    )
    return any(list(pairs.partitioned_by(["cluster"]).compute(spans)))


def without_each_part(rows: Rows) -> Iterator[Rows]:
    """Yield the rows again and again, each time without another part of the clusters."""

    def with_part(chunk: pl.DataFrame) -> pl.DataFrame:
        part = mix(hash_values(chunk["cluster"])) % np.uint64(_PARTS)
        return chunk.with_columns(cluster=part.astype(np.uint8))

    chunks = rows.chunks.map(with_part).stored()
    for part in range(_PARTS):
        yield rows.replaced(chunks.map(partial(_without, part)))


def _without(part: int, chunk: pl.DataFrame) -> pl.DataFrame:
    return chunk.remove(pl.col("cluster") == part)


def widened(mean: Mean, replicates: Sequence[Floats], has_part: Sequence[Bools]) -> Mean:
    """Allow for the jackknife's error. A part counts for the segments in which it has rows."""
    counts = np.array(has_part) & ~np.isnan(replicates)
    parts, values = counts.sum(axis=0), np.where(counts, replicates, np.nan)
    with np.errstate(all="ignore"):
        centre = np.nansum(values, axis=0) / parts
        variance = np.nansum((values - centre) ** 2, axis=0) * (parts - 1) / parts
    se = np.where(parts > 1, np.maximum(mean.se, np.sqrt(variance)), np.nan)
    return Mean(mean.value, se, np.minimum(mean.effective_groups, parts))
