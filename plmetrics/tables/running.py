"""Running a job: reading its rows, handing them to a verb's work, and delivering the table."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from plmetrics.counts.blocks import Plan, each_block
from plmetrics.execution.chunks import Chunks
from plmetrics.execution.queries import lazily
from plmetrics.inputs.checks import check_negatives
from plmetrics.inputs.rows import clean
from plmetrics.sources.loading import Read, load
from plmetrics.tables.job import Job
from plmetrics.tables.models import each_model

Table = pl.DataFrame | pl.LazyFrame
Schema = Mapping[str, pl.DataType]
VALUES = pl.exclude("^key\\d+$", "model")


@dataclass(frozen=True)
class Rows:
    """The checked rows of a job, and perhaps a cheaper way to read only some of their keys."""

    job: Job
    chunks: Chunks
    rows_per_group: float
    read: Read | None = None

    def replaced(self, chunks: Chunks) -> "Rows":
        """Other rows in the place of these."""
        return replace(self, chunks=chunks, read=None)

    def segments(self, keys: list[str], plan: Plan) -> Iterator[pl.DataFrame]:
        """Run a plan on the segments of some keys, and yield its results with those keys."""
        job = self.job
        key_rows = None
        if self.read and keys and not self.chunks.single:
            key_rows = self.read(lambda rows: rows.select(keys))
        fitting = int(self.chunks.runner.rows / self.rows_per_group) + 1
        plan = replace(plan, max_groups=min(plan.max_groups, fitting))
        if not plan.all_models:
            plan = replace(plan, work=each_model(plan.work, job.rules, long=job.long))
        return each_block(self.chunks, keys, VALUES, job.rules.weighting, plan, key_rows)

    def slice(self, name: str | None, plan: Plan) -> Iterator[pl.DataFrame]:
        """Run a plan on the segments of one slice."""
        keys = [key for key in self.job.keys_of(name) if not (plan.all_models and key == "model")]
        for frame in self.segments(keys, plan):
            yield frame if name is None else frame.with_columns(slice=pl.lit(name))

    def each_slice(self, plan: Plan) -> Iterator[pl.DataFrame]:
        """Run a plan on every slice."""
        for name in self.job.slices:
            yield from self.slice(name, plan)


Produce = Callable[[Rows], Iterable[pl.DataFrame]]


def table_by_segment(
    job: Job,
    columns: Schema,
    plan: Plan,
    narrowed: Callable[[Collection[str]], Plan] | None = None,
) -> Table:
    """Deliver a table whose rows each depend on one segment and one model alone.

    A filter on such a table's keys or models is applied to the input. `narrowed` gives a cheaper
    plan for only some of the columns.
    """
    return table_of(job, columns, lambda rows: rows.each_slice(plan), row_bytes=plan.row_bytes)


def table_of(
    job: Job, columns: Schema, produce: Produce, *, row_bytes: int = 0, rereads: bool = False
) -> Table:
    """Deliver what `produce` makes of all rows: now for a frame, and otherwise when collected.

    `columns` follow the keys and `model`. `row_bytes` is the working memory of a row beyond that
    of ranking it. With `rereads`, files are copied to scratch once.
    """
    schema, result = job.result_schemas(columns)

    def frames() -> Iterator[pl.DataFrame]:
        for frame in _run(job, produce, row_bytes, len(schema), rereads=rereads):
            yield frame.select(
                (pl.col(own) if own in frame.columns else pl.lit(None)).cast(dtype).alias(name)
                for (own, dtype), name in zip(schema.items(), result, strict=True)
            )

    if job.source.frame is not None:
        return pl.concat(list(frames()) or [pl.DataFrame(schema=result)])
    return lazily(frames, result)


def _run(
    job: Job, produce: Produce, row_bytes: int, result_width: int, *, rereads: bool
) -> Iterator[pl.DataFrame]:
    layout, rules = job.layout, job.rules
    # Columns are held twice while they are read or partitioned, and text has its bytes beside.
    widths = (
        8 if dtype.to_python() in (int, float, bool) else 32 for dtype in layout.dtypes.values()
    )
    row_bytes += 80 + 2 * sum(widths) + 40 * len(rules.weighting.columns)
    # A group has its key, its sums and a few copies of its result for each model.
    rows_per_group = (300 + 40 * result_width * len(rules.scores)) / row_bytes
    with job.resources.runners(row_bytes, job.source.height()) as runners:
        read = load(job.source, layout.select, layout.exprs, *runners)
        if rules.pos_label is not None and not read(None).single:
            labels = read(lambda rows: rows.select("label"))
            found = labels.compute(lambda chunk: chunk["label"].unique().sort().head(8))
            check_negatives(rules, pl.concat(found))
        chunks = read(None).map(partial(clean, rules=rules))
        if rereads or len(job.slices) > 1:
            yield from produce(Rows(job, chunks.stored(), rows_per_group))
        else:
            yield from produce(Rows(job, chunks, rows_per_group, read))
