"""Delta and Iceberg tables that were overwritten, and paths inside any table with a log."""

import polars as pl
import pytest
from deltalake import write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

import plmetrics as plm
from plmetrics.sources.source import Filtered
from tests.sources.support import ROWS, command, evaluate, write
from tests.support import small_parts

DELETED = pl.DataFrame({"y": [1, 1, 0, 0], "s": [0.1, 0.2, 0.8, 0.9], "g": [*"abab"]})
CURRENT = DELETED.with_columns(s=1 - pl.col("s"))


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The folder of each table."""
    folder = tmp_path_factory.mktemp("lake")
    write_deltalake(folder / "delta", DELETED, partition_by=["g"])
    write_deltalake(folder / "delta", CURRENT, mode="overwrite")
    catalog = SqlCatalog("test", uri=f"sqlite:///{folder}/catalog.db", warehouse=folder.as_uri())
    catalog.create_namespace("db")
    location = (folder / "iceberg").as_uri()
    table = catalog.create_table("db.scores", DELETED.to_arrow().schema, location)
    table.append(DELETED.to_arrow())
    table.overwrite(CURRENT.to_arrow())
    catalog.close()
    return folder


@pytest.mark.parametrize("name", ["delta", "iceberg"])
def test_a_table_gives_its_current_rows(name, tables, capfd, client):
    for options in ({}, {"executor": client}, {"native": True}):
        assert evaluate(tables / name, **options).select("n", "roc_auc").row(0) == (4, 1)
    with small_parts(2):
        assert evaluate(Filtered(tables / name, pl.col("g") == "a"))["n"].item() == 2
    (row,) = command(capfd, f"{tables / name}/", "--label=y", "--score=s", "--out=-")
    assert (row["n"], row["roc_auc"]) == (4, 1)


def test_an_iceberg_metadata_file_names_a_version(tables):
    (first,) = tables.glob("iceberg/metadata/00001-*.json")
    assert evaluate(first).select("n", "roc_auc").row(0) == (4, 0)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("delta/**/*.parquet", "a Delta table, '.*/delta'.*Pass the table's folder"),
        ("delta/g=a", "a Delta table"),
        ("d*", "a Delta table"),
        ("iceberg/data", "an Iceberg table, '.*/iceberg'.*Pass the table's folder"),
        ("iceberg/data/*.parquet", "an Iceberg table"),
        ("", "Delta|Iceberg"),
    ],
)
def test_a_path_inside_a_table_is_refused(path, message, tables):
    with pytest.raises(plm.InputError, match=message):
        evaluate(tables / path)


def test_a_file_of_a_table_is_refused_even_through_a_link(tables, tmp_path):
    (tmp_path / "link").symlink_to(tables / "delta/g=a")
    (tmp_path / "file.parquet").symlink_to(next(tables.glob("delta/*/*.parquet")))
    for path in (
        next(tables.glob("delta/*/*.parquet")),
        tmp_path / "link",
        tmp_path / "file.parquet",
    ):
        with pytest.raises(plm.InputError, match="a Delta table"):
            evaluate(path)


@pytest.mark.parametrize(
    ("log", "lake"),
    [(".hoodie/hoodie.properties", "Hudi"), ("_spark_metadata/0", "Spark streaming")],
)
def test_tables_that_polars_cannot_read(log, lake, tmp_path):
    write(tmp_path, {f"t/{log}": "", "t/k=1/a.parquet": ROWS, "beside.parquet": ROWS})
    for path in ("t", "t/k=1/a.parquet"):
        with pytest.raises(plm.InputError, match=f"a {lake} table, '.*/t'.*Read it with Spark"):
            evaluate(tmp_path / path)
    assert evaluate(tmp_path / "*.parquet")["n"].item() == 8


def test_an_iceberg_table_with_rival_versions_is_refused(tmp_path):
    write(tmp_path, {f"metadata/00001-{digit * 36}.metadata.json": "{}" for digit in "12"})
    with pytest.raises(plm.InputError, match="several metadata files of one version"):
        evaluate(tmp_path)
