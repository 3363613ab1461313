"""The signatures of the metric functions, and their answers to a wrong call."""

import inspect
import pickle
import subprocess
import sys

import polars as pl
import pytest

import plmetrics as plm
from plmetrics.metrics import DEFINITIONS
from tests.oracles import reference
from tests.support import scored

DF = scored(60)
SHARED = ["weight", "pos_label", "lower_is_positive", "missing", "native"]


@pytest.mark.parametrize("name", DEFINITIONS)
def test_the_signature_names_every_argument(name):
    definition, function = DEFINITIONS[name], getattr(plm, name)
    arguments = [] if definition.parameter is None else [definition.parameter.name]
    if definition.kind == "threshold":
        arguments.append("threshold")
    assert list(inspect.signature(function).parameters) == ["label", "score", *arguments, *SHARED]
    method = getattr(pl.col("a").metrics, name)
    assert list(inspect.signature(method).parameters) == ["label", *arguments, *SHARED]
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_parameter_goes_by_position_or_by_name():
    score = pl.col("a").metrics
    both = DF.select(
        x=score.f_beta("y", 2, threshold=0.3), z=score.f_beta("y", beta=2, threshold=0.3)
    )
    expected = reference("f_beta:2", DF["y"], DF["a"], threshold=0.3)
    assert both.row(0) == pytest.approx((expected, expected))
    assert plm.ece(DF["y"], DF["a"]) == pytest.approx(reference("ece:10", DF["y"], DF["a"]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plm.f_beta("y", "a"), "needs its beta"),
        (lambda: plm.f_beta("y", "a", -1), "`beta` is -1, and must be above 0"),
        (lambda: plm.f_beta("y", "a", betta=2), "Did you mean 'beta'"),
        (lambda: plm.precision_at_top("y", "a", 0.1), "write '10%'"),
        (lambda: plm.roc_auc("y", "a", threshold=0.5), "takes no threshold"),
        (lambda: plm.roc_auc("y", "a", sample_weight="w"), "Did you mean 'weight'"),
        (lambda: plm.roc_auc(y_true="y", y_score="a"), "Did you mean 'label'"),
        (lambda: plm.roc_auc("y", scores="a"), "Did you mean 'score'"),
        (lambda: pl.col("a").metrics.summary("y", metric="f1"), "Did you mean 'metrics'"),
        (lambda: plm.roc_auc("y", "a", missing="skip"), "`missing` is 'skip'"),
        (lambda: plm.roc_auc("y", DF["a"]), "`score` is a Series, and `label` is a column"),
        (lambda: plm.roc_auc("y", "a", lower_is_positive="b"), "no model .* called 'b'"),
        (lambda: plm.net_benefit([1], [0.5], threshold=1), "at least 0 and below 1"),
        (
            lambda: plm.f1("y", pl.col("a", "b"), threshold={"a": 0.1, "b": 0.2}, native=True),
            "cannot tell them apart",
        ),
    ],
)
def test_a_wrong_call_is_told_what_is_right(call, message):
    with pytest.raises(plm.InputError, match=message):
        call()


def test_importing_the_package_does_not_import_numpy():
    code = "import sys, plmetrics; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
