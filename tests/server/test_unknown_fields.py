"""A field from a newer caller may change the answer, so it is never ignored."""

import pytest

from rankone.v1 import inference_pb2 as pb
from tests.server.messages import SMALL_GRID, kind, rain, refusal

FIELD_999 = b"\xb8\x3e\x01"
REFUSED = "INVALID_ARGUMENT", "INVALID_REQUEST"


def with_unknown(message, part=lambda whole: whole):
    copy = type(message).FromString(message.SerializeToString())
    part(copy).MergeFromString(FIELD_999)
    return copy


QUERY = pb.InferRequest(network=rain(), likelihoods={"rain": pb.Values(values=[1, 2])})


@pytest.mark.parametrize(
    ("rpc", "request_", "place"),
    [
        ("Infer", with_unknown(QUERY), "InferRequest"),
        ("Infer", with_unknown(QUERY, lambda own: own.network.nodes[1].table), "Values"),
        ("Infer", with_unknown(QUERY, lambda own: own.likelihoods["rain"]), "Values"),
        ("InferGrid", with_unknown(SMALL_GRID, lambda own: own.noise), "Noise"),
        ("BatchInfer", with_unknown(pb.BatchInferRequest(requests=[QUERY])), "BatchInferRequest"),
        ("InferCases", pb.InferCasesRequest(request=with_unknown(QUERY)), "InferRequest"),
        ("GetModel", with_unknown(pb.GetModelRequest(model="example")), "GetModelRequest"),
        ("ListModels", with_unknown(pb.ListModelsRequest()), "ListModelsRequest"),
    ],
    ids=range(8),
)
def test_a_call_is_refused_with_the_place(stub, rpc, request_, place):
    error = refusal(getattr(stub, rpc), request_)
    assert kind(error) == REFUSED
    assert f"field 999 of {place}," in error.message


@pytest.mark.parametrize(
    ("rpc", "good"), [("Infer", QUERY), ("InferGrid", SMALL_GRID)], ids=["network", "grid"]
)
def test_an_item_of_a_batch_or_stream_is_refused_alone(stub, rpc, good):
    items = [with_unknown(good), good, with_unknown(good), good]
    batch = getattr(stub, f"Batch{rpc}")(getattr(pb, f"Batch{rpc}Request")(requests=items)).results
    stream = getattr(stub, f"Stream{rpc}")(
        getattr(pb, f"Stream{rpc}Request")(request=item) for item in items
    )
    for results in batch, [item.result for item in stream]:
        assert [result.error.reason for result in results] == [REFUSED[1], "", REFUSED[1], ""]
