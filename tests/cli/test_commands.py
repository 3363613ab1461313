"""Each command gives its verb's table, and reads well."""

import inspect
import subprocess
import sys

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.cli.commands import COMMANDS
from tests.support import assert_same, scored

IN = "in.parquet --label y --score a --score b"


@pytest.mark.parametrize(
    ("line", "verb", "keywords"),
    [
        ("evaluate --by g --weight w --memory-limit 2GB", plm.evaluate, {"by": "g", "weight": "w"}),
        ("evaluate --slice overall --slice sex,g", plm.evaluate, {"slices": [[], ["sex", "g"]]}),
        (
            "evaluate --threshold a=.3 --threshold b=0.6",
            plm.evaluate,
            {"threshold": {"a": 0.3, "b": 0.6}},
        ),
        ("evaluate --threshold -1 --pos-label 0", plm.evaluate, {"threshold": -1, "pos_label": 0}),
        (
            "evaluate --metric f_beta:2 --ci 0.9 --resamples 20 --seed 3 --missing drop",
            plm.evaluate,
            {"metrics": "f_beta:2", "ci": 0.9, "resamples": 20, "seed": 3, "missing": "drop"},
        ),
        ("curves --max-points 9", plm.curves, {"max_points": 9}),
        ("curves --threshold 0.2 --threshold 0", plm.curves, {"thresholds": [0.2, 0]}),
        ("operating-point --maximize f_beta:2", plm.operating_point, {"maximize": "f_beta:2"}),
        (
            "operating-point --minimize 'fp + 2.5 * fn' --where 'fpr < 0.2' --where 'tp > 3'",
            plm.operating_point,
            {"minimize": pl.col("fp") + 2.5 * pl.col("fn"), "where": pl.col("fpr") < 0.2},
        ),
        (
            "calibration --bins 4 --strategy quantile",
            plm.calibration,
            {"bins": 4, "strategy": "quantile"},
        ),
        (
            "compare --baseline b --adjust none --by g",
            plm.compare,
            {"baseline": "b", "adjust": None, "by": "g"},
        ),
        (
            "gains --top 50 --top 10% --value w --lower-is-positive b",
            plm.gains,
            {"top": [50, "10%"], "value": "w", "lower_is_positive": "b"},
        ),
        (
            "curves --max-points 5 --metric f1 --ci 0.9 --cluster g --lower-is-positive '*'",
            plm.curves,
            {
                "max_points": 5,
                "metrics": "f1",
                "ci": 0.9,
                "cluster": "g",
                "lower_is_positive": True,
            },
        ),
        ("curves --native --threshold 0.5", plm.curves, {"thresholds": 0.5}),
        ("calibration --ci none", plm.calibration, {"ci": None}),
        (
            "compare --across sex --baseline M --margin 0.1 --ci-method wald",
            plm.compare,
            {"across": "sex", "baseline": "M", "margin": 0.1, "ci_method": "wald"},
        ),
        (
            "compare --across k --baseline 'k < 2'",
            plm.compare,
            {"across": "k", "baseline": pl.col("k") < 2},
        ),
        (
            "monitor --time k --every none --reference 'k <= 1'",
            plm.monitor,
            {"time": "k", "every": None, "reference": pl.col("k") <= 1},
        ),
        (
            "fairness --sensitive k --sensitive sex,k --threshold 0.5 "
            "--reference k=2 --favorable selected",
            plm.fairness,
            {
                "sensitive": ["k", ["sex", "k"]],
                "threshold": 0.5,
                "reference": {"k": 2},
                "favorable": "selected",
            },
        ),
    ],
)
def test_a_command_writes_the_table_of_its_verb(run, line, verb, keywords):
    outcome = run(f"{line} {IN} --out out.parquet")
    assert (outcome.code, outcome.out) == (0, "")
    assert_same(
        pl.read_parquet("out.parquet"), verb(scored(), label="y", scores=["a", "b"], **keywords)
    )
    printed = run(f"{line} {IN}").out
    assert "model" in printed
    assert max(map(len, printed.splitlines())) <= 80


