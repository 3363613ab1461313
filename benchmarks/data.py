"""Seeded synthetic inputs, kept as Parquet files between runs."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

CACHE = Path(__file__).parent / ".data"
FILE_ROWS = 10_000_000
DTYPES = {"float32": "f4", "integers": "i8"}


@dataclass(frozen=True)
class Data:
    """Labels `y`, binormal scores `s0`, `s1`..., and perhaps keys `g` and `h` and weights `w`."""

    rows: int = 10_000_000
    prevalence: float = 0.01
    groups: int = 1
    key: str = "int"  # int, string, date or two (columns)
    skewed: bool = False
    scores: str = (
        "probabilities"  # probabilities, float32, logits, ties, integers, sorted or positives first
    )
    models: int = 1
    weighted: bool = False
    long: bool = False
    sensitive: bool = False
    repeat: int = 1  # How many times the files are listed.

    @property
    def by(self):
        keys = [] if self.groups == 1 else ["g", "h"] if self.key == "two" else ["g"]
        return keys + ["model"] * self.long

    @property
    def names(self):
        return [f"s{index}" for index in range(1 if self.long else self.models)]

    @property
    def weight(self):
        return "w" if self.weighted else None

    def files(self):
        fields = {name: value for name, value in vars(self).items() if name != "repeat"}
        folder = CACHE / hashlib.sha1(repr(fields).encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{index}.parquet" for index in range(-(-self.rows // FILE_ROWS))]
        for index, path in enumerate(paths):
            if not path.exists():
                rows = self._make(min(FILE_ROWS, self.rows - index * FILE_ROWS), index)
                rows.write_parquet(path.with_suffix(".partial"))
                path.with_suffix(".partial").rename(path)
        return [str(path) for path in paths] * self.repeat

    def frame(self):
        return pl.read_parquet(self.files()).rechunk()

    def _make(self, rows, seed):
        rng = np.random.default_rng(seed)
        rows //= self.models if self.long else 1
        y, shared = rng.random(rows) < self.prevalence, rng.normal(size=rows)
        if self.scores == "positives first":
            y = seed * FILE_ROWS + np.arange(rows) < self.prevalence * self.rows
        columns = {"y": y}
        for index in range(self.models):
            logit = 0.8 * shared + 0.6 * rng.normal(size=rows) + (1.5 - index / 100) * y - 2
            score = logit if self.scores == "logits" else 1 / (1 + np.exp(-logit))
            score = score.round(2) if self.scores == "ties" else score
            score = (score * 10**9).round() if self.scores == "integers" else score
            columns[f"s{index}"] = score.astype(DTYPES.get(self.scores, "f8"))
        if self.weighted:
            columns["w"] = rng.lognormal(size=rows)
        if self.sensitive:
            columns["sex"] = pl.Series(["F", "M"]).gather(rng.integers(0, 2, rows))
            columns["race"] = pl.Series([*"ABCDEF"]).gather((rng.random(rows) ** 2 * 6).astype(int))
            columns["age"] = rng.integers(2, 8, rows) * 10
        frame = pl.DataFrame(columns)
        if self.groups > 1:
            g = pl.lit(
                pl.Series((rng.random(rows) ** (1 + 2 * self.skewed) * self.groups).astype(int))
            )
            keys = {
                "int": {"g": g},
                "string": {"g": pl.format("segment_{}", g)},
                "date": {"g": (g + 19_000).cast(pl.Date)},
                "two": {"g": pl.format("region_{}", g % 20), "h": g // 20},
            }
            frame = frame.with_columns(**keys[self.key])
        if self.long:
            wide = [f"s{index}" for index in range(self.models)]
            index = [name for name in frame.columns if name not in wide]
            frame = frame.unpivot(wide, index=index, variable_name="model").rename({"value": "s0"})
        return frame.sort("s0") if self.scores == "sorted" else frame
