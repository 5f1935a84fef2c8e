"""Three times the load that a server can carry."""

import itertools
import queue
import time
from collections import Counter
from functools import partial

import grpc
import numpy as np
import pytest

from rankone.v1 import inference_pb2 as pb
from tests.deploy.programs import PATIENCE
from tests.server.messages import SMALL_GRID, SMALL_GRID_ANSWER, error_of, kind, tangle
from tests.server.running import health, running_server, until

ROOTS = 22  # a query takes the server over ten times as long as it takes the caller
ANSWERS = 600  # well above what the queues hold


class HardQueries:
    """Queries that cost the server far more than the caller, each with another answer."""

    def __init__(self, stub):
        self._stub = stub
        query = tangle(ROOTS)
        self._model = stub.Infer(query).model_id
        self._evidence = [-1] * ROOTS + [1] * len(query.evidence)
        self._weights = itertools.count(1)
        joint = np.ones([1] * ROOTS)
        for child in sorted(query.network.nodes[ROOTS:], key=lambda node: int(node.parents[1][1:])):
            shape = [2 if f"r{root}" in child.parents else 1 for root in range(ROOTS)]
            joint = joint * np.reshape(child.table.values[1::2], shape)
        self._first_two = joint.reshape(2, 2, -1).sum(axis=2)

    def send(self):
        """A call with no retries, and the answer that it should get."""
        likelihood = [100, next(self._weights)]
        request = pb.InferRequest(
            model=self._model,
            packed_evidence=self._evidence,
            likelihoods={"r0": pb.Values(values=likelihood)},
            targets=["r1"],
            packed=True,
        )
        expected = likelihood @ self._first_two
        call = self._stub.Infer.future(request, timeout=PATIENCE)
        return call, pytest.approx(expected / expected.sum(), abs=1e-9)

    def rate_one_by_one(self, count=50):
        start = time.perf_counter()
        for _ in range(count):
            call, expected = self.send()
            assert list(call.result().probabilities) == expected
        return count / (time.perf_counter() - start)


def test_the_excess_is_shed_and_the_rest_is_right(report):
    with running_server("--cores=1") as server:
        queries = HardQueries(server.stub)
        queries.rate_one_by_one()  # lets the plan settle
        rate_before = queries.rate_one_by_one()

        # Three new calls for each answer is three times the capacity, however fast the machine.
        ended, outcomes, sent = queue.SimpleQueue(), Counter(), 0

        def offer():
            nonlocal sent
            for _ in range(3):
                call, expected = queries.send()
                call.add_done_callback(partial(lambda *pair: ended.put(pair), expected))
                sent += 1

        start = time.perf_counter()
        offer()
        while outcomes["answered"] + outcomes["shed"] < sent:
            expected, call = ended.get(timeout=PATIENCE)
            if call.code() != grpc.StatusCode.OK:
                assert kind(error_of(call)) == ("UNAVAILABLE", "OVERLOADED")
                outcomes["shed"] += 1
                continue
            assert list(call.result().probabilities) == expected
            outcomes["answered"] += 1
            if outcomes["answered"] < ANSWERS:
                offer()
            if outcomes["answered"] % 20 == 0:
                assert health(server.channel) == "SERVING"
                outcomes["health checks"] += 1
        rate_during = outcomes["answered"] / (time.perf_counter() - start)

        assert outcomes["answered"] >= ANSWERS
        assert outcomes["shed"] > sent / 3
        assert server.metric("rankone_requests_total", code="UNAVAILABLE") == outcomes["shed"]

        gauges = "queued_jobs", "running_jobs", "held_bytes", "memory_reserved_bytes"
        until(lambda: not any(server.metric(f"rankone_{name}") for name in gauges))
        rate_after = queries.rate_one_by_one()
        assert list(server.stub.InferGrid(SMALL_GRID).probabilities) == SMALL_GRID_ANSWER
        assert not server.logs("internal_error")

    report(
        f"Overload: {sent:,} calls, {outcomes['answered']:,} right, {outcomes['shed']:,} shed, "
        f"{outcomes['health checks']} health checks SERVING; answers a second: "
        f"{rate_before:.0f} before, {rate_during:.0f} during, {rate_after:.0f} after"
    )
