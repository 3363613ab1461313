"""A small run of the simulation of monitoring."""

from benchmarks.monitoring import Case


def test_a_steady_model_seldom_raises_an_alarm():
    rates = Case(100, wobble=0.03).rates(series=100)
    assert rates.any_worse <= 0.1
    assert rates.any_shift <= 0.1


def test_a_lasting_drop_is_dated():
    assert Case(100, drop=2).rates(series=40).shift_found >= 0.85
