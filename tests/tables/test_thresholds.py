"""Thresholds from a table."""

from datetime import date, datetime
from functools import partial

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.outputs.tables import write_csv
from tests.support import assert_same, scored, small_parts
from tests.tables.test_classes import NAMES, multiclass

JANUARY, FEBRUARY = scored(seed=1), scored(seed=2)
CELLS = ["tp", "fp", "fn", "tn"]
choose = partial(plm.operating_point, label="y", scores=["a", "b"], maximize="f1")
evaluate = partial(plm.evaluate, label="y", scores=["a", "b"], metrics=CELLS)


def long_format(rows):
    return rows.unpivot(["a", "b"], index=["y", "g", "sex", "id"], variable_name="model")


@pytest.mark.parametrize(
    "keys", [{}, {"by": "g"}, {"by": "sex", "slices": [[], "g", ["g", "k"]]}], ids=str
)
@pytest.mark.parametrize("lower", [None, "b"])
def test_operating_points_give_their_counts_back(keys, lower):
    best = choose(JANUARY, lower_is_positive=lower, **keys).drop_nulls("threshold")
    with small_parts(250):
        table = evaluate(JANUARY, threshold=best, lower_is_positive=lower, **keys)
    assert_same(table[CELLS], best[CELLS])


def test_each_segment_of_new_data_gets_its_threshold():
    best, metrics = choose(JANUARY, by="g"), [*CELLS, "net_benefit"]
    table = evaluate(FEBRUARY, by=["g", "sex"], threshold=best.lazy(), metrics=metrics)
    for key, model, threshold in best["g", "model", "threshold"].rows():
        options = {"scores": model, "by": ["g", "sex"], "metrics": metrics}
        alone = evaluate(FEBRUARY.filter(g=key), threshold=threshold, **options)
        assert_same(table.filter(g=key, model=model), alone)
    options = {"scores": "value", "by": ["g", "sex", "model"], "metrics": metrics}
    assert_same(evaluate(long_format(FEBRUARY), threshold=best, **options), table)


def test_the_overall_slice_adds_up_the_segments_at_their_thresholds():
    table = evaluate(FEBRUARY, scores="a", slices=[[], "g"], threshold=choose(JANUARY, by="g"))
    assert table[CELLS].row(0) == table[1:][CELLS].sum().row(0)


def test_a_call_with_no_slices_takes_the_slice_of_its_keys():
    best = choose(JANUARY, slices=[[], "g", "sex"])
    for by in (None, "g"):
        right = evaluate(FEBRUARY, by=by, threshold=choose(JANUARY, by=by))
        assert_same(evaluate(FEBRUARY, by=by, threshold=best), right)


def test_a_filtered_lazy_result_keeps_each_slice_and_model_with_its_thresholds():
    best, wanted = choose(JANUARY, slices=[[], "g"]), {"slice": "g", "model": "b"}
    table = evaluate(JANUARY.lazy(), slices=[[], "g"], threshold=best).filter(**wanted)
    assert_same(table.select(CELLS), best.filter(**wanted)[CELLS])


def test_other_verbs_take_a_table():
    keys = {"slices": [[], "g"]}
    best = choose(JANUARY, **keys)
    recall = evaluate(FEBRUARY, threshold=best, metrics="recall", **keys)
    options = {"metrics": "recall", "threshold": best, **keys}
    wide = plm.compare(FEBRUARY, "y", ["a", "b"], **options)
    assert wide["value"].to_list() == recall.filter(model="b")["recall"].to_list()
    assert_same(
        plm.compare(long_format(FEBRUARY), "y", "value", by="model", id="id", **options), wide
    )
    audit = plm.fairness(FEBRUARY, "y", ["a", "b"], sensitive="g", threshold=best, metrics="recall")
    assert audit["recall"].to_list() == recall.filter(slice="g")["recall"].to_list()


def test_each_class_gets_its_threshold():
    rows, options = multiclass(), {"classes": NAMES, "slices": [[], "g"]}
    best = choose(rows, **options)
    assert_same(evaluate(rows, threshold=best, **options)[CELLS], best[CELLS])


