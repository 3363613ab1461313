"""What every verb shares: its keywords, reading and checking rows, and delivering a table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from plmetrics.counts.blocks import Plan, each_block
from plmetrics.errors import InputError, check_choice
from plmetrics.execution.chunks import Chunks
from plmetrics.execution.memory import parse_limit
from plmetrics.execution.queries import lazily
from plmetrics.execution.runner import Resources
from plmetrics.inputs import values
from plmetrics.inputs.checks import check_negatives
from plmetrics.inputs.loading import load
from plmetrics.inputs.rows import clean
from plmetrics.inputs.source import Wanted, open_source, plain_name
from plmetrics.inputs.values import Missing, Rules, Threshold
from plmetrics.metrics import Metric
from plmetrics.tables.layout import Column, Columns, Layout, as_exprs, as_slices

if TYPE_CHECKING:
    from distributed import Client

Table = pl.DataFrame | pl.LazyFrame
Schema = Mapping[str, pl.DataType]
# What ranking one model takes per row, at its peak, beside the input's own columns.
WORKING_BYTES = 80
VALUES = pl.exclude("^key\\d+$", "model")


@dataclass(frozen=True)
class Rows:
    """Checked rows, and perhaps a cheaper way to read only some of their keys."""

    chunks: Chunks
    keys: Callable[[Sequence[str]], Chunks] | None = None


class Job:
    """One call of a verb. Names and dtypes are checked here, and values when rows are read."""

    def __init__(
        self,
        data: Any,
        *,
        label: Column,
        scores: Columns,
        by: Columns | None = None,
        slices: Column | Iterable[Columns] | None = None,
        weight: Column | None = None,
        pos_label: Any = None,
        missing: Missing = "raise",
        weight_kind: Literal["sampling", "frequency"] = "sampling",
        memory_limit: str | int | None = None,
        executor: "Client | None" = None,
        scratch: str | Path | None = None,
        storage_options: Mapping[str, Any] | None = None,
        pair_by: Columns | None = None,
    ) -> None:
        check_choice("weight_kind", weight_kind, ("sampling", "frequency"))
        self.resources = Resources(parse_limit(memory_limit), executor, scratch)
        self._sampled, self._rows_per_group = weight_kind == "sampling", 1.0
        labels, scored = as_exprs("label", label), as_exprs("scores", scores)
        weights, keys, ids = as_exprs("weight", weight), as_exprs("by", by), as_exprs("id", pair_by)
        sliced = [] if slices is None else as_slices("slices", slices)
        all_keys = [*keys, *(key for own in sliced for key in own), *ids]
        wanted = Wanted(
            [*labels, *scored, *weights, *all_keys],
            keys={name for key in all_keys if (name := plain_name(key))},
            numbers={name for own in (*scored, *weights) if (name := plain_name(own))},
        )
        self.source = open_source(data, wanted, storage_options)

        layout = self.layout = Layout(self.source.schema)
        weight_name = layout.one("weight", weights) if weights else None
        names = layout.scores(scored)
        self.rules = Rules(layout.one("label", labels), names, weight_name, pos_label, missing)
        self.by = layout.keys(keys, long=len(names) == 1)
        self.long = "model" in self.by
        self.by = [key for key in self.by if key != "model"]
        self.slices: dict[str | None, list[str]] = {} if sliced else {None: []}
        for own in map(layout.keys, sliced):
            name = ",".join(layout.names[key] for key in own) or "overall"
            if self.slices.setdefault(name, own) != own:
                raise InputError(f"Two different slices would be named {name!r}. Alias a key.")
        if ids:
            layout.one("id", ids)

        for internal, name in layout.names.items():
            if internal == "weight" or internal.startswith("score"):
                role = "weight" if internal == "weight" else "score"
                values.check_number_dtype(role, name, layout.dtypes[internal])
        # Rows at hand make a better message, which shows the labels that were found.
        if self.source.frame is None or pos_label is not None or layout.dtypes["label"].is_nested():
            values.check_label_dtype(self.rules, layout.dtypes["label"])

    @property
    def count_dtype(self) -> pl.DataType:
        """The dtype of `tp`, `fp`, `fn` and `tn`."""
        return pl.Int64() if self.rules.weight is None else pl.Float64()

    def require(
        self, metrics: Sequence[Metric], threshold: Threshold | None, *, intervals: bool
    ) -> None:
        """Have the rows checked and prepared for some metrics."""
        if threshold is not None:
            named = threshold if self.long and isinstance(threshold, Mapping) else self.rules.scores
            for model in named:
                values.threshold_for(threshold, model)
        self.rules = replace(
            self.rules.serving(metrics, threshold), squares=intervals and self._sampled
        )

    def keys_of(self, name: str | None) -> list[str]:
        """The keys of a slice, in the order in which its rows are sorted."""
        wanted = {*self.by, *self.slices[name]}
        return [key for key in self._keys if key in wanted] + ["model"] * self.long

    @property
    def _keys(self) -> list[str]:
        return [key for key in self.layout.names if key.startswith("key")]

    def segments(
        self, rows: Rows, name: str | None, plan: Plan, *, wide: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Run a plan on the segments of one slice. `wide` rows have no `model` key."""
        keys = [key for key in self.keys_of(name) if not (wide and key == "model")]
        cheap = rows.keys(keys) if rows.keys and keys else None
        fitting = int(rows.chunks.runner.rows / self._rows_per_group) + 1
        plan = replace(plan, most_groups=min(plan.most_groups, fitting))
        for frame in each_block(rows.chunks, keys, VALUES, self.rules.weights, plan, cheap):
            yield frame if name is None else frame.with_columns(slice=pl.lit(name))

    def each_slice(self, plan: Plan, rows: Rows, *, wide: bool = False) -> Iterator[pl.DataFrame]:
        """Run a plan on every slice."""
        for name in self.slices:
            yield from self.segments(rows, name, plan, wide=wide)

    def table(
        self,
        columns: Schema,
        produce: Callable[[Rows], Iterable[pl.DataFrame]],
        *,
        working_bytes: int = WORKING_BYTES,
        rereads: bool = False,
    ) -> Table:
        """Deliver what `produce` makes of the rows: now for a table, and otherwise when collected.

        `columns` follow the keys and `model`. With `rereads`, files are copied to scratch once.
        """
        schema: dict[str, pl.DataType] = {} if None in self.slices else {"slice": pl.String()}
        schema |= {key: self.layout.dtypes[key] for key in self._keys}
        schema |= {"model": self.layout.dtypes["model"] if self.long else pl.String(), **columns}
        if self.rules.missing == "drop":
            schema["dropped"] = pl.Int64()
        names = [self.layout.names[name] if name in self._keys else name for name in schema]
        if clashes := [name for name in names if names.count(name) > 1]:
            hint = " For long format, put it in `by` with one score column." * (
                clashes[0] == "model"
            )
            raise InputError(
                f"The key {clashes[0]!r} has the name of a result column. Rename it, as in "
                f"pl.col({clashes[0]!r}).alias('segment').{hint}"
            )
        result = pl.Schema(zip(names, schema.values(), strict=True))

        def frames() -> Iterator[pl.DataFrame]:
            for frame in self._run(produce, working_bytes, len(schema), rereads=rereads):
                yield frame.select(
                    (pl.col(own) if own in frame.columns else pl.lit(None)).cast(dtype).alias(name)
                    for (own, dtype), name in zip(schema.items(), names, strict=True)
                )

        if self.source.frame is not None:
            return pl.concat(list(frames()) or [pl.DataFrame(schema=result)])
        return lazily(frames, result)

    def _run(
        self,
        produce: Callable[[Rows], Iterable[pl.DataFrame]],
        working_bytes: int,
        result_width: int,
        *,
        rereads: bool,
    ) -> Iterator[pl.DataFrame]:
        layout, rules = self.layout, self.rules
        # Columns are held twice while they are read or dealt, and text has its bytes beside.
        widths = (
            8 if dtype.to_python() in (int, float, bool) else 32 for dtype in layout.dtypes.values()
        )
        row_bytes = working_bytes + 2 * sum(widths) + 40 * len(rules.weights)
        # A group has its key, its sums and a few copies of its result for each model.
        self._rows_per_group = (300 + 40 * result_width * len(rules.scores)) / row_bytes
        with self.resources.runners(row_bytes, self.source.height()) as runners:
            read = load(self.source, layout.select, layout.exprs, *runners)
            if rules.pos_label is not None and not (labels := read(["label"])).single:
                found = labels.each(lambda chunk: chunk["label"].unique().sort().head(8))
                check_negatives(rules, pl.concat(found))
            chunks = read(None).map(partial(clean, rules=rules))
            again = rereads or len(self.slices) > 1
            yield from produce(Rows(chunks.stored()) if again else Rows(chunks, read))
