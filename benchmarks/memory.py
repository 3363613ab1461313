"""Hold the memory limit against real processes: `python -m benchmarks.memory`.

Each case runs one verb on synthetic files in a fresh process, sinks its table, and reports the
peak resident memory. It needs Linux, and keeps its inputs in benchmarks/.data (about 2 GB).
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.data import CACHE

ALLOWED = 1.25
PROGRAM = """
import plmetrics as plm, polars as pl
shared = dict(data={path!r}, label="y", scores={scores!r}, memory_limit="{limit}MB")
plm.{call}.sink_parquet("result.parquet")
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


@dataclass(frozen=True)
class File:
    """Labels `y`, scores, a weight `w`, keys `g`, `sex` and `day`, and a customer `id`."""

    rows: int = 12_000_000
    prevalence: float = 0.5
    groups: int = 1000
    key_bytes: int = 0  # With none, `g` is an integer.
    models: int = 2
    format: str = "parquet"  # parquet, one-group.parquet, one-batch.arrow, csv or jsonl

    @property
    def scores(self):
        return [f"s{index}" for index in range(self.models)]

    def path(self, folder=CACHE):
        name = f"{self.rows}-{self.prevalence}-{self.groups}-{self.key_bytes}-{self.models}"
        path = folder / "memory" / f"{name}.{self.format}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._write(draft := path.with_name("partial"))
            draft.rename(path)
        return path

    def _write(self, path):
        frame = self._frame()
        if self.format == "one-batch.arrow":
            table = frame.rechunk().to_arrow()
            with pa.ipc.new_file(path, table.schema) as file:
                file.write_table(table)
        elif self.format == "one-group.parquet":
            frame.write_parquet(path, row_group_size=self.rows)
        else:
            writers = {"parquet": "write_parquet", "csv": "write_csv", "jsonl": "write_ndjson"}
            getattr(frame, writers[self.format])(path)

    def _frame(self):
        rng, rows = np.random.default_rng(0), self.rows
        y = rng.random(rows) < self.prevalence
        group = pl.Series(rng.permutation(rows) % self.groups)
        return pl.DataFrame(
            {
                "y": y,
                **{name: 0.8 * rng.random(rows) + 0.2 * y for name in self.scores},
                "w": rng.integers(1, 9, rows) / 4,
                "g": group.cast(pl.String).str.zfill(self.key_bytes) if self.key_bytes else group,
                "sex": pl.Series(["F", "M"]).gather(rng.integers(0, 2, rows)),
                "day": pl.Series(rng.integers(20_000, 20_060, rows, np.int32)).cast(pl.Date),
                "id": rng.integers(0, rows // 8 + 1, rows),
            }
        )


@dataclass(frozen=True)
class Case:
    """A call of a verb, in which `**shared` has the data, the label, the scores and the limit."""

    name: str
    call: str
    file: File = File()
    limit: int = 300  # In MB.

    def peak(self, folder=CACHE):
        """The peak of a fresh process, as a multiple of the limit."""
        path, scores = str(self.file.path(folder)), self.file.scores
        program = PROGRAM.format(path=path, scores=scores, limit=self.limit, call=self.call)
        with tempfile.TemporaryDirectory() as working:
            kibibytes = subprocess.check_output([sys.executable, "-c", program], cwd=working)
        return 1024 * int(kibibytes) / (self.limit * 10**6)


RARE = File(prevalence=0.01)
PLAIN, BY_GROUP = "evaluate(**shared)", "evaluate(**shared, by='g')"
CASES = [
    Case("one group", PLAIN),
    Case("1,000 groups", BY_GROUP),
    Case("1,000 groups, the least limit", BY_GROUP, limit=150),
    Case("rare positives", BY_GROUP, RARE),
    Case("rare positives, 1GB", BY_GROUP, File(40_000_000, 0.02), 1000),
    Case(
        "rare positives, weights, slices",
        "evaluate(**shared, slices=['g', 'sex'], weight='w', ci=0.95)",
        RARE,
    ),
    Case("weights and intervals", "evaluate(**shared, weight='w', ci=0.95)"),
    Case(
        "weights and intervals, 1GB", "evaluate(**shared, by='g', weight='w', ci=0.95)", limit=1000
    ),
    Case("clusters", "evaluate(**shared, cluster='id', ci=0.95)"),
    Case(
        "bootstrap", "evaluate(**shared, by='g', metrics=['ks', 'f1'], ci=0.95, resamples=20)", RARE
    ),
    Case(
        "10,000 bins and resamples",
        "evaluate(**shared, metrics='ece:10000', ci=0.95, resamples=10_000)",
        File(1000),
        500,
    ),
    Case("2 million keys of 200 bytes", BY_GROUP, File(2_000_000, groups=2_000_000, key_bytes=200)),
    Case("4.5 million groups", BY_GROUP, File(groups=4_500_000), 1000),
    Case("an average over users", "evaluate(**shared, by='id', average_over='id')"),
    Case("200 models", PLAIN, File(400_000, models=200)),
    Case("Parquet in one row group", PLAIN, File(format="one-group.parquet")),
    Case("Arrow in one batch", PLAIN, File(format="one-batch.arrow")),
    Case("CSV", BY_GROUP, File(5_000_000, format="csv")),
    Case("JSON Lines", BY_GROUP, File(3_000_000, format="jsonl")),
    Case("curves", "curves(**shared, by='g')"),
    Case("curves with bands", "curves(**shared, ci=0.95)", File(5_000_000)),
    Case("operating_point", "operating_point(**shared, maximize='f1')"),
    Case("calibration", "calibration(**shared, by='g', strategy='quantile')"),
    Case("gains", "gains(**shared, by='g', value='w')"),
    Case("gains of 20 models", "gains(**shared, by='g')", File(200_000, groups=20_000, models=20)),
    Case("compare", "compare(**shared, metrics=['roc_auc', 'average_precision'])", File(5_000_000)),
    Case("compare, 500,000 groups", "compare(**shared, by='g')", File(5_000_000, groups=500_000)),
    Case("compare across", "compare(**shared, across='sex')"),
    Case(
        "fairness",
        "fairness(**shared, sensitive=['sex', 'day'], threshold=0.5, ci=0.95, "
        "metrics=['recall', 'bpsn_auc'])",
        File(5_000_000),
    ),
    Case(
        "fairness, 500,000 groups",
        "fairness(**shared, by='g', sensitive='sex', threshold=0.5)",
        File(5_000_000, groups=500_000),
    ),
    Case("monitor", "monitor(**shared, time='day')"),
    Case("weak_slices", "weak_slices(**shared, features=['sex', 'day', 'w', 'g'])", RARE),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cases whose names match this pattern")
    pattern = parser.parse_args().only
    print("| Case | Rows | Limit | Peak over limit | Time |\n| --- | ---: | ---: | ---: | ---: |")
    worst = 0
    for case in CASES:
        if re.search(pattern, case.name):
            case.file.path()
            start = time.perf_counter()
            peak = case.peak()
            cells = f"{case.file.rows:,} | {case.limit}MB | {peak:.2f}"
            print(f"| {case.name} | {cells} | {time.perf_counter() - start:.0f} s |", flush=True)
            worst = max(worst, peak)
    sys.exit(worst > ALLOWED)


if __name__ == "__main__":
    main()
