"""What a verb reads: a frame, or files brought to one schema."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from plmetrics.errors import InputError, unknown
from plmetrics.inputs import text
from plmetrics.inputs.paths import Storage, format_of, hive_values, list_files
from plmetrics.inputs.values import column
from plmetrics.inputs.widening import common_dtype, widened


@dataclass(frozen=True)
class Filtered:
    """Data and a condition on its rows, which keeps files apart where a LazyFrame would not."""

    data: Any
    condition: pl.Expr


@dataclass(frozen=True)
class Scan:
    """One file or LazyFrame. A `sized` one knows its row count and can be read by row range."""

    name: str
    open: Callable[[], pl.LazyFrame]
    sized: bool = False
    # What brings the rows to the source's schema.
    columns: Sequence[pl.Expr] | None = None

    def rows(self, window: tuple[int, int] | None = None) -> pl.LazyFrame:
        """All rows, or those at an offset and length."""
        rows = self.open() if window is None else self.open().slice(*window)
        if self.columns is None:
            return rows
        return rows.with_columns(self.columns)


@dataclass(frozen=True)
class Source:
    """Rows that are in a `frame` already, or else in `scans`."""

    schema: pl.Schema
    frame: pl.DataFrame | None = None
    scans: Sequence[Scan] = ()
    storage: Storage = Storage()  # noqa: RUF009
    condition: pl.Expr | None = None


@dataclass(frozen=True)
class Wanted:
    """The expressions that will be run on a source, and what some of its columns are for."""

    exprs: Sequence[pl.Expr]
    keys: Collection[str] = ()
    numbers: Collection[str] = ()

    def names(self) -> tuple[list[str], list[pl.Expr]]:
        """The columns that are named, and the selectors that pick others."""
        leaves = [leaf for expr in self.exprs for leaf in _leaves(expr)]
        names = [plain_name(leaf) for leaf in leaves]
        selectors = [leaf for leaf, name in zip(leaves, names, strict=True) if name is None]
        return list(dict.fromkeys(name for name in names if name is not None)), selectors

    def among(self, schema: Mapping[str, pl.DataType]) -> list[str]:
        """The columns of a schema that are needed."""
        names, selectors = self.names()
        if absent := [name for name in names if name not in schema]:
            raise unknown("column", absent[0], schema)
        for selector in selectors:
            names += resolve(selector, schema)
        return list(dict.fromkeys(names))


def plain_name(expr: pl.Expr) -> str | None:
    """The name of the one column that an expression is, if it is no more than that."""
    name = expr.meta.output_name(raise_if_undetermined=False)
    return name if name is not None and expr.meta.eq(column(name)) else None


def resolve(expr: pl.Expr, schema: Mapping[str, pl.DataType]) -> pl.Schema:
    """The columns that an expression gives."""
    try:
        return pl.LazyFrame(schema=schema).select(expr).collect_schema()
    except pl.exceptions.PolarsError as error:
        reason = str(error).split("\n\n")[0]
        raise InputError(f"Cannot compute {expr}: {reason}. Correct the expression.") from None


def _leaves(expr: pl.Expr) -> list[pl.Expr]:
    if not expr.meta.has_multiple_outputs() and "cs." not in str(expr):
        return [column(name) for name in expr.meta.root_names()]
    if expr.meta.is_column_selection():
        return [expr]
    try:
        return [leaf for inner in expr.meta.pop() for leaf in _leaves(inner)]
    except pl.exceptions.PolarsError:
        return [pl.all()]


def as_paths(data: Any) -> list[str] | None:
    """The paths that data consists of, if it is a path or a list of them."""
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return None


def open_source(data: Any, wanted: Wanted, storage_options: Mapping[str, Any] | None) -> Source:
    """Open data of any accepted kind, and check that it has the wanted columns."""
    if isinstance(data, Filtered):
        wanted = replace(wanted, exprs=[*wanted.exprs, data.condition])
        source = open_source(data.data, wanted, storage_options)
        if resolve(data.condition, source.schema).dtypes() != [pl.Boolean]:
            raise InputError(f"The filter {data.condition} is not true or false. Use a condition.")
        return replace(source, condition=data.condition)
    storage = Storage(storage_options)
    if (paths := as_paths(data)) is not None:
        if not paths:
            raise InputError("The list of paths is empty. Give at least one file.")
        return _open_files(list_files(paths, storage), wanted, storage)
    if isinstance(data, pl.LazyFrame):
        with storage.reading("the LazyFrame"):
            source = Source(data.collect_schema(), scans=[Scan("the LazyFrame", data.lazy)])
    else:
        frame = _as_frame(data, wanted)
        source = Source(frame.schema, frame)
    wanted.among(source.schema)
    return source


def _as_frame(data: Any, wanted: Wanted) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if type(data).__module__.partition(".")[0] == "pandas" and hasattr(data, "columns"):
        names, selectors = wanted.names()
        data = data.rename(columns=str)
        return pl.from_pandas(data if selectors or {*names} - {*data.columns} else data[names])
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pl.Series):
        return pl.DataFrame(data)
    raise InputError(
        f"`data` is a {type(data).__name__}. Pass a Polars, Arrow or pandas table, a LazyFrame, or "
        "a path, glob, folder, URL or list of them."
    )


def _open_files(paths: list[str], wanted: Wanted, storage: Storage) -> Source:
    distinct = list(dict.fromkeys(paths))
    scans = _text_scans([p for p in distinct if format_of(p) == "csv"], wanted, storage)
    scans |= {p: _binary_scan(p, storage) for p in distinct if p not in scans}
    schemas = {}
    for path, scan in scans.items():
        with storage.reading(path):
            schemas[path] = scan.open().collect_schema()
    if len({tuple(schema.items()) for schema in schemas.values()}) > 1:
        # An empty file's schema is often a guess by its writer, and says nothing of the data.
        schemas = {p: own for p, own in schemas.items() if _has_rows(scans[p], storage)} or schemas

    hive = {path: hive_values(path) for path in schemas}
    hive_dtypes = {
        key: text.key_dtype(pl.Series([own.get(key) for own in hive.values()], dtype=pl.String))
        for key in dict.fromkeys(key for own in hive.values() for key in own)
    }
    dtypes = {p: {key: hive_dtypes[key] for key in hive[p]} | own for p, own in schemas.items()}
    merged = {name: dtype for own in dtypes.values() for name, dtype in own.items()}
    schema = pl.Schema()
    needed = set(wanted.among(merged))
    for name in filter(needed.__contains__, merged):
        if lacking := [path for path, own in dtypes.items() if name not in own]:
            raise InputError(
                f"{storage.redact(lacking[0])!r} has no column {name!r}, though other files do. "
                "Add the column, or leave the file out."
            )
        found = {own[name]: storage.redact(path) for path, own in dtypes.items()}
        schema[name] = common_dtype(name, found)

    def conform(path: str) -> Iterable[pl.Expr]:
        for name, dtype in schema.items():
            own = column(name)
            if name not in schemas[path]:
                own = text.parse(pl.lit(hive[path][name], pl.String), hive_dtypes[name])
            yield widened(own, dtypes[path][name], dtype, scans[path].name).alias(name)

    conformed = {path: replace(scans[path], columns=list(conform(path))) for path in schemas}
    return Source(schema, scans=[conformed[p] for p in paths if p in conformed], storage=storage)


def _has_rows(scan: Scan, storage: Storage) -> bool:
    with storage.reading(scan.name):
        rows = scan.open() if scan.sized else scan.open().head(1)
        return bool(rows.select(pl.len()).collect().item())


def _binary_scan(path: str, storage: Storage) -> Scan:
    reader: Callable[..., pl.LazyFrame] = (
        pl.scan_ipc if format_of(path) == "ipc" else pl.scan_parquet
    )
    scan = partial(reader, path, glob=False, hive_partitioning=False, **storage.keywords)
    return Scan(storage.redact(path), scan, sized=True)


def _text_scans(paths: list[str], wanted: Wanted, storage: Storage) -> dict[str, Scan]:
    """Scan CSV files, typing each needed column from its values in all of them."""
    names, selectors = wanted.names()
    files = []
    for path in paths:
        with storage.reading(path):
            files.append(text.sniff(path, names, storage))
    parsers: dict[str, pl.Expr] = {}
    for name in dict.fromkeys(n for file in files for n in file.names if selectors or n in names):
        having = [file for file in files if name in file.names]
        texts = pl.concat([file.scan(storage).select(column(name)) for file in having])
        commas = all(file.separator != "," for file in having)
        try:
            with storage.reading(having[0].path):
                parsers |= text.infer_columns(texts, wanted.keys, wanted.numbers, commas=commas)
        except InputError:
            for file in having:
                with storage.reading(file.path):
                    file.scan(storage).select(column(name).null_count()).collect()
            raise

    def scan(file: text.TextFile) -> pl.LazyFrame:
        return file.scan(storage).with_columns(parsers[n] for n in file.names if n in parsers)

    return {file.path: Scan(storage.redact(file.path), partial(scan, file)) for file in files}
