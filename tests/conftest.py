import pytest


@pytest.fixture(scope="session")
def client():
    """A Dask cluster of two processes on this machine."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"POLARS_MAX_THREADS": "1"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as connected,
    ):
        yield connected
