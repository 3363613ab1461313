"""Small inputs that evaluators get wrong, through expressions, verbs and the command line."""

from functools import partial
from itertools import permutations
from math import inf, log, nan

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.cli import main
from tests.sources.support import command, write

AUC, AP = "roc_auc", "average_precision"
TIES = {"y": [1, 0, 1, 0], "s": [7, 4, 4, 2]}
PR_START = {"y": [1, 0, 0, 0, 1], "s": [8, 8, 8, 8, 2]}
LOGITS = {"y": [0, 1, 0, 1], "s": [40, 50, 60, 70]}
ZERO_WEIGHT = {"y": [0, 1, 0, 1], "s": [9, 7, 5, 3], "w": [0, 2, 1, 1]}
BOUND = {"y": [0, 0, 0, 1, 0], "s": [3, 3, 3, 2, 1], "w": [0.1, 0.2, 0.3, 1.0, 0.4]}
NAN = {"y": [1, 0, 0], "s": [0.8, 0.3, nan]}
HALVES = {"a.parquet": {"y": [0, 1], "s": [1, 2]}, "b.parquet": {"y": [0, 1], "s": [3, 4]}}

# The columns (`w` is the weight), the options and the right values.
VALUES = {
    "ties": (TIES, {}, {AUC: 7 / 8, AP: 5 / 6}),
    "constant": ({"y": [1, 0, 0, 0, 0], "s": [3] * 5}, {}, {AUC: 0.5, AP: 0.2, "pr_auc": 0.2}),
    "PR start": (PR_START, {}, {AP: 13 / 40}),
    "worst": ({"y": [0, 0, 1, 1], "s": [4, 3, 2, 1]}, {}, {AUC: 0, "pr_auc": 1 - log(2)}),
    "close scores": ({"y": [0, 1, 0, 1], "s": [1e-15, 2e-15, 3e-15, 4e-15]}, {}, {AUC: 3 / 4}),
    "logits": (LOGITS, {}, {AUC: 3 / 4}),
    "signed zero": ({"y": [1, 0], "s": [-0.0, 0.0]}, {}, {AUC: 1 / 2}),
    "infinities": ({"y": [1, 0, 1, 0], "s": [inf, inf, 2.0, -inf]}, {}, {AUC: 5 / 8}),
    "overflow": (
        {"y": [0, 1] * 70_000, "s": [0.1, 0.9] * 70_000},
        {},
        {AUC: 1, "mcc": 1, "cohen_kappa": 1},
    ),
    "Float32 weights": (
        {"y": [1] * 4, "s": [0.9] * 4, "w": pl.Series([2**24, 1, 1, 1], dtype=pl.Float32)},
        {},
        {"tp": 16_777_219},
    ),
    "rounding": ({"y": [1, 1, 0, 0], "s": [4, 3, 2, 1], "w": [0.1, 0.2, 0.3, 0.7]}, {}, {AUC: 1}),
    "zero weight": (ZERO_WEIGHT, {}, {AUC: 2 / 3, AP: 11 / 12}),
    "weighted bound": (BOUND, {}, {"recall_at_fpr:0.6": 1}),
    "nothing selected": (
        {"y": [1, 1, 0], "s": [0.1, 0.2, 0.3]},
        {"threshold": 0.9},
        {"precision": None, "recall": 0, "f1": 0},
    ),
    "on the threshold": ({"y": [1, 0], "s": [0.5, 0.25]}, {"threshold": 0.5}, {"tp": 1}),
    "Float16 threshold": (
        {"y": [1], "s": pl.Series([0.1], dtype=pl.Float16)},
        {"threshold": 0.1},
        {"tp": 1},
    ),
    "two scores": ({"y": [0, 1, 1], "s": [[0.8, 0.2], [0.1, 0.9], [0.9, 0.1]]}, {}, {AUC: 1 / 2}),
    "NaN dropped": (NAN, {"missing": "drop"}, {AUC: 1}),
}
# The columns, the options, the metric and what the error says.
ERRORS = {
    "logits as probabilities": (LOGITS, {}, "brier", "'s' has the value 40.*sigmoid"),
    "logits with no threshold": (LOGITS, {}, "f1", "'s' has the value 40.*Pass .*threshold"),
    "NaN score": (NAN, {}, AUC, r"'s' has missing values \(NaN\)"),
    "fractional label": ({"y": [0.0, 0.3, 1.0], "s": [1, 2, 3]}, {}, AUC, "'y'.* 0.0, 0.3, 1.0"),
    "signed labels": ({"y": [-1, 1], "s": [1, 2]}, {}, AUC, "'y'.* -1, 1"),
    "predicted labels": (
        {"y": [0, 0, 1], "s": [0, 1, 1]},
        {"pos_label": "0"},
        "f1",
        "'s' has only 0 and 1.*lower.is.positive",
    ),
    "three classes": ({"y": [0, 1, 2], "s": [1, 2, 3]}, {}, AUC, "'y'.* 0, 1, 2.*class"),
    "a third label": (
        {"y": ["fraud", "ok", "Fraud"], "s": [1, 2, 3]},
        {"pos_label": "fraud"},
        AUC,
        "'y'.* 'Fraud', 'fraud', 'ok'",
    ),
}


