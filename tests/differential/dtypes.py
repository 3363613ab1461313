"""Columns of many dtypes, each given as its distinct values in ascending order."""

import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl

WORDS = ["", "east", "north", "west", "été" * 9]
# Multiples of 1/256 are exact in every float, and so is 1 minus any of them.
GRID = np.arange(257) / 256


def _categories(dtype):
    # A Categorical numbers its values as it first sees them, which here is not in their order.
    return pl.Series(WORDS[::-1], dtype=dtype).reverse()


def _around(centre, dtype):
    """Integers so close together that a Float64 cannot tell large ones apart."""
    return pl.Series([centre + offset for offset in range(-100, 100)], dtype=dtype)


def _neighbouring_floats():
    neighbours = (np.array([0.7]).view(np.int64) + np.arange(200)).view(np.float64)
    return pl.Series([-math.inf, -1e300, -5e-324, 0.0, *neighbours, 1e300])


# Scores within [0, 1], which every metric takes.
PROBABILITIES = {
    "Float64": pl.Series(GRID),
    "Float32": pl.Series(GRID, dtype=pl.Float32),
    "Float16": pl.Series(GRID).cast(pl.Float16),
    "Decimal": pl.Series([Decimal(value) for value in GRID], dtype=pl.Decimal(12, 8)),
}
# Scores that a table's Float64 `threshold` can show.
NUMBERS = PROBABILITIES | {
    "neighbouring floats": _neighbouring_floats(),
    "Int8": pl.Series(range(-128, 128)).cast(pl.Int8),
    "UInt32": _around(2**32 - 100, pl.UInt32),
    "small Int128": _around(0, pl.Int128),
    "Boolean": pl.Series([False, True]),
}
SCORES = NUMBERS | {
    "Int64": _around(-(2**63) + 100, pl.Int64),
    "UInt64": _around(2**64 - 100, pl.UInt64),
    "Int128": _around(-(2**100), pl.Int128),
    "UInt128": _around(2**126, pl.UInt128).append(pl.Series([2**128 - 1], dtype=pl.UInt128)),
}

_MIDNIGHTS = [datetime(2025, 3, day) for day in range(28, 32)]
KEYS = {
    "named Categorical": _categories(pl.Categorical("region")),
    "String": pl.Series(WORDS),
    "List(Categorical)": _categories(pl.Categorical("tags")).reshape((-1, 1)).arr.to_list(),
    "Int128": pl.Series([-(2**100), 0, 2**64, 2**100], dtype=pl.Int128),
    "Float64": pl.Series([-math.inf, 0.0, 0.1, math.nan]),
    "Struct": pl.DataFrame({"x": [1, 1, 1, 2, 2], "y": _categories(pl.Categorical)}).to_struct(),
    "Enum": pl.Series(WORDS[::-1], dtype=pl.Enum(WORDS[::-1])),
    "Decimal": pl.Series([Decimal("-1.50"), Decimal("0.01"), Decimal(10**20)]),
    "Float16": pl.Series([-2.0, 0.0, 0.1]).cast(pl.Float16),
    "Datetime": pl.Series(_MIDNIGHTS).dt.replace_time_zone("Europe/Berlin"),
    "Boolean": pl.Series([False, True]),
    "UInt64": pl.Series([0, 7, 2**63, 2**64 - 1], dtype=pl.UInt64),
    "Categorical": _categories(pl.Categorical),
    "Array": pl.Series([[0, 1], [0, 2], [1, 0]], dtype=pl.Array(pl.Int16, 2)),
    "Date": pl.Series([date(1900, 1, 1), date(1970, 1, 1), date(2025, 1, 1)]),
    "Binary": pl.Series([b"", b"\x00", b"\xff" * 20]),
    "Int8": pl.Series([-128, 0, 127], dtype=pl.Int8),
    "Duration": pl.Series([timedelta(days=-1), timedelta(0), timedelta(microseconds=1)]),
    "Time": pl.Series([time(0), time(12), time(23, 59)]),
    "many": pl.Series(range(25)),
}

# The negative and the positive label, and the `pos_label` that says which is which.
LABELS = {
    "Boolean": (pl.Series([False, True]), None),
    "UInt8": (pl.Series([0, 1], dtype=pl.UInt8), None),
    "Float32": (pl.Series([0, 1], dtype=pl.Float32), None),
    "String": (pl.Series(["ok", "bad"]), "bad"),
    "named Categorical": (pl.Series(["ok", "bad"], dtype=pl.Categorical("outcome")), "bad"),
    "Int128": (pl.Series([-1, 1], dtype=pl.Int128), 1),
    "Decimal": (pl.Series([Decimal(0), Decimal(1)]), None),
}
WEIGHTS = (pl.Float64, pl.Float32, pl.Float16, pl.Decimal(10, 3), pl.Int128, pl.UInt8)
