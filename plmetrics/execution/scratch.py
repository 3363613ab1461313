"""Private folders for the frames that do not fit in memory."""

import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from plmetrics.errors import ScratchError
from plmetrics.execution import leftovers
from plmetrics.execution.arrays import Ints


@contextmanager
def _explained(folder: Path | str) -> Iterator[None]:
    try:
        yield
    except ScratchError:
        raise
    except OSError as error:
        raise ScratchError(
            f"Cannot use the scratch folder {str(folder)!r}: {error.strerror or error}. Free some "
            "space or point `scratch` at another folder; on a cluster, one that all machines share."
        ) from None


@dataclass(frozen=True)
class Spill:
    """A file of frames, and the offset at which each starts and the last one ends."""

    name: str
    offsets: Ints


class Folder:
    """A folder that only this user can open. It is removed with the last reference to it."""

    def __init__(self, parent: Path | str | None) -> None:
        with _explained(parent or tempfile.gettempdir()):
            if parent is not None and not Path(parent).exists():
                Path(parent).mkdir(mode=0o700, parents=True)
            self.path = Path(tempfile.mkdtemp(prefix="plmetrics-", dir=parent)).resolve()
        self.remove = leftovers.owned(self.path, self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker uses the folder and does not own it."""
        return {"path": self.path}

    def write(self, frames: Iterable[pl.DataFrame | None]) -> Spill:
        """Write frames to a new file. `None` takes an offset and no space."""
        name, offsets = uuid.uuid4().hex, [0]
        with _explained(self.path), (self.path / name).open("xb", buffering=1 << 20) as file:
            for frame in frames:
                size = 0 if frame is None else file.write(frame.write_ipc_stream(None).getbuffer())
                offsets.append(offsets[-1] + size)
        return Spill(name, np.array(offsets))

    def read(self, name: str, start: int, stop: int) -> pl.DataFrame:
        """Read back the frame that lies between two offsets of a file."""
        with _explained(self.path), open(f"{self.path}/{name}", "rb") as file:  # noqa: PTH123
            file.seek(start)
            return pl.read_ipc_stream(file.read(stop - start))
