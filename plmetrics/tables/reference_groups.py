"""Choosing the groups that `fairness` compares the others with."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from plmetrics.counts.blocks import Block, Plan
from plmetrics.counts.totals import ROW, count_cases
from plmetrics.errors import InputError, listing, unknown
from plmetrics.inputs.values import as_value_of
from plmetrics.tables.job import Job
from plmetrics.tables.models import numbered
from plmetrics.tables.running import Rows

# The least that a group must have to set the standard of the four-fifths rule. A smaller group
# often has the highest rate by chance alone.
_LEAST_ROWS = 30
_LEAST_PERCENT = 2


class Reference(NamedTuple):
    """The reference group of a slice, which is the same in every segment."""

    is_group: pl.Expr
    is_named: bool  # If not, it is the largest group.


def named_references(job: Job, reference: Mapping[str, Any]) -> dict[str, Any]:
    """The values that `reference` gives, by the internal names of their keys."""
    if not isinstance(reference, Mapping):
        raise InputError(f"`reference` is {reference!r}. Use a mapping such as {{'sex': 'M'}}.")
    keys = {job.layout.names[key]: key for keys in job.slices.values() for key in keys}
    named = {}
    for name, value in reference.items():
        if name not in keys:
            raise unknown("sensitive attribute for `reference` called", str(name), keys)
        named[keys[name]] = as_value_of(value, job.layout.dtypes[keys[name]], "reference", name)
    return named


def attributes_of(job: Job, slice_name: str | None) -> list[str]:
    """The keys that tell a slice's groups apart within a segment."""
    return [key for key in job.keys_of(slice_name) if key not in (*job.by, "model")]


def group_sizes(rows: Rows, slice_name: str | None) -> pl.DataFrame:
    """The `n`, and any `dropped`, of each model on each group of a slice, over all segments."""

    def work(block: Block) -> Iterator[pl.DataFrame]:
        yield numbered(pl.DataFrame(count_cases(block, {"n": ROW.label.is_not_null()})))

    keys = [key for key in rows.job.keys_of(slice_name) if key not in rows.job.by]
    frames = list(rows.segments(keys, Plan(work, needs_sort=False), slice_name))
    return pl.concat(frames) if frames else pl.DataFrame()


def choose_reference(
    job: Job, sizes: pl.DataFrame, attributes: list[str], named: Mapping[str, Any]
) -> Reference:
    """Take the group that is named, or else the largest. `sizes` must cover all segments."""
    matches = [_has_value(job, sizes[key], named[key]) for key in attributes if key in named]
    if len(matches) == len(attributes):
        return Reference(pl.all_horizontal(pl.lit(value=True), *matches), is_named=bool(attributes))
    rows = pl.sum_horizontal("^(n|dropped)$").sum().alias("rows")
    sizes = sizes.drop_nulls(attributes).group_by(attributes).agg(rows)
    largest = sizes.sort(-pl.col("rows"), *attributes).head(1).select(attributes)
    return Reference(is_in(largest) if largest.height else pl.lit(value=False), is_named=False)


def mark_references(
    table: pl.DataFrame, segment: list[str], attributes: list[str], reference: Reference
) -> pl.DataFrame:
    """Add `is_reference` to one slice's table, and `is_impact_reference` if it has that rate."""
    table = table.with_columns(is_reference=reference.is_group)
    if "favorable_rate" not in table.columns:
        return table
    if reference.is_named:
        return table.with_columns(is_impact_reference="is_reference")
    return table.with_columns(is_impact_reference=_is_best_treated(segment, attributes))


def is_in(group: pl.DataFrame) -> pl.Expr:
    """Whether a row has the attributes of a group, which is given as a table of one row."""
    return pl.all_horizontal(pl.col(key.name).eq_missing(pl.lit(key).first()) for key in group)


def _has_value(job: Job, attribute: pl.Series, value: Any) -> pl.Expr:
    """Whether a row has the named value of an attribute, which some row must have."""
    matches = attribute.eq_missing(pl.Series([value]).cast(attribute.dtype))
    if not matches.any():
        raise InputError(
            f"`reference` has {value!r} for {job.layout.names[attribute.name]!r}, whose values are "
            f"{listing(attribute.unique().sort(), 12)}. Use one of those."
        )
    return is_in(attribute.filter(matches).head(1).to_frame())


def _is_best_treated(segment: list[str], attributes: list[str]) -> pl.Expr:
    """Whether a group has the highest favourable rate of its segment. The first wins a tie."""
    rows = pl.col("n")
    eligible = pl.all_horizontal(
        rows >= _LEAST_ROWS,
        100 * rows >= _LEAST_PERCENT * rows.sum().over(segment),
        *(pl.col(key).is_not_null() for key in attributes),
    )
    # Rounding in a sum of weights must not decide a tie.
    rate = pl.when(eligible).then(pl.col("favorable_rate").round(12))
    return (rate.rank("ordinal", descending=True).over(segment) == 1).fill_null(value=False)
