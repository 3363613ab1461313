"""Aliases, parameters, and the hints for a name that is wrong."""

import pytest

import plmetrics as plm
from plmetrics.metrics import parse_metrics
from tests.oracles import ALIASES, reference
from tests.support import scored


def test_an_alias_gives_its_metric_under_the_name_asked_for():
    df = scored(80)
    row = plm.evaluate(df, "y", "a", metrics=[*ALIASES, "recall"]).row(0, named=True)
    assert list(row)[4:] == [*ALIASES, "recall"]
    for alias, name in ALIASES.items():
        assert row[alias] == pytest.approx(reference(name, df["y"], df["a"]))


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("sensitivty", "recall"),
        ("Sensitivity", "recall"),
        ("PPV", "precision"),
        ("true_positive_rate", "recall"),
        ("true negative rate", "specificity"),
        ("positive_predictive_value", "precision"),
        ("roc_auc_score", "roc_auc"),
        ("ROC-AUC", "roc_auc"),
        ("avrage_precision", "average_precision"),
        ("logloss", "log_loss"),
        ("mse", "brier"),
        ("LR-", "lr_negative"),
        ("precision@k", "precision_at_top"),
    ],
)
def test_a_hint_names_the_metric_that_is_meant(asked, meant):
    with pytest.raises(plm.InputError, match=rf"Did you mean '{meant}'\?"):
        parse_metrics(asked)


@pytest.mark.parametrize(
    "asked",
    ["fdr", "for", "mae", "dor", "false_discovery_rate", "false_omission_rate", "precision_at_fpr"],
)
def test_a_different_metric_of_a_similar_name_is_not_offered(asked):
    with pytest.raises(plm.InputError, match="Choose from"):
        parse_metrics(asked)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("precision_at_top:0.1", "write '10%'"),
        ("recall_at_top:.005", "write '0.5%'"),
        ("lift_at_top:0.07", "write '7%'"),
        ("precision_at_top:0", "a number of rows or a share"),
        ("precision_at_top:101%", "a number of rows or a share"),
        ("ndcg:0.1", "a whole number of rows"),
        ("ndcg:1e9", "from 1 to 1,000,000"),
        ("auc:3", "takes no parameter"),
    ],
)
def test_a_bad_parameter_is_refused(asked, message):
    with pytest.raises(plm.InputError, match=message):
        parse_metrics(asked)
