"""CSV and TSV, as programs and spreadsheets save them."""

import gzip
import io
import random
from csv import QUOTE_NONNUMERIC, writer
from datetime import date
from unittest import mock

import polars as pl
import polars.selectors as cs
import pytest

import plmetrics as plm
from plmetrics.sources.source import Filtered
from plmetrics.sources.text import blocks, reader
from tests.sources.support import ROWS, evaluate, write
from tests.support import assert_same

CSV = ROWS.write_csv()
LINES = CSV.splitlines()
SEMICOLONS = CSV.replace(",", ";")
FORMS = {
    "plain": CSV,
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": "A title\r" + CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "all quoted": ROWS.write_csv(quote_style="always"),
    "padded": CSV.replace(",", " , "),
    "titles": 'Scores, "May\n\nsep=,\n' + CSV,
    "empty rows": "\n".join(["", *LINES[:3], "", ",,", "  ", *LINES[3:], "", ""]),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "empty last fields left off": CSV.replace("g\n", "g,x,z\n").replace("5,b\n", "5,b,1\n"),
    "short rows with quotes and CRLF": CSV.replace("g\n", "g,x,z\n")
    .replace("a\n", 'a,"b,\n,c"\n')
    .replace("\n", "\r\n"),
    "a short row before an empty one": CSV.replace("g\n", "g,x\n") + ",,,",
    "wide and short": CSV.replace("g\n", "g" + ",x" * 300 + "\n"),
    "cut off in an unused column": CSV.replace("\n", ",note,more\n")[:-8],
    "an unnamed index": "\n".join(f"{index or ''},{line}" for index, line in enumerate(LINES)),
    "capitals": CSV.replace("y,s,g", "Y,S,G"),
    "booleans": ROWS.cast({"y": pl.Boolean}).write_csv().replace("true", "TRUE"),
    "float labels": ROWS.cast({"y": pl.Float64}).write_csv(float_scientific=True),
    "notes": ROWS.with_columns(pl.lit('a;b,"c"\nd').alias("x; or, z")).write_csv(),
    "wide": CSV.replace("\n", ",0" * 300 + "\r\n"),
    "wide and padded": CSV.replace("\n", " " * 100 + ",0" * 300 + "\n"),
    "inches": CSV.replace("\n", ',27" wide\n'),
    "Spark's escapes": CSV.replace("\n", ',"27\\" wide"\n'),
    "an escape before a separator": CSV.replace("\n", ',"27\\", wide"\n').replace(
        'g,"27\\", wide"', "g,x"
    ),
    "an escape at the end": CSV.replace("\n", ',"27\\""\n').replace('g,"27\\""', "g,x"),
    "an escape in the header": '"27\\", wide",' + "\n1,".join(LINES),
    "Windows paths": CSV.replace("\n", ',"C:\\data\\"\n'),
    "Windows-1252": CSV.replace("\n", ",café\n").encode("cp1252"),
    "a comma in the header": SEMICOLONS.replace("\n", ";1\n").replace("g;1", "g;a, b"),
    "a header over two lines": ROWS.with_columns(pl.lit(1).alias("x\nz")).write_csv(),
}


@pytest.fixture(autouse=True)
def _small_sample(monkeypatch):
    monkeypatch.setattr(reader, "_SAMPLE_BYTES", 40)


def csv(folder, text):
    return write(folder, {"a.csv": text}) / "a.csv"


