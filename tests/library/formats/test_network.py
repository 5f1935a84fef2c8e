from pathlib import Path

import pytest
from google.protobuf import json_format

from rankone import Network
from rankone.nodes import Count, Node, NoisyAnd, NoisyMax, NoisyOr, Table
from rankone.v1 import inference_pb2 as pb
from tests.library.formats.reading import PUMP, edited, plain, read, read_edited, refusal

CAUSES = ["leak", "jam"]
DAMAGE = NoisyMax([[1, 0, 0, 0.2, 0.5, 0.3], [1, 0, 0, 0.6, 0.3, 0.1]], [0.97, 0.02, 0.01])
EVERY_NODE = plain(
    [
        Node("leak", Table([0.9, 0.1])),
        Node("jam", Table([0.8, 0.2])),
        Node("alarm", NoisyOr([0.9, 0.7], 0.01), CAUSES),
        Node("flood", NoisyAnd([1, 0.6], 0.05), CAUSES),
        Node("faults", Count(), CAUSES),
        Node("quiet", Count(exactly=0), CAUSES),
        Node("trip", Count(at_least=1, sensitivity=[0.95], specificity=[0.99, 0.98]), CAUSES),
        Node("callout", Count(by_count=[1, 0, 0.5, 0.5, 0.1, 0.9]), CAUSES),
        Node("damage", DAMAGE, CAUSES, ["none", "light", "heavy"]),
    ]
)


def test_the_stored_sample_keeps_opening():
    nodes = read_edited("every_node.json")
    assert nodes == EVERY_NODE
    assert [type(node.distribution) for node in nodes[2:4]] == [NoisyOr, NoisyAnd]


def test_the_manual_shows_the_stored_sample():
    manual = Path(__file__).parents[3] / "docs" / "files.md"
    assert edited("every_node.json") in manual.read_text(encoding="utf-8")


def test_a_message_and_the_json_that_protobuf_writes_for_it_agree():
    network = json_format.Parse(edited("every_node.json"), pb.Network())
    assert plain(Network.from_message(network)) == EVERY_NODE
    assert read("camel_case.json", json_format.MessageToJson(network)) == EVERY_NODE


def test_numbers_may_be_strings():
    assert read_edited("pump.json", ("0.9,", '"0.9",')) == PUMP


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"parents"', '"parent"', """node 'flow': Message type "rankone.v1.Node" has no field"""),
        ('"values"', '"values": [1], "rows"', 'no field named "rows"'),
        ('"parents"', '"count": {}, "parents"', 'multiple "distribution"'),
        ('"parents"', '"states": [], "parents"', "the key 'states' twice"),
        (', "table": {"values": [0.9, 0.1]}', "", "node 'power' has no table, count"),
        ("[0.9, 0.1]", "[[0.9, 0.1]]", "node 'power': "),
        ("[0.9, 0.1]", f"[1{'0' * 400}]", "node 'power': "),
        ("[0.9, 0.1]", "[0.9, 0.1,]", "line 2: malformed JSON"),
        ('"name": "power"', '"name": 7', "nodes[0]: "),
        ('"name": "power"', r'"name": "\ud800"', "surrogate"),
        ('{"nodes": [', '{"nodes": [3, ', "nodes[0] is not an object"),
        ('{"nodes"', '{"edges": [], "nodes"', "only 'nodes', not 'edges'"),
        ('"nodes"', '"variables"', 'one or more "nodes"'),
    ],
)
def test_refusals(old, new, message):
    assert message in refusal("pump.json", edited("pump.json", (old, new)))
