"""Bringing files, and the hive keys in their paths, to one schema."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

import polars as pl

from plmetrics.errors import InputError
from plmetrics.inputs.values import column
from plmetrics.sources.formats import Describer, Stored
from plmetrics.sources.hive import HiveTexts, typed_keys
from plmetrics.sources.lakes import LakeTable
from plmetrics.sources.listing import list_files
from plmetrics.sources.paths import hive_values, spelt_keys
from plmetrics.sources.scans import Kind, Open, Scan
from plmetrics.sources.storage import File, Storage, map_files, without_secrets
from plmetrics.sources.text.blocks import BLOCK_BYTES, empty_rows, line_blocks
from plmetrics.sources.text.header import Dialect
from plmetrics.sources.wanted import Schema, Wanted
from plmetrics.sources.widening import common_dtype, needs_check, widened


class _Member(NamedTuple):
    """A file, its hive keys but for those that it has as columns, and its rows if counted."""

    file: File
    hive: HiveTexts
    height: int | None


@dataclass
class _Group:
    """Files with the same columns and the same hive keys."""

    form: Stored | Dialect
    members: list[_Member]
    # The dtypes that the columns are read in, and the expressions for those that are parsed.
    schema: dict[str, pl.DataType] = field(default_factory=dict)
    parsed: dict[str, pl.Expr] = field(default_factory=dict)
    open: Open | None = None

    @property
    def files(self) -> list[File]:
        return [member.file for member in self.members]


def open_files(
    given: Sequence[str], wanted: Wanted, storage: Storage, room: Callable[[], int]
) -> tuple[pl.Schema, list[Scan]]:
    """The schema of the needed columns, and a scan of each file that gives it."""
    found = list_files(given, wanted, storage)
    groups = _grouped(list(dict.fromkeys(found)), wanted, storage)
    if len(groups) > 1:
        # An empty file's schema is often a guess by its writer, and says nothing of the data.
        filled = [_from_first_rows(group, storage) for group in groups]
        groups = [group for group in filled if group.members] or groups[:1]
    _type_csv([group for group in groups if isinstance(group.form, Dialect)], wanted, storage, room)
    _type_stored([group for group in groups if isinstance(group.form, Stored)], wanted, storage)

    stored = [(name, dtype) for group in groups for name, dtype in group.schema.items()]
    text_columns = {name for name, dtype in stored if dtype.to_python() is str}
    keys = typed_keys((m.hive for group in groups for m in group.members), text_columns)
    for group in groups:
        group.schema |= {key: keys[key].dtype for key in group.members[0].hive}
    # A folder such as `run=3` that the user had to spell out is a column only if it is named.
    unasked = {*keys} & spelt_keys(given) - {*wanted.names} if wanted.selectors else set()
    unasked -= {name for name, _ in stored}
    examples = {without_secrets(group.files[0].path): group.schema for group in groups}
    schema = _common_schema(examples, wanted, unasked)

    scans = {}
    for group in groups:
        kind = _kind(group, schema, storage)
        for file, hive, height in group.members:
            values = {key: keys[key].values[hive[key]] for key in kind.keys}
            scans[file.path] = Scan(file, kind, values, height)
    return schema, [scans[file.path] for file in found if file.path in scans]


def column_names(given: Sequence[str], wanted: Wanted, storage: Storage) -> set[str]:
    """The columns and hive keys of the first and the last file, since one may be empty."""
    found = list_files(given, wanted, storage)
    groups = _grouped(list({found[0], found[-1]}), wanted, storage)
    return {name for group in groups for name in (*group.form.names, *group.members[0].hive)}


def _grouped(found: Sequence[File | LakeTable], wanted: Wanted, storage: Storage) -> list[_Group]:
    describer = Describer(wanted, storage, len(found))
    groups: dict[object, _Group] = {}
    for source, (form, height) in zip(found, map_files(describer.describe, found), strict=True):
        file = source if isinstance(source, File) else File(source.path)
        hive = {key: text for key, text in hive_values(file.path).items() if key not in form.names}
        if (group := groups.get((form, *hive))) is None:
            group = groups[form, *hive] = _Group(form, [])
        group.members.append(_Member(file, hive, height))
    return list(groups.values())


def _from_first_rows(group: _Group, storage: Storage) -> _Group:
    """The group without the empty files that it starts with."""
    form = group.form

    def is_empty(member: _Member) -> bool:
        with storage.reading(member.file.path):
            if isinstance(form, Dialect):
                blocks = line_blocks(member.file, storage, BLOCK_BYTES, len(form.preamble))
                empty = empty_rows(form.separator)
                return all(empty.sub(b"", b"\n" + block).isspace() or not block for block in blocks)
            rows = form.opener([], storage)([member.file], False)
            rows = rows if form.has_footer else rows.head(1)
            return not form.names or not rows.select(pl.len()).collect().item()

    return _Group(form, list(dropwhile(is_empty, group.members)))


def _type_csv(
    groups: Sequence[_Group], wanted: Wanted, storage: Storage, room: Callable[[], int]
) -> None:
    """Set the schema of CSV files, and the way to open them."""
    dialects = [(group.form, group.files) for group in groups if isinstance(group.form, Dialect)]
    if not dialects:
        return
    from plmetrics.sources.text.reader import open_csv  # PyArrow is slow to import.

    for group, files in zip(groups, open_csv(dialects, wanted, storage, room), strict=True):
        group.schema = dict.fromkeys(group.form.names, pl.String()) | files.schema
        group.open = files.open


def _type_stored(groups: Sequence[_Group], wanted: Wanted, storage: Storage) -> None:
    """Set the schema of other files. JSON and Excel can hold dates and numbers as text."""
    texts: dict[str, list[tuple[_Group, pl.LazyFrame]]] = defaultdict(list)
    for group in groups:
        assert isinstance(group.form, Stored)
        group.schema = dict(group.form.schema)
        for name in wanted.names if group.form.format in ("JSON", "Excel") else ():
            if group.schema.get(name) == pl.String:
                rows = group.form.opener([name], storage)(group.files, False)
                texts[name].append((group, rows.select(column(name))))
    for name, holders in texts.items():
        from plmetrics.sources.text.columns import TextColumn  # Most jobs start without it.

        numerals = name in wanted.numbers or name in wanted.labels
        text_column = TextColumn(name, wanted, numerals=numerals, decimal_comma=False)
        with storage.reading(holders[0][0].files[0].path):
            for batch in pl.concat(rows for _, rows in holders).collect_batches():
                text_column.observe(batch.to_series().unique(maintain_order=True))
                if text_column.early_reading() is not None:
                    break
            reading = text_column.reading()
        for group, _ in holders:
            group.schema[name] = reading.dtype
            read = partial(text_column.read, reading)
            group.parsed[name] = column(name).map_batches(read, reading.dtype, is_elementwise=True)


def _kind(group: _Group, schema: Schema, storage: Storage) -> Kind:
    form = group.form
    keys = {key: group.schema[key] for key in group.members[0].hive if key in schema}
    columns = [
        widened(group.parsed.get(name, column(name)), group.schema[name], dtype)
        for name, dtype in schema.items()
    ]
    if isinstance(form, Dialect):
        assert group.open is not None
        return Kind(group.open, keys=keys, columns=columns, callbacks=True)
    checks = any(needs_check(group.schema[name], dtype) for name, dtype in schema.items())
    return Kind(
        form.opener([name for name in schema if name not in keys], storage),
        footer=form.format if form.has_footer else None,
        keys=keys,
        columns=columns,
        callbacks=checks or not (form.has_footer or form.format is None),
    )


def _common_schema(schemas: Mapping[str, Schema], wanted: Wanted, unasked: set[str]) -> pl.Schema:
    """The dtypes that hold the needed columns of some files."""
    # For each column, its dtypes and a file that has each.
    found: dict[str, dict[pl.DataType, str]] = defaultdict(dict)
    for path, schema in schemas.items():
        for name, dtype in schema.items():
            if name not in unasked:
                found[name].setdefault(dtype, path)
    wanted.check(found)
    merged = {name: next(iter(dtypes)) for name, dtypes in found.items()}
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
