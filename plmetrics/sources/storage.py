"""Options for an object store, and read errors that name the file but no credential."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar
from urllib.parse import quote

import polars as pl

from plmetrics.errors import InputError, ScratchError

T = TypeVar("T")
R = TypeVar("R")

READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_REQUESTS_AT_ONCE = 16
_URL_SECRETS = re.compile(
    r"(?:(?<=://)[^/\s@]*:|(?<=http://)|(?<=https://))[^/\s@]*@|\?[^\s'\"/]*=[^\s'\"]*"
)
_PUBLIC_OPTIONS = re.compile(r"region|endpoint|allow|retr|timeout|style|skip", re.IGNORECASE)


def reason_of(error: BaseException) -> str:
    """What an error says, without the query plan or advice that follows."""
    # After its message, a store's XML reply can repeat the request, with its key and token.
    return re.split(r"\n\n|(?<=</Message>)", str(error))[0].rstrip(". ")


def without_secrets(text: str) -> str:
    """Remove passwords and signed queries from the URLs in some text."""
    return _URL_SECRETS.sub("", text) if "://" in text else text


def each(look: Callable[[T], R], files: Iterable[T], place: str) -> list[R]:
    """Look at each file, and at many at once if the `place` where they are is remote."""
    if "://" not in place:
        return list(map(look, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(pool.map(look, files))


@dataclass(frozen=True)
class Storage:
    """Options for an object store, which are kept out of every message."""

    options: Mapping[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.options, Mapping | None):
            kind = type(self.options).__name__
            raise InputError(f"`storage_options` is a {kind}. Use a dict, as in Polars.")

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords for a Polars reader."""
        return {"storage_options": dict(self.options)} if self.options else {}

    def fail(self, message: str) -> NoReturn:
        """Raise an error with no credential in it, nor a link to the error being handled."""
        for key, value in (self.options or {}).items():
            if isinstance(value, str) and len(value) > 3 and not _PUBLIC_OPTIONS.search(key):
                message = message.replace(value, "***").replace(quote(value, safe=""), "***")
        error = InputError(without_secrets(message))
        try:
            raise error
        finally:
            # `from None` would only hide it.
            error.__context__ = None

    @contextmanager
    def reading(self, path: str) -> Iterator[None]:
        """Turn a failure to read, or a bad value, into an error that names the file."""
        try:
            yield
        except ScratchError:
            raise
        except InputError as error:
            self.fail(f"In {path!r}: {reason_of(error)}.")
        except (*READ_ERRORS, ValueError) as error:
            self.fail(f"Cannot read {path!r}: {_trouble(path, reason_of(error))}")


def _trouble(path: str, reason: str) -> str:
    """What is wrong with a file, and how to mend it."""
    if re.search("utf-?8", reason, re.IGNORECASE):
        return f"{reason}. Save it as UTF-8."
    if re.search("more fields|CSV file contained column names", reason):
        return (
            "a row has more fields than the header. Name every column, and put quotes around the "
            "values that hold the separator."
        )
    if "://" in path:
        return f"{reason}. Check the URL, `storage_options` and that the file is whole."
    return f"{reason}. Repair or replace it, or leave it out."
