"""The `Network` message, inline or as a JSON file."""

import numpy as np
from google.protobuf import json_format
from numpy.typing import NDArray

from rankone.v1 import inference_pb2 as pb
from rankone_kernels.errors import InvalidModel
from rankone_kernels.nodes import Count, Distribution, Node, NoisyAnd, NoisyMax, NoisyOr, Table


def read(content: bytes) -> list[Node]:
    try:
        return nodes_of(json_format.Parse(content, pb.Network()))
    except json_format.ParseError as error:
        raise InvalidModel(str(error)) from None


def nodes_of(network: pb.Network) -> list[Node]:
    return [
        Node(node.name, _distribution(node), node.parents[:], node.states[:])
        for node in network.nodes
    ]


def _distribution(node: pb.Node) -> Distribution:
    match node.WhichOneof("distribution"):
        case "table":
            return Table(_array(node.table))
        case "count":
            return _count(node.count)
        case "noisy_or":
            return NoisyOr(node.noisy_or.links[:], node.noisy_or.leak)
        case "noisy_and":
            return NoisyAnd(node.noisy_and.links[:], node.noisy_and.leak)
        case "noisy_max":
            return NoisyMax([_array(link) for link in node.noisy_max.links], node.noisy_max.leak[:])
    raise InvalidModel(f"node {node.name!r} has no table, count, noisy_or, noisy_and or noisy_max")


def _count(count: pb.Count) -> Count:
    rule = count.WhichOneof("rule")
    return Count(
        count.exactly if rule == "exactly" else None,
        count.at_least if rule == "at_least" else None,
        _array(count.by_count) if rule == "by_count" else None,
        count.sensitivity[:],
        count.specificity[:],
    )


def _array(values: pb.Values) -> NDArray[np.float64]:
    return np.array(values.values)
