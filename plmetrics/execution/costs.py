"""The memory model: what a row, a group and a step take, in bytes.

A job's budget, divided by these, gives the size of its tasks. They are measured and rounded up,
and `python -m benchmarks.memory` holds them against real processes.
"""

from collections.abc import Iterable

import polars as pl

# What Polars' code pages, buffers and allocator hold beside the rows of the tasks.
OVERHEAD = 80 * 10**6
# A process that is over its limit already works in this much.
LEAST_BUDGET = 20 * 10**6

# Ranking a row when half of the rows are positive: its sort key, and its share of the count table.
RANKED_ROW = 80
# What each weight column adds to that, in sums for each step and in copies that are in rank order.
RANKED_WEIGHT = 40
# Counting a row into steps that are known, and few: its group number and sort key, and two flags.
COUNTED_ROW = 16
COUNTED_WEIGHT = 24
# A step of the two-pass count: its score and group, its sums, and a task's counts on their way.
STEP = 40
STEP_WEIGHT = 32

# A group's keys and sums, and each cell of its result with the copies that are on their way out.
GROUP = 300
RESULT_CELL = 40
# With no limit, the budget of few rows is not looked up, though their result may be large.
UNLIMITED_RESULT = 100 * 10**6

# A row index must leave room for the group and the score in a 64-bit sort key.
MOST_ROWS = 1 << 27
# A larger task gains nothing. Smaller ones are run fewer at a time, to keep them this large.
LARGEST_TASK, SMALL_TASK = 1 << 23, 1 << 19
# Taking so many bytes of fresh memory costs more than a second pass over the files.
STREAMED_FROM = 5 * 10**9
STREAMED_TASK = 1 << 21  # The rows of a chunk in such a pass.
# With fewer rows than this in a task, a job would be all overhead.
LEAST_TASK = 1000


def column_bytes(dtypes: Iterable[pl.DataType]) -> int:
    """What a row of some columns takes. Text has a 16-byte view, and its bytes beside."""
    total = 0
    for dtype in dtypes:
        if dtype == pl.Boolean:
            total += 1
        elif dtype.is_nested() or dtype in (pl.String, pl.Binary):
            total += 32
        else:
            total += 16 if dtype in (pl.Decimal, pl.Int128, pl.UInt128) else 8
    return total


def row_bytes(dtypes: Iterable[pl.DataType], weights: int) -> int:
    """What ranking a row takes. Its columns are held twice while they are read or partitioned."""
    return RANKED_ROW + RANKED_WEIGHT * weights + 2 * column_bytes(dtypes)


def counted_row_bytes(ranked_row_bytes: int, weights: int) -> int:
    """What the same row takes in the two-pass count, where its columns are held once."""
    columns = (ranked_row_bytes - RANKED_ROW - RANKED_WEIGHT * weights) // 2
    return COUNTED_ROW + COUNTED_WEIGHT * weights + columns


def step_bytes(weights: int) -> int:
    """What a step of the two-pass count takes."""
    return STEP + STEP_WEIGHT * weights


def group_bytes(cells: int) -> int:
    """What a group takes whose result has so many cells."""
    return GROUP + RESULT_CELL * cells
