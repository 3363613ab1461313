"""Running a job's tasks: on this thread, on several, or on a Dask cluster."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from plmetrics.execution import cluster
from plmetrics.execution.costs import MOST_ROWS
from plmetrics.execution.scratch import Folder, Scratch
from plmetrics.execution.threads import map_tasks

if TYPE_CHECKING:
    from distributed import Client

Item = TypeVar("Item")
Common = TypeVar("Common")
Result = TypeVar("Result")

# The tasks that this process has `known` of and `done`, for a display of progress.
TASKS: Counter[str] = Counter()


@dataclass(frozen=True)
class Runner:
    """Runs tasks of at most `rows` rows, `threads` at a time, here or on a Dask `client`.

    With no `scratch`, what tasks pass on to later ones stays in memory.
    """

    rows: int = MOST_ROWS
    threads: int = 1
    scratch: Scratch | None = None
    client: "Client | None" = None
    row_bytes: int = 200  # What a task holds for each row.
    room: int = 0  # The bytes that one task may hold, which `rows` need not use up.

    def folder(self) -> Folder | None:
        """A new folder for one stage's files."""
        return None if self.scratch is None else self.scratch.folder()

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield `work(item)` in order, never running far ahead of the consumer."""
        return self.map_with(None, partial(_without_common, work), items)

    def map_with(
        self, common: Common, work: Callable[[Common, Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Like `map`, with a large value that goes to each worker once, and not with each task."""
        items = list(items)
        TASKS["known"] += len(items)
        if self.client is None:
            results = map_tasks(partial(work, common), items, self.threads)
        else:
            results = cluster.map_tasks(self.client, common, work, items, self.threads)
        for result in results:
            TASKS["done"] += 1
            yield result


def _without_common(work: Callable[[Item], Result], _: None, item: Item) -> Result:
    return work(item)
