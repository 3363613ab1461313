"""`--require`: conditions that every row of a result must meet, on some evidence."""

import re
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from plmetrics.errors import InputError, listing, unknown
from plmetrics.outputs.cells import Head, naming_columns

_CELLS = ("tp", "fp", "fn", "tn")
# These are null where all is well, which is news only if some period has a `verdict`.
_SHIFT_COLUMNS = frozenset(["changed_at", "change"])


class Gate:
    """Watches the batches of a table, and keeps the first rows that fail a condition.

    A condition such as `fp <= 10` is true of no data at all. So a gate also fails if a model has
    no rows, or if a column that it reads has no value in the whole table. The comparison of a
    reference with itself is no value.
    """

    def __init__(self, text: str, condition: pl.Expr, schema: pl.Schema) -> None:
        self._text, self._condition, self._rows = text, condition, 0
        if self._passing(pl.DataFrame(schema=schema)).dtype != pl.Boolean:
            raise InputError(f"--require {text!r} is not true or false. Use a condition.")
        self.by_row = condition.meta.is_row_separable(schema=schema)
        reads, naming = condition.meta.root_names(), naming_columns(schema)
        shown = {*naming, "n", "positives", *reads}
        self.failing = Head(pl.Schema({name: schema[name] for name in schema if name in shown}))
        self._never_valued = {
            name for name in reads if name not in naming and not _allows_null(text, name)
        }
        if "verdict" in schema and (shifts := _SHIFT_COLUMNS.intersection(reads)):
            self._never_valued = (self._never_valued - shifts) | {"verdict"}
        self._has_data: dict[str, bool] = {}
        self._periods: set[str] = set()
        self._least_periods = _least_periods(reads) if "psi" in schema else 0
        self._reads, self._objection = frozenset(reads), ""

    def object_to(self, columns: Collection[str], reason: str) -> None:
        """Fail for a reason if the condition reads one of some columns, whatever their values."""
        if self._reads.intersection(columns):
            self._objection = reason

    def _passing(self, batch: pl.DataFrame) -> pl.Series:
        try:
            # Unlike `select`, this gives each row the value of an aggregate.
            return batch.with_columns(self._condition.alias("model"))["model"]
        except pl.exceptions.PolarsError as error:
            reason = str(error).split("\n\n")[0]
            raise InputError(f"Cannot compute --require {self._text!r}: {reason}.") from None

    def watch(self, batch: pl.DataFrame) -> None:
        """Judge some rows. A null fails."""
        self._rows += batch.height
        self.failing.add(batch.filter(~self._passing(batch).fill_null(value=False)))
        self._never_valued = {name for name in self._never_valued if not _has_value(batch, name)}
        if len(self._periods) < self._least_periods:
            judged = batch.drop_nulls("value") if self._reads & _SHIFT_COLUMNS else batch
            self._periods.update(map(str, judged["period"].unique().head(self._least_periods)))
        by_model = batch.with_columns(has_data=_has_data(batch.columns)).group_by(
            pl.col("model").cast(pl.String)
        )
        for model, has_data in by_model.agg(pl.col("has_data").any()).iter_rows():
            self._has_data[model] = has_data or self._has_data.get(model, False)

    @property
    def complaint(self) -> str | None:
        """What is wrong with the table, if anything."""
        without_data = sorted(str(model) for model, has in self._has_data.items() if not has)
        if self.failing.count:
            fault = f"on {self.failing.count:,} of {self._rows:,} rows"
        elif not self._rows:
            fault = "on an empty result"
        elif without_data:
            fault = f"for lack of data on {listing(without_data)}"
        elif self._never_valued:
            fault = f"for lack of any value of {listing(sorted(self._never_valued))} to judge"
        elif len(self._periods) < self._least_periods:
            fault = f"for lack of {self._least_periods} periods to compare"
        elif self._objection:
            fault = self._objection
        else:
            return None
        return f"Gate failed {fault}: {self._text}"


def _least_periods(reads: Collection[str]) -> int:
    """How many periods it takes for some columns of `monitor` to show anything."""
    if _SHIFT_COLUMNS.intersection(reads):
        from plmetrics.inference.spread import FEWEST_PERIODS

        return FEWEST_PERIODS
    # Without labels no verdict marks the reference, but a single period can only be it.
    return 2 if "psi" in reads else 0


def _allows_null(text: str, name: str) -> bool:
    """Whether a condition says that a column may be null, as `roc_auc IS NULL OR ...` does."""
    return re.search(rf'(?i)\b{re.escape(name)}"?\s+is\s+null\b', text) is not None


def _has_value(batch: pl.DataFrame, name: str) -> bool:
    """Whether a column has a value, other than that of a reference against itself."""
    has_value = batch[name].is_not_null()
    if name in ("verdict", "psi"):
        has_value &= batch["verdict"].cast(pl.String).ne_missing("reference")
    elif "is_reference" in batch.columns and re.search(r"_(difference|ratio)(_|$)", name):
        flag = "is_impact_reference" if name.startswith("impact_ratio") else "is_reference"
        has_value &= batch[flag].ne_missing(other=True)
    return bool(has_value.any())


def _has_data(columns: Sequence[str]) -> pl.Expr:
    """Whether a row of a result rests on any rows of the input."""
    if "psi" in columns:
        return (pl.col("n") > 0) | pl.col("psi").is_not_null()  # Scores count without labels.
    if {*_CELLS} <= {*columns}:
        # A point that is null has failed already, unless the condition allows for that.
        return (pl.sum_horizontal(_CELLS, ignore_nulls=False) > 0).fill_null(value=True)
    return pl.col("n") > 0 if "n" in columns else pl.lit(value=True)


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
