"""One run of a command: calling the verb, and delivering its table."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import reduce
from operator import and_
from pathlib import Path
from typing import Any

import polars as pl

from plmetrics.cli import display, parsing
from plmetrics.cli.gates import Gate, gates_for
from plmetrics.cli.options import Shared
from plmetrics.cli.process import GATE_FAILED, PIPE_CLOSED
from plmetrics.cli.progress import progress
from plmetrics.errors import InputError

Table = pl.DataFrame | pl.LazyFrame
# A table's title, and where it goes: a file, `-` for JSON, or else the terminal.
Output = tuple[str | None, Table, str | None]


class Run(ExitStack):
    """Holds the cluster connection and the progress line for as long as a command works."""

    def __init__(self, shared: Shared) -> None:
        super().__init__()
        self.shared = shared
        self._conditions = {text: parsing.sql("--require", text) for text in shared.require or ()}
        self._progress = self.enter_context(ExitStack())

    def check_outputs(self, *more: str | None) -> None:
        """Refuse tables' outputs that cannot be written, before any work is done."""
        from plmetrics.outputs.files import check_output
        from plmetrics.outputs.tables import format_for

        paths = [path for path in (self.shared.out, *more) if path is not None]
        if len({Path(path).resolve() for path in paths}) < len(paths):
            raise InputError("--out and --gaps-out are the same. Give each its own.")
        for path in filter("-".__ne__, paths):
            format_for(path)
            check_output(path, self.shared.paths)

    def call(self, verb: Callable[..., Any], keywords: Mapping[str, Any]) -> Any:
        """Call a verb with the shared options and more keywords."""
        from plmetrics.sources.source import Filtered

        shared = self.shared
        conditions = [parsing.sql("--filter", text) for text in shared.filter or ()]
        if "path" not in keywords:
            self.check_outputs()
        self._progress.enter_context(progress())
        return verb(
            Filtered(shared.paths, reduce(and_, conditions)) if conditions else shared.paths,
            label=shared.label,
            scores=shared.score,
            by=shared.by,
            pos_label=shared.pos_label,
            missing=shared.missing,
            weight=shared.weight,
            weight_kind=shared.weight_kind,
            memory_limit=shared.memory_limit,
            executor=self.enter_context(_client(shared.scheduler)),
            scratch=shared.scratch,
            storage_options=parsing.pairs("--storage-option", shared.storage_option or ()) or None,
            **keywords,
        )

    def deliver(self, table: Table, *more: Output) -> None:
        """Write or print tables, and then judge them by the gates."""
        outputs = [(None, table, self.shared.out), *more]
        gates = gates_for(self._conditions, [own.collect_schema() for _, own, _ in outputs])
        try:
            for (title, own, path), watching in zip(outputs, gates, strict=True):
                self._output(title, own, path, watching)
            sys.stdout.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(PIPE_CLOSED)
        self._finish([gate for watching in gates for gate in watching])

    def judge(self, table: pl.DataFrame) -> None:
        """Judge by the gates a table that is not shown."""
        (gates,) = gates_for(self._conditions, [table.schema])
        for gate in gates:
            gate.watch(table)
        self._finish(gates)

    def _output(self, title: str | None, table: Table, path: str | None, gates: list[Gate]) -> None:
        from plmetrics.outputs.tables import write, write_json

        schema = table.collect_schema()
        batches = _watched(table, gates)
        if path is not None and path != "-":
            write(batches, schema, path)
        elif path is not None:
            if sys.stdout.isatty():
                self._progress.close()
            write_json(batches, schema, sys.stdout.buffer)
        elif self.shared.out is not None:
            deque(batches, 0)
        else:
            head = display.Head(schema)
            for batch in batches:
                head.add(batch)
            self._progress.close()
            display.show(head, title, sys.stdout, "Write them all with --out.")

    def _finish(self, gates: list[Gate]) -> None:
        self._progress.close()
        failed = [gate for gate in gates if gate.failed]
        for gate in failed:
            display.show(gate.failing, gate.complaint, sys.stderr)
        if failed:
            sys.exit(GATE_FAILED)


def _watched(table: Table, gates: list[Gate]) -> Iterator[pl.DataFrame]:
    """The table in batches, each seen by the gates."""
    if not all(gate.by_row for gate in gates):
        table = table.lazy().collect()
    for batch in [table] if isinstance(table, pl.DataFrame) else table.collect_batches():
        for gate in gates:
            gate.watch(batch)
        yield batch


@contextmanager
def _client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask. Run: pip install 'plmetrics[dask]'") from None
    try:
        client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f"--scheduler is {address!r}: {error}. Use tcp://HOST:PORT.") from None
    with client:
        yield client
