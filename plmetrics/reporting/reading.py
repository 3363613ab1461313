"""Reading a report's input once, for all the verbs that it calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from plmetrics.execution import costs
from plmetrics.execution.memory import parse_limit
from plmetrics.execution.resources import Resources
from plmetrics.reporting.request import Request
from plmetrics.sources.loading import load
from plmetrics.sources.scans import streamed
from plmetrics.sources.source import open_source
from plmetrics.tables.layout import as_slices
from plmetrics.tables.roles import Roles

# Rows are kept in memory if a verb has room to rank them so many times over.
_HEADROOM = 2


@contextmanager
def read_once(request: Request) -> Iterator[Request]:
    """Give a request that holds the needed columns: in memory if they fit, or else in scratch."""
    if request.executor is not None:
        yield request  # Workers read their files themselves.
        return
    resources = Resources(parse_limit(request.memory_limit), scratch=request.scratch)
    wanted = _roles(request).wanted(request.pos_label, inner_is_time=True)
    source = open_source(request.data, wanted, request.storage_options, resources)
    row_bytes = _HEADROOM * costs.row_bytes(source.schema.dtypes(), weights=0)
    with source.unchanged(), resources.runners(row_bytes, source.height()) as runners:
        chunks = load(source, lambda rows: rows, (), *runners)(None)
        if chunks.single:
            yield replace(request, held=chunks.collect())
        elif source.join is None and all(scan.kind.footer for scan in source.scans):
            yield request  # A frame, or files such as Parquet, which are as quick as scratch.
        else:
            rows = streamed(lambda: (read() for read in chunks.loaders), source.schema)
            yield replace(request, held=rows)


def _roles(request: Request) -> Roles:
    """The columns of all verbs together."""
    extra = {"across": request.across, "id": request.id, "inner": request.time}
    conditions = [
        given for given in (request.baseline, request.reference) if isinstance(given, pl.Expr)
    ]
    roles = Roles.of(request, {**extra, "features": request.features, "conditions": conditions})
    if request.sensitive is None:
        return roles
    return replace(roles, slices=[*roles.slices, *as_slices("sensitive", request.sensitive)])
