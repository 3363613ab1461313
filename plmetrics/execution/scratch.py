"""Private folders for the frames that do not fit in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Literal

from plmetrics.errors import ScratchError
from plmetrics.execution import temporary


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


class Folder:
    """A folder that only this user can open. It is removed with the last reference to it."""

    def __init__(self, parent: Path) -> None:
        with temporary.LOCK, _explained(parent):
            self.path = Path(tempfile.mkdtemp(prefix="plmetrics-", dir=parent)).resolve()
            self.remove = temporary.owned(self.path, self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker uses the folder and does not own it."""
        return {"path": self.path}

    @contextmanager
    def open(self, name: str, mode: Literal["rb", "xb"]) -> Iterator[BinaryIO]:
        """Open one of the folder's files."""
        with _explained(self.path), (self.path / name).open(mode) as file:
            yield file


class Scratch(ExitStack):
    """The scratch space of one job. Nothing is made until it is needed, and all goes at the end."""

    def __init__(self, parent: Path | str | None) -> None:
        super().__init__()
        self._parent = parent
        self._root: Folder | None = None

    def folder(self) -> Folder:
        """A new folder for one stage's files."""
        with temporary.LOCK:
            if self._root is None:
                parent = Path(self._parent or tempfile.gettempdir())
                with _explained(parent):
                    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._root = Folder(parent)
                self.callback(temporary.sweep_after_death(self._root.path))
                self.callback(self._root.remove)
            return Folder(self._root.path)
