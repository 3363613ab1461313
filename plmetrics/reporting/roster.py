"""The models and samples of a report, which every table is numbered by."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from plmetrics.errors import InputError
from plmetrics.plot.names import text_of, told_apart
from plmetrics.plot.results import Results
from plmetrics.reporting.wording import listed, quoted

MOST_SAMPLES = 100


@dataclass(frozen=True)
class Roster:
    """The values of `model`, and of the key of `across`. Without it all rows are sample 0."""

    models: pl.Series
    samples: pl.Series | None

    @classmethod
    def of(cls, table: pl.DataFrame, sample_key: str | None) -> Self:
        """List the models and samples of a verb's table, in its order."""
        samples = None if sample_key is None else table[sample_key].unique(maintain_order=True)
        if samples is not None and len(samples) > MOST_SAMPLES:
            raise InputError(
                f"`across` has {len(samples):,} values, and a report compares at most "
                f"{MOST_SAMPLES} samples. Give the column as `by` or as `time` instead."
            )
        return cls(table["model"].unique(maintain_order=True), samples)

    @cached_property
    def model_names(self) -> list[str]:
        """Each model's name in a table."""
        return told_apart(map(text_of, self.models))

    @cached_property
    def sample_names(self) -> list[str]:
        """Each sample's name in a table."""
        if self.samples is None:
            return ["All rows"]
        key = text_of(self.samples.name)
        return told_apart(f"{key}: {text_of(value)}" for value in self.samples)

    def name(self, model: int, sample: int | None = None) -> str:
        """A model within a sentence, with its sample if the report has samples."""
        name = quoted(self.model_names[model])
        if sample is None or self.samples is None:
            return name
        return f"{name} in {quoted(self.sample_names[sample])}"

    def names(self, models: Iterable[int]) -> str:
        """Some models within a sentence, each once."""
        return listed(map(self.name, dict.fromkeys(models)))

    @property
    def header(self) -> list[str]:
        """The titles of the columns that say which sample and model a row of a table is about."""
        return ["Model"] if self.samples is None else ["Sample", "Model"]

    def labels(self, model: int, sample: int) -> list[str]:
        """A row's texts under `header`."""
        name = self.model_names[model]
        return [name] if self.samples is None else [self.sample_names[sample], name]

    def results(self, table: pl.DataFrame) -> Results:
        """A verb's table whose `model` and `sample` are positions in this roster."""
        results = Results.of(table)
        sample: pl.Series | pl.Expr = pl.lit(0, pl.UInt32)
        if self.samples is not None and self.samples.name in results.keys.columns:
            sample = _positions(results.keys[self.samples.name], self.samples)
        rows = results.rows.with_columns(model=self.model_positions(table["model"]), sample=sample)
        return Results(rows, results.keys, self.model_names)

    def model_positions(self, values: pl.Series) -> pl.Series:
        """The position of each of some models."""
        return _positions(values, self.models)

    def split(self, table: pl.DataFrame) -> list[pl.DataFrame]:
        """A verb's table in one part for each sample."""
        sample = self.results(table).rows["sample"]
        return [table.filter(sample == position) for position in range(len(self.sample_names))]


def _positions(values: pl.Series, among: pl.Series) -> pl.Series:
    numbered = among.to_frame("value").with_row_index()
    wanted = values.to_frame("value")
    return wanted.join(numbered, "value", "left", nulls_equal=True, maintain_order="left")["index"]
