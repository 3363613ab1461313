"""Student's t and the t test, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from plmetrics.inference import student
from plmetrics.inference.paired import t_test
from plmetrics.inference.settings import Confidence

CONFIDENCE = Confidence(0.95, "auto", 1000, 0)


@pytest.mark.parametrize(
    ("freedom", "tolerance"), [(1, 0.01), (1.5, 0.01), (2, 2e-3), (4, 1e-5), (30, 1e-9)]
)
def test_quantiles_and_p_values_are_scipys(freedom, tolerance):
    t, freedom = stats.t.ppf(0.975, freedom), np.array([float(freedom)])
    assert student.quantile(CONFIDENCE.z, freedom) == pytest.approx(t, rel=tolerance)
    p_value = student.p_value(np.array([-2 * t]), np.array([2.0]), freedom)
    assert p_value == pytest.approx(0.05, rel=3 * tolerance)


def test_p_values_fall_all_the_way_into_the_tail():
    t = np.geomspace(0.01, 1e6, 200)
    for freedom in (1, 3, 30, student.NORMAL):
        assert (np.diff(student.normal_deviate(t, np.full(200, float(freedom)))) > 0).all()


@pytest.mark.parametrize("margin", [0, 0.05])
@pytest.mark.parametrize("null_se", [None, 0.02, 0.05])
def test_a_difference_is_significant_when_its_interval_is_beyond_the_margin(margin, null_se):
    value, same = np.linspace(0.2, 0.8, 601), np.ones(601)
    null_se = None if null_se is None else null_se * same
    with np.errstate(all="ignore"):
        test = t_test(value, same / 2, 0.03 * same, 9 * same, 1, CONFIDENCE, margin, null_se)
    is_beyond = (test["lower"] > margin) | (test["upper"] < -margin)
    assert 100 < is_beyond.sum() < 550
    assert ((test["p_value"] < 0.05) == is_beyond).all()
