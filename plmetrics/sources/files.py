"""Bringing files, and the hive keys in their paths, to one schema."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile
from typing import Any

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import column
from plmetrics.sources import parsing
from plmetrics.sources.dtypes import choose_readings
from plmetrics.sources.paths import format_of, hive_values, list_files, spelt_keys
from plmetrics.sources.scans import Kind, Scan
from plmetrics.sources.storage import Storage, each, without_secrets
from plmetrics.sources.text import Dialect, sniff
from plmetrics.sources.wanted import Schema, Wanted
from plmetrics.sources.widening import common_dtype, widened


@dataclass(frozen=True)
class _Footer:
    """The columns of a Parquet or Arrow IPC file."""

    ipc: bool
    names: tuple[str, ...]
    dtypes: tuple[pl.DataType, ...]

    def scan(self, paths: Sequence[str], storage: Storage, **options: Any) -> pl.LazyFrame:
        options |= {"glob": False, "hive_partitioning": False, **storage.keywords}
        if self.ipc:
            return pl.scan_ipc(list(paths), **options)
        schema = dict(zip(self.names, self.dtypes, strict=True))
        return pl.scan_parquet(list(paths), schema=schema or None, **options)


@dataclass
class _Group:
    """Files with the same columns and the same hive keys."""

    form: _Footer | Dialect
    # Each file's hive keys, apart from those that it has as columns.
    files: dict[str, dict[str, str | None]]

    @property
    def example(self) -> str:
        return next(iter(self.files))


def open_files(
    given: Sequence[str], wanted: Wanted, storage: Storage
) -> tuple[pl.Schema, list[Scan]]:
    """The schema of the needed columns, and a scan of each file that gives it."""
    paths = list_files(given, storage)
    groups = _grouped(list(dict.fromkeys(paths)), wanted, storage)
    if len(groups) > 1:
        # An empty file's schema is often a guess by its writer, and says nothing of the data.
        filled = (_from_first_rows(group, storage) for group in groups)
        groups = [group for group in filled if group.files] or groups[:1]
    texts = [(own.form, list(own.files)) for own in groups if isinstance(own.form, Dialect)]
    readings = choose_readings(texts, wanted, storage) if texts else {}

    def stored(form: _Footer | Dialect) -> dict[str, pl.DataType]:
        if isinstance(form, _Footer):
            return dict(zip(form.names, form.dtypes, strict=True))
        return {name: readings.get(name, parsing.TEXT).dtype for name in form.names}

    schemas = [stored(group.form) for group in groups]
    keys = _typed_keys(groups, schemas)
    schemas = [
        own | {key: keys[key][0] for key in group.files[group.example]}
        for group, own in zip(groups, schemas, strict=True)
    ]
    # A folder such as `run=3` that the user had to spell out is a column only if it is named.
    unasked = {*keys} & spelt_keys(given) - {*wanted.names} if wanted.selectors else set()
    unasked -= {name for group in groups for name in group.form.names}
    examples = [without_secrets(group.example) for group in groups]
    schema = _common_schema(dict(zip(examples, schemas, strict=True)), wanted, unasked)

    scans = {}
    for group, own in zip(groups, schemas, strict=True):
        form, from_path = group.form, group.files[group.example].keys() & schema.keys()
        inputs = {name: column(name) for name in schema}
        if isinstance(form, Dialect):
            inputs |= {
                n: readings[n].checked(inputs[n])
                for n in schema.keys() & readings.keys() - from_path
            }
        kind = Kind(
            partial(form.scan, storage=storage),
            sized=isinstance(form, _Footer),
            parquet=isinstance(form, _Footer) and not form.ipc,
            keys={key: own[key] for key in from_path},
            columns=[widened(inputs[n], own[n], to) for n, to in schema.items()],
        )
        for path, hive in group.files.items():
            scans[path] = Scan(path, kind, {key: keys[key][1][hive[key]] for key in from_path})
    return schema, [scans[path] for path in paths if path in scans]


def _grouped(paths: Sequence[str], wanted: Wanted, storage: Storage) -> list[_Group]:
    def form_of(path: str) -> _Footer | Dialect:
        with storage.reading(path):
            if (kind := format_of(path)) == "csv":
                return sniff(path, wanted.names, hive_values(path), storage)
            schema = _Footer(kind == "ipc", (), ()).scan([path], storage).collect_schema()
            return _Footer(kind == "ipc", tuple(schema), tuple(schema.values()))

    groups: dict[object, _Group] = {}
    for path, form in zip(paths, each(form_of, paths, paths[0]), strict=True):
        hive = {key: value for key, value in hive_values(path).items() if key not in form.names}
        groups.setdefault((form, *hive), _Group(form, {})).files[path] = hive
    return list(groups.values())


def _from_first_rows(group: _Group, storage: Storage) -> _Group:
    """The group without the empty files that it starts with."""

    def is_empty(path: str) -> bool:
        with storage.reading(path):
            rows = group.form.scan([path], storage)
            rows = rows if isinstance(group.form, _Footer) else rows.head(1)
            return not rows.select(pl.len()).collect().item()

    return _Group(group.form, {own: group.files[own] for own in dropwhile(is_empty, group.files)})


def _typed_keys(
    groups: Sequence[_Group], schemas: Sequence[Schema]
) -> dict[str, tuple[pl.DataType, dict[str | None, Any]]]:
    """Each hive key's dtype, and the value for each of its texts."""
    texts = defaultdict(set)
    for group in groups:
        for hive in group.files.values():
            for key, text in hive.items():
                texts[key].add(text)
    keys = {}
    for key, own in texts.items():
        found = pl.Series(list(own), dtype=pl.String)
        # Where other files have the key as a column of text, it is text here too.
        worded = any(schema.get(key) in (pl.String, pl.Categorical, pl.Enum) for schema in schemas)
        typed = found if worded else parsing.hive_key(found)
        keys[key] = (typed.dtype, dict(zip(found, typed, strict=True)))
    return keys


def _common_schema(schemas: Mapping[str, Schema], wanted: Wanted, unasked: set[str]) -> pl.Schema:
    """The dtypes that hold the needed columns of some files."""
    found: dict[str, dict[pl.DataType, str]] = defaultdict(dict)
    for path, schema in schemas.items():
        for name, dtype in schema.items():
            if name not in unasked:
                found[name].setdefault(dtype, path)
    wanted.check(found)
    merged = {name: next(iter(own)) for name, own in found.items()}
    for name in merged if wanted.selectors else ():
        with suppress(InputError):
            merged[name] = common_dtype(name, found[name])
    needed = wanted.among(merged)
    for path, schema in schemas.items():
        if lacking := [name for name in needed if name not in schema]:
            raise InputError(
                f"{path!r} has no column {lacking[0]!r}, though other files do. Add the column, "
                "or leave the file out."
            )
    return pl.Schema({name: common_dtype(name, found[name]) for name in needed})
