"""Labels and scores with several classes, each of which is evaluated against the rest.

Checked rows keep one row for each row of the data. Their `label` and their models' columns hold a
value for each class, as an Array or a Struct, and `of_class` takes out one class at a time.
"""

import numpy as np
import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.execution.arrays import in_pieces
from plmetrics.inputs import vectors
from plmetrics.inputs.values import Rules, is_text

# What one class's score adds to a row in memory: it is held twice while rows are read or moved.
BYTES_PER_SCORE = 16


def element(values: pl.Series, position: int) -> pl.Series:
    """One element of each row of an Array or a Struct."""
    if not isinstance(values.dtype, pl.Array):
        return values.struct[position].alias(values.name)
    if values.has_nulls():
        return values.arr.get(position)
    # This reads the same memory as `arr.get`, in half the time.
    return flattened(values).gather_every(values.dtype.size, position)


def flattened(matrix: pl.Series) -> pl.Series:
    """The elements of an Array or a List, but for those of null rows."""
    return matrix.explode(empty_as_null=False, keep_nulls=False)


def packed(columns: list[pl.Series]) -> pl.Series:
    """Put columns under one name without copying them. `element` gives them back."""
    fields = [column.alias(str(position)) for position, column in enumerate(columns)]
    return pl.DataFrame(fields).to_struct()


def as_matrix(scores: pl.Series, name: str, width: int) -> pl.Series:
    """Turn any kind of column with `width` scores in each row into an Array."""
    dtype, score = scores.dtype, pl.first()
    if not vectors.is_vector(dtype):
        fields = scores.struct.unnest().cast(vectors.element_dtype(dtype))
        return fields.select(pl.concat_arr(pl.all())).to_series()
    lengths = scores.to_frame().select(vectors.length(score, dtype)).to_series()
    if (lengths != width).any():
        raise InputError(
            f"The score column {name!r} has a row with {lengths.filter(lengths != width)[0]} "
            f"scores, and there are {width} classes. Give one score for each class in `classes`."
        )
    if isinstance(dtype, pl.List):
        return scores.list.to_array(width)
    return scores if isinstance(dtype, pl.Array) else _densified(scores, name, width)


def _densified(scores: pl.Series, name: str, width: int) -> pl.Series:
    """Spark's vectors as an Array, with the zeros that sparse ones leave out."""
    vector = pl.col("vector")
    stored = vector.struct.field("values").cast(pl.List(pl.Float64))
    rows = scores.to_frame("vector").with_columns(stored.alias("value"))
    is_sparse = rows.select(vectors.is_sparse(vector)).to_series()
    if not is_sparse.any():
        return rows["value"].list.to_array(width)
    positions = (
        pl.when(is_sparse)
        .then(vector.struct.field("indices").cast(pl.List(pl.Int64)))
        .otherwise(pl.int_ranges(pl.col("value").list.len()))
    )
    rows = rows.select("value", position=positions, row=pl.int_range(pl.len()))
    rows = rows.filter(pl.col("value").list.len() > 0)
    matched = rows["position"].list.len().eq_missing(rows["value"].list.len()).all()
    if not matched or not flattened(rows["position"]).is_between(0, width - 1).all():
        raise InputError(
            f"The score column {name!r} has a sparse vector whose indices do not match its size "
            "or its values. Write the vectors again."
        )
    stored_values = rows.explode("position", "value", empty_as_null=False)
    dense = pl.zeros(len(scores) * width, pl.Float64, eager=True)
    dense.scatter(stored_values["row"] * width + stored_values["position"], stored_values["value"])
    matrix = pl.when(is_sparse.is_not_null()).then(dense.reshape((len(scores), width)))
    return pl.select(matrix).to_series()


def has_missing_score(matrix: pl.Series) -> pl.Series:
    """Whether any of a row's scores is null or NaN."""
    missing = pl.element().is_null()
    if vectors.element_dtype(matrix.dtype).is_float():
        missing |= pl.element().is_nan()
    return matrix.arr.eval(missing).arr.any().fill_null(value=True)


