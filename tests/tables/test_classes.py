"""Several classes, each against the rest."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import plmetrics as plm
from tests.support import assert_same, small_parts

NAMES = ["fox", "cat", "dog"]


def multiclass(rows=300, seed=0):
    """Synthetic labels of three classes, and two models' probabilities with many ties."""
    rng = np.random.default_rng(seed)
    number = rng.choice(3, rows, p=[0.5, 0.3, 0.2])

    def probabilities(skill):
        odds = np.exp(rng.normal(size=(rows, 3)) + skill * np.eye(3)[number]).round() + 1
        return odds / odds.sum(axis=1, keepdims=True)

    return pl.DataFrame(
        {
            "y": np.array(NAMES)[number],
            "number": number,
            "a": probabilities(1.5),
            "b": probabilities(0.7),
            "w": rng.lognormal(size=rows),
            "g": rng.choice(["north", "south"], rows),
            "id": np.arange(rows),
        }
    )


def spark(matrix):
    """Spark's vectors, of which every other one is sparse."""
    rows = [
        {"type": 1, "size": None, "indices": None, "values": list(row)}
        if index % 2
        else {
            "type": 0,
            "size": len(row),
            "indices": np.flatnonzero(row).tolist(),
            "values": row[row != 0].tolist(),
        }
        for index, row in enumerate(matrix)
    ]
    fields = {"indices": pl.List(pl.Int32), "values": pl.List(pl.Float64)}
    return pl.Series(rows, dtype=pl.Struct({"type": pl.Int8, "size": pl.Int32, **fields}))


def long_format(rows):
    return rows.unpivot(["a", "b"], index=["y", "g", "id"], variable_name="model")


DF = multiclass()
evaluate = partial(plm.evaluate, label="y", scores="a", classes=NAMES)
VERBS = {
    "evaluate": partial(plm.evaluate, metrics=["roc_auc", "f1", "brier"], threshold=0.4, ci=0.9),
    "curves": plm.curves,
    "given thresholds": partial(plm.curves, thresholds=[0.2, 0.5]),
    "operating_point": partial(plm.operating_point, maximize="f1"),
    "calibration": plm.calibration,
    "gains": partial(plm.gains, bins=4),
    "compare": partial(plm.compare, adjust=None),
}


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
@pytest.mark.parametrize("lower", [None, ["b"]])
def test_each_class_is_a_binary_problem(verb, lower):
    options = {"scores": ["a", "b"], "by": "g", "weight": "w", "lower_is_positive": lower}
    table = verb(DF, "y", classes=NAMES, **options)
    assert table.columns[:3] == ["g", "class", "model"]
    order = table.select("g", "class").unique(maintain_order=True).rows()
    assert order == [(key, name) for key in ("north", "south") for name in NAMES]
    for position, name in enumerate(NAMES):
        binary = DF.with_columns(pl.col("a", "b").arr.get(position), y=pl.col("y") == name)
        assert_same(table.filter(**{"class": name}).drop("class"), verb(binary, "y", **options))


@pytest.mark.parametrize("verb", ["evaluate", "curves"])
@pytest.mark.parametrize("by", [[], ["g"]])
def test_long_format_and_small_memory_change_nothing(verb, by):
    run = partial(VERBS[verb], label="y", classes=NAMES, lower_is_positive="b")
    right = run(DF, scores=["a", "b"], by=by)
    assert_same(run(long_format(DF), scores="value", by=[*by, "model"]), right)
    with small_parts(200):
        assert_same(run(DF, scores=["a", "b"], by=by), right)
        assert_same(run(long_format(DF), scores="value", by=[*by, "model"]), right)


@pytest.mark.parametrize("kind", ["List", "Struct", "Spark"])
def test_every_kind_of_score_column(kind, tmp_path):
    matrix = DF["a"].to_numpy() * (DF["a"].to_numpy() > 0.35)
    rows = DF.with_columns(a=matrix)
    scores = {
        "List": rows["a"].arr.to_list(),
        "Struct": rows["a"].arr.to_struct(["0", "1", "2"]),
        "Spark": spark(matrix),
    }[kind]
    gap = pl.when(pl.col("id") != 4).then("a")
    rows.with_columns(a=scores).with_columns(gap).write_parquet(tmp_path / "rows.parquet")
    options = {"label": "number", "classes": True, "metrics": ["roc_auc", "f1"], "missing": "drop"}
    right = evaluate(rows.filter(pl.col("id") != 4), **options).with_columns(pl.col("dropped") + 1)
    assert right["class"].to_list() == [0, 1, 2]
    assert_same(evaluate(tmp_path / "rows.parquet", **options), right)


def test_a_struct_names_its_classes_and_text_names_any():
    named = DF.with_columns(pl.col("a").arr.to_struct(NAMES), pl.col("y").cast(pl.Categorical))
    assert_same(evaluate(named, classes=True), evaluate(DF))
    typed = evaluate(DF, label="number", classes=["0", "1", "2"])
    assert_same(typed, evaluate(DF, label="number", classes=True))
    assert_same(typed, evaluate(DF, label=pl.col("number").cast(float), classes=True))


def test_in_a_text_file_a_class_may_be_named_like_a_missing_value(tmp_path):
    names = ["None", "NA", "dog"]
    rows = DF.with_columns(pl.col("y").replace(NAMES, names), pl.col("a").arr.to_struct(names))
    rows.select("y", "a").unnest("a").write_csv(tmp_path / "rows.csv")
    table = evaluate(tmp_path / "rows.csv", scores=pl.struct(names).alias("a"), classes=True)
    assert_same(table, evaluate(rows, classes=True))


