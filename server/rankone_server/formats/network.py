"""The `Network` message, inline or as a file in protobuf's JSON form."""

import json
from collections import Counter
from typing import Any

import numpy as np
from google.protobuf import json_format
from numpy.typing import NDArray

from rankone.v1 import inference_pb2 as pb
from rankone_kernels.errors import InvalidModel
from rankone_kernels.nodes import Count, Distribution, Node, NoisyAnd, NoisyMax, NoisyOr, Table
from rankone_server.formats.limits import ENTRIES, ITEMS, NESTING
from rankone_server.formats.text import fault, quote

_CAUSE_LENGTH = 300


def read(content: bytes) -> list[Node]:
    """Reads a JSON file."""
    # Counts of punctuation bound what the JSON parser will allocate.
    ITEMS.check(content.count(b"{") + content.count(b"[") + content.count(b'"') // 2)
    ENTRIES.check(content.count(b","))
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise fault(error.lineno, f"malformed JSON in column {error.colno}: {error.msg}") from None
    except ValueError as error:
        raise InvalidModel(f"malformed JSON: {error}") from None
    except RecursionError:
        raise NESTING.exceeded() from None
    match document:
        case {"nodes": [_, *_] as nodes, **others}:
            if others:
                raise InvalidModel(
                    f"a network has only 'nodes', not {quote(str(next(iter(others))))}"
                )
            return [_json_node(index, fields) for index, fields in enumerate(nodes)]
    raise InvalidModel('a JSON model is an object with a list of one or more "nodes"')


def nodes_of(network: pb.Network) -> list[Node]:
    """The nodes of a message, sharing no memory with it."""
    return [_node(node) for node in network.nodes]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidModel(f"a JSON object has the key {quote(key)} twice")
    return fields


def _json_node(index: int, fields: Any) -> Node:
    if not isinstance(fields, dict):
        raise InvalidModel(f"nodes[{index}] is not an object")
    try:
        table = _take_table(fields)
        message = json_format.ParseDict(fields, pb.Node())
    except Exception as error:  # protobuf lets out errors of many types besides its ParseError
        name = fields.get("name")
        place = f"node {quote(name)}" if isinstance(name, str) else f"nodes[{index}]"
        cause = repr(" ".join(str(error)[:_CAUSE_LENGTH].split()))[1:-1]
        raise InvalidModel(f"{place}: {cause}") from None
    node = _node(message)
    return node if table is None else node._replace(distribution=table)


def _take_table(fields: dict[str, Any]) -> Table | None:
    """Takes out a table of plain numbers, which protobuf would convert one by one in Python."""
    match fields:
        case {"table": {"values": list(values)}} if set(map(type, values)) <= {float, int}:
            del fields["table"]["values"]
            return Table(np.array(values, np.float64))
    return None


def _node(node: pb.Node) -> Node:
    return Node(node.name, _distribution(node), node.parents[:], node.states[:])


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
    raise InvalidModel(
        f"node {quote(node.name)} has no table, count, noisy_or, noisy_and or noisy_max"
    )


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
    return np.array(values.values, np.float64)
