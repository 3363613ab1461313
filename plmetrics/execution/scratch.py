"""Private folders for the frames that do not fit in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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

    def __init__(self, parent: Path | str | None) -> None:
        with _explained(parent or tempfile.gettempdir()):
            if parent is not None and not Path(parent).exists():
                Path(parent).mkdir(mode=0o700, parents=True)
            self.path = Path(tempfile.mkdtemp(prefix="plmetrics-", dir=parent)).resolve()
        self.remove = temporary.owned(self.path, self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker uses the folder and does not own it."""
        return {"path": self.path}

    @contextmanager
    def open(self, name: str, mode: Literal["rb", "xb"]) -> Iterator[BinaryIO]:
        """Open one of the folder's files."""
        with _explained(self.path), open(f"{self.path}/{name}", mode) as file:  # noqa: PTH123
            yield file
