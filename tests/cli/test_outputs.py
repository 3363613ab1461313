"""Outputs are valid, safe to open, and whole whatever happens to the job."""

import csv
import datetime
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import scored, small_parts

IN = "in.parquet --label y --score a"
COMMAND = [sys.executable, "-m", "plmetrics"]


def test_json_and_csv_hold_the_same_curve_in_many_batches(run):
    with small_parts(100):
        table = run(f"curves {IN} --out -").table
        assert run(f"curves {IN} --out c.CSV").code == 0
    assert (table.height, table["threshold"][0]) == (601, None)
    written = pl.read_csv("c.CSV")
    assert written["threshold"][0] == float("inf")
    assert written[1:].equals(table[1:])


def test_an_empty_result_keeps_its_form(run):
    line = f"evaluate {IN} --by g --filter 'k > 9' --out"
    assert json.loads(run(f"{line} -").out) == []
    assert run(f"{line} e.csv").code == run(f"{line} e.parquet").code == 0
    assert pl.read_csv("e.csv").columns == pl.read_parquet("e.parquet").columns


def test_markdown_is_a_table_in_a_new_folder_whose_text_stays_text(run):
    rows = {"y": [1, 0, 1, 0], "a": [7, 4, 4, 2], "a_key": "_x|<b>*\n"}
    pl.DataFrame(rows).write_parquet("in.parquet")
    assert run(f"evaluate {IN} --by a_key --metric roc_auc --out new/folder/m.md").code == 0
    assert Path("new/folder/m.md").read_text().splitlines() == [
        "| a_key | model | n | positives | prevalence | roc_auc |",
        "| --- | --- | ---: | ---: | ---: | ---: |",
        r"| \_x\|\<b\>\*\\n | a | 4 | 2 | 0.5000 | 0.8750 |",
    ]


def test_formulas_stay_text_in_csv(run):
    keys = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5", "a=b"]
    df = scored(8).with_columns(pl.Series("=key", keys, pl.Enum(keys)), k=-1, **{"@a": "a"})
    df.write_parquet("in.parquet")
    assert run("evaluate in.parquet --label y --score @a --by =key --by k --out o.csv").code == 0
    with Path("o.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header[0] == "'=key"
    assert [row[0] for row in rows] == ["'" + key for key in keys[:6]] + keys[6:]
    assert rows[0][1:3] == ["-1", "'@a"]


@pytest.mark.parametrize(
    "key",
    [
        b"\xff",
        datetime.timedelta(days=-1),
        {"a": b"x"},
        [1, 2],
        datetime.datetime(2025, 1, 2, tzinfo=datetime.UTC),
    ],
)
def test_any_key_can_be_written_as_text(run, key):
    scored(4).with_columns(g=pl.Series([key] * 4)).write_parquet("in.parquet")
    assert run(f"evaluate {IN} --by g --out -").table["g"].count() == 1
    assert run(f"evaluate {IN} --by g --out o.csv").code == 0
    assert pl.read_csv("o.csv")["g"].count() == 1
    printed = run(f"evaluate {IN} --by g")
    assert (printed.code, "Series" in printed.out) == (0, False)


@pytest.mark.parametrize("out", ["--out o.parquet", "--out o.csv", ""])
def test_a_panic_in_polars_is_not_the_end_of_the_table(run, monkeypatch, out):
    def panics(*_):
        raise pl.exceptions.PanicException("inside")

    monkeypatch.setattr("plmetrics.tables.curves.cutoff_of", panics)
    outcome = run(f"curves {IN} {out}")
    assert (outcome.code, outcome.out, list(Path().glob("o.*"))) == (3, "", [])


@pytest.mark.parametrize("name", ["o.parquet", "o.csv", "o.json"])
def test_a_failed_job_leaves_the_earlier_file(run, tmp_path, name):
    scored().with_columns(pl.col("a").shift()).write_parquet("in.parquet")
    Path(name).write_text("earlier")
    outcome = run(f"evaluate {IN} --out {name}")
    assert outcome.code == 2
    assert "--missing drop" in outcome.err
    assert Path(name).read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"in.parquet", name}


def test_an_input_is_refused_under_any_name(run):
    Path("folder").mkdir()
    scored().write_parquet("folder/part.parquet")
    Path("link.parquet").symlink_to("folder/part.parquet")
    for paths in ("folder", "'folder/*.parquet'"):
        outcome = run(f"evaluate {paths} --label y --score a --out link.parquet")
        assert "is one of the inputs" in outcome.err
    assert pl.read_parquet("folder/part.parquet").equals(scored())


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    """A command that needs scratch space and runs for many seconds."""
    path, rng = tmp_path_factory.mktemp("rows") / "in.parquet", np.random.default_rng(0)
    pl.DataFrame({"y": rng.random(500_000) < 0.5, "a": rng.random(500_000)}).write_parquet(path)
    options = "--label y --score a --memory-limit 200MB --scratch scratch --out o.parquet"
    return [*COMMAND, "curves", *[str(path)] * 100, *options.split()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_earlier_file_and_nothing_else(long_job, tmp_path, number):
    (tmp_path / "o.parquet").write_text("earlier")
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    job = subprocess.Popen(long_job, cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=restore)
    while job.poll() is None and not list(tmp_path.glob("scratch/*/*/*")):
        time.sleep(0.02)
    assert next(tmp_path.glob("scratch/*")).stat().st_mode & 0o777 == 0o700
    job.send_signal(number)
    assert (job.communicate(timeout=20)[1], job.returncode) == (b"", 128 + number)
    assert (tmp_path / "o.parquet").read_text() == "earlier"
    assert {path.name for path in tmp_path.rglob("*")} == {"o.parquet", "scratch"}


@pytest.mark.parametrize(("files", "message"), [(100, "scratch folder"), (1, "'o.parquet'")])
def test_a_full_disk_is_explained(long_job, tmp_path, files, message):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    arguments = long_job if files > 1 else [*long_job[:5], *long_job[-10:-6], *long_job[-2:]]
    job = subprocess.run(
        arguments, cwd=tmp_path, capture_output=True, text=True, preexec_fn=little_room
    )
    assert (job.returncode, job.stderr.count("\n")) == (3, 1), job.stderr
    assert message in job.stderr
    assert {path.name for path in tmp_path.rglob("*")} <= {"scratch"}


def test_progress_shows_on_a_terminal_and_stays_out_of_the_output(run):
    terminal, other_end = pty.openpty()
    arguments = [*COMMAND, "evaluate", *IN.split(), "--out", "-"]
    job = subprocess.run(
        arguments, stdout=subprocess.PIPE, stderr=other_end, env={**os.environ, "TERM": "xterm"}
    )
    assert b"Working" in os.read(terminal, 10_000)
    assert json.loads(job.stdout)[0]["n"] == 600


def test_a_closed_pipe_is_not_a_failed_gate(run):
    reader, writer = os.pipe()
    os.close(reader)
    job = subprocess.run(
        [*COMMAND, "curves", *IN.split(), "--out", "-"], stdout=writer, stderr=subprocess.PIPE
    )
    assert (job.returncode, job.stderr) == (141, b"")
