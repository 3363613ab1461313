"""One run of a command: calling the verb, and delivering its table."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from plmetrics.cli import sql
from plmetrics.cli.call import Call
from plmetrics.cli.gates import Gate, gates_for
from plmetrics.cli.messages import tell
from plmetrics.cli.process import GATE_FAILED, PIPE_CLOSED
from plmetrics.cli.progress import progress
from plmetrics.errors import InputError
from plmetrics.outputs.cells import Head, printable
from plmetrics.outputs.chance import ChanceTest
from plmetrics.outputs.terminal import as_text, print_to


@dataclass(frozen=True)
class Output:
    """A table, and where it goes: to a file, to `-` as JSON, or else to the terminal."""

    table: pl.DataFrame | pl.LazyFrame
    path: str | None
    title: str | None = None
    # What to say in its place if it is empty because nothing is wrong. It then passes any gate.
    all_clear: str | None = None
    # Columns whose values could not have been bad, and why. They pass no gate.
    moot: tuple[Sequence[str], str] = (), ""


class Run(ExitStack):
    """Holds the cluster connection and the progress line for as long as a command works."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self.call = call
        self._conditions = {text: sql.expression("--require", text) for text in call.require}
        self._progress = self.enter_context(ExitStack())
        self._client: Any = None
        if isinstance(call.keywords.get("threshold"), str | Path):
            self.enter_context(_errors_naming_the_threshold_file())

    def check_outputs(self, *more: str | None) -> None:
        """Refuse outputs for tables that cannot be written, before any work is done."""
        paths = [path for path in (self.call.out, *more) if path is not None]
        if len({Path(path).resolve() for path in paths}) < len(paths):
            raise InputError("--out and --gaps-out are the same. Give each a path.")
        for path in paths:
            if path != "-":
                from plmetrics.outputs.files import check_output
                from plmetrics.outputs.tables import format_for

                format_for(path)
                check_output(path, self.call.inputs)

    def result_of(self, verb: Callable[..., Any], keywords: Mapping[str, Any]) -> Any:
        """Call a verb on the data."""
        self._progress.close()
        self._progress.enter_context(progress())
        if self.call.scheduler is not None:
            self._client = self._client or self.enter_context(_client(self.call.scheduler))
            keywords = {**keywords, "executor": self._client}
        return verb(self.call.data, **keywords)

    def deliver(self, *outputs: Output) -> None:
        """Write or print tables, and then judge them by the gates."""
        gates = gates_for(self._conditions, [output.table.collect_schema() for output in outputs])
        chance, judged = ChanceTest(), []
        try:
            for output, watching in zip(outputs, gates, strict=True):
                for gate in watching:
                    gate.object_to(*output.moot)
                self._send(output, _watched(output.table, watching, chance))
                if output.all_clear is None:
                    judged += watching
            sys.stdout.flush()
        except BrokenPipeError:
            # Python would complain again when it flushes standard output at the end.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(PIPE_CLOSED)
        self._progress.close()
        for notice in chance.notices():
            tell("Note", notice)
        failed = [gate for gate in judged if gate.complaint]
        for gate in failed:
            print_to(sys.stderr, f"\n{printable(str(gate.complaint))}")
            if gate.failing.count:
                print_to(sys.stderr, as_text(gate.failing))
        if failed:
            sys.exit(GATE_FAILED)

    def _send(self, output: Output, batches: Iterator[pl.DataFrame]) -> None:
        schema = output.table.collect_schema()
        if output.path is not None:
            from plmetrics.outputs.tables import write, write_json

            if output.path != "-":
                write(batches, schema, output.path)
                return
            if sys.stdout.isatty():
                self._progress.close()
            write_json(batches, schema, sys.stdout.buffer)
        elif self.call.out is not None:
            deque(batches, maxlen=0)  # Only the gates see it.
        else:
            head = Head(schema)
            for batch in batches:
                head.add(batch)
            self._progress.close()
            if output.title:
                print_to(sys.stdout, f"\n{output.title}")
            print_to(sys.stdout, output.all_clear or as_text(head, "Write them all with --out."))


def _watched(
    table: pl.DataFrame | pl.LazyFrame, gates: Sequence[Gate], chance: ChanceTest
) -> Iterator[pl.DataFrame]:
    """The table in batches, each seen by the gates and the test against chance."""
    if not all(gate.by_row for gate in gates):
        table = table.lazy().collect()
    for batch in [table] if isinstance(table, pl.DataFrame) else table.collect_batches():
        chance.watch(batch)
        for gate in gates:
            gate.watch(batch)
        yield batch


@contextmanager
def _errors_naming_the_threshold_file() -> Iterator[None]:
    """The keyword `threshold` has two options, and messages would name the other."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("`threshold`", "--threshold-file")) from None


@contextmanager
def _client(address: str) -> Iterator[Any]:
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
