"""Object stores, against an S3 server on loopback that these tests start."""

import gzip
import os
import traceback
from datetime import timedelta

import boto3
import obstore
import polars as pl
import pytest
from moto.server import ThreadedMotoServer

import plmetrics as plm
from plmetrics.sources import buckets
from plmetrics.sources.source import Filtered
from plmetrics.sources.storage import Storage
from tests.sources.support import ROWS, command, evaluate, write
from tests.support import assert_same, small_parts

SECRETS = {
    "aws_access_key_id": "DUMMYKEYID",
    "aws_secret_access_key": "dummy/secret+key",
    "aws_session_token": "dummy-session-token",
}
A, B = ROWS[:4].drop("g"), ROWS[4:].drop("g")
FILES = {
    "one.parquet": ROWS,
    "one.arrow": ROWS,
    "one.csv": ROWS,
    "v1.0.parquet/g=a/0.parquet": A,
    "v1.0.parquet/g=b/0.parquet": B.cast({"s": pl.Float32}),
    "v1.0.parquet/_SUCCESS": "",
    "v1.0.parquet/g=a/.0.parquet.crc": "crc",
    "text/g=a/0.csv": A,
    "text/g=b/0.csv": B,
    "escaped/g=a%3Ab/0.parquet": A,
    "escaped/g=c d/0.parquet": B,
    "days/day=1/0.parquet": ROWS[:1],
    "days/day=2/0.parquet": ROWS[1:4],
    "days/day=2/_temporary/0.parquet": ROWS,
    "mix/0.parquet": ROWS[:4],
    "mix/deep/0.parquet": ROWS[4:],
    "t[1]/0.parquet": ROWS[:2],
    "t1/0.parquet": ROWS[2:],
    "hollow/a.parquet": ROWS,
    "hollow/b.parquet": "",
    "stream/_spark_metadata/0": "v1",
    "stream/k=1/0.parquet": ROWS,
    "one.jsonl": ROWS,
    "one.xlsx": ROWS,
    "broken/a.parquet": ROWS,
    "broken/b.parquet": "PAR1 and no more",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """FILES on disk."""
    return write(tmp_path_factory.mktemp("bucket"), FILES)


@pytest.fixture(scope="module")
def store(folder):
    """A client and the options for a bucket `data` of FILES."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.upper().startswith("AWS_")]:
            patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("NO_PROXY", "no_proxy"):
            patch.setenv(name, "127.0.0.1")
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **SECRETS)
        client.create_bucket(Bucket="data")
        for marker in ("days/", "days/day=1/", "days/day=3/"):
            client.put_object(Bucket="data", Key=marker)
        for name in FILES:
            client.put_object(Bucket="data", Key=name, Body=(folder / name).read_bytes())
        public = {"aws_endpoint_url": endpoint, "aws_region": "us-east-1", "aws_allow_http": "true"}
        yield client, SECRETS | public
        server.stop()


def assert_no_secret(error, *more):
    texts = traceback.format_exception(error)
    assert error.__cause__ is None
    assert error.__context__ is None
    assert not [secret for secret in (*SECRETS.values(), *more) if secret in "".join(texts)]


@pytest.mark.parametrize(
    "name",
    [
        "one.parquet",
        "one.arrow",
        "one.csv",
        "one.jsonl",
        "one.xlsx",
        "v1.0.parquet",
        "v1.0.parquet/",
        "v1*/*/*.parquet",
        "text",
    ],
)
def test_files_folders_and_globs(name, store):
    result = evaluate(f"s3://data/{name}", by="g", storage_options=store[1])
    assert_same(result, evaluate(ROWS, by="g"))


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [
        ("days/day=*", 4),
        ("days/day=[!1]/*.parquet", 3),
        ("days/**/?.parquet", 4),
        ("mix/*", 8),
        ("mix/*.parquet", 4),
        ("escaped/g=a%3Ab", 4),
        ("escaped/g=a%3Ab/0.parquet", 4),
        ("escaped/g=a%3Ab/*", 4),
        ("t[1]", 2),
    ],
)
def test_a_glob_means_the_same_on_disk(pattern, rows, store, folder):
    result = evaluate(f"s3://data/{pattern}", storage_options=store[1])
    assert result["n"].item() == rows
    assert_same(result, evaluate(folder / pattern))


def test_an_object_that_changes(store):
    client, options = store
    client.put_object(Bucket="data", Key="new.csv", Body=ROWS.write_csv())
    result = plm.evaluate("s3://data/new.csv", label="y", scores="s", storage_options=options)
    client.put_object(Bucket="data", Key="new.csv", Body=ROWS.reverse().write_csv())
    with pytest.raises(plm.InputError, match=r"s3://data/new.csv' changed") as caught:
        result.collect()
    assert_no_secret(caught.value)


def test_a_large_row_group_is_read_in_pieces(store, monkeypatch):
    monkeypatch.setattr("plmetrics.sources.paging._HARMLESS_BYTES", 0)
    monkeypatch.setattr("plmetrics.sources.loading._windows", None)
    with small_parts(2):
        assert_same(evaluate("s3://data/one.parquet", storage_options=store[1]), evaluate(ROWS))


def test_a_delta_table(store):
    for rows in (ROWS, ROWS[:4]):
        rows.write_delta("s3://data/delta", mode="overwrite", storage_options=store[1])
    assert_same(evaluate("s3://data/delta", storage_options=store[1]), evaluate(ROWS[:4]))
    with pytest.raises(plm.InputError, match="a Delta table, 's3://data/delta'"):
        evaluate("s3://data/delta/**/*.parquet", storage_options=store[1])


@pytest.mark.parametrize("place", ["environment", "profile"])
def test_credentials_and_endpoint_from_outside_the_options(place, store, tmp_path, monkeypatch):
    endpoint, options = store[1]["aws_endpoint_url"], {"max_retries": 1}
    settings = SECRETS | {"endpoint_url": endpoint, "region": "us-east-1"}
    if place == "environment":
        for name, value in settings.items():
            monkeypatch.setenv(f"aws_{name.removeprefix('aws_')}".upper(), value)
    else:
        lines = ["[profile work]", *(f"{name} = {value}" for name, value in settings.items())]
        monkeypatch.setenv(
            "AWS_CONFIG_FILE", str(write(tmp_path, {"config": "\n".join(lines)}) / "config")
        )
        options["aws_profile"] = "work"
    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", None)
    # Signing sends no request, and shows where one would go and as whom.
    url = obstore.sign(buckets._connect("s3://data", options), "GET", "one.csv", timedelta(hours=1))
    assert url.startswith(f"{endpoint}/data/one.csv?")
    assert SECRETS["aws_access_key_id"] in url


def test_escaped_keys_filters_and_parts(store):
    data = Filtered("s3://data/escaped", pl.col("s") > 0.2)
    with small_parts(3):
        result = evaluate(data, by="g", storage_options=store[1])
    assert result.select("g", "n").rows() == [("a:b", 3), ("c d", 4)]


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("s3://data/absent.parquet", "s3://data/absent.parquet"),
        ("s3://data/z*.parquet", r"s3://data/z\*.parquet"),
        ("s3://absent/scores/", "s3://absent/scores"),
        ("s3://data/hollow", "s3://data/hollow/b.parquet"),
        ("s3://data/stream/k=1", "Spark streaming table, 's3://data/stream'"),
        ("s3://data/broken", "s3://data/broken/b.parquet"),
    ],
)
def test_errors_name_the_object_and_no_credential(url, named, store):
    with pytest.raises(plm.InputError, match=named) as caught:
        evaluate(url, storage_options=store[1])
    assert_no_secret(caught.value)


def test_an_object_that_vanishes(store):
    client, options = store
    client.copy_object(Bucket="data", Key="gone.parquet", CopySource="data/one.parquet")
    result = plm.evaluate("s3://data/gone.parquet", label="y", scores="s", storage_options=options)
    assert not [secret for secret in SECRETS.values() if secret in result.explain()]
    client.delete_object(Bucket="data", Key="gone.parquet")
    with pytest.raises(plm.InputError, match=r"s3://data/gone.parquet") as caught:
        result.collect()
    assert_no_secret(caught.value)


def test_a_signed_url_is_read_and_its_signature_is_never_shown(store):
    def signed(key):
        return store[0].generate_presigned_url("get_object", {"Bucket": "data", "Key": key})

    for name in ("one.parquet", "one.csv"):
        assert_same(evaluate(signed(name)), evaluate(ROWS))
    with pytest.raises(plm.InputError, match=r"/data/absent.parquet") as caught:
        evaluate(signed("absent.parquet"))
    assert_no_secret(caught.value, "Signature")


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("one.parquet", "scan_parquet"),
        ("one.arrow", "scan_ipc"),
        ("one.csv", "scan_lines"),
        ("one.csv.gz", "scan_lines"),
        ("one.jsonl", "scan_lines"),
    ],
)
def test_a_scheme_that_only_polars_knows(name, reader, tmp_path, monkeypatch):
    url, options = f"hf://datasets/team/scores@main/{name}", {"token": "dummy-token"}
    write(tmp_path, {name: gzip.compress(ROWS.write_csv().encode()) if ".gz" in name else ROWS})
    scan_disk, expected = getattr(pl, reader), evaluate(ROWS, by="g")

    def scan(source, storage_options, **keywords):
        assert source in (url, [url])
        assert storage_options == options
        return scan_disk(tmp_path / name, **keywords)

    for any_reader in ("scan_parquet", "scan_ipc", "scan_lines"):
        monkeypatch.setattr(pl, any_reader, scan if any_reader == reader else None)
    monkeypatch.setattr(buckets, "_connect", None)
    assert_same(evaluate(url, by="g", storage_options=options), expected)
    with small_parts(3):
        assert_same(evaluate(url, by="g", storage_options=options), expected)


def test_the_command_line(store, capfd):
    flags = ["--label=y", "--score=s", "--out=-"]
    flags += [f"--storage-option={key}={value}" for key, value in store[1].items()]
    assert command(capfd, "s3://data/text", *flags) == evaluate(ROWS).to_dicts()
    with pytest.raises(plm.InputError, match=r"broken/b.parquet") as caught:
        command(capfd, "s3://data/broken", *flags)
    assert not [secret for secret in SECRETS.values() if secret in str(caught.value)]


def test_credentials_that_a_store_echoes_are_removed():
    storage = Storage(SECRETS | {"aws_region": "us-east-1"})
    echo = f"{SECRETS} dummy%2Fsecret%2Bkey in us-east-1 at az://me:hunter2@host/a?sig=hunter2"
    with pytest.raises(plm.InputError, match="in us-east-1 at az://host/a") as caught:  # noqa: SIM117
        with storage.reading("a.parquet"):
            raise OSError(echo)
    assert_no_secret(caught.value, "hunter2", "dummy%2F")
    assert "dummy" not in repr(storage)


def test_a_reply_is_cut_before_credentials_that_came_from_the_environment():
    reply = "<Message>No such key id</Message><AWSAccessKeyId>DUMMYKEYID</AWSAccessKeyId>"
    with pytest.raises(plm.InputError, match="No such key id") as caught, Storage().reading("a"):
        raise OSError(reply)
    assert_no_secret(caught.value)
