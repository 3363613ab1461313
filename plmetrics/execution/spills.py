"""Scratch files of rows, written once and read back in pieces.

Plain numbers are stored as their bytes, column after column, so that many pieces can be read
straight into one array. Other rows are stored as an Arrow stream for each piece.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from plmetrics.errors import ScratchError
from plmetrics.execution.arrays import Ints, as_bools, take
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
    with folder.open(name, "xb") as file:
        if all(own.dtype.base_type() in _PLAIN and not own.has_nulls() for own in rows):
            columns = []
            for own in rows:
                values = as_bools(own) if own.dtype == pl.Boolean else own.to_numpy()
                file.write((values if order is None else take(values, order)).data)
                columns.append((own.name, values.dtype.str))
            return Spill(name, rows.height, tuple(columns)), bounds
        rows = rows if order is None else rows.rechunk().gather(order)
        pieces = (rows.slice(a, b - a) for a, b in pairwise(bounds.tolist()))
        sizes = (
            file.write(own.write_ipc_stream(None).getbuffer())
            if own.height or not rows.height
            else 0
            for own in pieces
        )
        return Spill(name, rows.height, None), np.array([0, *accumulate(sizes)])


def read(folder: Folder, pieces: Sequence[Piece]) -> pl.DataFrame:
    """Read pieces with the same columns as one frame."""
    frames, plain = [], [piece for piece in pieces if piece[0].columns is not None]
    for spill, start, stop in pieces:
        if spill.columns is None:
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
            before = 0
            for name, _ in spill.columns or ():
                target = arrays[name][done : done + stop - start]
                file.seek(before + start * target.itemsize)
                if file.readinto(target.data) < target.nbytes:  # type: ignore[attr-defined]
                    raise ScratchError(f"A file in {str(folder.path)!r} was cut short. Run again.")
                before += spill.height * target.itemsize
        done += stop - start
    return pl.DataFrame([pl.Series(name, values) for name, values in arrays.items()])
