"""Kinds of fault that the users of other engines report, each against a closed form."""

import math

import pytest
from pytest import approx

from rankone.v1 import inference_pb2 as pb
from tests.server.messages import kind, marginals, network, node, rain, refusal, tangle

Request = pb.InferRequest
COPY = [1, 0, 0, 1]


def test_an_observed_target_is_certain(stub):
    response = stub.Infer(Request(network=rain(), evidence={"grass": "dry"}, targets=["grass"]))
    assert marginals(response) == {"grass": [1, 0]}
    assert response.log_evidence == approx(math.log(0.74))


def test_evidence_in_an_unconnected_part_counts_in_its_probability(stub):
    model = network(*rain().nodes, node("coin", [0.4, 0.6]))
    evidence = {"coin": "true", "grass": "wet"}
    response = stub.Infer(Request(network=model, evidence=evidence, targets=["rain"]))
    assert marginals(response)["rain"][1] == approx(0.18 / 0.26)
    assert response.log_evidence == approx(math.log(0.6 * 0.26))


def test_children_may_come_before_their_parents(stub):
    response = stub.Infer(Request(network=network(*reversed(rain().nodes)), packed=True))
    assert response.probabilities == approx([0.74, 0.26, 0.8, 0.2])


def test_a_likelihood_need_not_sum_to_one(stub):
    response = stub.Infer(Request(network=rain(), likelihoods={"rain": pb.Values(values=[5, 30])}))
    assert marginals(response)["rain"] == approx([0.4, 0.6])
    assert response.log_evidence == approx(math.log(10))


def test_states_named_like_indices_are_names(stub):
    model = network(node("a", [0.3, 0.7], states=["2", "0"]), node("b", COPY, ["a"]))
    assert marginals(stub.Infer(Request(network=model, evidence={"a": "0"})))["b"] == [0, 1]
    error = refusal(stub.Infer, Request(network=model, evidence={"a": "1"}))
    assert error.reason == "INVALID_EVIDENCE"


def test_names_in_any_script_come_back_unchanged(stub):
    states = ["≤ 5%", '"高"', " =1+1\n"]
    model = network(node("déšť/雨", [0.2, 0.3, 0.5], states=states))
    (marginal,) = stub.Infer(Request(network=model, evidence={"déšť/雨": '"高"'})).marginals
    assert marginal == pb.Marginal(variable="déšť/雨", states=states, probabilities=[0, 1, 0])


def test_a_rounded_row_is_normalised(stub):
    response = stub.Infer(Request(network=network(node("a", [0.333] * 3, states="xyz"))))
    assert marginals(response)["a"] == approx([1 / 3] * 3, abs=1e-12)
    assert response.log_evidence == approx(0, abs=1e-12)


def test_impossible_evidence_away_from_the_target_names_the_conflict(stub):
    model = network(*rain().nodes, node("switch", [0.5, 0.5]), node("lamp", COPY, ["switch"]))
    evidence = {"switch": "false", "lamp": "true", "grass": "wet"}
    error = refusal(stub.Infer, Request(network=model, evidence=evidence, targets=["rain"]))
    assert kind(error) == ("FAILED_PRECONDITION", "IMPOSSIBLE_EVIDENCE")
    assert [name for name in evidence if name in error.message] == ["switch", "lamp"]


def witnessed(tables):
    """A fair coin, with a child observed true for each table."""
    children = [node(f"w{index}", table, ["coin"]) for index, table in enumerate(tables)]
    return Request(
        network=network(node("coin", [0.5, 0.5]), *children),
        evidence={child.name: "true" for child in children},
        targets=["coin"],
    )


def test_evidence_less_likely_than_the_smallest_double(stub):
    response = stub.Infer(witnessed([[0.99, 0.01, 0.99, 0.01]] * 500 + [[0.9, 0.1, 0.7, 0.3]]))
    assert marginals(response)["coin"] == approx([0.25, 0.75])
    assert response.log_evidence == approx(500 * math.log(0.01) + math.log(0.2))


def test_odds_that_overflow_and_come_back(stub):
    heads, tails = [0.999, 0.001, 0.1, 0.9], [0.1, 0.9, 0.999, 0.001]
    response = stub.Infer(witnessed([heads] * 401 + [tails] * 400))
    assert marginals(response)["coin"] == approx([0.001 / 0.901, 0.9 / 0.901])


def test_a_chain_deeper_than_any_recursion(stub):
    links = [node(f"n{i}", [1, 0, 0.0001, 0.9999], [f"n{i - 1}"]) for i in range(1, 6001)]
    response = stub.Infer(Request(network=network(node("n0", [0, 1]), *links)))
    assert marginals(response)["n6000"][1] == approx(0.9999**6000)


def test_barren_children_keep_a_dense_network_tractable(stub):
    model = tangle(50).network
    answer = marginals(stub.Infer(Request(network=model)))
    for child in model.nodes[50:]:
        assert answer[child.name][1] == approx(sum(child.table.values[1::2]) / 4)


def test_the_same_children_observed_are_refused_with_the_predicted_size(stub):
    error = refusal(stub.Infer, tangle(50))
    assert kind(error) == ("RESOURCE_EXHAUSTED", "OVER_BUDGET")
    assert float(error.metadata["max_table_size"]) > 2**40


@pytest.mark.parametrize(
    ("evidence", "words"), [({"Rain": "true"}, ["Rain"]), ({"grass": "damp"}, ["dry", "wet"])]
)
def test_unknown_names_in_evidence(stub, evidence, words):
    error = refusal(stub.Infer, Request(network=rain(), evidence=evidence))
    assert kind(error) == ("INVALID_ARGUMENT", "INVALID_EVIDENCE")
    assert all(word in error.message for word in words)


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Culprit", [1.5, -0.5])],
        [node("Culprit", [math.nan, 1])],
        [node("Culprit", [math.inf, 1])],
        [node("Culprit", [0.5, 0.48])],
        [node("Culprit", [0, 0])],
        [node("Culprit", [0.2, 0.3, 0.5])],
        [node("Culprit", COPY, ["Culprit"])],
        [node("Culprit", COPY, ["a"]), node("a", COPY, ["b"]), node("b", COPY, ["Culprit"])],
        [node("a", COPY, ["Culprit"])],
        [node("Culprit", [0.5, 0.5]), node("Culprit", [0.5, 0.5])],
        [node("Culprit", [0.5, 0.5], states=["x", "x"])],
        [pb.Node(name="Culprit")],
    ],
)
def test_a_malformed_model_names_its_node(stub, nodes):
    error = refusal(stub.Infer, Request(network=network(*rain().nodes, *nodes)))
    assert kind(error) == ("INVALID_ARGUMENT", "INVALID_MODEL")
    assert "Culprit" in error.message