def test_the_fields_of_a_struct_may_differ_in_dtype():
    fields = pl.struct(fox="w", cat="id", dog=pl.col("w").cast(pl.Float32))
    table = evaluate(DF, scores=fields, classes=True)
    assert table["roc_auc"][1] == pytest.approx(sk.roc_auc_score(DF["y"] == "cat", DF["id"]))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Int64])
def test_with_no_threshold_a_row_is_selected_for_its_best_class(dtype):
    rows = DF.with_columns((pl.col("a") * 10).cast(pl.Array(dtype, 3)))
    metrics = ["precision", "recall", "f1", "positives"]
    table = evaluate(rows, label="number", classes=True, metrics=metrics[:3])
    right = sk.precision_recall_fscore_support(DF["number"], rows["a"].to_numpy().argmax(axis=1))
    np.testing.assert_allclose(table[metrics].to_numpy().T, right)
    flipped = rows.with_columns(a=0 - pl.col("a"))
    options = {"label": "number", "classes": True, "metrics": metrics[:3]}
    assert_same(evaluate(flipped, lower_is_positive=True, **options), table)


def test_a_row_may_have_several_classes():
    flags = np.random.default_rng(1).random((DF.height, 3)) < DF["a"].to_numpy()
    lists = [[name for name, flag in zip(NAMES, row, strict=True) if flag] for row in flags]
    table = evaluate(DF.with_columns(y=pl.Series(lists)), metrics=["average_precision", "recall"])
    scores = DF["a"].to_numpy()
    right = sk.average_precision_score(flags, scores, average=None)
    np.testing.assert_allclose(table["average_precision"], right)
    np.testing.assert_allclose(table["recall"], sk.recall_score(flags, scores >= 0.5, average=None))
    for indicator in (pl.Series(flags.astype(int)), pl.Series(flags).arr.to_list()):
        rows = DF.with_columns(y=indicator)
        assert_same(evaluate(rows, metrics=["average_precision", "recall"]), table)


@pytest.mark.parametrize("gap", [None, float("nan")])
def test_a_missing_score_drops_its_row_for_every_class(gap):
    scores = pl.Series([[0.5, gap, 0.1], *DF["a"].to_list()[1:]])
    rows, metrics = DF.with_columns(a=scores), ["roc_auc", "recall", "brier"]
    with pytest.raises(plm.InputError, match="'a' has missing values"):
        evaluate(rows)
    table = evaluate(rows, scores=["a", "b"], missing="drop", metrics=metrics)
    assert table["dropped"].to_list() == [1, 0] * 3
    assert_same(table.filter(model="a").drop("dropped"), evaluate(DF[1:], metrics=metrics))


FLAG_LISTS = pl.concat_list(pl.col("number") == index for index in range(3)).cast(pl.List(int))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": None}, "'a' has 3 scores in a row.*`classes`"),
        ({"classes": None, "scores": "w"}, "'y' has the values 'cat', 'dog', 'fox'.*`classes`"),
        ({"classes": None, "scores": "w", "pos_label": "cat"}, "must be one value.*`classes`"),
        ({"classes": ["fox", "cat", "cow"]}, "'y' has the values 'dog', which are not among"),
        ({"classes": ["fox", "cat"]}, "'a' has 3 scores in a row, and there are 2 classes"),
        ({"classes": NAMES[:2], "scores": pl.col("a").arr.to_list(), "label": pl.lit("cat")}, "3"),
        ({"classes": ["fox", "cat", "cat"]}, "Name each class once"),
        ({"classes": "fox"}, "List the classes"),
        ({"classes": set(NAMES)}, "in the order of their scores"),
        ({"classes": range(10**9)}, "from 2 to 100,000"),
        ({"label": "number"}, "`classes` is 'fox', which is not a value of the column 'number'"),
        ({"label": FLAG_LISTS, "classes": True}, "look like a flag for each class"),
        ({"scores": "w"}, "each model is one List, Array or Struct"),
        ({"scores": pl.col("a").arr.to_struct(sorted(NAMES))}, "in the same order"),
        ({"pos_label": "cat"}, "Leave out `pos_label`"),
        ({"metrics": "net_benefit"}, "net_benefit needs `threshold`"),
        ({"by": pl.col("g").alias("class")}, "The key 'class' has the name of a result column"),
    ],
)
def test_errors(options, message):
    with pytest.raises(plm.InputError, match=message):
        evaluate(DF, **options)


@pytest.mark.parametrize("verb", [plm.evaluate, plm.curves, plm.compare])
def test_reversed_scores_may_be_missing(verb):
    rows = multiclass().with_columns(a=pl.when(pl.col("id") >= 10).then("a"))
    options = {"classes": NAMES, "lower_is_positive": True}
    scores = ["a", "b"] if verb is plm.compare else "a"
    table = verb(rows, "y", scores, missing="drop", **options)
    assert table["dropped"].unique().item() == 10
    assert_same(table.drop("dropped"), verb(rows.drop_nulls("a"), "y", scores, **options))


def test_flags_for_two_classes_are_not_misread_as_classes():
    rows = pl.DataFrame({"y": [[0, 1], [1, 1], [0, 0]], "p": [[0.1, 0.9]] * 3})
    with pytest.raises(plm.InputError, match="look like a flag for each class"):
        plm.evaluate(rows, "y", "p", classes=True)
    assert plm.evaluate(rows.head(1), "y", "p", classes=True)["positives"].to_list() == [1, 1]


def test_whole_classes_of_a_text_file_stay_whole(tmp_path):
    (tmp_path / "a.csv").write_text("y,0,1,2\n0,.5,.3,.2\n1,.1,.6,.3\n2,.2,.2,.6\n")
    scores = pl.struct("0", "1", "2").alias("p")
    result = plm.evaluate(tmp_path / "a.csv", "y", scores, classes=True).collect()
    assert result["class"].cast(pl.String).to_list() == ["0", "1", "2"]
