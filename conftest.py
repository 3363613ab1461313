import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import plmetrics as plm

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _names_for_docstring_examples(doctest_namespace):
    doctest_namespace.update(pl=pl, plm=plm)
