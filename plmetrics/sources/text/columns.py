"""Choosing the dtype of a column of text, from its role and the texts that it holds."""

import re

import polars as pl

from plmetrics.errors import InputError
from plmetrics.sources.text import readings
from plmetrics.sources.text.readings import COMMA_FLOAT, FLOAT, INTEGER, TEXT, Reading
from plmetrics.sources.text.spellings import SpellingWatch
from plmetrics.sources.wanted import Wanted

# How R, SAS, pandas, databases and spreadsheets write a missing value, in lower case.
MISSING = ["", ".", "na", "<na>", "n/a", "#n/a", "#null!", "null", "none", "\\n"]
_TEXT = pl.col("text")
# A formula's error such as `#REF!`, and SAS's `.A` to `.Z`, are missing too.
_IS_MISSING = _TEXT.str.to_lowercase().is_in(MISSING) | _TEXT.str.contains(
    r"^(?:#[A-Z/0]+[!?]|\.[A-Za-z_])$"
)
# 1,234 could be either side of a thousand, and only another value can settle which.
_MAYBE_THOUSANDS = _TEXT.str.contains(r"^-?[1-9]\d{0,2}[,.]\d{3}$")
_DECIMAL_MARK = _TEXT.filter(~_MAYBE_THOUSANDS).str.extract(r"([,.])\d")
# Whole numbers this small leave room for larger ones before Float64 starts to round them.
_SHORT_DIGITS = 12


