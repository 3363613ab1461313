"""Scratch files of rows, written once and read back in pieces.

Plain numbers are stored as their bytes, column after column, so that many pieces can be read
straight into one array. Other rows are stored as an Arrow stream for each piece.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import polars as pl

from plmetrics.errors import ScratchError
from plmetrics.execution.arrays import Array, Ints, as_bools, take
from plmetrics.execution.scratch import Folder

_PLAIN = {
    *(pl.Boolean, pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64),
    *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
}


@dataclass(frozen=True)
class Spill:
    """A file. If it is plain, it has the names and NumPy types of its `columns`."""

    name: str
    height: int
    columns: tuple[tuple[str, str], ...] | None


# A file, and where a piece starts and stops: in rows if the file is plain, and else in bytes.
Piece = tuple[Spill, int, int]


def write(
    folder: Folder, rows: pl.DataFrame, bounds: Ints, order: Ints | None = None
) -> tuple[Spill, Ints]:
    """Write the pieces of rows between `bounds`, in some `order`; give their bounds in the file."""
    name = uuid.uuid4().hex
    is_plain = all(column.dtype.base_type() in _PLAIN and not column.has_nulls() for column in rows)
    with folder.open(name, "xb") as file:
        if is_plain:
            columns = tuple((column.name, _write_plain(file, column, order)) for column in rows)
            return Spill(name, rows.height, columns), bounds
        if order is not None:
            rows = rows.rechunk().gather(order)
        offsets = [0]
        for start, stop in pairwise(bounds.tolist()):
            # An empty piece is written only for an empty frame, whose schema must come back.
            if stop > start or not rows.height:
                file.write(rows.slice(start, stop - start).write_ipc_stream(None).getbuffer())
            offsets.append(file.tell())
        return Spill(name, rows.height, None), np.array(offsets)


def _write_plain(file: BinaryIO, column: pl.Series, order: Ints | None) -> str:
    """Write a column's bytes, and give their NumPy type."""
    values: Array = as_bools(column) if column.dtype == pl.Boolean else column.to_numpy()
    file.write((values if order is None else take(values, order)).data)
    return values.dtype.str


def read(folder: Folder, pieces: Sequence[Piece]) -> pl.DataFrame:
    """Read pieces with the same columns as one frame."""
    frames, plain = [], []
    for spill, start, stop in pieces:
        if spill.columns is not None:
            plain.append((spill, start, stop))
            continue
        with folder.open(spill.name, "rb") as file:
            file.seek(start)
            frames.append(pl.read_ipc_stream(file.read(stop - start)))
    if plain:
        frames.append(_read_plain(folder, plain))
    return pl.concat(frames, rechunk=True)


def _read_plain(folder: Folder, pieces: Sequence[Piece]) -> pl.DataFrame:
    height, done = sum(stop - start for _, start, stop in pieces), 0
    arrays = {name: np.empty(height, dtype) for name, dtype in pieces[0][0].columns or ()}
    for spill, start, stop in pieces:
        with folder.open(spill.name, "rb") as file:
            column_offset = 0
            for name, _ in spill.columns or ():
                target = arrays[name][done : done + stop - start]
                file.seek(column_offset + start * target.itemsize)
                if file.readinto(target.data) < target.nbytes:  # type: ignore[attr-defined]
                    raise ScratchError(f"A file in {str(folder.path)!r} was cut short. Run again.")
                column_offset += spill.height * target.itemsize
        done += stop - start
    return pl.DataFrame([pl.Series(name, values) for name, values in arrays.items()])
