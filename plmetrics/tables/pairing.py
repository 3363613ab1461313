"""Bringing two models' scores of the same row side by side."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from plmetrics.counts.groups import find_groups, number_groups, sort_groups
from plmetrics.errors import InputError
from plmetrics.execution.chunks import Chunks
from plmetrics.inputs.rows import MODEL_COLUMNS, of_model


def pair_of(rows: pl.DataFrame, index: int, baseline: int) -> pl.DataFrame:
    """The rows that a model and the baseline both score."""
    names = {f"{kind}{baseline}": f"baseline_{kind}" for kind in MODEL_COLUMNS}
    rows = of_model(rows.rename(names, strict=False), index)
    return rows.drop_nulls("baseline_score") if rows["baseline_score"].has_nulls() else rows


def models_in(rows: Chunks) -> pl.Series:
    """The models of long-format rows, ascending."""
    found = pl.concat(rows.compute(lambda chunk: chunk.select(pl.col("model").unique())))
    return sort_groups(found.unique(), ["model"]).to_series()


def widened(rows: Chunks, models: pl.Series, names: Mapping[str, str]) -> Chunks:
    """Turn long-format rows into one row for each `id` and keys, with a score for each model."""
    identity = [name for name in names if name.startswith("key")] + ["id"]

    def widen(long: pl.DataFrame) -> pl.DataFrame:
        if long["id"].has_nulls():
            raise InputError(f"The id column {names['id']!r} has nulls. Give every row an id.")
        number, wide = number_groups(long.select(identity))
        model = find_groups(long.select("model"), models.to_frame()).to_numpy()
        row = np.arange(long.height, dtype=np.int32)
        at = np.full((len(models), wide.height), -1, np.int32)
        at[model, number] = row
        _refuse(long, pl.Series(at[model, number] != row), names, "is on several rows of one model")

        # Label and weight come from a row that has a score, since a dropped one may lack them.
        scored, chosen = long["score0"].is_not_null(), at.max(axis=0)
        chosen[number[scored.to_numpy()]] = row[scored.to_numpy()]
        shared = long.select(pl.col("^(label|weight|square|cluster)$")).gather(chosen)
        for own in shared:
            differs = scored & (long[own.name] != own.gather(number))
            _refuse(long, differs, names, f"has another {own.name} in another model")
        scores = long.select(pl.col("^(score|selected|probability)0$"))
        for index, source in enumerate(at):
            taken = scores.gather(pl.Series(source).set(pl.Series(source < 0), None))
            shared = shared.hstack([own.alias(f"{own.name[:-1]}{index}") for own in taken])
        return wide.drop("id").hstack(shared) if wide.width > 1 else shared

    wide = rows.partitioned_by(identity).map(widen).stored()
    # A wide row is as large as the long rows of all its models.
    rows_per_task = wide.runner.rows if wide.single else wide.runner.rows * 8 // (7 + len(models))
    return replace(wide, runner=replace(wide.runner, rows=max(rows_per_task, 1)))


def _refuse(long: pl.DataFrame, faulty: pl.Series, names: Mapping[str, str], fault: str) -> None:
    if faulty.any():
        value, model = long.filter(faulty).select("id", "model").row(0)
        raise InputError(
            f"The id {value!r} in the column {names['id']!r} {fault} ({model!r}). An id must stand "
            "for one case, on one row per model within a segment."
        )