class TextColumn:
    """A column, and the readings that its texts have not ruled out, the best first."""

    def __init__(self, name: str, wanted: Wanted, *, numerals: bool, decimal_comma: bool) -> None:
        """Without `numerals`, text that looks like a number stays text."""
        self.name, self._wanted = name, wanted
        self._is_number = name in wanted.numbers
        self._is_label = name in wanted.labels
        self._is_key = name in wanted.keys and not (self._is_number or self._is_label)
        self._operations = wanted.operations_on(name)
        self._needs_dates = bool(self._operations) or name in wanted.times
        self._candidates = [INTEGER, readings.BOOLEAN, FLOAT]
        if not self._is_key:
            fractions = [FLOAT, COMMA_FLOAT] if decimal_comma else [FLOAT]
            integers = [readings.NOTHING, INTEGER, readings.WIDE_INTEGER]
            self._candidates = [*integers, *fractions, readings.BOOLEAN]
        self._stays_text = not self._is_number and (name in wanted.texts or self._parsed_by_user())
        if self._stays_text or not numerals:
            self._candidates = []
        self._examples: list[str] = []  # The first two values.
        # The last reading of fractions or dates to be ruled out, and the text that did so.
        self._runner_up, self._objection = FLOAT, ""
        self._allows_comma = COMMA_FLOAT in self._candidates
        self.decimal_marks: set[str] = set()  # Those that cannot be marks of thousands.
        self._looks_like_dates = False
        self._spellings = SpellingWatch(name, is_active=name in wanted.segments)

    def observe(self, texts: pl.Series) -> None:
        """Rule out the readings that some texts contradict."""
        frame = self._stripped(texts).drop_nulls()
        values = frame.filter(~_IS_MISSING)["text"]
        if len(values) and not self._examples and not (self._is_number or self._stays_text):
            dates = readings.date_readings(values[0])
            if not self._needs_dates and re.fullmatch(readings.CODE_OR_DATE, values[0]):
                dates = []
            self._candidates += dates
            # Dates in an unknown spelling must not be compared as text either.
            is_year_last = values.str.contains(readings.YEAR_LAST)
            self._looks_like_dates = bool(dates) or 2 * is_year_last.sum() >= len(values)
        self._examples = list(dict.fromkeys([*self._examples, *values.head(2)]))[:2]
        misfits = frame.select(
            _TEXT.filter(~self._fits(reading)).first().alias(str(index))
            for index, reading in enumerate(self._candidates)
        )
        objections = dict(zip(self._candidates, (misfit[0] for misfit in misfits), strict=True))
        self._candidates = [reading for reading, text in objections.items() if text is None]
        # The later a reading meets its objection, the likelier it is right and the text wrong.
        failed = [(frame["text"].index_of(t), r, t) for r, t in objections.items() if t is not None]
        for _, reading, text in sorted(failed, key=lambda failure: failure[0] or 0):
            if reading.dtype.is_float() or reading.date_format:
                self._runner_up, self._objection = reading, text
        if self._allows_comma:
            self.decimal_marks |= set(frame.select(_DECIMAL_MARK.drop_nulls().unique())["text"])
        if not self._candidates:
            self._spellings.observe(frame["text"])

    def early_reading(self) -> Reading | None:
        """The reading, if a later text that contradicted it could only be a bad value."""
        if not self._candidates:
            return self.reading() if self._examples else None
        best = self._candidates[0]
        is_sure_label = self._is_label and (
            self._wanted.pos_label is None or len(self._examples) == 2
        )
        if self._is_key or (self._is_label and not is_sure_label):
            return None
        if best in (FLOAT, readings.BOOLEAN) or (best == COMMA_FLOAT and "," in self.decimal_marks):
            return best
        # Fractions may follow, and only they could tell a decimal comma from a point.
        is_sure_number = self._is_number and COMMA_FLOAT not in self._candidates
        is_short = all(len(text) <= _SHORT_DIGITS for text in self._examples)
        dtype_shows = self._operations or self._wanted.selectors
        if best == INTEGER and (is_sure_label or is_sure_number) and is_short and not dtype_shows:
            return FLOAT if FLOAT in self._candidates else None
        return None

    def reading(self) -> Reading:
        """The reading, once all texts have been observed."""
        best = self._candidates[0] if self._candidates else TEXT
        if best == COMMA_FLOAT and "," not in self.decimal_marks:
            best = TEXT
        if best == TEXT and self._is_number:
            return self._runner_up  # Reading the rows then shows the bad value, and its file.
        if not self._looks_like_dates or len(self._candidates) == 1:
            return best
        if self._needs_dates:
            raise self._unclear_dates()
        return TEXT

    def read(self, reading: Reading, texts: pl.Series) -> pl.Series:
        """The values of some texts, and an error for one that cannot be read this way."""
        frame = self._stripped(texts)
        if reading == TEXT:
            self._spellings.observe(frame["text"])
            return frame.select(pl.when(~self._is_missing_label()).then(_TEXT)).to_series()
        values = frame.select(reading.parse(_TEXT)).to_series()
        may_differ = reading.dtype.is_float() or values.null_count() > frame["text"].null_count()
        if may_differ and len(refused := frame.filter(~reading.holds(_TEXT) & ~_IS_MISSING)):
            raise self._unreadable(refused.item(0, 0), reading)
        return values

    def _stripped(self, texts: pl.Series) -> pl.DataFrame:
        try:
            frame = texts.cast(pl.String).to_frame("text")
        except pl.exceptions.PolarsError:
            raise InputError(
                f"The column {self.name!r} has text that is not UTF-8, but perhaps Windows-1252. "
                "Save the file as UTF-8."
            ) from None
        if frame["text"].str.starts_with(" ").any():
            # After a space, as in `1, "a"`, the parser takes quotes for a part of the value.
            frame = frame.select(_TEXT.str.replace(r'^ +"([^"]*)" *$', "$1"))
        return frame.select(_TEXT.str.strip_chars().replace("", None))

    def _fits(self, reading: Reading) -> pl.Expr:
        if self._is_key and reading.date_format is None:
            return reading.writes_back(_TEXT)
        fits = reading.holds(_TEXT) | _IS_MISSING
        if reading.dtype.is_numeric() and not self._is_number:
            return fits & ~_TEXT.str.contains(r"^0\d")  # Leading zeros make a code.
        return fits

    def _is_missing_label(self) -> pl.Expr:
        if not self._is_label:
            return pl.lit(value=False)
        # `none` is a usual name for a class, and `None` is how Python writes a missing value.
        is_missing = (_IS_MISSING | (_TEXT.str.to_lowercase() == "nan")) & (_TEXT != "none")
        return is_missing & (str(self._wanted.pos_label or "") != _TEXT)

    def _parsed_by_user(self) -> bool:
        """Whether all that is computed from the column needs text, as `.str.to_date` does."""

        def works_on(dtype: pl.DataType, operation: pl.Expr) -> bool:
            try:
                pl.DataFrame(schema={self.name: dtype}).select(operation)
            except pl.exceptions.PolarsError:
                return False
            return True

        def needs_text(operation: pl.Expr) -> bool:
            # A comparison with text also fails on dates. Unlike `.str`, it works on categories.
            dtypes = (pl.Date(), pl.Float64(), pl.Categorical())
            others = (works_on(dtype, operation) for dtype in dtypes)
            return works_on(pl.String(), operation) and not any(others)

        return bool(self._operations) and all(map(needs_text, self._operations))

    def _unclear_dates(self) -> InputError:
        first = self._examples[0]
        if self._candidates:
            is_year_first = str(self._candidates[-1].date_format).startswith("%y")
            rival = "year" if is_year_first else "month"
            problem = f"in {first!r} the day and the {rival} cannot be told apart"
        elif self._runner_up.date_format and self._objection != first:
            problem = f"no one spelling fits both {first!r} and {self._objection!r}"
        else:
            problem = f"{first!r} is not one in a known spelling"
        return InputError(
            f"The column {self.name!r} has dates, and {problem}. Write them as 2025-03-29, or "
            f"give their format: DATE({self.name}, '%d/%m/%Y') in SQL, or `.str.to_date`."
        )

    def _unreadable(self, text: str, reading: Reading) -> InputError:
        problem = f"which is not a {reading.dtype} like the others. Correct it."
        if reading.dtype.is_numeric() and text.lstrip("+-").isdecimal() and text.isascii():
            problem = "which Float64, the dtype of the others, cannot hold exactly. Round it."
        elif reading.dtype.is_numeric():
            problem = (
                "which is not plainly a number. Correct it: write decimals with a point, and no "
                "thousands separator or unit."
            )
        return InputError(f"The column {self.name!r} has the value {text[:60]!r}, {problem}")
