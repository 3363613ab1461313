"""Running a job: reading its rows, handing them to a verb's work, and delivering the table."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import polars as pl

from plmetrics.counts.blocks import Plan
from plmetrics.counts.routes import Input, each_grouping
from plmetrics.execution import costs
from plmetrics.execution.chunks import Chunks
from plmetrics.execution.lazy import Demand, on_demand
from plmetrics.execution.runner import Runner
from plmetrics.inputs.values import is_positive
from plmetrics.metrics import Metric
from plmetrics.sources.loading import Read, load
from plmetrics.tables.assembling import assembled
from plmetrics.tables.job import Job
from plmetrics.tables.models import for_each_series, in_class_order
from plmetrics.tables.pushdown import Select, narrowed_job

Table = pl.DataFrame | pl.LazyFrame
Schema = Mapping[str, pl.DataType]
Frames = Iterator[pl.DataFrame]
VALUES = pl.exclude(r"^key\d+$", "model")


@dataclass(frozen=True)
class Rows:
    """The checked rows of a job."""

    job: Job
    input: Input
    group_bytes: int
    least_room: int  # The bytes that a block's results may take, however few its rows.

    @property
    def chunks(self) -> Chunks:
        """The rows, as they are best read by a verb that reads them itself."""
        return self.input.stored() if self.input.stored else self.input.rows

    def replaced(self, chunks: Chunks) -> "Rows":
        """Other rows in the place of these."""
        return replace(self, input=Input(chunks, VALUES, self.input.weighting))

    def segments(self, keys: list[str], plan: Plan, slice_name: str | None = None) -> Frames:
        """Run a plan on the segments of some keys, and yield its results with those keys."""
        (frames,) = self._each_grouping([keys], plan, slice_name)
        return frames

    def slice(self, name: str | None, plan: Plan) -> Frames:
        """Run a plan on the segments of one slice."""
        return self._each_of([name], plan)

    def each_slice(self, plan: Plan) -> Frames:
        """Run a plan on every slice."""
        if len(self.job.rules.threshold_tables) <= 1:
            yield from self._each_of(list(self.job.slices), plan)
            return
        for name in self.job.slices:  # Each slice selects its own rows.
            yield from self.slice(name, plan)

    def _each_of(self, names: Sequence[str | None], plan: Plan) -> Frames:
        groupings = [self.job.keys_of(name) for name in names]
        if plan.all_models:
            groupings = [[key for key in keys if key != "model"] for keys in groupings]
        results = self._each_grouping(groupings, plan, names[0])
        for name, frames in zip(names, results, strict=True):
            for frame in frames:
                yield frame if name is None else frame.with_columns(slice=pl.lit(name))

    def _each_grouping(
        self, groupings: Sequence[list[str]], plan: Plan, slice_name: str | None
    ) -> Iterator[Frames]:
        runner = self.input.rows.runner
        room = max(runner.rows * runner.row_bytes, self.least_room)
        fitting = room // (self.group_bytes * plan.result_rows) + 1
        plan = for_each_series(self.job, plan, slice_name)
        plan = replace(plan, max_groups=min(plan.max_groups, fitting))
        for keys, frames in zip(groupings, each_grouping(self.input, groupings, plan), strict=True):
            yield in_class_order(self.job, keys, frames)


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
    schema, result = job.result_schemas(columns)

    def frames(demand: Demand) -> Frames:
        needed = plan if narrowed is None or demand.columns is None else narrowed(demand.columns)
        kept: tuple[Job, Select] | None = job, job.layout.select
        if demand.condition is not None and not plan.all_models:
            kept = narrowed_job(job, demand.condition, result)
        if kept is not None:
            produce = partial(Rows.each_slice, plan=needed)
            made = _run(*kept, produce, needed.row_bytes, len(columns), needed.measures)
            yield from assembled(made, schema, result)

    return _delivered(job, frames, result)


def table_of(
    job: Job, columns: Schema, produce: Produce, *, row_bytes: int = 0, rereads: bool = False
) -> Table:
    """Deliver what `produce` makes of all rows: now for a frame, and otherwise when collected.

    `columns` follow the keys and `model`. `row_bytes` is the working memory of a row beyond that
    of ranking it. With `rereads`, files are copied to scratch once.
    """
    schema, result = job.result_schemas(columns)

    def frames(_: Demand) -> Frames:
        made = _run(job, job.layout.select, produce, row_bytes, len(columns), rereads=rereads)
        return assembled(made, schema, result)

    return _delivered(job, frames, result)


def _delivered(job: Job, frames: Callable[[Demand], Frames], schema: pl.Schema) -> Table:
    if job.source.frame is None:
        return on_demand(frames, schema)
    return pl.concat(list(frames(Demand())) or [pl.DataFrame(schema=schema)])


def _run(
    job: Job,
    select: Select,
    produce: Produce,
    row_bytes: int,
    result_width: int,
    measures: Sequence[Metric] = (),
    *,
    rereads: bool = False,
) -> Frames:
    layout, rules = job.layout, job.rules
    row_bytes += costs.row_bytes(layout.dtypes.values(), len(rules.weighting.columns))
    row_bytes += job.wide_row_bytes
    with job.source.unchanged(), job.resources.runners(row_bytes, job.source.height()) as runners:
        # A fitted metric would read the files again for each step of its iteration.
        in_passes = job.is_binary and bool(measures) and not any(m.is_fitted for m in measures)
        read = load(job.source, select, layout.exprs, *runners, prefers_chunks=in_passes)
        checked = _checked(job, read, runners[0], rereads=rereads or len(job.slices) > 1)
        group_bytes = costs.group_bytes((result_width + len(job.keys)) * job.series)
        least_room = costs.UNLIMITED_RESULT if job.resources.memory_limit is None else 0
        yield from produce(Rows(job, checked, group_bytes, least_room))


def _checked(job: Job, read: Read, whole: Runner | None, *, rereads: bool) -> Input:
    """The checked rows and, if they are in many chunks, the other ways to read them."""
    rules, clean = job.rules, job.cleaner(read)
    rows = read(None).map(clean)
    checked = Input(rows, VALUES, rules.weighting)
    if rows.single:
        return checked
    checked = replace(checked, key_rows=lambda keys: read(lambda raw: raw.select(keys)))
    if job.is_binary and rules.label is not None and not rules.late_labels:
        positive = is_positive(rules, pl.col("label"), job.layout.dtypes["label"])
        checked = replace(checked, positives=read(lambda raw: raw.filter(positive)).map(clean))
    if rows.runner.scratch is None:  # They would fit in one chunk.
        return replace(checked, stored=cache(lambda: Chunks.of(rows.collect(), whole)))
    return replace(checked, stored=cache(rows.stored)) if rereads else checked
