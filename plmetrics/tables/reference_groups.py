"""Choosing the groups that `fairness` compares the others with."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from plmetrics.errors import InputError, listing, unknown
from plmetrics.inputs.values import as_value_of
from plmetrics.tables.job import Job

# The least that a group must have to set the standard of the four-fifths rule. A smaller group
# often has the highest rate by chance alone.
_LEAST_ROWS = 30
_LEAST_PERCENT = 2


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


def mark_references(
    job: Job, table: pl.DataFrame, attributes: list[str], named: Mapping[str, Any]
) -> pl.DataFrame:
    """Add `is_reference` to one slice's table, and `is_impact_reference` if it has that rate."""
    matches = [_has_value(job, table[key], named[key]) for key in attributes if key in named]
    fully_named = len(matches) == len(attributes)
    if not fully_named:
        matches = _in_largest_group(table, attributes)
    table = table.with_columns(is_reference=pl.all_horizontal(pl.lit(value=True), *matches))
    if "favorable_rate" not in table.columns:
        return table
    if attributes and fully_named:
        return table.with_columns(is_impact_reference="is_reference")
    return table.with_columns(is_impact_reference=_is_best_treated([*job.by, "model"], attributes))


def _has_value(job: Job, attribute: pl.Series, value: Any) -> pl.Series:
    matches = attribute.eq_missing(pl.Series([value]).cast(attribute.dtype))
    if not matches.any():
        raise InputError(
            f"`reference` has {value!r} for {job.layout.names[attribute.name]!r}, whose values are "
            f"{listing(attribute.unique().sort(), 12)}. Use one of those."
        )
    return matches


def _in_largest_group(table: pl.DataFrame, attributes: list[str]) -> list[pl.Series]:
    """For each attribute, which rows have the value of the largest group over all segments."""
    rows = pl.sum_horizontal("^(n|dropped)$").sum().alias("rows")
    sizes = table.drop_nulls(attributes).group_by(attributes).agg(rows)
    largest = sizes.sort(-pl.col("rows"), *attributes).head(1)
    return [table[key].is_in(largest[key].implode()).fill_null(value=False) for key in attributes]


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