@pytest.mark.parametrize(
    "keys",
    [
        pl.Series(["007", "7"]),
        pl.Series(["1", "2"], dtype=pl.Categorical("named")),
        pl.Series(["b", None], dtype=pl.Enum(["b", "a"])),
        pl.Series([1, 2], dtype=pl.UInt8),
        pl.Series([0.1, 1.0], dtype=pl.Float32),
        pl.Series([True, False]),
        pl.Series([date(2025, 1, 1), date(2025, 1, 2)]),
        pl.Series([datetime(2025, 1, 1, 3), datetime(2025, 1, 1, 4)]),
        pl.Series([datetime(2025, 1, 1), datetime(2025, 7, 1)]).dt.replace_time_zone("Asia/Tokyo"),
    ],
    ids=lambda keys: str(keys.dtype),
)
def test_a_table_may_be_read_back_from_a_file(keys, tmp_path):
    rows = JANUARY.with_columns(pl.col("a").cast(pl.Float32), key=keys.gather(JANUARY["k"] % 2))
    best = choose(rows, by="key")
    best.write_csv(tmp_path / "best.csv")
    best.write_parquet(tmp_path / "best.parquet")
    for path in (tmp_path / "best.csv", str(tmp_path / "best.parquet")):
        assert_same(evaluate(rows, by="key", threshold=path)[CELLS], best[CELLS])


@pytest.mark.parametrize("texts", [["29/03/2025", "02/04/2025"], ["True", "False"]])
def test_keys_in_a_csv_file_stay_text_if_the_data_has_text(texts, tmp_path):
    rows = JANUARY.with_columns(key=pl.Series(texts).gather(JANUARY["k"] % 2))
    best = choose(rows, by="key")
    best.write_csv(tmp_path / "best.csv")
    assert_same(evaluate(rows, by="key", threshold=tmp_path / "best.csv")[CELLS], best[CELLS])


BY_REGION = choose(JANUARY, by="g")


@pytest.mark.parametrize(
    ("table", "by", "message"),
    [
        (BY_REGION.filter(pl.col("g") != "east"), "g", "no threshold for g='east', model='a'"),
        (BY_REGION.filter(model="a"), "g", "no threshold for g='.*', model='b'"),
        (BY_REGION.with_columns(threshold=None), "g", "or a null there"),
        (BY_REGION.clear(), None, "no threshold for model='a'"),
        (BY_REGION, "sex", "several thresholds for one segment.*other keys in `by`"),
        (BY_REGION.drop("threshold"), "g", "no column 'threshold'"),
        (BY_REGION.with_columns(threshold=pl.lit("high")), "g", "'high'.*Use numbers"),
        (pl.DataFrame({"k": [0.0, 1.5, 2.0, 3.0], "threshold": 0.5}), "k", "no threshold for k=1"),
    ],
)
def test_errors(table, by, message):
    with pytest.raises(plm.InputError, match=message):
        evaluate(FEBRUARY, by=by, threshold=table)


def test_the_command_line_reads_back_names_that_it_guards_from_spreadsheets(tmp_path):
    rows = JANUARY.with_columns(("+" + pl.col("g")).alias("g"))
    best = choose(rows, by="g")
    with (tmp_path / "best.csv").open("wb") as file:
        write_csv([best], best.schema, file)
    assert_same(evaluate(rows, by="g", threshold=tmp_path / "best.csv")[CELLS], best[CELLS])


def test_an_audit_with_subgroup_aucs_takes_a_table_for_each_slice():
    best = choose(JANUARY, slices=["g", "sex"])
    run = partial(plm.fairness, JANUARY, "y", ["a", "b"], sensitive=["g", "sex"])
    table = run(threshold=best, metrics=["tp", "bpsn_auc"])
    assert_same(table.select("tp"), best.select("tp"))
    assert_same(table.select("bpsn_auc"), run(threshold=0.5, metrics="bpsn_auc").select("bpsn_auc"))
