"""Each group's differences and ratios to a reference group."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from plmetrics.inference import contrasts
from plmetrics.inference.contrasts import Estimate
from plmetrics.inference.settings import SUFFIXES, Confidence


@dataclass(frozen=True)
class Disparity:
    """A column that sets a group's metric against that of the row with `reference_flag`."""

    name: str
    metric: str
    kind: str  # "difference" or "ratio".
    reference_flag: str = "is_reference"


def suffixes_for(confidence: Confidence | None) -> tuple[str, ...]:
    """The suffixes of the columns that hold a value and its interval."""
    return ("",) if confidence is None else ("", *SUFFIXES)


def correlation_column(metric: str) -> str:
    """The column, if any, with the correlation of a group's metric and its reference's."""
    return f"correlation:{metric}"


def with_disparities(
    table: pl.DataFrame,
    segment: list[str],
    disparities: Sequence[Disparity],
    confidence: Confidence | None,
) -> pl.DataFrame:
    """Add the disparities to the table of one slice. `segment` is its `by` keys and `model`."""
    suffixes = suffixes_for(confidence)
    for flag in dict.fromkeys(disparity.reference_flag for disparity in disparities):
        metrics = {
            disparity.metric for disparity in disparities if disparity.reference_flag == flag
        }
        figures = pl.col([metric + suffix for metric in metrics for suffix in suffixes])
        references = table.filter(flag).select(*segment, figures.name.prefix("reference:"))
        table = table.join(references, segment, "left", nulls_equal=True, maintain_order="left")
    if confidence is None:
        return table.with_columns(map(_value, disparities))
    return table.with_columns(
        column for disparity in disparities for column in _with_interval(table, disparity)
    )


def _value(disparity: Disparity) -> pl.Expr:
    group, reference = pl.col(disparity.metric), pl.col(f"reference:{disparity.metric}")
    if disparity.kind == "difference":
        return (group - reference).alias(disparity.name)
    return pl.when(reference != 0).then(group / reference).alias(disparity.name)


def _with_interval(table: pl.DataFrame, disparity: Disparity) -> list[pl.Expr]:
    group, reference = _estimate(disparity.metric), _estimate(f"reference:{disparity.metric}")
    contrast = contrasts.ratio if disparity.kind == "ratio" else contrasts.difference
    correlation: contrasts.Correlation = 0.0
    if (name := correlation_column(disparity.metric)) in table:
        # A root is taken of 1 minus this, which would magnify the rounding of a perfect 1.
        correlation = pl.col(name).round(14)
    found = contrast(group, reference, correlation)
    # The reference group does not differ from itself, however uncertain its value is.
    no_error = pl.when(found.value.is_not_null()).then(0.0)
    exact = Estimate(found.value, no_error, found.value, found.value)
    return [
        pl.when(disparity.reference_flag)
        .then(of_reference)
        .otherwise(of_others)
        .alias(disparity.name + suffix)
        for suffix, of_reference, of_others in zip(("", *SUFFIXES), exact, found, strict=True)
    ]


def _estimate(name: str) -> Estimate:
    return Estimate(*(pl.col(name + suffix) for suffix in ("", *SUFFIXES)))
