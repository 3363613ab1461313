"""Listing and reading an object store through `obstore`, with the options that Polars takes."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

# The options of the HTTP client, which `obstore` takes apart from those of the store.
_CLIENT_OPTIONS = (
    *("allow_", "connect_timeout", "default_content_type", "http1_", "http2_", "pool_", "proxy_"),
    *("randomize_addresses", "read_timeout", "timeout", "user_agent"),
)
_POLARS_ONLY_OPTIONS = ("file_cache_ttl", "max_retries", "rate_", "retry_")
# The options that say where a store is. Any other is taken for a credential, as in Polars.
_ADDRESS_OPTIONS = ("account_name", "default_region", "endpoint", "region", "virtual_hosted")


class Buckets:
    """A connection to each bucket in use. Its methods take whole URLs, and raise `OSError`."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._stores: dict[str, Any] = {}

    def __reduce__(self) -> tuple[type["Buckets"], tuple[Mapping[str, Any]]]:
        """A worker makes its connections itself."""
        return Buckets, (self._options,)

    def objects(self, folder: str, *, recursive: bool) -> Iterator[tuple[str, int, object]]:
        """The URL, size and version of each object in a folder."""
        with self._located(folder.rstrip("/")) as (store, bucket, key):
            pages = store.list(key, chunk_size=1000) if recursive else None
            for page in pages or [store.list_with_delimiter(key)["objects"]]:
                for found in page:
                    yield f"{bucket}/{found['path']}", found["size"], _version(found)

    def size_and_version(self, url: str) -> tuple[int, object]:
        """What `objects` gives for a single object."""
        with self._located(url) as (store, _, key):
            found = store.head(key)
        return found["size"], _version(found)

    def read(self, url: str, start: int, stop: int) -> bytes:
        """A range of an object's bytes."""
        with self._located(url) as (store, _, key):
            return bytes(store.get_range(key, start=start, end=stop))

    def open(self, url: str, size: int) -> IO[bytes]:
        """An object as a file."""
        return io.BufferedReader(_Object(self, url, size))

    @contextmanager
    def _located(self, url: str) -> Iterator[tuple[Any, str, str]]:
        """The store of a URL, the URL of its bucket, and the key in that bucket."""
        from obstore.exceptions import BaseError

        scheme, _, rest = url.partition("://")
        name, _, key = rest.partition("/")
        bucket = f"{scheme}://{name}"
        try:
            if bucket not in self._stores:
                self._stores[bucket] = _connect(bucket, self._options)
            yield self._stores[bucket], bucket, key
        except BaseError as error:
            raise OSError(str(error)) from None


class _Object(io.RawIOBase):
    """An object that is read by a request for each range."""

    def __init__(self, buckets: Buckets, url: str, size: int) -> None:
        self._buckets, self._url, self._size, self._position = buckets, url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        start, stop = self._position, min(self._position + len(buffer), self._size)
        if start >= stop:
            return 0
        buffer[: stop - start] = self._buckets.read(self._url, start, stop)
        self._position = stop
        return stop - start


def _version(found: Mapping[str, Any]) -> object:
    # Some stores quote the tag in a listing, and some only in a reply about one object.
    return (found["e_tag"] or "").strip('"') or found["last_modified"].replace(microsecond=0)


def _connect(bucket: str, options: Mapping[str, Any]) -> Any:
    from obstore.store import from_url

    config: Any = {}
    client: Any = {"allow_http": True}  # As in Polars. It takes an `http://` endpoint to matter.
    for given, value in options.items():
        name = given.lower()
        for prefix in ("aws_", "azure_storage_", "azure_", "google_"):
            name = name.removeprefix(prefix)
        if name.startswith(_CLIENT_OPTIONS):
            client[name] = value
        elif not name.startswith(_POLARS_ONLY_OPTIONS):
            config[name] = value
    profile, provider = config.pop("profile", None), None
    if all(name.startswith(_ADDRESS_OPTIONS) for name in config):
        # Without the cloud's SDK, or with no login, `obstore` looks in the environment.
        with suppress(ImportError, ValueError):
            provider = _login(bucket, profile, config)
    if bucket.startswith("s3") and not _has_aws_address(config):
        from pyarrow.fs import resolve_s3_region

        config["region"] = resolve_s3_region(bucket.partition("://")[2])
    return from_url(bucket, config=config, client_options=client, credential_provider=provider)


def _login(bucket: str, profile: str | None, config: dict[str, Any]) -> Any:
    """The credentials that the cloud's SDK finds, as Polars uses them. Adds to `config`."""
    if bucket.startswith("s3"):
        from botocore.exceptions import BotoCoreError  # type: ignore[import-untyped]
        from botocore.session import Session  # type: ignore[import-untyped]
        from obstore.auth.boto3 import Boto3CredentialProvider

        session = Session(profile=profile)
        try:
            settings = session.get_scoped_config()
            if not _has_aws_address(config):
                config |= {
                    key: settings[key] for key in settings.keys() & {"endpoint_url", "region"}
                }
            return Boto3CredentialProvider(session)
        except BotoCoreError as error:
            raise OSError(str(error)) from None
    if bucket.startswith(("az", "abfs", "adl")) and not _in_environment("AZURE_STORAGE_"):
        from obstore.auth.azure import AzureCredentialProvider

        return AzureCredentialProvider()
    return None  # `obstore` finds Google's default credentials itself.


def _has_aws_address(config: Mapping[str, Any]) -> bool:
    given = any(name.startswith(("endpoint", "region", "default_region")) for name in config)
    return given or _in_environment("AWS_ENDPOINT", "AWS_REGION", "AWS_DEFAULT_REGION")


def _in_environment(*prefixes: str) -> bool:
    return any(name.startswith(prefixes) for name in os.environ)
