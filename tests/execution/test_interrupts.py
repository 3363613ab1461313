"""A job stops soon after a signal, and leaves no scratch files."""

import signal
import subprocess
import sys
import time

import pytest

from plmetrics.execution import interrupts
from plmetrics.execution.threads import map_tasks
from tests.support import scored

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

PROGRAM = """
import polars as pl, plmetrics as plm
from tests.support import small_parts, two_passes
with small_parts(20_000), two_passes(False):
    plm.evaluate(
        {data}, "y", "a", metrics="ks", ci=0.9, resamples=100_000, scratch={scratch!r}
    ).lazy().collect()
"""


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("data", "number"),
    [("pl.read_parquet", signal.SIGINT), ("str", signal.SIGINT), ("str", signal.SIGTERM)],
)
def test_a_signal_ends_a_long_bootstrap(data, number, tmp_path, pytestconfig):
    path, scratch = tmp_path / "in.parquet", tmp_path / "scratch"
    scored(60_000).write_parquet(path)
    program = PROGRAM.format(data=f"{data}({str(path)!r})", scratch=str(scratch))
    with subprocess.Popen(
        [sys.executable, "-c", program],
        cwd=pytestconfig.rootpath,
        stderr=subprocess.PIPE,
        text=True,
        # A shell ignores Ctrl-C in its background jobs, and their children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as job:
        try:
            wait_for(lambda: any(scratch.glob("*/*/*")), 30)
            time.sleep(0.5)
            job.send_signal(number)
            # Left alone, the job takes minutes. The margin is for a busy machine.
            _, errors = job.communicate(timeout=10)
        finally:
            job.kill()
    assert job.returncode == -number
    assert "Exception ignored" not in errors
    wait_for(lambda: not any(scratch.iterdir()), 0 if number == signal.SIGINT else 10)


def test_a_failed_task_stops_the_others():
    def work(item):
        if item == 0:
            time.sleep(0.05)
            raise ValueError("first")
        for _ in range(3000):
            interrupts.check()
            time.sleep(0.01)
        finished.append(item)

    finished = []
    with pytest.raises(ValueError, match="first"):
        list(map_tasks(work, range(3), threads=2))
    assert not finished
