import pytest


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes on loopback."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "host": "127.0.0.1"}
    # Without a dashboard the scheduler still serves its health, by default on a fixed port.
    http = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options, dashboard_address=None, scheduler_kwargs=http) as own:
        yield own


@pytest.fixture
def client(cluster):
    with pytest.importorskip("distributed").Client(cluster) as own:
        own.wait_for_workers(2, timeout=60)
        yield own