def test_a_printed_table(run):
    pl.DataFrame({"y": [1, 0, 1, 0, 0], "s": [7, 4, 4, 2, 1], "g": [*"aaaa", None]}).write_csv(
        "t.csv"
    )
    assert run("evaluate t.csv --label y --score s --slice overall --slice g --metric ks").out == (
        "slice    g     model  n  positives  prevalence      ks\n"
        "-------  ----  -----  -  ---------  ----------  ------\n"
        "overall        s      5          2      0.4000  0.6667\n"
        "g        a     s      4          2      0.5000  0.5000\n"
        "g        null  s      1          0      0.0000    null\n"
    )


def test_rows_that_are_left_out_are_counted(run):
    assert run(f"curves {IN}").out.endswith(
        "1,142 of 1,202 rows are left out. Write them all with --out.\n"
    )


def test_names_stay_text_and_long_ones_fold(run):
    names = ["\x1b[2J[red]a\n", "語" * 70]
    scored().with_columns(g=pl.Series(names * 300)).write_parquet("in.parquet")
    printed = run(f"evaluate {IN} --by g --ci 0.9").out
    assert r"\x1b[2J[red]a\n" in printed
    assert "\x1b" not in printed
    assert printed.count("語") % 70 == 0
    assert max(len(line) + line.count("語") for line in printed.splitlines()) <= 80


def test_thresholds_carry_over_in_a_file(run):
    assert run(f"operating-point {IN} --by g --maximize f1 --out best.csv").code == 0
    table = run(f"evaluate {IN} --by g --threshold-file best.csv --out -").table
    assert table["f1"].to_list() == pytest.approx(pl.read_csv("best.csv")["objective"].to_list())
    assert "inputs" in run(f"evaluate {IN} --by g --threshold-file best.csv --out best.csv").err


def test_labels_are_joined_from_another_file(run):
    scored().drop("y").write_parquet("in.parquet")
    scored()["id", "y"].tail(500).write_csv("labels.csv")
    table = run(f"evaluate {IN} --join labels.csv --on id --missing drop --out -").table
    assert table["dropped"].to_list() == [100, 100]
    assert_same(table.drop("dropped"), plm.evaluate(scored().tail(500), "y", ["a", "b"]))


def test_classes_are_named_or_found(run):
    df = scored().with_columns(y=pl.col("k") % 3, p=pl.concat_list("a", "b", "c"))
    df.write_parquet("in.parquet")
    line = "evaluate in.parquet --label y --score p --out -"
    expected = plm.evaluate(df, "y", "p", classes=True)
    assert_same(run(f"{line} --classes").table, expected)
    assert_same(run(f"{line} --class 0 --class 1 --class 2").table, expected)


def test_fairness_needs_no_label(run):
    table = run("fairness in.parquet --score a --sensitive sex --threshold 0.5 --out -").table
    assert_same(table, plm.fairness(scored(), None, "a", sensitive="sex", threshold=0.5))


def test_a_model_that_ranks_backwards_gets_a_note(run):
    line = "in.parquet --label y --score a --score '1 - b AS credit' --by g --out o.csv"
    for command in ("evaluate", "compare", "compare --baseline credit"):
        (note,) = run(f"{command} {line}").err.splitlines()
        assert "'credit' ranks significantly worse than chance" in note
        assert "--lower-is-positive" in note
    assert run(f"evaluate {line} --lower-is-positive credit").err == ""


def test_fairness_shows_and_writes_the_gaps(run):
    line = f"fairness {IN} --sensitive sex --threshold 0.5"
    assert "equalized_odds_ratio" in run(line).out
    table = run(f"{line} --out - --gaps-out gaps.parquet --min-size 5").table
    assert_same(pl.read_parquet("gaps.parquet"), plm.fairness_gaps(table, min_size=5))
    assert "bpsn_auc" in run(f"{line} --metric bpsn_auc").out


def test_report_writes_a_page_and_takes_gates(run, tmp_path):
    outcome = run(f"report {IN} --by g --title Monthly --out r.html --require 'roc_auc > 0.99'")
    assert (outcome.code, outcome.out) == (1, "")
    assert "Monthly" in (tmp_path / "r.html").read_text()


