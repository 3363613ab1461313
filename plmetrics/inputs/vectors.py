"""Columns that hold several scores in each row, such as the output of `predict_proba`.

Spark stores a vector as a struct. A dense one has `type` 1 and all of its `values`. A sparse one
has `type` 0, its `size`, and the `indices` (ascending) and `values` of the elements that are not 0.
"""

import polars as pl

_SPARK_FIELDS = ["type", "size", "indices", "values"]


def is_spark_vector(dtype: pl.DataType) -> bool:
    """Whether a column holds Spark's vectors."""
    if not isinstance(dtype, pl.Struct):
        return False
    fields = dtype.to_schema()
    return sorted(fields) == sorted(_SPARK_FIELDS) and fields["values"].is_nested()


def is_vector(dtype: pl.DataType) -> bool:
    """Whether a column is a List, an Array or a Spark vector."""
    return isinstance(dtype, pl.List | pl.Array) or is_spark_vector(dtype)


def element_dtype(dtype: pl.DataType) -> pl.DataType:
    """The dtype of one score of a column, which is the column's unless it holds several."""
    if is_spark_vector(dtype):
        return pl.Float64()
    if isinstance(dtype, pl.Struct):  # The dtype that its fields have in common.
        fields = pl.LazyFrame(schema=dtype.to_schema())
        return element_dtype(fields.select(pl.concat_list(pl.all())).collect_schema().dtypes()[0])
    if isinstance(dtype, pl.List | pl.Array):
        return pl.Series(dtype=dtype.inner).dtype
    return dtype


def is_sparse(vector: pl.Expr) -> pl.Expr:
    """Whether a Spark vector leaves out its zeros."""
    return vector.struct.field("type") == 0


def length(vector: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """How many scores a row has, or null where the row is."""
    if isinstance(dtype, pl.Array):
        return vector.arr.len()
    if isinstance(dtype, pl.List):
        return vector.list.len()
    stored = vector.struct.field("values").list.len()
    return pl.when(is_sparse(vector)).then(vector.struct.field("size")).otherwise(stored)


def one_of_two(vector: pl.Expr, dtype: pl.DataType, position: int) -> pl.Expr:
    """Element 0 or 1 of vectors of two."""
    if isinstance(dtype, pl.Array):
        return vector.arr.get(position, null_on_oob=True)
    if isinstance(dtype, pl.List):
        return vector.list.get(position, null_on_oob=True)
    # Dense or sparse, element 0 can only be stored first, and element 1 only last.
    end = -position
    stored = vector.struct.field("values").list.get(end, null_on_oob=True).cast(pl.Float64)
    stored_index = vector.struct.field("indices").list.get(end, null_on_oob=True)
    is_zero = is_sparse(vector) & stored_index.ne_missing(position)
    return pl.when(is_zero).then(0.0).otherwise(stored)
