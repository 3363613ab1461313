"""However the rows are split, on one machine or a cluster, every table is the same."""

import os
import threading
import time
from functools import partial

import numpy as np
import polars as pl
import pytest
from distributed import get_task_stream

import plmetrics as plm
from tests.support import METRICS, assert_same, scored, small_parts

FEW = ["roc_auc", "average_precision", "ks", "recall", "tp", "f1", "brier", "ece:4"]
INTERVALS = {"ci": 0.9, "resamples": 30}
CALLS = {
    "evaluate": partial(plm.evaluate, metrics=METRICS),
    "sums only": partial(plm.evaluate, metrics=["f1", "ece", "precision"], **INTERVALS),
    "intervals": partial(plm.evaluate, metrics=FEW, **INTERVALS),
    "bootstrap": partial(plm.evaluate, metrics=FEW, ci_method="bootstrap", **INTERVALS),
    "curves": plm.curves,
    "thinned curves": partial(plm.curves, max_points=12),
    "given thresholds": partial(plm.curves, thresholds=[0.2, 0.5]),
    "operating point": partial(plm.operating_point, maximize="f1", where=pl.col("fpr") < 0.4),
    "whole-curve objective": partial(
        plm.operating_point, minimize=(pl.col("tp") - pl.col("tp").max() / 2).abs()
    ),
    "uniform calibration": plm.calibration,
    "quantile calibration": partial(
        plm.calibration, strategy="quantile", ci_method="bootstrap", **INTERVALS
    ),
    "compare": partial(plm.compare, metrics=FEW, **INTERVALS),
    "fairness": partial(
        plm.fairness,
        sensitive=["sex", ["sex", "k"]],
        threshold=0.5,
        metrics=["recall", "roc_auc", "bpsn_auc", "bnsp_auc"],
        ci=0.9,
    ),
}
DATA = {
    "one group": (scored(), {}),
    "uneven groups, weights": (scored(), {"by": "g", "weight": "w"}),
    "heavy ties": (
        scored(digits=0).with_columns(pl.col("b") * pl.col("c") * 0.5),
        {"weight": "k", "weight_kind": "frequency"},
    ),
    "some ties, rare, sorted": (scored(prevalence=0.03, digits=1).sort("a"), {"by": "g"}),
    "a tie of negatives, sorted by label": (
        scored().with_columns(a=pl.when(y=0, sex="F").then(0.5).otherwise("a")).sort("y"),
        {},
    ),
    "many groups": (scored(), {"by": [pl.col("id") // 4, "g"]}),
    "missing": (
        scored().with_columns(
            pl.when(pl.col("g") != "north").then("a"), pl.when(pl.col("id") % 9 > 0).then("y")
        ),
        {"by": "g", "missing": "drop"},
    ),
}


def scatter(df, folder, seed=0):
    """Write rows to files of random sizes."""
    cuts = [0, *np.sort(np.random.default_rng(seed).integers(0, df.height, 3)), df.height]
    for index in range(4):
        df[cuts[index] : cuts[index + 1]].write_parquet(
            folder / f"{index}.parquet", row_group_size=64
        )
    return folder


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("call", CALLS)
def test_small_parts_give_the_in_memory_table(call, data, tmp_path):
    df, options = DATA[data]
    verb = partial(CALLS[call], label="y", scores=["a", "b"], **options)
    (tmp_path / "in").mkdir()
    with small_parts(150):
        result = verb(
            scatter(df, tmp_path / "in", len(call)), scratch=tmp_path / "scratch"
        ).collect()
    assert_same(result, verb(df), 1e-11)
    assert not list(tmp_path.glob("scratch/*"))


@pytest.mark.parametrize("rows", [50, 10_000])
def test_lazy_frames_csv_and_whole_column_expressions(rows, tmp_path):
    df = scored()
    df.write_csv(tmp_path / "all.csv")
    (tmp_path / "in").mkdir()
    verb = partial(plm.evaluate, label="y", scores="a", by=pl.col("id") > pl.col("id").mean())
    with small_parts(rows):
        filtered = verb(df.lazy().filter(pl.col("k") > 0)).collect()
        nothing = verb(df.lazy().filter(pl.col("k") > 9)).collect()
        files = [
            verb(path).collect() for path in (tmp_path / "all.csv", scatter(df, tmp_path / "in"))
        ]
    assert_same(filtered, verb(df.filter(pl.col("k") > 0)))
    assert_same(nothing, verb(df).clear())
    for table in files:
        assert_same(table, verb(df))


def test_long_format_is_paired_across_parts():
    df = scored()
    long = df.unpivot(["a", "b", "c"], index=["id", "y", "g"], variable_name="model")
    with small_parts(200):
        result = plm.compare(long, label="y", scores="value", by=["g", "model"], id="id")
    assert_same(result, plm.compare(df, label="y", scores=["a", "b", "c"], by="g"))


def test_a_third_label_is_found_in_another_part():
    df = pl.DataFrame({"y": ["bad", "ok"] * 50 + ["bad", "OK"] * 50, "s": range(200)})
    with small_parts(100), pytest.raises(plm.InputError, match="'OK', 'bad', 'ok'"):
        plm.evaluate(df, label="y", scores="s", pos_label="bad")


@pytest.mark.parametrize("call", CALLS)
def test_a_cluster_gives_the_same_table(call, client, tmp_path):
    df, options = DATA["uneven groups, weights"]
    verb = partial(CALLS[call], label="y", scores=["a", "b"], **options)
    assert_same(verb(scatter(df, tmp_path), executor=client), verb(df), 1e-11)


def test_a_cluster_reads_every_kind_of_input(client, tmp_path):
    df = scored().cast({"g": pl.Categorical})
    df.write_csv(tmp_path / "all.csv")
    verb = partial(plm.evaluate, label="y", scores="a", slices=[[], "g"])
    for data in (df, df.lazy().filter(pl.col("id") >= 0), tmp_path / "all.csv"):
        assert_same(verb(data, executor=client).cast({"g": pl.Categorical}), verb(df))
    with pytest.raises(plm.InputError, match="'a' has missing"):
        verb(df.with_columns(pl.col("a").shift()), executor=client)


def test_one_group_spreads_over_the_workers_and_no_row_reaches_the_driver(
    client, tmp_path, monkeypatch
):
    df = scored(20_000)
    expected = plm.evaluate(df, label="y", scores="a")
    monkeypatch.setattr("plmetrics.inputs.rows.check_values", None)
    monkeypatch.setattr("plmetrics.counts.steps.order_rows", None)
    with get_task_stream(client) as stream:
        assert_same(
            plm.evaluate(scatter(df, tmp_path), label="y", scores="a", executor=client), expected
        )
    assert len({task["worker"] for task in stream.data}) == 2


def test_a_worker_may_die_in_the_middle_of_a_job(client, tmp_path):
    df, flag = scored(), tmp_path / ".killed"

    def dies_once(score):
        if threading.current_thread() is not threading.main_thread() and not flag.exists():
            flag.touch()
            time.sleep(0.2)
            os._exit(1)
        return score

    score = pl.col("a").map_batches(dies_once, pl.Float64, is_elementwise=True)
    result = plm.evaluate(
        scatter(df, tmp_path), label="y", scores=score, by="g", executor=client
    ).collect()
    assert flag.exists()
    assert_same(result, plm.evaluate(df, label="y", scores="a", by="g"))
