"""Each method of the builder, against a value worked out by hand."""

import pytest
from numpy.testing import assert_allclose

from rankone_client import InvalidInput, Network


def two_causes():
    return Network().prior("a", 0.2).prior("b", 0.5)


@pytest.mark.parametrize(
    ("kind", "arguments", "expected"),
    [
        ("table", {"parents": ["a", "b"], "values": [[[1, 0], [1, 0]], [[0, 1], [1, 0]]]}, 0.1),
        ("table", {"parents": "b", "values": [1, 0, 0.2, 0.8]}, 0.4),
        ("count", {"parents": ["a", "b"]}, [0.4, 0.5, 0.1]),
        ("count", {"parents": ["a", "b"], "exactly": 0}, 0.4),
        ("count", {"parents": ["a", "b"], "at_least": 1}, 0.6),
        ("count", {"parents": ["a", "b"], "by_count": [[1, 0], [0.5, 0.5], [0, 1]]}, 0.35),
        ("count", {"parents": ["a", "b"], "at_least": 2, "sensitivity": 0.5}, 0.025),
        ("count", {"parents": ["a", "b"], "exactly": 0, "specificity": [1, 0.5]}, 0.2),
        ("noisy_or", {"links": {"a": 0.5, "b": 0.8}, "leak": 0.1}, 1 - 0.9 * 0.6 * 0.9),
        ("noisy_and", {"links": {"a": 0.5, "b": 0.8}, "leak": 0.1}, 0.6 * 0.6 * 0.9),
        (
            "noisy_max",
            {
                "links": {"a": [[1, 0, 0], [0, 0.5, 0.5]]},
                "leak": [0.5, 0.5, 0],
                "states": ["none", "mild", "severe"],
            },
            [0.4, 0.5, 0.1],
        ),
    ],
)
def test_a_node_means_what_it_says(client, kind, arguments, expected):
    network = getattr(two_causes(), kind)("child", **arguments)
    marginal = expected if isinstance(expected, list) else [1 - expected, expected]
    assert_allclose(client.infer(network)["child"], marginal)


def test_a_count_takes_one_rule():
    with pytest.raises(InvalidInput, match="only one"):
        two_causes().count("child", ["a", "b"], exactly=0, at_least=1)


def test_a_network_shares_nothing_with_its_message():
    message = two_causes().to_message()
    network = Network.from_message(message).prior("c", 0.5)
    assert (len(message.nodes), len(network.to_message().nodes)) == (2, 3)