def test_every_verb_has_its_command_and_every_keyword_its_option():
    functions = [getattr(plm, name) for name in plm.__all__ if name.islower() and name != "plot"]
    verbs = {verb for verb in functions if "data" in inspect.signature(verb).parameters}
    assert verbs == {command.verb for command in COMMANDS}
    for command in COMMANDS:
        # The command gives these from its paths, from --out and from what was typed.
        keywords = inspect.signature(command.verb).parameters.keys() - {"data", "path", "settings"}
        assert keywords <= {option.keyword for option in command.options()}, command.name


@pytest.mark.parametrize("command", [command.name for command in COMMANDS])
def test_help_has_an_example(run, command):
    outcome = run(f"{command} --help")
    assert outcome.code == 0
    assert f"Example: plmetrics {command}" in outcome.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate --by sexx", "There is no column 'sexx'. Did you mean 'sex'?"),
        ("evaluate --metric roc", "Did you mean 'roc_auc'"),
        ("evaluate --threshold high", "--threshold has the value 'high'"),
        ("evaluate --threshold 1 --threshold 2", "MODEL=NUMBER"),
        ("evaluate --filter 'w >'", "--filter 'w >' is not an SQL expression"),
        ("evaluate --filter 'w + 1'", "not true or false"),
        ("evaluate --filter \"k = 'x'\"", "cannot compare"),
        ("evaluate --memory-limit 1MB", "--memory-limit is '1MB', which is too small"),
        ("evaluate --storage-option hunter2", "--storage-option takes NAME=VALUE"),
        ("evaluate --ci 95", "--ci is 95.0"),
        ("evaluate --out m.xlsx", "Use .parquet, .csv, .json"),
        ("evaluate --out in.parquet/m.csv", "a file. Use a folder"),
        ("evaluate --out ./in.parquet", "is one of the inputs"),
        ("evaluate --scheduler ftp://", "--scheduler is 'ftp://'"),
        ("evaluate --join labels.csv", "--join and --on go together"),
        ("evaluate --threshold 1 --threshold-file t.csv", "do not combine"),
        ("evaluate --by 'sex AS n'", """with an alias: '"n" AS segment'."""),
        ("evaluate --by 'se x'", "There is no column 'se x'. Did you mean 'sex'?"),
        ("evaluate --by 'lower(sex'", "--by 'lower(sex' is not an SQL expression"),
        ("curves --ci .9 --ci-method bootstrap", "or use --ci-method auto."),
        ("evaluate --native --weight=-w", "Error: The weight column '-w' has the value"),
        ("monitor --time sex", "set --every to none"),
        ("operating-point", "exactly one of --maximize and --minimize"),
        ("fairness --sensitive sex", "needs --threshold"),
        ("fairness --sensitive sex --threshold 1 --out - --gaps-out -", "are the same"),
        ("report", "--out report.html"),
    ],
)
def test_bad_input_gets_one_line(run, line, message):
    outcome = run(f"{line} {IN}")
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert "hunter2" not in outcome.err


def test_bad_usage_exits_with_2(run):
    assert run("evaluate in.parquet --score a").code == 2


def test_a_missing_extra_gives_the_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    outcome = run(f"evaluate {IN} --scheduler tcp://127.0.0.1:1")
    assert outcome.code == 3
    assert "plmetrics[dask]" in outcome.err


def test_a_fault_of_ours_does_not_read_as_a_failed_gate(run, monkeypatch):
    monkeypatch.setattr("plmetrics.tables.curves.cutoff_of", None)
    assert run(f"curves {IN}").code == 3


def python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_the_module_runs_and_has_a_version():
    assert python("-m", "plmetrics", "--version") == f"plmetrics {plm.__version__}\n"


def test_importing_loads_no_heavy_library():
    loaded = python("-c", "import plmetrics, sys; print(*sys.modules)").split()
    assert not {"altair", "dask", "distributed", "numpy", "pyarrow", "typer"} & {*loaded}
