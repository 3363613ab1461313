"""Hashes of keys are stable, and tell apart exactly what `group_by` does."""

import datetime as dt
from decimal import Decimal

import polars as pl
import pytest

from plmetrics.inference.hashing import hash_values

DISTINCT = [
    pl.Series([0, 1, -1, 2**62, None]),
    pl.Series([0, 2**100, 2**100 + 1, None], dtype=pl.Int128),
    pl.Series([0.0, 1.5, float("nan"), float("inf"), None]),
    pl.Series([True, False, None]),
    pl.Series(["", "a", "a\0", "12345678", "123456789", "ab" * 40, "ba" * 40, "é", None]),
    pl.Series([""]),
    pl.Series([b"\xff", b"", None]),
    pl.Series([Decimal("1.50"), Decimal("1.51"), None]),
    pl.Series([0, 5_000_000, None], dtype=pl.Int32).cast(pl.Date),
    pl.Series([dt.time(1), dt.time(2), None]),
    pl.Series([["a", "b"], ["b", "a"], ["a"], [], [None], None], dtype=pl.List(pl.Categorical)),
    pl.Series([[], None], dtype=pl.List(pl.Int8)),
    pl.Series([[1, 2], [2, 1], None], dtype=pl.Array(pl.Int8, 2)),
    pl.Series([{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": None, "b": None}, None]),
    pl.Series([None]),
]


@pytest.mark.parametrize("values", DISTINCT, ids=lambda values: str(values.dtype))
def test_distinct_values_hash_apart_wherever_they_stand(values):
    hashes = hash_values(values).tolist()
    assert len(set(hashes)) == len(values)
    assert (
        hash_values(pl.concat([values, values.reverse()])[1:]).tolist() == hashes[1:] + hashes[::-1]
    )
    assert len(hash_values(values.clear())) == 0


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pl.Series([0.0, float("nan")]), pl.Series([-0.0, -float("nan")])),
        (pl.Series([-3, 7]), pl.Series([-3, 7], dtype=pl.Int8)),
        (pl.Series(["b", "a"]), pl.Series(["b", "a"], dtype=pl.Enum(["a", "b"]))),
        (pl.Series(["b", "a"]), pl.Series(["b", "a"], dtype=pl.Categorical)),
    ],
)
def test_equal_values_hash_alike(first, second):
    assert hash_values(first).tolist() == hash_values(second).tolist()


def test_an_integer_hashes_as_in_splitmix64():
    # The generator's published first output for the seed 1234567.
    assert hash_values(pl.Series([1234567])).tolist() == [6457827717110365317]
