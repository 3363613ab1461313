"""Reading `classes`: which they are, and whether the label and the scores suit them."""

from itertools import islice

import polars as pl

from plmetrics.errors import InputError, listing
from plmetrics.inputs import values, vectors
from plmetrics.inputs.classes import is_indicator
from plmetrics.inputs.values import Rules, is_text
from plmetrics.sources.source import Source
from plmetrics.sources.storage import READ_ERRORS, reason_of
from plmetrics.tables.layout import Layout
from plmetrics.tables.options import Classes

MOST_CLASSES = 100_000


def classes_of(rules: Rules, given: Classes, layout: Layout, source: Source) -> pl.Series:
    """The classes in the order of their scores, as the column `class` shows them."""
    if rules.pos_label is not None:
        raise InputError("With `classes`, each class is positive in turn. Leave out `pos_label`.")
    dtypes = [layout.dtypes[f"score{index}"] for index in range(len(rules.scores))]
    for name, dtype in zip(rules.scores, dtypes, strict=True):
        _check_score_dtype(name, dtype)

    if isinstance(given, bool):
        names = _field_names(dtypes[0]) or list(range(_width(layout, source)))
    elif isinstance(given, str | set | frozenset) or not hasattr(given, "__iter__"):
        raise InputError(f"`classes` is {given!r}. List the classes in the order of their scores.")
    else:
        names = list(islice(given, MOST_CLASSES + 1))
    if not 2 <= len(names) <= MOST_CLASSES:
        raise InputError(
            f"`classes` gives [{listing(names)}]. There must be from 2 to {MOST_CLASSES:,}."
        )
    for name, dtype in zip(rules.scores, dtypes, strict=True):
        _check_order(name, dtype, names, by_field_names=given is True)
    return _as_labels(names, rules, layout.dtypes["label"])


def has_word_for_missing(classes: pl.Series | None) -> bool:
    """Whether a class has a name, such as `None` or `NA`, that in a text file means no value."""
    if classes is None or classes.dtype != pl.String:
        return False
    # Imported here, so that a plain call does not wait for the reader of text.
    from plmetrics.sources.text.columns import MISSING

    return classes.str.to_lowercase().is_in([*MISSING, "nan"]).any()


def _field_names(dtype: pl.DataType) -> list[object]:
    if isinstance(dtype, pl.Struct) and not vectors.is_spark_vector(dtype):
        return list(dtype.to_schema())
    return []


def _check_score_dtype(name: str, dtype: pl.DataType) -> None:
    if not dtype.is_nested():
        raise InputError(
            f"The score column {name!r} has dtype {dtype}. With `classes`, each model is one List, "
            "Array or Struct with a score for each class. Gather columns with pl.struct('a', 'b'), "
            "or in SQL with \"{'a': a, 'b': b} AS scores\"."
        )
    if isinstance(dtype, pl.Struct) and not vectors.is_spark_vector(dtype):
        elements = [pl.Series(dtype=field.dtype).dtype for field in dtype.fields]
    else:
        elements = [vectors.element_dtype(dtype)]
    for element in elements:
        values.check_number_dtype("score", name, element)


def _width(layout: Layout, source: Source) -> int:
    """How many scores the first model has in a row. Only an Array's dtype says so."""
    dtype = layout.dtypes["score0"]
    if isinstance(dtype, pl.Array):
        return dtype.size
    lengths = layout.select(source.query()).select(vectors.length(pl.col("score0"), dtype))
    try:
        first = lengths.drop_nulls().head(1).collect(engine="streaming").to_series()
    except READ_ERRORS as error:
        source.storage.fail(f"Cannot read the scores: {reason_of(error)}. Correct the data.")
    if first.is_empty():
        raise InputError("No row has scores from which to count the classes. List `classes`.")
    return int(first.item())


def _check_order(
    name: str, dtype: pl.DataType, classes: list[object], *, by_field_names: bool
) -> None:
    """Refuse a column whose dtype shows that it does not have these classes, in this order."""
    fields = _field_names(dtype)
    width = dtype.size if isinstance(dtype, pl.Array) else len(fields) or len(classes)
    if width != len(classes):
        raise InputError(
            f"The score column {name!r} has {width} scores in a row, and there are {len(classes)} "
            "classes. Give one score for each class in `classes`."
        )
    texts = [str(value) for value in classes]
    if fields and fields != texts and (by_field_names or set(fields) == set(texts)):
        raise InputError(
            f"The score column {name!r} has the fields {listing(fields)}, and the classes are "
            f"{listing(classes)}. Put its fields and `classes` in the same order."
        )


def _as_labels(names: list[object], rules: Rules, label: pl.DataType) -> pl.Series:
    """The classes as values of the label, which is how the command line's text is read."""
    if isinstance(label, pl.Struct) or vectors.element_dtype(label).is_nested():
        raise InputError(
            f"The label column {rules.label!r} has dtype {label}. Use one class in each row, or a "
            "List of classes."
        )
    dtype = vectors.element_dtype(label)
    if is_text(dtype):
        names = [values.as_value_of(name, pl.String(), "classes", rules.label) for name in names]
    elif not is_indicator(label, len(names)):
        labels = [values.as_value_of(name, dtype, "classes", rules.label) for name in names]
        if any(isinstance(name, str) for name in names):
            # A text file's whole numbers may be read as floats, and the class "1" is still 1.
            are_whole = all(isinstance(label, float) and label.is_integer() for label in labels)
            names = [int(label) for label in labels] if are_whole else labels
    classes = pl.Series("class", names, strict=False)
    if classes.has_nulls() or classes.n_unique() < len(classes):
        raise InputError(f"`classes` is [{listing(names)}]. Name each class once.")
    return classes
