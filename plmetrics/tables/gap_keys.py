"""Telling the `by` keys of a result table from the keys that its slices name."""

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import column


def _split_keys(table: pl.DataFrame) -> tuple[list[str], list[str]]:
    """The keys that no slice of a table names, and the others."""
    keys = [name for name in table.columns[: table.columns.index("model")] if name != "slice"]
    slices = table["slice"].unique().to_list()

    def is_sliced(key: str) -> bool:
        # A key of a slice that was filtered out of the table is left all null.
        unused = bool(slices) and table[key].null_count() == table.height
        return unused or any(names_key(name, key) for name in slices)

    sliced = [key for key in keys if is_sliced(key)]
    return [key for key in keys if key not in sliced], sliced


def names_key(slice_name: str, key: str) -> bool:
    """Whether a key is one of those that a value of the `slice` column lists."""
    return f",{key}," in f",{slice_name},"


def segment_keys(audit: pl.DataFrame, metrics: list[str]) -> list[str]:
    """The `by` keys of a table from `fairness`, of which some may be sensitive attributes too."""
    by, sliced = _split_keys(audit)
    slices = audit["slice"].unique().to_list()
    in_every_slice = []
    for key in sliced:
        others = [name for name in slices if not names_key(name, key)]
        if not others:
            in_every_slice.append(key)
        elif audit[key].filter(audit["slice"].is_in(others)).is_not_null().any():
            by.append(key)

    # `fairness` puts its `by` keys first, so take the fewest that agree with its comparisons.
    for key in in_every_slice:
        if "is_reference" not in audit.columns or not audit["is_reference"].any():
            # With no reference rows to go by, only an attribute that stands alone is clear.
            if any(_has_one_attribute(name, sliced, by) for name in slices):
                break
            raise InputError(
                f"The table does not show whether {key!r} is one of its segment keys, as it lacks "
                "its reference rows. Pass those keys as `by`, or an empty list if there are none."
            )
        # Were the only attribute a `by` key too, every group would be its own reference.
        is_only_attribute = sliced == [key] and not audit["is_reference"].all()
        if is_only_attribute or _agrees_with_comparisons(audit, by, metrics):
            break
        by.append(key)
    _check_rows(audit, by, slices)
    return [name for name in audit.columns if name in by]


def _check_rows(audit: pl.DataFrame, by: list[str], slices: list[str]) -> None:
    """Refuse a table whose columns were changed so that `by` cannot be its segment keys."""
    attributes = {key for name in slices for key in name.split(",")}
    if "overall" not in audit.columns:
        attributes.discard("overall")
    is_short_of_a_key = False
    if attributes <= set(audit.columns):
        is_short_of_a_key = audit[list({"slice", *by, *attributes, "model"})].is_duplicated().any()
    elif "is_reference" in audit.columns:
        references = pl.col("is_reference").sum().over("slice", *map(column, by), "model")
        is_short_of_a_key = audit.select((references > 1).any()).item()
    # `with_row_index` puts a column first, which would make every group a segment.
    first = audit.to_series()
    has_row_index = first.name in by and audit.height > 1 and first.is_unique().all()
    if is_short_of_a_key or has_row_index:
        raise InputError(
            "The columns before 'model' are not the table's keys: some were added, moved or "
            "dropped. Pass its segment keys as `by`, or an empty list if there are none."
        )


def _has_one_attribute(slice_name: str, sliced: list[str], by: list[str]) -> bool:
    return sum(names_key(slice_name, key) and key not in by for key in sliced) == 1


def _agrees_with_comparisons(audit: pl.DataFrame, by: list[str], metrics: list[str]) -> bool:
    """Whether each segment of `by` has one reference at most, with which all are compared."""
    segment = ["slice", *map(column, by), "model"]
    is_reference = pl.col("is_reference")
    contradictions = [is_reference.sum().over(segment) > 1]
    for name in metrics:
        if f"{name}_difference" in audit.columns:
            measured = pl.col(name).is_not_null()
            comparable = measured & (measured & is_reference).any().over(segment)
            contradictions.append(comparable & pl.col(f"{name}_difference").is_null())
    return not audit.select(pl.any_horizontal(contradictions).any()).item()