def best_class(matrix: pl.Series, *, lowest: bool) -> pl.Series:
    """The position of each row's highest or lowest score, the first on a tie."""
    flat = flattened(matrix)
    if flat.dtype not in (pl.Float32, pl.Float64) or matrix.has_nulls() or flat.has_nulls():
        return matrix.arr.arg_min() if lowest else matrix.arr.arg_max()
    # NumPy is four times as fast. It copies what it is given, so it is given a span at a time.
    best, found = np.argmin if lowest else np.argmax, np.empty(len(matrix), np.uint32)
    chunks = [chunk.to_numpy() for chunk in matrix.get_chunks()]
    in_pieces(chunks, lambda span, scores: np.copyto(found[span], best(scores, axis=1), "unsafe"))
    return pl.Series(found)


def is_indicator(dtype: pl.DataType, width: int) -> bool:
    """Whether a label has a flag for each class, as scikit-learn's multi-label targets do."""
    if not isinstance(dtype, pl.List | pl.Array):
        return False
    is_full_row = isinstance(dtype, pl.Array) and dtype.size == width and dtype.inner.is_numeric()
    return is_full_row or dtype.inner == pl.Boolean


def class_flags(label: pl.Series, rules: Rules) -> pl.Series:
    """Whether each row belongs to each class. A label that is no class is an error."""
    assert rules.classes is not None
    width = len(rules.classes)
    if is_indicator(label.dtype, width):
        return _checked_indicator(label, rules, width)
    is_list = label.dtype.is_nested()
    dtype = vectors.element_dtype(label.dtype)
    dtype = pl.String() if is_text(dtype) or dtype == pl.Null else dtype
    label = label.cast(pl.List(dtype) if is_list else dtype)
    classes = rules.classes.cast(dtype, strict=False)

    given = flattened(label) if is_list else label.drop_nulls()
    strangers = given.filter(~given.is_in(classes.implode()).fill_null(value=False))
    if dtype.is_float() and not is_list:
        strangers = strangers.drop_nans()
    if len(strangers):
        raise InputError(
            f"The label column {rules.label!r} has the values "
            f"{listing(strangers.unique().sort().head(7))}, which are not among the classes "
            f"{listing(rules.classes)}. Correct the labels, or name the classes in `classes`."
        )
    if is_list:
        _refuse_flags_as_classes(label, given, rules, width)
    classes_of_row = pl.first()
    flags = (
        (classes_of_row.list.contains(value) if is_list else classes_of_row == value).alias(str(i))
        for i, value in enumerate(pl.lit(value, dtype) for value in classes)
    )
    return label.to_frame().select(flags).to_struct("label")


def _checked_indicator(label: pl.Series, rules: Rules, width: int) -> pl.Series:
    rows, flags = label.drop_nulls(), flattened(label)
    is_full = isinstance(label.dtype, pl.Array) or (rows.list.len() == width).all()
    is_binary = flags.cast(pl.Float64).is_in([0.0, 1.0]).all() and not flags.has_nulls()
    if not (is_full and is_binary and len(flags) == width * len(rows)):
        raise InputError(
            f"The label column {rules.label!r} has dtype {label.dtype}, so each row must have a "
            f"0/1 flag for each of the {width} classes. Correct it, or give a List of classes."
        )
    return label.cast(pl.Array(pl.Boolean, width))


def _refuse_flags_as_classes(label: pl.Series, given: pl.Series, rules: Rules, width: int) -> None:
    """Lists such as [0, 1, 0] are flags, and would be misread as the classes 0 and 1."""
    if given.is_empty() or not given.dtype.is_numeric():
        return
    could_be_flags = (label.list.len() == width).all() and ((given == 0) | (given == 1)).all()
    # With two classes, [0, 1] may well be both of them. But no row would list a class twice.
    if could_be_flags and (label.list.n_unique() < width).any():
        raise InputError(
            f"The label column {rules.label!r} has lists of {width} zeros and ones, which look "
            "like a flag for each class. Cast them to Booleans, or list each row's classes."
        )
