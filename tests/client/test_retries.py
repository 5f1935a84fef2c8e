"""Retries, against a gRPC server that fails on cue."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import pytest
from google.protobuf.any_pb2 import Any
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from rankone.v1 import inference_pb2 as pb
from rankone.v1 import inference_pb2_grpc
from rankone_client import Client, Grid, Unavailable

GRID = Grid(["."], density=0.5)
ANSWER = pb.InferGridResponse(probabilities=[0.5])
UNAVAILABLE = grpc.StatusCode.UNAVAILABLE.value[0]


def shed(context, reason="OVERLOADED"):
    detail = Any()
    detail.Pack(error_details_pb2.ErrorInfo(reason=reason))
    status = status_pb2.Status(code=UNAVAILABLE, message="full", details=[detail])
    context.abort_with_status(rpc_status.to_status(status))


def reset(context):
    context.cancel()


def break_off(context):
    context.send_initial_metadata([("begun", "yes")])
    context.cancel()


class Faulty(inference_pb2_grpc.InferenceServiceServicer):
    def __init__(self, faults):
        self.faults = iter(faults)
        self.deadlines = []

    def InferGrid(self, request, context):
        self.deadlines.append(context.time_remaining())
        if fault := next(self.faults, None):
            fault(context)
        return ANSWER

    def StreamInferGrid(self, requests, context):
        for _ in requests:
            error = pb.Error(code=UNAVAILABLE, reason="OVERLOADED")
            yield pb.StreamInferGridResponse(result=pb.InferGridResult(error=error))


@contextmanager
def faulty_server(faults):
    servicer = Faulty(faults)
    server = grpc.server(ThreadPoolExecutor(4))
    inference_pb2_grpc.add_InferenceServiceServicer_to_server(servicer, server)
    servicer.target = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield servicer
    finally:
        server.stop(None).wait()


@pytest.mark.parametrize("fault", [shed, reset, break_off])
def test_a_call_survives_a_fault_even_with_a_large_request(connect, fault):
    with faulty_server([fault]) as server, connect(server.target) as client:
        assert client.infer_grid(Grid(["." * 1_000_000], density=0.5)).probabilities == [[0.5]]
    assert len(server.deadlines) == 2
    assert max(server.deadlines) < 610


def test_a_call_outlasts_a_draining_replica():
    with faulty_server([lambda context: shed(context, "DRAINING")] * 5) as server:
        with Client(server.target) as client:
            assert client.infer_grid(GRID).probabilities == [[0.5]]


def test_an_item_shed_from_a_stream_is_asked_again(connect):
    with faulty_server([shed]) as server, connect(server.target) as client:
        with client.infer_grid_stream() as stream:
            assert stream.ask(GRID).probabilities == [[0.5]]


def test_retries_stop_when_most_calls_fail():
    def ask(_):
        with pytest.raises(Unavailable, match="full"):
            client.infer_grid(GRID)

    with faulty_server([shed] * 1000) as server, Client(server.target) as client:
        with ThreadPoolExecutor(50) as pool:
            list(pool.map(ask, range(100)))
        attempts = len(server.deadlines)
        ask(None)
    assert 100 < attempts <= 200
    assert len(server.deadlines) == attempts + 1
