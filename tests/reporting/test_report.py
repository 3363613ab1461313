"""The page and the table that `report` gives, for each kind of input."""

from unittest import mock

import polars as pl
import pytest
from distributed import Client

import plmetrics as plm
from plmetrics.reporting.settings import settings
from plmetrics.reporting.tables import gather
from plmetrics.sources.source import Filtered
from tests.reporting.pages import words
from tests.support import assert_same, scored, small_parts

ROWS = scored(1500)
MODELS = {"label": "y", "scores": ["a", "c"]}
LONG = ROWS.unpivot(["a", "c"], index=["y", "g", "id"], variable_name="model")


@pytest.fixture
def page(tmp_path):
    def write(data=ROWS, **options):
        plm.report(data, tmp_path / "report.html", **{**MODELS, **options})
        return words(tmp_path / "report.html")

    return write


@pytest.mark.parametrize("options", [{}, {"threshold": 0.4}, {"metrics": ["f_beta:0.5", "tp"]}])
def test_the_result_is_the_table_of_evaluate(options, tmp_path):
    options = {**MODELS, **options, "ci": 0.9, "resamples": 50}
    table = plm.report(ROWS.lazy(), tmp_path / "report.html", by="g", slices="sex", **options)
    assert_same(table, plm.evaluate(ROWS, slices=[[], "g", ["g", "sex"]], **options))


def test_findings_come_first_and_settings_last(page):
    text = page(by="g", sensitive="sex", threshold=0.4, title="Loans")
    body = text[text.index("Findings") :]
    parts = [
        "best model",
        "Curves",
        "Confusion",
        "Calibration",
        "by segment",
        "by group",
        "Label y",
    ]
    assert sorted(parts, key=body.index) == parts
    assert text.startswith("Loans Loans 1,500 rows")
    tp, fn = plm.evaluate(ROWS, **MODELS, threshold=0.4)["tp", "fn"].row(0)
    assert f"Positive {tp} found {fn} missed" in text


def test_long_format_is_tested_only_with_an_id(page):
    options = {"scores": "value", "by": pl.col("g", "model")}
    assert "long format needs an id column" in page(LONG, **options)
    within_segment = LONG.with_columns(id=pl.col("id").rank("dense").over("g"))
    assert "“a” is the best model" in page(within_segment, **options, id="id")


def test_scores_that_are_not_probabilities_get_a_threshold_and_no_calibration(page):
    rows = ROWS.with_columns(b=(pl.col("b") * 30).cast(pl.Int32), c=pl.col("a") > 0.5)
    text = page(rows, scores=["b", "a", "c"], sensitive="sex")
    best = plm.operating_point(rows, label="y", scores="b", maximize="f1")["threshold"].item()
    assert f"b Threshold {best:g} " in text
    assert "a Threshold 0.5 " in text
    assert "The threshold of “b” is the point of the drawn curve with the best F1" in text
    assert "The scores of “b” and “c” are not probabilities" in text
    assert "On the diagonal" in text
    assert "On the diagonal" not in page(scores=pl.col("a").log())


@pytest.mark.parametrize(("label", "found"), [(0, "negatives"), (1, "positives")])
def test_one_class(page, label, found):
    text = page(ROWS.with_columns(y=label), by="g", sensitive="sex", favorable="selected")
    assert f"The data has only {found}" in text
    assert "The segments are too small to judge" in text


def test_weights_and_dropped_rows(page):
    rows = ROWS.with_columns(
        a=pl.when(pl.col("id") >= 7).then("a"),
        b=pl.lit(None, pl.Float64),
        c=pl.when(id=9).then(5).otherwise("c"),
        w=pl.when(id=9).then(0).otherwise("w"),
    )
    text = page(rows, scores=["b", "a", "c"], weight="w", missing="drop", by="g", sensitive="sex")
    assert "sums of weights" in text
    assert "a 1,493 7 " in text
    assert "“a” is the best model" in text


def test_without_intervals_nothing_is_called_significant(page):
    text = page(by="g", sensitive="sex", favorable="selected", ci=None)
    assert "significant " not in text
    assert "Intervals None" in text


def test_filtered_files_in_small_parts_and_on_a_cluster(tmp_path):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    data = Filtered(tmp_path / "rows.parquet", pl.col("k") > 0)
    options = {**MODELS, "by": "sex", "path": tmp_path / "report.html"}
    expected = plm.report(ROWS.filter(data.condition), **options)
    with small_parts(600):
        assert_same(plm.report(data, **options, memory_limit="2GB"), expected)
    cluster = {"processes": False, "n_workers": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with Client(**cluster, protocol="tcp://") as client:
        assert_same(plm.report(data, **options, executor=client), expected)
    assert f"rows.parquet Filter {data.condition}" in words(options["path"])


def test_credentials_are_not_shown():
    tables = gather(ROWS, **MODELS)
    urls = ["s3://me:hunter2@bucket/a.parquet?signature=abc123", "s3://bucket/b.parquet"]
    with mock.patch.dict(vars(tables.request), data=urls):
        shown = settings(tables, {"storage_options": {"aws_secret_access_key": "topsecret"}})
    assert shown["Data"] == "s3://bucket/a.parquet and s3://bucket/b.parquet"
    assert "secret" not in str(shown)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "aa"}, "Did you mean 'a'"),
        ({"by": "sexx"}, "Did you mean 'sex'"),
        ({"id": "id"}, "long format"),
        ({"favorable": "selected"}, "Give `sensitive`"),
        ({"data": ROWS.clear()}, "no rows"),
        ({"data": LONG.clear(), "scores": "value", "by": "model"}, "no rows"),
    ],
)
def test_bad_input_leaves_the_earlier_report(page, tmp_path, options, message):
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(plm.InputError, match=message):
        page(**options)
    assert [own.read_text() for own in tmp_path.iterdir()] == ["earlier"]


def test_an_input_is_not_overwritten(tmp_path):
    ROWS.write_parquet(path := tmp_path / "rows.parquet")
    with pytest.raises(plm.InputError, match="one of the inputs"):
        plm.report(path, path, **MODELS)