@pytest.mark.parametrize("block_bytes", [23, 1 << 20])
@pytest.mark.parametrize("form", FORMS)
def test_forms(form, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    assert_same(evaluate(csv(tmp_path, FORMS[form]), by="g"), evaluate(ROWS, by="g"))


def test_files_of_a_folder_may_differ_in_form(tmp_path):
    packed = gzip.compress(ROWS[:3].select("g", "s", "y").write_csv().encode())
    files = {"a.csv.gz": packed, "b.TSV": ROWS[3:].write_csv(separator="\t"), "c.csv": "y,s,g"}
    assert_same(evaluate(write(tmp_path, files), by="g"), evaluate(ROWS, by="g"))


@pytest.mark.parametrize("scores", ["s", cs.starts_with("s"), pl.col("s") * 2])
@pytest.mark.parametrize(
    ("separator", "usual", "late"),
    [
        (",", "1", "1.5"),
        (";", "1", "1,5"),
        (",", "1", "inf"),
        (",", 2**53, 2**53 + 1),
        (",", 2**63, 2**63 + 1),
    ],
)
def test_a_late_score_is_not_misread(scores, separator, usual, late, tmp_path):
    text = f"y{separator}s\n" + f"0{separator}{usual}\n" * 3000 + f"1{separator}{late}\n"
    assert evaluate(csv(tmp_path, text), scores=scores)["roc_auc"].item() == 1


@pytest.mark.parametrize(
    ("usual", "late", "keys"),
    [
        ("7", "10", [7, 10]),
        ("7", "007", ["007", "7"]),
        ("7", "", [7, None]),
        ("", "7", [7, None]),
        ("1.1", "1.10", ["1.1", "1.10"]),
        ("1.1", "2.5", [1.1, 2.5]),
        ("1", "NA", ["1", "NA"]),
        ("2024-01-31", "2024-02-01", [date(2024, 1, 31), date(2024, 2, 1)]),
        ("2024-01-31", "01/02/2024", ["01/02/2024", "2024-01-31"]),
        ("True", "False", [False, True]),
    ],
)
def test_a_key_is_typed_by_all_files(usual, late, keys, tmp_path):
    write(tmp_path, {"a.csv": "y,s,k\n" + f"0,1,{usual}\n" * 9, "b.csv": f"y,s,k\n1,2,{late}\n"})
    assert evaluate(tmp_path, by=pl.col("k").alias("key"))["key"].to_list() == keys


def test_a_filter_sees_typed_columns_and_goes_before_the_checks(tmp_path):
    rows = [f"{line},{index},00{index},2024-01-0{index}" for index, line in enumerate(LINES[1:], 1)]
    path = csv(tmp_path, "\n".join(["y,s,g,i,code,day", *rows, "2,0.5,c,10,009,2024-02-01"]))
    for condition in ("i < 9", "code <> '009'", "day < DATE '2024-01-31'", "y < 2"):
        assert_same(evaluate(Filtered(path, pl.sql_expr(condition))), evaluate(ROWS))


@pytest.mark.parametrize(
    "gap", ["", '""', "NA", "NaN", "null", "#N/A", "\\N", ".", "None", ".A", "#DIV/0!"]
)
def test_missing_values(gap, tmp_path):
    path = csv(tmp_path, f"{CSV}1,{gap},a\n{gap},0.5,a\n")
    with pytest.raises(plm.InputError, match="has missing values"):
        evaluate(path)
    assert_same(
        evaluate(path, missing="drop"), evaluate(ROWS).with_columns(dropped=pl.lit(2, pl.Int64))
    )


@pytest.mark.parametrize(
    ("gap", "extension"),
    [*((gap, "csv") for gap in ("NA", ".", ".A", "None", "#DIV/0!", "#NAME?")), ("#N/A", "xlsx")],
)
def test_a_missing_label_is_not_the_negative_class(gap, extension, tmp_path):
    rows = ROWS.with_columns(y=pl.when(pl.col("y") == 1).then(pl.lit("yes")).otherwise(pl.lit(gap)))
    result = evaluate(write(tmp_path, {f"a.{extension}": rows}), pos_label="yes", missing="drop")
    assert result.select("n", "dropped", "roc_auc").row(0) == (4, 4, None)


@pytest.mark.parametrize(("positive", "negative"), [("severe", "none"), ("NA", "EU")])
def test_a_class_that_looks_missing(positive, negative, tmp_path):
    rows = ROWS.with_columns(pl.col("y").replace_strict({1: positive, 0: negative}))
    assert_same(evaluate(write(tmp_path, {"a.csv": rows}), pos_label=positive), evaluate(ROWS))


@pytest.mark.parametrize("spellings", [("North", "north"), ("Zu\u0308rich", "Z\u00fcrich")])
def test_two_spellings_of_a_segment_get_a_warning(spellings, tmp_path):
    path = csv(tmp_path, "y,s,g\n" + f"0,0.5,{spellings[0]}\n" * 20 + f"1,0.5,{spellings[1]}\n")
    with pytest.warns(UserWarning, match="'g' has both '{}' and '{}'".format(*spellings)) as caught:
        assert evaluate(path, by="g")["n"].to_list() == [20, 1]
    assert len(caught) == 1


@pytest.mark.parametrize("rows", [0, 100])
def test_another_encoding_in_a_needed_column(rows, tmp_path):
    path = csv(tmp_path, ("y,s,g\n" + "1,0.5,a\n" * rows + "1,0.5,é").encode("cp1252"))
    with pytest.raises(plm.InputError, match=r"a.csv.*'g'.*Windows-1252. Save the file as UTF-8"):
        evaluate(path, by="g")


def test_a_bad_value_is_blamed_on_its_file(tmp_path):
    files = {"a.csv": "y;s\n0;1\n", "b.csv": "y;s\n1;high\n", "c.csv": "y;s\n0;2\n"}
    with pytest.raises(plm.InputError, match=r"b.csv.*'s' has the value 'high'"):
        evaluate(write(tmp_path, files))


def test_a_point_beside_decimal_commas_may_mark_thousands(tmp_path):
    with pytest.raises(plm.InputError, match=r"'w' has the value '1.200'"):
        evaluate(csv(tmp_path, "y;s;w\n0;0,5;30\n1;0,7;1.200\n"), weight="w")


def test_fields_that_are_left_off_are_missing(tmp_path):
    result = evaluate(csv(tmp_path, f"{CSV}1,0.5\n0\n"), by="g", missing="drop")
    assert result.select("g", "n", "dropped").rows() == [("a", 4, 0), ("b", 4, 0), (None, 1, 1)]


def test_a_row_with_only_other_columns_is_missing_and_not_empty(tmp_path):
    assert evaluate(csv(tmp_path, f"{CSV},,a\n"), missing="drop")["dropped"].item() == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CSV.encode("utf-16"), "UTF-8"),
        (CSV.replace("g", "s"), "Two columns are named 's'"),
        ("y,s\n1,0,0.5\n2,1,0.7\n", "more fields.*Name every column"),
        (CSV + "1,0,5,a\n", "more fields.*quotes"),
        (CSV + '1,0.5,"a\n1,0.5,a\n', "A quote in the row .* is not closed"),
        (CSV + '1,0.5,"a\n1,0.5,"a"\n', "A quote in the row .* is not closed"),
        (
            CSV.replace("\n", ",0" * 99 + "\n") + "1,0" + ",0" * 101 + "\n1,0" + ",0" * 99 + "\n",
            "more fields",
        ),
        (CSV + "1,0.5", "cut off.*'1,0.5'"),
        (CSV + "1", "cut off"),
        (CSV.replace("0.125", "12%"), "'s' has the value '12%', which is not plainly a number"),
        (CSV + "1,high,a\n", "'s' has the value 'high'"),
        (CSV + "yes,0.5,a\n", "'y' has the value 'yes'"),
        (CSV + f"1,{2**53 + 1},a\n", "'s' has the value '9007199254740993'.*exactly"),
        ('y,s\n1,"1,234"\n', "'s' has the value '1,234'"),
        ("y;s\n0;1\n1;1,234\n", "'s' has the value '1,234'"),
        ("y;s\n0;0,5\n0;0,7\n1;1.234\n", "'s' has the value '1.234'"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_errors_name_the_file(text, message, tmp_path):
    with pytest.raises(plm.InputError, match=f"(?s)a.csv.*{message}"):
        evaluate(csv(tmp_path, text))


@pytest.mark.parametrize("pos_label", [None, "fraud"])
def test_a_header_alone_is_an_empty_table(pos_label, tmp_path):
    assert evaluate(csv(tmp_path, "y,s\n"), pos_label=pos_label)["n"].item() == 0


def test_selectors_see_exact_dtypes(tmp_path):
    result = evaluate(csv(tmp_path, CSV), scores=cs.float(), by=cs.string())
    assert_same(result, evaluate(ROWS, by="g"))


def test_a_mistyped_column_gets_the_nearest_names(tmp_path):
    with pytest.raises(plm.InputError, match=r"no column 'ss'. Did you mean 's'"):
        evaluate(csv(tmp_path, SEMICOLONS), label="yy", scores="ss")


@pytest.mark.parametrize(("by", "passes"), [([], 0), (["g"], 0), (["i", "j"], 1)])
def test_the_call_reads_past_the_sample_only_to_type_keys(by, passes, tmp_path):
    path = csv(tmp_path, ROWS.with_columns(i=1, j=2).write_csv())
    batches = reader.CsvFiles.batches
    with mock.patch.object(reader.CsvFiles, "batches", autospec=True, side_effect=batches) as spy:
        result = plm.evaluate(path, label="y", scores="s", by=by)
        assert spy.call_count == passes
        result.collect()
        assert spy.call_count == 1


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 39])
@pytest.mark.parametrize("escapes", [{}, {"escapechar": "\\", "doublequote": False}])
def test_random_text_gives_the_rows_that_were_written(escapes, seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(
        blocks, "BLOCK_BYTES", rng.choice([300, 1000] if escapes else [16, 100, 1000])
    )
    letters = ["a", "é", " ", ",", '"', "\n", "1,0.5,", *([] if escapes else ["\\"])]
    rows = [(i % 2, rng.random(), f"<{''.join(rng.choices(letters, k=4))}>") for i in range(60)]
    text = io.StringIO()
    writer(text, quoting=QUOTE_NONNUMERIC, **escapes).writerows([("y", "s", "g"), *rows])
    expected = pl.DataFrame(rows, ["y", "s", "g"], orient="row")
    assert_same(evaluate(csv(tmp_path, text.getvalue()), by="g"), evaluate(expected, by="g"))


def test_a_space_before_a_quoted_value(tmp_path):
    lines = [", ".join(f'"{value}"' for value in row) for row in [ROWS.columns, *ROWS.rows()]]
    assert_same(evaluate(csv(tmp_path, "\n".join(lines)), by="g"), evaluate(ROWS, by="g"))


@pytest.mark.parametrize("condition", ["zip LIKE '10%'", "LEFT(zip, 2) = '10'"])
def test_digits_that_are_used_as_text_stay_text(condition, tmp_path):
    path = csv(tmp_path, "y,s,zip\n1,0.9,10115\n0,0.2,10245\n0,0.5,20095\n")
    assert evaluate(Filtered(path, pl.sql_expr(condition)))["n"].item() == 2