def by_verb(data, metrics, **options):
    table = plm.evaluate(data, label="y", scores="s", metrics=metrics, **options)
    return table.lazy().collect().to_dicts()


def by_command(capture, path, metrics, **options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    flags += [f"--metric={name}" for name in metrics]
    return command(capture, path, "--label=y", "--score=s", "--out=-", *flags)


@pytest.fixture(params=["verb", "command"])
def on_files(request, capfd):
    """Evaluate a path, and give the rows."""
    return by_verb if request.param == "verb" else partial(by_command, capfd)


@pytest.fixture(params=["expression", "summary", "verb", "command"])
def on_rows(request, tmp_path, capfd):
    """Evaluate some columns, and give the rows."""

    def run(columns, metrics, by=None, **options):
        df = pl.DataFrame(columns)
        options |= {"weight": "w"} if "w" in df else {}
        if request.param == "verb":
            return by_verb(df, metrics, by=by, **options)
        if request.param == "command":
            return by_command(capfd, write(tmp_path, {"a.parquet": df}), metrics, by=by, **options)
        score = pl.col("s").metrics
        if request.param == "summary":
            exprs = [score.summary("y", metrics=metrics, **options)]
        else:
            exprs = []
            for metric in metrics:
                name, *parameter = metric.split(":")
                exprs.append(getattr(score, name)("y", *parameter, **options).alias(metric))
        exprs.append(pl.len().alias("n"))
        table = df.group_by(by).agg(exprs).sort(by, nulls_last=True) if by else df.select(exprs)
        return (table.unnest("s") if "s" in table else table).to_dicts()

    return run


def picked(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize("case", VALUES)
def test_values(case, on_rows):
    columns, options, right = VALUES[case]
    (row,) = on_rows(columns, list(right), **options)
    for metric, value in right.items():
        # Whole numbers are exact: an area of 1 is never a little above.
        assert row[metric] == (pytest.approx(value, abs=1e-12) if type(value) is float else value)


@pytest.mark.parametrize("case", ERRORS)
def test_errors(case, on_rows):
    columns, options, metric, message = ERRORS[case]
    with pytest.raises(plm.InputError, match=message):
        on_rows(columns, [metric], **options)


@pytest.mark.parametrize("case", ["ties", "weighted bound"])
def test_every_row_order(case, on_rows):
    columns, _, right = VALUES[case]
    df = pl.DataFrame(columns)
    orders = enumerate(permutations(range(df.height)))
    shuffled = pl.concat(df[list(order)].with_columns(g=index) for index, order in orders)
    rows = picked(on_rows(shuffled, list(right), by="g"), *right)
    assert rows == [pytest.approx(tuple(right.values()), abs=1e-12)] * (len(shuffled) // len(df))


def test_a_one_class_group_keeps_its_row(on_rows):
    columns = {"g": [*"aabb"], "y": [0, 1, 0, 0], "s": [1, 2, 1, 2]}
    rows = on_rows(columns, [AUC, AP], by="g")
    assert picked(rows, "g", AUC, AP) == [("a", 1, 1), ("b", None, None)]


def test_a_null_key_is_a_segment(on_rows):
    rows = on_rows({"g": ["a", "b", None], "y": [0, 1, 1], "s": [1, 2, 3]}, [AUC], by="g")
    assert picked(rows, "g", "n") == [("a", 1), ("b", 1), (None, 1)]


@pytest.mark.parametrize(
    ("columns", "name", "right"),
    [(PR_START, "precision", [None, 1 / 4, 2 / 5]), (ZERO_WEIGHT, "threshold", [inf, 7, 5, 3])],
)
def test_curves(columns, name, right, tmp_path):
    df, out = pl.DataFrame(columns), tmp_path / "out.parquet"
    options = {"weight": "w"} if "w" in df else {}
    path = write(tmp_path / "in", {"rows.parquet": df})
    flags = ["--label=y", "--score=s", f"--out={out}"]
    if options:
        flags.append("--weight=w")
    with pytest.raises(SystemExit, match="0"):
        main(["curves", str(path), *flags])
    points = df.select(pl.col("s").metrics.curve("y", **options)).item().struct.unnest()
    for table in (points, plm.curves(df, label="y", scores="s", **options), pl.read_parquet(out)):
        assert table[name].to_list() == right


def test_dropped_rows_are_counted(on_files, tmp_path):
    rows = on_files(write(tmp_path, {"a.parquet": NAN}), [AUC], missing="drop")
    assert picked(rows, AUC, "n", "dropped") == [(1, 2, 1)]


FILES = {
    "several files": (HALVES, 3 / 4),
    "schema drift": (
        {
            "a.parquet": {"y": [0], "s": pl.Series([0.5], dtype=pl.Float32)},
            "b.parquet": {"y": [1], "s": [0.5000000001]},
        },
        1,
    ),
    "job temporary": (
        {**HALVES, "_SUCCESS": "", ".part-0.crc": "crc", "0.parquet": {"y": [], "s": []}},
        3 / 4,
    ),
}


@pytest.mark.parametrize("case", FILES)
def test_files_are_one_table(case, on_files, tmp_path):
    files, right = FILES[case]
    assert picked(on_files(write(tmp_path, files), [AUC]), AUC) == [(right,)]


def test_an_expression_sees_several_files_as_one_table(tmp_path):
    rows = pl.scan_parquet(write(tmp_path, HALVES))
    assert rows.select(plm.roc_auc("y", "s")).collect().item() == 3 / 4


@pytest.mark.parametrize("pattern", ["", "*/*.parquet", "**/*"])
def test_hive_keys_do_not_merge(pattern, on_files, tmp_path):
    write(tmp_path, {"version=1.1/a.parquet": TIES, "version=1.10/a.parquet": LOGITS})
    rows = on_files(tmp_path / pattern, [AUC], by="version")
    assert picked(rows, "version", AUC) == [("1.1", 7 / 8), ("1.10", 3 / 4)]


@pytest.mark.parametrize(("pattern", "named"), [("", "b.parquet"), ("z*.parquet", r"z\*.parquet")])
def test_a_broken_file_or_an_empty_glob_is_named(pattern, named, tmp_path, capfd):
    folder, out = write(tmp_path / "in", HALVES), tmp_path / "out.parquet"
    (folder / "b.parquet").write_bytes((folder / "b.parquet").read_bytes()[:-20])
    with pytest.raises(plm.InputError, match=named):
        plm.evaluate(folder / pattern, label="y", scores="s").sink_parquet(out)
    with pytest.raises(plm.InputError, match=named):
        command(capfd, folder / pattern, "--label=y", "--score=s", f"--out={out}")
    assert list(tmp_path.iterdir()) == [folder]
