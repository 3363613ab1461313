"""Files as queries: those that are laid out alike are read by a single scan."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import polars as pl

_PATH = "plmetrics:path"


@dataclass(frozen=True, eq=False)
class Kind:
    """What files have in common. A `sized` file knows its row count, and can be read in ranges."""

    # Takes a list of paths, and the keywords of a Polars scan.
    open: Callable[..., pl.LazyFrame]
    sized: bool = False
    # The dtypes of the needed columns that come from the path.
    keys: Mapping[str, pl.DataType] = field(default_factory=dict)
    # What brings the rows to the source's schema.
    columns: Sequence[pl.Expr] | None = None
    parquet: bool = False


@dataclass(frozen=True)
class Scan:
    """One file or LazyFrame, or the `window` of it at an offset and length."""

    path: str
    kind: Kind
    keys: Mapping[str, Any] = field(default_factory=dict)
    window: tuple[int, int] | None = None


def rows_of(scans: Iterable[Scan]) -> pl.LazyFrame:
    """The rows of some scans, in order."""
    runs = groupby(scans, lambda scan: (scan.kind, scan.window and (scan.path, scan.window)))
    queries = [_query(list(run)) for _, run in runs]
    return queries[0] if len(queries) == 1 else pl.concat(queries)


def count_rows(scans: Iterable[Scan]) -> int:
    """The number of rows in some sized files."""
    total = 0
    for kind, run in groupby(scans, lambda scan: scan.kind):
        paths = [scan.path for scan in run]
        try:
            total += kind.open(paths).select(pl.len()).collect().item()
        except pl.exceptions.PolarsError:
            # Polars refuses to count beyond 32 bits.
            total += sum(kind.open([path]).select(pl.len()).collect().item() for path in paths)
    return total


def _query(scans: Sequence[Scan]) -> pl.LazyFrame:
    kind, window, paths = scans[0].kind, scans[0].window, [scan.path for scan in scans]
    rows = kind.open(paths, **({"include_file_paths": _PATH} if kind.keys else {}))
    if window is not None:
        rows = rows.slice(*window)
    if kind.keys:
        files = {scan.path: scan.keys for scan in scans}
        file = pl.col(_PATH).cast(pl.Enum(list(files))).to_physical()
        # Unlike `gather`, a look-up in a list lets filters through to the scan.
        rows = rows.with_columns(
            pl.lit([own[name] for own in files.values()], pl.List(dtype)).list.get(file).alias(name)
            for name, dtype in kind.keys.items()
        )
    return rows if kind.columns is None else rows.select(kind.columns)
