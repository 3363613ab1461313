"""Reading Parquet page by page, where a row group is too large for Polars to hold at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from plmetrics.sources.scans import Kind, Scan


def paged(scan: Scan, size: int, most: int) -> Scan:
    """The scan of a file of `size` rows, made a stream if a row group has far more than `most`."""
    if not scan.kind.parquet or "://" in scan.path or size <= 2 * most:
        return scan
    from pyarrow import ArrowException, parquet

    try:
        footer = parquet.read_metadata(scan.path)
    except ArrowException:
        return scan  # Polars has types that PyArrow lacks.
    largest = max(footer.row_group(index).num_rows for index in range(footer.num_row_groups))
    needed = {name for own in scan.kind.columns or () for name in own.meta.root_names()}
    columns = (own for own in footer.schema if needed & {own.path, own.path.partition(".")[0]})
    # PyArrow and Polars read old timestamps and long decimals differently.
    unlike = any(own.physical_type == "INT96" or own.length > 12 for own in columns)
    if unlike or largest <= max(2 * most, 1 << 20):
        return scan
    return replace(scan, kind=replace(scan.kind, open=partial(_stream, scan.kind), sized=False))


def _stream(kind: Kind, paths: Sequence[str], **options: Any) -> pl.LazyFrame:
    (path,), schema = paths, kind.open(paths).collect_schema()

    def batches(names: list[str] | None, test: pl.Expr | None, *_: Any) -> Iterator[pl.DataFrame]:
        from pyarrow import parquet

        with parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(1 << 17, columns=names):
                rows = pl.DataFrame(batch)
                rows = pl.DataFrame([rows[name].cast(schema[name]) for name in names or schema])
                yield rows if test is None else rows.filter(test)

    rows = register_io_source(batches, schema=schema)
    return rows.with_columns(pl.lit(path).alias(name) for name in options.values())
