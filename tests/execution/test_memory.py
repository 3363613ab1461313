"""The memory limit, and what happens when a job cannot go on."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.io.plugins import register_io_source

import plmetrics as plm
from benchmarks.memory import ALLOWED, CASES, File
from plmetrics.counts.table import CountTable
from plmetrics.execution import memory
from plmetrics.metrics import parse_metrics
from tests.support import assert_same, scored, small_parts

# A few cases of the sweep, on files that take several times the limit to evaluate in memory.
SMALLER = {
    "one group": File(5_000_000, models=1),
    "rare positives": File(5_000_000, 0.01, models=1),
    "curves": File(5_000_000, models=1),
    "2 million keys of 200 bytes": File(600_000, groups=600_000, key_bytes=200),
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize(
    "case", [case for case in CASES if case.name in SMALLER], ids=lambda case: case.name
)
def test_the_peak_stays_near_the_limit(case, tmp_path_factory):
    smaller = replace(case, file=SMALLER[case.name], limit=250)
    assert smaller.peak(tmp_path_factory.getbasetemp()) <= ALLOWED


def test_a_job_that_cannot_fit_is_refused_with_the_size_it_needs():
    wide = pl.DataFrame({"y": [0, 1] * 500, **{f"s{index}": 0.5 for index in range(2000)}})
    with pytest.raises(plm.InputError, match=r"needs '\d+MB'"):
        plm.evaluate(wide, "y", pl.exclude("y"), memory_limit="150MB")


def test_a_huge_row_group_is_read_by_pages(tmp_path, monkeypatch):
    df = scored(1_100_000).select("y", "a", pl.col("g").cast(pl.Categorical))
    (tmp_path / "day=1").mkdir()
    pq.write_table(df.to_arrow(), tmp_path / "day=1/0.parquet", row_group_size=df.height)
    df.write_parquet(tmp_path / "day=1/1.parquet")
    verb = lambda: plm.evaluate(tmp_path, label="y", scores="a", by=["day", "g"]).collect()  # noqa: E731
    expected = verb()
    monkeypatch.setattr("plmetrics.sources.loading._windows", None)
    with small_parts(400_000):
        assert_same(verb(), expected)


@pytest.mark.parametrize("kind", ["int128", "decimal256", "int96"])
def test_types_that_pyarrow_reads_otherwise_are_not_paged(tmp_path, kind):
    table, path = scored(1_100_000).select("y", "a").to_arrow(), tmp_path / "in.parquet"
    keys = np.arange(len(table)) % 3
    options = {"row_group_size": len(table)}
    if kind == "int128":
        pl.DataFrame(table).with_columns(k=pl.Series(keys, dtype=pl.Int128)).write_parquet(
            path, **options
        )
    else:
        key = (
            pa.array(keys).cast(pa.decimal256(30, 2))
            if kind == "decimal256"
            else pa.array(keys * 10**11, pa.timestamp("s"))
        )
        pq.write_table(
            table.append_column("k", key),
            path,
            use_deprecated_int96_timestamps=True,
            store_schema=False,
            **options,
        )
    verb = plm.evaluate(path, label="y", scores="a", by="k")
    with small_parts(400_000):
        in_parts = verb.collect()
    assert_same(in_parts, verb)


def test_a_panic_in_a_lazy_frame_is_not_the_end_of_its_rows():
    def source(*_):
        yield scored()
        raise pl.exceptions.PanicException("inside")

    rows = register_io_source(source, schema=scored().schema)
    with pytest.raises(plm.InputError, match="inside"):
        plm.evaluate(rows, label="y", scores="a").collect()


@pytest.mark.parametrize(
    ("text", "size"), [("1GB", 10**9), ("1.5 gib", 3 << 29), (2 * 10**8, 2 * 10**8)]
)
def test_limits_are_read_as_sizes(text, size):
    assert memory.parse_limit(text) == size


@pytest.mark.parametrize(("text", "message"), [("lots", "Use a size"), ("10MB", "too small")])
def test_bad_limits_are_refused_at_the_call(text, message):
    with pytest.raises(plm.InputError, match=message):
        plm.evaluate(scored().lazy(), label="y", scores="a", memory_limit=text)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/job",
            {
                "pod/memory.max": "1000",
                "pod/memory.stat": "anon 300",
                "pod/job/memory.max": "max",
                "pod/job/memory.stat": "anon 1",
            },
        ),
        ("0::/job", {"job/memory.max": "1000", "job/memory.stat": "anon 100\nshmem 200\nfile 900"}),
        (
            "0::/job",
            {"job/memory.max": "max", "job/memory.high": "900", "job/memory.stat": "anon 200"},
        ),
        (
            "3:cpu:/\n4:memory:/unseen",
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.stat": "total_rss 250\ntotal_shmem 50",
            },
        ),
    ],
)
def test_a_containers_limit_is_found(tmp_path, membership, files):
    for name, text in {**files, "cgroup": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.container_room(tmp_path, tmp_path / "cgroup") == 700


def test_scratch_is_removed_after_an_error(tmp_path):
    df = scored().with_columns(pl.when(pl.col("id") < 590).then("a"))
    with small_parts(100), pytest.raises(plm.InputError, match="missing"):
        plm.evaluate(df, label="y", scores="a", by="g", scratch=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_scratch_folder_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "file").touch()
    with small_parts(100), pytest.raises(plm.ScratchError, match="file"):
        plm.curves(scored().lazy(), label="y", scores="a", scratch=tmp_path / "file").collect()


def test_counts_stay_right_past_32_bits():
    weights = {"gap": [5e9, 1, 3e9], "neg": [0.0, 0, 0], "pos": [2**32 + 1.0, 1, 0]}
    steps = CountTable(
        {n: np.array(values) for n, values in weights.items()}, np.array([0]), integral=True
    ).accumulated()
    assert (steps.totals["P"][0], steps.totals["N"][0]) == (2**32 + 2, 8 * 10**9 + 1)
    (misordered,) = steps.reduce(parse_metrics("roc_auc")[0].formula.terms).values()
    assert misordered[0] == pytest.approx((2**32 + 2) * 5 / 8)
