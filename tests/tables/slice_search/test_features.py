"""Features' codes, their conditions in SQL, and their split points."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from plmetrics.counts.blocks import Block
from plmetrics.execution.chunks import Chunks, store
from plmetrics.execution.runner import Runner
from plmetrics.inputs.values import Weighting
from plmetrics.tables.slice_search.features import find_features
from plmetrics.tables.slice_search.quantiles import Distribution
from plmetrics.tables.slice_search.sql import SqlColumn

INTEGERS = pl.Series(np.random.default_rng(0).permutation(200))
TEXT = ["it's", "a\\", '"', "", "NULL", "2024-01-01", "a' OR '1'='1", "\n", "é", None]
MOMENTS = pl.Series([datetime(2025, 3, 29) + timedelta(minutes=17 * n) for n in INTEGERS])
COLUMNS = {
    "text": pl.Series(TEXT),
    "categorical": pl.Series(TEXT, dtype=pl.Categorical("features")),
    "enum": pl.Series(TEXT, dtype=pl.Enum(TEXT[:-1])),
    "boolean": pl.Series([True, False, None]),
    "binary": pl.Series([b"", b"\xff'", None]),
    "flag": pl.Series([0, 0, 1, None], dtype=pl.Int8),
    "constant or null": pl.Series([3.5, None]),
    "nan or null": pl.Series([np.nan, None, 1.0]),
    "negative": INTEGERS - 150,
    "large unsigned": pl.Series([2**64 - 1 - n for n in INTEGERS], dtype=pl.UInt64),
    "128 bits": pl.Series([2**100 * n for n in INTEGERS], dtype=pl.Int128),
    "float16": (INTEGERS / 7).cast(pl.Float16),
    "float32": pl.Series([0.1, 0.7, 0.3], dtype=pl.Float32),
    "tiny": INTEGERS * 1e-300,
    "huge": INTEGERS * 1e300,
    "not finite": pl.concat([INTEGERS / 3, pl.Series([np.inf, -np.inf, np.nan, None] * 60)]),
    "infinite float32": pl.Series([np.inf, -np.inf, 1.0], dtype=pl.Float32),
    "signed zero": pl.Series([-0.0, 0.0, 1.0]),
    "decimal": pl.Series([Decimal(n) / 100 for n in INTEGERS]),
    "date": MOMENTS.dt.date(),
    "far date": pl.concat([pl.Series([date(2025, 1, 1)]), (INTEGERS * 30_000).cast(pl.Date)]),
    "datetime": MOMENTS,
    "zoned": MOMENTS.dt.cast_time_unit("ms").dt.convert_time_zone("Europe/Berlin"),
    "nanoseconds": (INTEGERS + 10**18).cast(pl.Datetime("ns")),
    "time": pl.Series([time(n // 10, n % 10) for n in INTEGERS]),
    "duration": pl.Series([timedelta(hours=n - 100) for n in INTEGERS]),
}


def as_block(frames, weighting=None):
    chunks = Chunks([store(frame, None) for frame in frames], Runner())
    return Block(chunks, pl.DataFrame(height=1), weighting or Weighting())


def feature_of(values, name="x", bins=4):
    rows = pl.DataFrame({"feature0": values, "label": True, "group": 0})
    columns = {"feature0": SqlColumn(name, values.dtype)}
    (feature,) = find_features(as_block([rows]), columns, bins, min_positives=1)
    return feature, rows.select(feature.encoded()).to_series()


@pytest.mark.parametrize("values", COLUMNS.values(), ids=COLUMNS)
def test_each_condition_selects_exactly_the_rows_of_its_codes(values):
    feature, codes = feature_of(values)
    assert codes.n_unique() >= 2
    assert set(codes) == {first for first, _ in feature.ranges}
    for first, stop in feature.ranges.tolist():
        selected = values.to_frame("x").select(pl.sql_expr(feature.sql(first, stop))).to_series()
        assert selected.fill_null(False).to_list() == codes.is_between(first, stop - 1).to_list()


@pytest.mark.parametrize("name", ["a b", 'say "x"', "*", "^x.*$", "a.b", "select", "", "a\\"])
def test_any_name_stays_a_name(name):
    feature, _ = feature_of(pl.Series([1, 2]), name)
    rows = pl.DataFrame({name: [1, 2], "x": [2, 1]})
    assert rows.filter(pl.sql_expr(feature.sql(0, 1))).rows() == [(1, 2)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.linspace(0.001, 99.9, 4000), ['"x" < 50', '"x" >= 50']),
        ([0] * 900 + list(range(1, 101)), ['"x" < 1', '"x" >= 1']),
        ([100] * 900 + list(range(100)), ['"x" < 100', '"x" >= 100']),
        ([0] * 990 + [7] * 10, ['"x" = 0', '"x" = 7']),
    ],
    ids=["round", "mostly the least", "mostly the greatest", "rare flag"],
)
def test_split_points_are_round_and_leave_no_bin_empty(values, expected):
    feature, _ = feature_of(pl.Series(values), bins=2)
    assert [feature.sql(first, stop) for first, stop in feature.ranges.tolist()] == expected


@pytest.mark.parametrize("frequency", [False, True])
def test_quantiles_are_exact_across_chunks(frequency):
    rng = np.random.default_rng(0)
    values, times = rng.normal(size=20_000).round(3), rng.integers(0, 4, 20_000)
    rows = pl.DataFrame({"x": values, "weight": times.astype(float)})
    chunks = [rows.head(5000), rows.clear(), *rows.slice(5000).sort("x").iter_slices(5000)]
    block = as_block(chunks, Weighting(("weight",), frequency))
    expected = np.sort(np.repeat(values, times) if frequency else values)
    ranks = np.array([0, 1, 777, 10_000, len(expected) - 1])
    found = Distribution.of(block, pl.col("x")).value_after(ranks.astype(float))
    assert found.tolist() == expected[ranks].tolist()
