import gzip
import itertools
import math

import pytest

from rankone.v1 import inference_pb2 as pb
from tests.server.messages import json_file, kind, marginals, network, node, rain, refusal, tangle

Request = pb.InferRequest
RAIN_GIVEN_WET = pytest.approx([0.08 / 0.26, 0.18 / 0.26])


def test_named_marginals(stub):
    response = stub.Infer(Request(network=rain(), evidence={"grass": "wet"}))
    assert marginals(response) == {"rain": RAIN_GIVEN_WET, "grass": [0, 1]}
    assert [list(m.states) for m in response.marginals] == [["false", "true"], ["dry", "wet"]]
    assert response.log_evidence == pytest.approx(math.log(0.26))
    assert not response.probabilities


@pytest.mark.parametrize("targets", [[], ["grass"], ["grass", "rain"], ["rain", "grass", "rain"]])
def test_answers_follow_the_targets(stub, targets):
    priors = {"rain": [0.8, 0.2], "grass": [0.74, 0.26]}
    order = targets or list(priors)
    expected = pytest.approx([chance for name in order for chance in priors[name]])
    packed = stub.Infer(Request(network=rain(), targets=targets, packed=True))
    named = stub.Infer(Request(network=rain(), targets=targets))
    assert packed.probabilities == expected
    assert not packed.marginals
    assert [marginal.variable for marginal in named.marginals] == order
    assert [p for marginal in named.marginals for p in marginal.probabilities] == expected


def test_marginals_of_every_length_are_framed(stub):
    sizes = [1, 2, 15, 16, 17, 2047, 2048]
    nodes = [
        node("é" * size, [1 / size] * size, states=[f"s{index}" for index in range(size)])
        for size in sizes
    ]
    answer = marginals(stub.Infer(Request(network=network(*nodes))))
    assert answer == {"é" * size: pytest.approx([1 / size] * size) for size in sizes}


def test_packed_evidence(stub):
    response = stub.Infer(Request(network=rain(), packed_evidence=[-1, 1]))
    assert marginals(response)["rain"] == RAIN_GIVEN_WET


@pytest.mark.parametrize(
    "fields",
    [
        {"packed_evidence": [0]},
        {"packed_evidence": [0, 2]},
        {"packed_evidence": [0, -2]},
        {"packed_evidence": [0, 0], "evidence": {"rain": "true"}},
        {"targets": ["snow"]},
        {"likelihoods": {"snow": pb.Values(values=[1, 1])}},
        {"likelihoods": {"rain": pb.Values(values=[1])}},
        {"likelihoods": {"rain": pb.Values(values=[1, -1])}},
    ],
)
def test_bad_evidence_names_the_model_that_judged_it(stub, fields):
    error = refusal(stub.Infer, Request(network=rain(), **fields))
    assert kind(error) == ("INVALID_ARGUMENT", "INVALID_EVIDENCE")
    assert error.metadata["model_id"] == stub.Infer(Request(network=rain())).model_id


def test_an_inline_model_is_found_by_its_id(stub):
    first = stub.Infer(Request(network=rain(0.31)))
    assert stub.Infer(Request(model=first.model_id)).marginals == first.marginals
    assert stub.Infer(Request(network=rain(0.32))).model_id != first.model_id
    assert "/" in first.model_id


def test_a_file_is_known_by_its_content_and_format(stub):
    first = stub.Infer(Request(file=json_file(rain(), "a.json"), evidence={"grass": "wet"}))
    assert marginals(first)["rain"] == RAIN_GIVEN_WET
    assert stub.Infer(Request(file=json_file(rain(), "b.c.JSON"))).model_id == first.model_id
    for name in ["a.bif", "a.txt", "json", ""]:
        error = refusal(stub.Infer, Request(file=json_file(rain(), name)))
        assert kind(error) == ("INVALID_ARGUMENT", "INVALID_MODEL")


def test_a_gzipped_markov_field(stub):
    file = pb.ModelFile(name="f.uai.gz", content=gzip.compress(b"MARKOV 1 2 1 1 0 2 1 3"))
    response = stub.Infer(Request(file=file))
    assert marginals(response) == {"0": pytest.approx([0.25, 0.75])}
    assert response.log_evidence == pytest.approx(math.log(4))


@pytest.mark.parametrize(
    ("model", "hint"), [("nope", "'example'"), ("", "'example'"), ("sha256/0", "send it again")]
)
def test_an_unknown_model(stub, model, hint):
    for method, request in [(stub.Infer, Request), (stub.GetModel, pb.GetModelRequest)]:
        error = refusal(method, request(model=model))
        assert kind(error) == ("NOT_FOUND", "MODEL_NOT_FOUND")
        assert hint in error.message


def test_no_model(stub):
    assert kind(refusal(stub.Infer, Request())) == ("INVALID_ARGUMENT", "INVALID_REQUEST")


def test_a_huge_name_still_fits_in_a_status(stub):
    error = refusal(stub.Infer, Request(model="𝛑" * 100_000))
    assert kind(error) == ("NOT_FOUND", "MODEL_NOT_FOUND")
    assert "'example'" in error.message


