"""Time plmetrics and its peers on the same data, each in its own process, and check the answers.

Prints Markdown tables. Inputs are made once and kept in benchmarks/.data (about 14 GB).
"""

import argparse
import compileall
import multiprocessing
import os
import re
import resource
import signal
import sys
import time
import warnings
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import plmetrics
from benchmarks.jobs import JOBS

TIME_LIMIT = 600
# A job is repeated for about so many seconds, and at least once unless it takes very long.
REPEAT_FOR, TOO_LONG_TO_REPEAT, MOST_REPEATS = 1.5, 10, 300
# A peer is stopped once it cannot be the fastest. This margin, in seconds, is for its imports.
IMPORT_TIME = 1.5


@dataclass
class Run:
    seconds: float
    first: float
    peak: float
    answer: np.ndarray | None


def peak_bytes():
    """The peak of this process or of a child. Linux's `ru_maxrss` would count the parent's too."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    if sys.platform == "linux":
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        return 1024 * max(peak, children)
    return max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, children)


def wants_another(times):
    if len(times) < 2:
        return not times or times[0] < TOO_LONG_TO_REPEAT
    return sum(times) < REPEAT_FOR and len(times) < MOST_REPEATS


def cached(paths):
    """Read files once, so that no tool is charged for the disk."""
    for path in set(paths):
        with Path(path).open("rb") as file:
            while file.read(1 << 20):
                pass
    return paths


def measure(index, tool, limit, pipe):
    """Time one tool on one job, in this process, and send a `Run` or the reason for none."""
    warnings.simplefilter("ignore")
    job = JOBS[index]
    data = job.data if tool is None else job.other_data or job.data
    function = job.ours if tool is None else job.others[tool]
    source = cached(data.files()) if job.from_files else data.frame()
    work = function(source, data) if job.prepares else partial(function, source, data)
    times = []
    while wants_another(times):
        signal.setitimer(signal.ITIMER_REAL, limit)
        start = time.perf_counter()
        try:
            answer = work()
        except BaseException as error:
            pipe.send(f"cannot ({type(error).__name__})")
            return
        times.append(time.perf_counter() - start)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if hasattr(work, "close"):
        work.close()
    pipe.send(Run(min(times), times[0], peak_bytes(), answer))


def run(index, tool, limit):
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=measure, args=(index, tool, limit, sender))
    with mock.patch.dict(os.environ, {} if tool is None else JOBS[index].other_environment):
        process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        return f"over {limit:.0f} s" if process.exitcode == -signal.SIGALRM else "crashed"
    finally:
        process.join(20)
        process.kill()


def agree(ours, other, tolerance):
    """Compare wherever both give a value; peers fill undefined ones in their own ways."""
    if ours is None or other is None:
        return True
    ours, other = np.asarray(ours), np.asarray(other)
    if ours.shape != other.shape:
        return False
    both = np.isfinite(ours + other) & np.isfinite(ours).all(axis=-1, keepdims=True)
    return both.any() and np.allclose(ours[both], other[both], rtol=tolerance, atol=tolerance)


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def row(index, most_peers):
    job = JOBS[index]
    for data in filter(None, (job.data, job.other_data)):
        data.files()
    ours = run(index, None, TIME_LIMIT)
    if isinstance(ours, str):
        sys.exit(f"{job.name}: plmetrics {ours}")
    cells = [job.name, seconds(ours.seconds), seconds(ours.first), f"{ours.peak / 1e9:.2f}"]
    runs = {}
    for tool in list(job.others)[:most_peers]:
        limit = min((peer.seconds + IMPORT_TIME for peer in runs.values()), default=TIME_LIMIT)
        other = run(index, tool, limit)
        if isinstance(other, Run) and not agree(ours.answer, other.answer, job.tolerance):
            other = "DISAGREES"
        print(
            f"  {job.name}: {tool}: {other if isinstance(other, str) else seconds(other.seconds)}",
            file=sys.stderr,
        )
        if isinstance(other, Run):
            runs[tool] = other
    if runs:
        tool, best = min(runs.items(), key=lambda item: item[1].seconds)
        ratio = ours.seconds / best.seconds if job.cost else best.seconds / ours.seconds
        if job.target and (ratio > job.target if job.cost else ratio < job.target):
            print(f"  {job.name}: MISSES its target of {job.target}", file=sys.stderr)
        cells += [tool, seconds(best.seconds), f"**{ratio:.3g}**"]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the jobs whose names match this pattern")
    parser.add_argument("--peers", type=int, help="time only so many peers, the fastest first")
    arguments = parser.parse_args()
    # As installing does, so that start-up is not charged for compiling the source.
    compileall.compile_dir(Path(plmetrics.__file__).parent, quiet=1)
    headings = {False: ("Fastest peer", "Times as fast"), True: ("Against", "Times the cost")}
    for cost, (other, ratio) in headings.items():
        chosen = [
            i
            for i, job in enumerate(JOBS)
            if job.cost == cost and re.search(arguments.only, job.name)
        ]
        if chosen:
            print(f"\n| Job | Time | First call | Peak GB | {other} | Its time | {ratio} |")
            print("| --- | ---: | ---: | ---: | --- | ---: | ---: |")
        for index in chosen:
            print(row(index, arguments.peers), flush=True)
