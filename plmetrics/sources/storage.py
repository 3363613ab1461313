"""Files on disk, in an object store or on the web, and errors that name them but no credential."""

import io
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol, TypeVar, cast
from urllib.parse import quote

import polars as pl

from plmetrics.errors import InputError, ScratchError
from plmetrics.execution.threads import map_tasks

if TYPE_CHECKING:
    from plmetrics.sources.buckets import Buckets

R = TypeVar("R")
L = TypeVar("L", bound="Located")

READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
REQUESTS_AT_ONCE = 16
_WEB_TIMEOUT_SECONDS = 60
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# The schemes that are opened without Polars: by `obstore`, by `urllib` or on disk.
_OPENED_SCHEMES = {
    "s3",
    "s3a",
    "gs",
    "az",
    "azure",
    "abfs",
    "abfss",
    "adl",
    "http",
    "https",
    "file",
}
# A user and password before the host, or a query, which may hold a signature.
_URL_SECRETS = re.compile(
    r"(?:(?<=://)[^/\s@]*:|(?<=http://)|(?<=https://))[^/\s@]*@|\?[^\s'\"/]*=[^\s'\"]*"
)
_PUBLIC_OPTIONS = re.compile(r"region|endpoint|allow|retr|timeout|style|skip", re.IGNORECASE)


class FileError(InputError):
    """An error that already names its file."""


class File(NamedTuple):
    """A file as it was at the call. Its `version` changes whenever its contents do."""

    path: str
    size: int = 0
    version: object = None


class Located(Protocol):
    """Anything that has a path."""

    @property
    def path(self) -> str: ...


def is_url(path: str) -> bool:
    """Whether a path is not on this machine."""
    return _URL.match(path) is not None


def is_web(path: str) -> bool:
    """Whether a path is on a web server."""
    return path[:8].lower().startswith(("http://", "https://"))


def is_polars_only(path: str) -> bool:
    """Whether only Polars can read a URL, as with `hf://`."""
    return is_url(path) and path.partition("://")[0].lower() not in _OPENED_SCHEMES


def is_single_url(path: str) -> bool:
    """Whether a URL names one file, since it can be neither listed nor read by ranges."""
    return is_web(path) or is_polars_only(path)


def reason_of(error: BaseException) -> str:
    """What an error says, without the query plan or advice that follows."""
    # After its message, a store's XML reply can repeat the request, with its key and token.
    return re.split(r"\n\n|(?<=</Message>)", str(error))[0].rstrip(". ")


def without_secrets(text: str) -> str:
    """Remove passwords and signed queries from the URLs in some text."""
    return _URL_SECRETS.sub("", text) if "://" in text else text


def map_files(work: Callable[[L], R], files: Sequence[L]) -> Iterator[R]:
    """Work on each file in order, and on many at once if each must wait for a server."""
    is_remote = bool(files) and is_url(files[0].path)
    return map_tasks(work, files, REQUESTS_AT_ONCE if is_remote else 1)


@dataclass(frozen=True)
class Storage:
    """Opens files with the options for an object store, which it keeps out of every message."""

    options: Mapping[str, Any] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.options, Mapping | None):
            kind = type(self.options).__name__
            raise InputError(f"`storage_options` is a {kind}. Use a dict, as in Polars.")

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords for a Polars reader."""
        return {"storage_options": dict(self.options)} if self.options else {}

    @cached_property
    def buckets(self) -> "Buckets":
        """The connections to object stores."""
        from plmetrics.sources.buckets import Buckets

        return Buckets(self.options or {})

    def open(self, file: File) -> IO[bytes]:
        """Open a file's bytes. Those of a web server can only be read in order."""
        if is_polars_only(file.path):
            # Polars gives no bytes, but it does give the lines of a text file, decompressed.
            lines = pl.scan_lines(file.path, glob=False, **self.keywords).collect().to_series()
            return io.BytesIO(lines.str.join("\n").item().encode() + b"\n")
        if is_web(file.path):
            return cast(IO[bytes], _download(file.path))
        if is_url(file.path):
            return self.buckets.open(file.path, file.size)
        return open(file.path, "rb")  # noqa: PTH123

    def look_up(self, path: str) -> File:
        """A file as it is now."""
        if is_polars_only(path):
            return File(path)
        if is_web(path):
            with _download(path) as reply:
                size = int(reply.headers.get("Content-Length", 0))
                return File(path, size, reply.headers["ETag"] or reply.headers["Last-Modified"])
        if is_url(path):
            return File(path, *self.buckets.size_and_version(path))
        status = os.stat(path)  # noqa: PTH116
        # A copy can keep the modification time, but not the time of the last status change.
        return File(path, status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))

    def check_unchanged(self, files: Iterable[File]) -> None:
        """Refuse a file that is no longer what it was at the call."""

        def check(file: File) -> None:
            with self.reading(file.path):
                changed = self.look_up(file.path) != file
            if changed:
                self.fail(
                    f"The file {file.path!r} changed after the job began. Run it again once the "
                    "file is complete."
                )

        deque(map_files(check, [file for file in files if file.version is not None]), maxlen=0)

    def fail(self, message: str) -> NoReturn:
        """Raise an error with no credential in it, nor a link to the error being handled."""
        for key, value in (self.options or {}).items():
            if isinstance(value, str) and len(value) > 3 and not _PUBLIC_OPTIONS.search(key):
                message = message.replace(value, "***").replace(quote(value, safe=""), "***")
        error = FileError(without_secrets(message))
        try:
            raise error
        finally:
            # `from None` would only hide it.
            error.__context__ = None

    @contextmanager
    def reading(self, path: str, remedy: str | None = None) -> Iterator[None]:
        """Turn a failure to read, or a bad value, into an error that names the file."""
        try:
            yield
        except (ScratchError, FileError):
            raise
        except InputError as error:
            self.fail(f"In {path!r}: {reason_of(error)}.")
        except (*READ_ERRORS, ValueError) as error:
            remedy = remedy or "Repair or replace it, or leave it out."
            if is_url(path):
                remedy = "Check the URL, `storage_options` and that the file is whole."
            self.fail(f"Cannot read {path!r}: {reason_of(error)}. {remedy}")


def _download(url: str) -> Any:
    """Start a download. A signed URL allows no other request, not even for its headers alone."""
    from urllib.request import urlopen

    return urlopen(quote(url, safe="%/:=&?~+!$,;'@()*[]"), timeout=_WEB_TIMEOUT_SECONDS)
