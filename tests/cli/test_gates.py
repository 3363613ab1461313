"""`--require`."""

import polars as pl
import pytest

IN = "in.parquet --label y --score a --score c"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("evaluate --require 'roc_auc >= 0.4'", 0),
        ("evaluate --require 'roc_auc >= 0.4' --require 'n > 600'", 1),
        ("evaluate --require \"model <> 'a' or roc_auc >= 0.7\"", 0),
        ("evaluate --metric f_beta:2 --require '\"f_beta:2\" > 0.1'", 0),
        ("evaluate --by y --require 'roc_auc >= 0'", 1),
        ("evaluate --by y --require 'not (roc_auc < 0)'", 1),
        ("evaluate --by g --filter 'k > 9' --require 'n > 0'", 1),
        ("evaluate --slice overall --slice g --require 'max(n) = 600'", 0),
        ("evaluate --filter 'k > 9' --threshold .5 --require 'fp <= 10'", 1),
        ("evaluate --filter 'y = 0' --require 'positives < 30 or roc_auc > 0.7'", 1),
        ("evaluate --filter 'y = 0' --require 'coalesce(roc_auc, 1) > 0.7'", 1),
        ("evaluate --filter 'y = 0' --require 'roc_auc IS NULL or roc_auc > 0.7'", 0),
        ("evaluate --by 'id < 1' --require 'positives < 30 or roc_auc > 0.4'", 0),
        ("evaluate --score 'NULLIF(a, a)' --missing drop --metric fp --require 'fp < 999'", 1),
        ("curves --filter 'k > 9' --require 'fp <= 10'", 1),
        ("operating-point --filter 'k > 9' --minimize fp --require 'fp <= 10'", 1),
        ("compare --baseline c --filter 'k > 9' --require \"verdict <> 'worse'\"", 1),
        ("compare --baseline c --filter 'y = 0' --require \"verdict <> 'worse'\"", 1),
        ("compare --filter 'y = 0' --require \"verdict IS DISTINCT FROM 'worse'\"", 1),
        ("compare --filter 'y = 0' --require \"verdict NOT IN ('worse')\"", 1),
        ("monitor --time 'id % 6' --every none --require 'changed_at IS NULL'", 0),
        ("monitor --time 'id % 5' --every none --require 'changed_at IS NULL'", 1),
        ("fairness --sensitive sex --threshold=-9 --require 'recall_ratio > 0.8'", 1),
        (
            "fairness --sensitive sex --threshold 9 --require 'demographic_parity_difference < .1'",
            1,
        ),
        ("fairness --sensitive sex --threshold 9 --require 'roc_auc_difference > -1'", 0),
        (
            "monitor --time k --every none --require \"n < MAX(n) OR verdict <> 'worse'\"",
            0,
        ),
        ("monitor --time k --every none --filter 'k = 1' --require \"verdict <> 'worse'\"", 1),
        ("monitor --time k --every none --filter 'y = 0' --require 'changed_at IS NULL'", 1),
        ("monitor --time k --every none --require 'psi < 9'", 0),
        ("monitor --time k --every none --reference 'k < 9' --require 'psi < 9'", 1),
        (
            "fairness --sensitive g --filter \"g = 'north'\" --threshold .5 "
            "--require 'recall_ratio > 0.8'",
            1,
        ),
        (
            "fairness --sensitive g --filter \"g = 'north'\" --threshold .5 --favorable selected "
            "--require 'impact_ratio > 0.8'",
            1,
        ),
        ("weak-slices --feature sex --require 'value > 0.7'", 0),
        ("weak-slices --feature sex --filter 'y = 0' --require 'value > 0.7'", 1),
        ("weak-slices --feature 'CAST(id AS TEXT)' --require 'value > 0.7'", 1),
        ("weak-slices --feature sex --cluster sex --require 'value > 0.7'", 1),
        ("compare --require \"verdict <> 'worse'\"", 1),
        ("compare --baseline c --require \"verdict <> 'worse'\"", 0),
        ("fairness --sensitive sex --threshold .5 --require 'recall_ratio > 0.1'", 0),
        ("fairness --sensitive sex --threshold .5 --require 'equalized_odds_ratio = 1'", 1),
    ],
)
def test_the_exit_code_says_whether_every_row_passes(run, tmp_path, line, code):
    outcome = run(f"{line} {IN} --out out.json")
    assert (outcome.code, outcome.out) == (code, "")
    assert ("Gate failed" in outcome.err) == bool(code)
    assert (tmp_path / "out.json").exists()


@pytest.mark.parametrize(("periods", "code"), [("k = 0", 1), ("k < 2", 0)])
def test_drift_with_no_labels_needs_a_second_period(run, periods, code):
    line = "monitor in.parquet --score a --time k --every none --require 'psi < 9'"
    assert run(f"{line} --filter '{periods}'").code == code


def test_the_failing_rows_are_listed_and_the_output_is_whole(run):
    outcome = run(f"evaluate {IN} --require 'roc_auc >= 0.7' --out out.parquet")
    title, _, _, *rows = outcome.err.strip().splitlines()
    assert title == "Gate failed on 1 of 2 rows: roc_auc >= 0.7"
    assert [row.split()[0] for row in rows] == ["c"]
    assert pl.read_parquet("out.parquet")["model"].to_list() == ["a", "c"]


@pytest.mark.parametrize(
    ("gate", "message"),
    [("rocauc > 0", "Did you mean 'roc_auc'"), ("n", "not true or false"), ("n > > 1", "SQL")],
)
def test_a_bad_gate_is_refused_before_any_work(run, tmp_path, gate, message):
    outcome = run(f"evaluate {IN} --require '{gate}' --out out.csv")
    assert outcome.code == 2
    assert message in outcome.err
    assert not (tmp_path / "out.csv").exists()
