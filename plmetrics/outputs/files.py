"""Replacing a file in one step, and never one that is an input."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from plmetrics.errors import InputError, ScratchError
from plmetrics.execution import temporary
from plmetrics.sources.listing import local_files
from plmetrics.sources.source import input_paths


def check_output(path: str | os.PathLike[str], data: Any) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is an input."""
    name, target = os.fspath(path), Path(path).expanduser()
    if "://" in name:
        raise InputError("The output must be a local file. Write it here, and then upload it.")
    if target.is_dir():
        raise InputError(f"The output {name!r} is a folder. Name a file.")
    nearest = next(folder for folder in target.absolute().parents if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"The output {name!r} is inside {str(nearest)!r}, a file. Use a folder.")
    if target.exists() and any(map(target.samefile, local_files(input_paths(data)))):
        raise InputError(f"The output {name!r} is one of the inputs. Write it somewhere else.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a hidden file to write, which takes the place of `path` only if all goes well."""
    target = Path(path).expanduser().resolve()
    draft = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    remove = temporary.owned(draft, replacing)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except ScratchError:
        raise
    except OSError as error:
        raise OSError(f"Cannot write {os.fspath(path)!r}: {error.strerror or error}.") from None
    finally:
        remove()
