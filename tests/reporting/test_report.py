"""The page and the table that `report` gives, for each kind of input."""

from dataclasses import replace
from unittest import mock

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.reporting import page as pages
from plmetrics.reporting.request import Request
from plmetrics.reporting.settings import settings_of
from plmetrics.sources.source import Filtered
from tests.reporting.pages import tables_of, words
from tests.support import assert_same, scored, small_parts

ROWS = scored(1500)
MODELS = {"label": "y", "scores": ["a", "c"]}
LONG = ROWS.unpivot(["a", "c"], index=["y", "g", "id"], variable_name="model")


@pytest.fixture
def page(tmp_path):
    def write(data=ROWS, **options):
        plm.report(data, tmp_path / "report.html", resamples=50, **{**MODELS, **options})
        return words(tmp_path / "report.html")

    return write


@pytest.mark.parametrize(
    "options", [{}, {"threshold": 0.4, "cluster": "k"}, {"metrics": ["f_beta:0.5", "auc", "tp"]}]
)
def test_the_result_is_the_table_of_evaluate(options):
    options = {**MODELS, **options, "ci": 0.9, "resamples": 50}
    table = tables_of(ROWS.lazy(), by="g", slices="sex", **options).result
    assert_same(table, plm.evaluate(ROWS, slices=[[], "g", ["g", "sex"]], **options))


def test_findings_come_first_and_settings_last(page):
    text = page(by="g", sensitive="sex", threshold=0.4, favorable="selected", title="Loans")
    body = text[text.index("Findings") :]
    parts = ["best model", "Curves", "Gains", "Confusion", "Calibration", "by group", "Label y"]
    assert sorted(parts, key=body.index) == parts
    assert text.startswith("Loans Loans 1,500 rows")
    assert "A positive is a row where “y” is 1." in text
    assert body.count("Impact ratio : how often") == 1
    assert body.index("Impact ratio : how often") < body.index("Curves")
    tp, fn = plm.evaluate(ROWS, **MODELS, threshold=0.4)["tp", "fn"].row(0)
    assert f"Positive {tp} found {fn} missed" in text


def test_across_gives_each_sample_its_rows_and_sections(tmp_path):
    long = LONG.with_columns(k=pl.col("id") % 2)
    options = {"label": "y", "scores": "value", "metrics": "roc_auc", "ci": 0.95}
    more = {"across": "k", "id": "id", "sensitive": "g", "features": "g"}
    table = plm.report(long, tmp_path / "report.html", by=["model", "g"], **options, **more)
    assert_same(table, plm.evaluate(long, by=["k", "model"], slices=[[], "g"], **options))
    text = words(tmp_path / "report.html")
    assert "In every sample: “a” is the best model" in text
    assert "scores on (k: 1 · c)" in text


def test_thresholds_may_come_from_operating_point():
    chosen = plm.operating_point(ROWS, **MODELS, maximize="f1")
    assert tables_of(ROWS, **MODELS, threshold=chosen).overall["tp"].equals(chosen["tp"])
    with pytest.raises(plm.InputError, match="one value for each model"):
        tables_of(ROWS, threshold=plm.operating_point(ROWS, "y", "a", by="g", maximize="f1"))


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
    assert tables_of(ROWS, scores=pl.col("a").log()).calibration is None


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
    assert "For “a”, 7 of 1,500 rows were dropped" in text
    assert "“a” is the best model" in text


def test_without_intervals_nothing_is_called_significant(page):
    text = page(by="g", sensitive="sex", favorable="selected", ci=None)
    assert "significantly" not in text
    assert "Intervals None" in text


def test_filtered_files_in_small_parts_and_on_a_cluster(tmp_path, client):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    data = Filtered(tmp_path / "rows.parquet", pl.col("k") > 0)
    expected = tables_of(ROWS.filter(data.condition))
    with small_parts(600):
        in_parts = tables_of(data)
    for tables in (in_parts, tables_of(data, executor=client)):
        assert_same(tables.result, expected.result)
        assert_same(tables.lookups[0].points, expected.lookups[0].points)


@pytest.mark.parametrize("part_rows", [10**6, 600], ids=["in memory", "beyond it"])
def test_a_slow_source_is_read_once(part_rows):
    heights = []

    def noted(batch):
        heights.append(batch.height)
        return batch

    with small_parts(part_rows):
        tables = tables_of(ROWS.lazy().map_batches(noted), by="g")
    assert sum(heights) == ROWS.height
    assert_same(tables.result, tables_of(ROWS, by="g").result)


def test_a_text_file_has_the_columns_of_every_verb(tmp_path):
    rows = ROWS.with_columns(day=pl.date(2025, 3, 1 + pl.col("k")), code=pl.format("0{}", "k"))
    rows.write_csv(tmp_path / "rows.csv")
    options = {"time": "day", "reference": pl.col("id") < 500, "sensitive": [["sex", "code"]]}
    read, expected = (tables_of(data, **options) for data in (tmp_path / "rows.csv", rows))
    assert_same(read.trend, expected.trend)
    assert_same(read.fairness, expected.fairness)


def test_settings_show_what_was_typed_and_only_what_applies():
    data = Filtered(ROWS, pl.col("g") == "north")
    request = Request(data=data, **MODELS, sensitive=[["sex"], ["g"], ["sex", "g"]])
    shown = settings_of(request, {"filter": "g = 'north'", "ticket": "12"})
    assert shown["Filter"] == "g = 'north'"
    assert shown["Sensitive attributes"] == "sex, g, sex and g"
    assert shown["Ticket"] == "12"
    assert not {"Kind of weight", "Missing values", "Period", "Threshold"} & set(shown)
    assert "col(" not in str(settings_of(replace(request, weight=pl.col("w") * 2), {}))


def test_credentials_are_not_shown():
    request = Request(data=ROWS, **MODELS, storage_options={"aws_secret_access_key": "topsecret"})
    urls = ["s3://me:hunter2@bucket/a.parquet?signature=abc123", "s3://bucket/b.parquet"]
    with mock.patch("plmetrics.reporting.settings.input_paths", return_value=urls):
        shown = settings_of(request, {})
    assert shown["Data"] == "s3://bucket/a.parquet and s3://bucket/b.parquet"
    assert "secret" not in str(shown)


def test_a_page_that_would_be_too_large_gives_up_rows_and_says_so(monkeypatch):
    rows = ROWS.with_columns(g=pl.format("{} " + "界" * 150, pl.col("id") % 700))
    monkeypatch.setattr(pages, "MOST_BYTES", 1_400_000)
    page = pages.render(tables_of(rows, by="g"), "Title", {})
    assert len(page) < 1_400_000
    assert b" of 700 rows." in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "aa"}, "Did you mean 'a'"),
        ({"by": "sexx"}, "Did you mean 'sex'"),
        ({"id": "id"}, "long format"),
        ({"sample_weight": "w"}, "Did you mean 'weight'"),
        ({"across": "id"}, "at most 100 samples"),
        ({"reference": pl.col("k") > 0}, "Give `time`"),
        ({"favorable": "selected"}, "Give `sensitive`"),
        ({"data": ROWS.clear()}, "no rows"),
        ({"data": LONG.clear(), "scores": "value", "by": "model"}, "no rows"),
    ],
)
def test_bad_input_leaves_the_earlier_report(page, tmp_path, options, message):
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(plm.InputError, match=message):
        page(**options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_input_is_not_overwritten(tmp_path):
    ROWS.write_parquet(path := tmp_path / "rows.parquet")
    with pytest.raises(plm.InputError, match="one of the inputs"):
        plm.report(path, path, **MODELS)
