"""Turning long-format rows into wide ones, with the models' scores of a case side by side."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from plmetrics.counts.groups import find_groups, number_groups
from plmetrics.errors import InputError
from plmetrics.execution.chunks import Chunks
from plmetrics.inputs.rows import MODEL_COLUMNS

# The columns that belong to a case, whichever model scores it.
_CASE_COLUMNS = ("label", "weight", "square", "cluster")
# A long row takes about as much memory as so many scores.
_SCORES_PER_LONG_ROW = 8
_NO_ROW = -1


def widened(rows: Chunks, models: pl.Series, names: Mapping[str, str]) -> Chunks:
    """Give one row for each `id` and keys, with the columns of each of the `models`."""
    identity = [name for name in names if name.startswith("key")] + ["id"]
    widen = partial(_widen, models=models, identity=identity, id_name=names["id"])
    wide = rows.partitioned_by(identity).map(widen).stored()
    if wide.single:
        return wide
    growth = (_SCORES_PER_LONG_ROW + len(models) - 1) / _SCORES_PER_LONG_ROW
    return replace(wide, runner=replace(wide.runner, rows=max(int(wide.runner.rows / growth), 1)))


def _widen(
    long: pl.DataFrame, models: pl.Series, identity: list[str], id_name: str
) -> pl.DataFrame:
    if long["id"].has_nulls():
        raise InputError(f"The id column {id_name!r} has nulls. Give every row an id.")
    case, cases = number_groups(long.select(identity))
    model = find_groups(long.select("model"), models.to_frame()).to_numpy()
    row = np.arange(long.height, dtype=np.int32)

    # The long row of each model and case. Of two rows for the same place, one is overwritten.
    row_at = np.full((len(models), cases.height), _NO_ROW, np.int32)
    row_at[model, case] = row
    _refuse(long, pl.Series(row_at[model, case] != row), id_name, "is on several rows of one model")

    # Label and weight come from a row that has a score, since a dropped one may lack them.
    is_scored, source_row = long["score0"].is_not_null(), row_at.max(axis=0)
    source_row[case[is_scored.to_numpy()]] = row[is_scored.to_numpy()]
    columns = [long[name].gather(source_row) for name in _CASE_COLUMNS if name in long.columns]
    for column in columns:
        differs = is_scored & (long[column.name] != column.gather(case))
        _refuse(long, differs, id_name, f"has another {column.name} in another model")

    kinds = [kind for kind in MODEL_COLUMNS if f"{kind}0" in long.columns]
    for index, rows in enumerate(row_at):
        taken = pl.Series(rows).set(pl.Series(rows == _NO_ROW), None)
        columns += [long[f"{kind}0"].gather(taken).alias(f"{kind}{index}") for kind in kinds]
    return pl.DataFrame([*(key for key in cases if key.name != "id"), *columns])


def _refuse(long: pl.DataFrame, faulty: pl.Series, id_name: str, fault: str) -> None:
    if faulty.any():
        value, model = long.filter(faulty).select("id", "model").row(0)
        raise InputError(
            f"The id {value!r} in the column {id_name!r} {fault} ({model!r}). An id must stand "
            "for one case, on one row per model within a segment."
        )
