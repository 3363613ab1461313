"""Whether the search for weak slices had anything to search."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.tables.job import Job
from plmetrics.tables.layout import Columns
from plmetrics.tables.options import Options
from plmetrics.tables.running import Table, table_by_segment
from plmetrics.tables.slice_search.features import Feature, find_features, frequent_values
from plmetrics.tables.slice_search.sql import SqlColumn

# What the report asks of `weak_slices`: the positives that a slice needs, and the bins of a number.
FEWEST_POSITIVES, BINS = 30, 5


def searchable_features(data: Any, *, features: Columns, **shared: Any) -> Table:
    """Give a row for each model and `feature` that has two values or bins with enough positives.

    A slice can differ from the whole only if as many positives again are outside it. So a constant
    is not searchable, and neither is an identifier.
    """
    job = Job(Options(data=data, **shared), {"features": features})
    columns = {key: SqlColumn(name, job.layout.dtypes[key]) for key, name in job.features.items()}

    def work(block: Block) -> Iterator[pl.DataFrame]:
        features = find_features(block, columns, BINS, FEWEST_POSITIVES)
        names = [columns[feature.key].name for feature in features if _divides(block, feature)]
        table = pl.DataFrame({"feature": names}, schema)
        yield table.with_columns(group=pl.lit(0, pl.UInt32))

    schema = {"feature": pl.String()}
    return table_by_segment(job, schema, Plan(work, needs_sort=True, max_groups=1))


def _divides(block: Block, feature: Feature) -> bool:
    return frequent_values(block, [feature.encoded().alias("code")], FEWEST_POSITIVES).height > 1
