"""A server's memory does not grow with the queries that it has answered."""

import itertools
from contextlib import suppress

import psutil
import pytest

from rankone_client import (
    Client,
    DeadlineExceeded,
    Grid,
    ImpossibleEvidence,
    InvalidInput,
    ModelNotFound,
    Network,
    Unavailable,
)
from tests.deploy.traffic import Caller
from tests.server.running import running_server

MIB = 1 << 20
WARM_UP, QUERIES = 40_000, 200_000
# A leak of 85 bytes a query would pass this.
ALLOWED_GROWTH = 16 * MIB


def visit(target, number):
    """One caller's connection, with right answers, new models and errors. Returns its queries."""
    with Client(target) as client, Caller(client, number % 4) as caller:
        caller.round(singles=20, batch=400)
        for index in range(5):
            name = f"new{number}_{index}"
            posterior = client.infer(Network().prior(name, 0.25))
            assert posterior[name] == pytest.approx([0.75, 0.25])
            with pytest.raises(ModelNotFound):
                client.infer(name)
            with pytest.raises(InvalidInput):
                client.infer_grid(Grid([name], mines=1))
            with pytest.raises(ImpossibleEvidence):
                client.infer_grid(Grid(["3."], mines=1))
        with suppress(DeadlineExceeded, Unavailable):
            client.infer_grid(Grid(["." * 300] * 300, mines=number), timeout=0.002)
        abandoned = client.infer_grid_stream()
        abandoned.send(Grid(["1."], mines=1))
        return caller.queries


def test_memory_is_flat_over_200_000_mixed_queries(report):
    # The cache is small so that the warm-up fills it.
    with running_server("--model-cache=16MiB", "--cores=2") as server:
        visits = (visit(server.target, number) for number in itertools.count())

        def resident_after(queries):
            total = next(total for total in itertools.accumulate(visits) if total >= queries)
            return total, psutil.Process(server.process.pid).memory_info().rss

        _, before = resident_after(WARM_UP)
        series = len(server.samples())
        counts, sizes = zip(*(resident_after(QUERIES / 4) for _ in range(4)), strict=True)

        assert server.metric("rankone_queries_total", code="OK") >= WARM_UP + QUERIES
        assert server.metric("rankone_model_cache_bytes") <= 16 * MIB
        assert len(server.samples()) < series + 100  # a late kind of error may add a few
        assert not server.logs("internal_error")

    path = ", ".join(f"{size / MIB:.1f}" for size in (before, *sizes))
    report(f"Memory: {path} MiB resident, before and at each quarter of {sum(counts):,} queries")
    assert sizes[-1] - before < ALLOWED_GROWTH
