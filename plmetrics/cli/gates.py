"""`--require`: conditions that every row of a result must meet."""

from collections.abc import Mapping, Sequence

import polars as pl

from plmetrics.cli.cells import naming_columns
from plmetrics.cli.display import Head
from plmetrics.errors import InputError, unknown


class Gate:
    """Watches the batches of a table, and keeps the first rows that fail a condition."""

    def __init__(self, text: str, condition: pl.Expr, schema: pl.Schema) -> None:
        self._text, self._condition, self._rows = text, condition, 0
        if self._passing(pl.DataFrame(schema=schema)).dtype != pl.Boolean:
            raise InputError(f"--require {text!r} is not true or false. Use a condition.")
        self.by_row = condition.meta.is_row_separable(schema=schema)
        shown = {*naming_columns(schema), "n", "positives", *condition.meta.root_names()}
        self.failing = Head(pl.Schema({name: own for name, own in schema.items() if name in shown}))

    def _passing(self, batch: pl.DataFrame) -> pl.Series:
        try:
            return batch.with_columns(self._condition.alias("model"))["model"]
        except pl.exceptions.PolarsError as error:
            reason = str(error).split("\n\n")[0]
            raise InputError(f"Cannot compute --require {self._text!r}: {reason}.") from None

    def watch(self, batch: pl.DataFrame) -> None:
        """Judge some rows. A null fails."""
        self._rows += batch.height
        self.failing.add(batch.filter(~self._passing(batch).fill_null(value=False)))

    @property
    def failed(self) -> bool:
        """Whether a row has failed, or there was none."""
        return bool(self.failing.count) or not self._rows

    @property
    def complaint(self) -> str:
        """What is wrong with the table."""
        where = (
            f"{self.failing.count:,} of {self._rows:,} rows" if self._rows else "an empty result"
        )
        return f"Gate failed on {where}: {self._text}"


def gates_for(conditions: Mapping[str, pl.Expr], schemas: Sequence[pl.Schema]) -> list[list[Gate]]:
    """Give each condition to the first table that has all of its columns."""
    gates: list[list[Gate]] = [[] for _ in schemas]
    for text, condition in conditions.items():
        names = condition.meta.root_names()
        absent = [[name for name in names if name not in schema] for schema in schemas]
        if all(absent):
            known = [name for schema in schemas for name in schema]
            raise unknown("result column for --require called", min(absent, key=len)[0], known)
        index = absent.index([])
        gates[index].append(Gate(text, condition, schemas[index]))
    return gates