def test_bytes_that_are_no_message(server):
    method = server.channel.unary_unary("/rankone.v1.InferenceService/Infer")
    assert kind(refusal(method, b"\xff\xff")) == ("INVALID_ARGUMENT", "INVALID_REQUEST")


def test_a_batch_mixes_models_and_failures(stub):
    requests = [
        Request(),
        Request(network=rain(0.5)),
        Request(model="nope"),
        Request(evidence={"rain": "maybe"}),
        Request(file=json_file(rain(0.7))),
        Request(network=network(node("rain", [2, 2]))),
        Request(evidence={"rain": "true"}),
        Request(network=rain(0.5), targets=["rain"]),
    ]
    results = stub.BatchInfer(pb.BatchInferRequest(network=rain(), requests=requests)).results
    outcomes = [r.error.reason or round(marginals(r.response)["rain"][1], 9) for r in results]
    expected = [0.2, 0.5, "MODEL_NOT_FOUND", "INVALID_EVIDENCE", 0.7, "INVALID_MODEL", 1, 0.5]
    assert outcomes == expected


def test_a_batchs_unknown_model_fails_only_the_requests_that_need_it(stub):
    batch = pb.BatchInferRequest(model="nope", requests=[Request(), Request(network=rain())])
    missing, answered = stub.BatchInfer(batch).results
    assert kind(missing.error) == ("NOT_FOUND", "MODEL_NOT_FOUND")
    assert marginals(answered.response)["rain"] == pytest.approx([0.8, 0.2])


@pytest.mark.parametrize("size", [0, 3, 4096])
def test_a_batch_keeps_its_order(stub, size):
    requests = [
        Request(likelihoods={"rain": pb.Values(values=[1, odds])}, packed=True)
        for odds in range(size)
    ]
    results = stub.BatchInfer(pb.BatchInferRequest(network=rain(0.5), requests=requests)).results
    chances = [result.response.probabilities[1] for result in results]
    assert chances == pytest.approx([odds / (1 + odds) for odds in range(size)])


def test_a_stream_stays_open_after_a_failure(stub):
    requests = [Request(model="nope"), Request(network=rain(), evidence={"grass": "wet"})] * 2
    items = stub.StreamInfer(pb.StreamInferRequest(request=request) for request in requests)
    results = [item.result for item in items]
    assert [result.error.reason for result in results] == ["MODEL_NOT_FOUND", ""] * 2
    assert marginals(results[3].response)["rain"] == RAIN_GIVEN_WET


def test_concurrent_queries_on_one_model_keep_apart(stub):
    def query(odds):
        request = tangle(14)
        request.likelihoods["r0"].values[:] = [1, odds]
        return request

    off, on = marginals(stub.Infer(query(1)))["r0"]
    calls = {odds: stub.Infer.future(query(odds)) for odds in range(1, 41)}
    for odds, call in calls.items():
        assert marginals(call.result())["r0"][0] == pytest.approx(off / (off + odds * on))


def test_a_hundred_thousand_nodes_are_admitted(stub):
    links = [node(f"n{i}", [0.9, 0.1, 0.1, 0.9], [f"n{i - 1}"]) for i in range(1, 100_000)]
    request = Request(network=network(node("n0", [1, 0]), *links), targets=["n1", "n99999"])
    answer = marginals(stub.Infer(request))
    assert answer == {"n1": pytest.approx([0.9, 0.1]), "n99999": pytest.approx([0.5, 0.5])}


def test_the_example_is_served_and_inline_models_are_not_listed(stub):
    stub.Infer(Request(network=rain()))
    (example,) = stub.ListModels(pb.ListModelsRequest()).models
    assert example.name == "example"
    assert stub.GetModel(pb.GetModelRequest(model=example.model_id)).model == example
    response = stub.Infer(Request(model="example", evidence={"pager": "true"}))
    assert list(marginals(response)) == [variable.name for variable in example.variables]
    assert marginals(response)["bad_release"][1] > 0.1


def test_get_model_gives_variables_and_cost(stub):
    response = stub.GetModel(pb.GetModelRequest(network=rain()))
    assert response.model.name == ""
    assert response.model.variables[1] == pb.Variable(
        name="grass", states=["dry", "wet"], parents=["rain"]
    )
    assert response.cost.within_budget
    assert response.cost.work > 0
    without_cost = stub.GetModel(pb.GetModelRequest(network=rain(), skip_cost=True))
    assert without_cost == pb.GetModelResponse(model=response.model)


def test_get_model_says_what_is_over_the_budget(stub):
    scopes = [f"2 {a} {b} " for a, b in itertools.combinations(range(50), 2)]
    text = f"MARKOV 50 {'2 ' * 50} {len(scopes)} {''.join(scopes)} {'4 1 2 3 5 ' * len(scopes)}"
    file = pb.ModelFile(name="clique.uai", content=text.encode())
    cost = stub.GetModel(pb.GetModelRequest(file=file)).cost
    assert not cost.within_budget
    assert cost.max_table_size > 2**40
