import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rankone_client import (
    Client,
    Grid,
    OverBudget,
)
from rankone_client.transport import calls
from tests.client.samples import BOARD, lawn
from tests.server.running import running_server


def densities(count):
    return (Grid(["." * 8], density=number / count) for number in range(count))


def assert_in_order(outcomes, count):
    assert_allclose([outcome.probabilities[0, 0] for outcome in outcomes], np.arange(count) / count)


def test_a_long_batch_is_split_by_count_and_by_bytes(client, server, monkeypatch):
    def calls_for(count):
        before = server.metric("rankone_requests_total", rpc="BatchInferGrid")
        assert_in_order(client.infer_grid_batch(densities(count)), count)
        return server.metric("rankone_requests_total", rpc="BatchInferGrid") - before

    assert calls_for(2 * calls.BATCH_REQUESTS + 1) == 3
    monkeypatch.setattr(calls, "BATCH_BYTES", 800)
    assert calls_for(100) == 10


@pytest.mark.parametrize("limit", ["--max-batch=7", "--max-message=2kB"])
def test_a_batch_shrinks_to_a_servers_lower_limits(limit):
    with running_server(limit) as small, Client(small.target) as client:
        assert_in_order(client.infer_grid_batch(densities(300)), 300)
        large, _ = client.infer_grid_batch([Grid(["." * 100] * 100, density=0.5), BOARD])
        assert isinstance(large, OverBudget) == ("message" in limit)


def test_threads_share_a_client(client):
    def rain(number):
        return client.infer(lawn(rain=number % 10 / 10))["rain"][1]

    with ThreadPoolExecutor(8) as pool:
        assert_allclose(list(pool.map(rain, range(100))), np.arange(100) % 10 / 10)


def test_importing_the_library_or_the_command_loads_nothing_heavy():
    script = "import sys, rankone_client.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "rankone_client" in loaded
    heavy = {"numba", "matplotlib", "locust", "gevent", "rankone_kernels", "rankone_server"}
    assert not heavy.intersection(loaded)
