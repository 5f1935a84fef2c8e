"""Requests and checks that the server's tests share."""

import itertools
import random

import grpc
import pytest
from google.protobuf.json_format import MessageToJson
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

from rankone.v1 import inference_pb2 as pb

CODES = {code.value[0]: code.name for code in grpc.StatusCode}
SMALL_GRID = pb.InferGridRequest(rows=["1.", ".."], mines=1)
SMALL_GRID_ANSWER = pytest.approx([0, 1 / 3, 1 / 3, 1 / 3])


def node(name, values, parents=(), states=()):
    return pb.Node(name=name, parents=parents, states=states, table=pb.Values(values=values))


def network(*nodes):
    return pb.Network(nodes=nodes)


def rain(chance=0.2):
    """P(wet | rain) is 0.9, and P(wet | no rain) 0.1."""
    return network(
        node("rain", [1 - chance, chance]),
        node("grass", [0.9, 0.1, 0.1, 0.9], ["rain"], ["dry", "wet"]),
    )


def json_file(model, name="model.json"):
    return pb.ModelFile(name=name, content=MessageToJson(model).encode())


def tangle(roots):
    """A query whose largest table has about 2 ** roots entries: each pair has an observed child."""
    rng = random.Random(roots)
    names = [f"r{index}" for index in range(roots)]
    children = []
    for pair in itertools.combinations(names, 2):
        chances = [rng.uniform(0.2, 0.8) for _ in range(4)]
        children.append(node("".join(pair), [p for c in chances for p in (1 - c, c)], pair))
    return pb.InferRequest(
        network=network(*(node(name, [0.5, 0.5]) for name in names), *children),
        evidence={child.name: "true" for child in children},
        targets=names[:2],
    )


def slow_batch(size, roots):
    """Tens of milliseconds a query with 24 roots, and twice that for each one more."""
    query = tangle(roots)
    requests = [
        pb.InferRequest(
            packed_evidence=[-1] * roots + [1] * len(query.evidence),
            likelihoods={"r0": pb.Values(values=[1, 1 + index])},
            targets=["r0"],
        )
        for index in range(size)
    ]
    return pb.BatchInferRequest(network=query.network, requests=requests)


def marginals(response):
    return {marginal.variable: list(marginal.probabilities) for marginal in response.marginals}


def error_of(call):
    """The status and ErrorInfo of a failed call, in the form of a batch item's error."""
    status = rpc_status.from_call(call)
    assert status is not None, f"no ErrorInfo with {call.code()}: {call.details()}"
    info = ErrorInfo()
    assert status.details[0].Unpack(info)
    assert info.domain == "rankone"
    return pb.Error(
        code=status.code, reason=info.reason, message=status.message, metadata=info.metadata
    )


def refusal(method, request, **options):
    with pytest.raises(grpc.RpcError) as caught:
        method(request, **options)
    return error_of(caught.value)


def kind(error):
    return CODES[error.code], error.reason
