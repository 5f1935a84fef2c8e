"""Checks a caller's nodes, and turns each into a normalised table or a gate."""

import math
from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rankone_kernels.errors import InvalidModel, LimitExceeded
from rankone_kernels.gates import Gate, noise_matrix
from rankone_kernels.jit import Floats
from rankone_kernels.networks.recognition import capped, or_gate, recognise
from rankone_kernels.nodes import Count, Field, Node, NoisyAnd, NoisyMax, NoisyOr, Numbers, Table

MAX_VARIABLES = 500_000
MAX_ENTRIES = 1 << 26  # of all tables together
MAX_STATES = 1 << 22  # of all variables together
MAX_TABLE_AXES = 60
ROW_TOLERANCE = 0.01 + 1e-9
_BINARY: tuple[str, ...] = ("false", "true")


class Family(NamedTuple):
    """A node of a network, or a factor of a field."""

    node: int  # −1 in a field
    parents: list[int]  # in a field, the whole scope
    distribution: Floats | Gate  # a table has an axis for each parent, then the node's
    is_sum: bool = False  # the node is the count itself, and has no children


class Checked(NamedTuple):
    names: tuple[str, ...]
    states: tuple[tuple[str, ...], ...]
    families: list[Family]  # parents first


class _Allowance:
    """Refuses a model past a limit, before the part that passes it is built."""

    def __init__(self, most: int, what: str) -> None:
        self._left, self._most, self._what = most, most, what

    def take(self, count: int) -> None:
        self._left -= count
        if self._left < 0:
            raise LimitExceeded(
                f"the model has more than {self._most:,} {self._what}", limit="model"
            )


def _repeated(names: Sequence[object]) -> object | None:
    return None if len(set(names)) == len(names) else Counter(names).most_common(1)[0][0]


def _weights(values: Numbers, shape: Sequence[int], what: str) -> Floats:
    if len(values) != math.prod(shape):
        needed = f"{math.prod(shape):,}" if len(shape) <= MAX_TABLE_AXES else "far more"
        raise InvalidModel(f"{what} has {len(values):,} values, and needs {needed}")
    if len(shape) > MAX_TABLE_AXES:
        raise LimitExceeded(f"{what} has more than {MAX_TABLE_AXES} variables", limit="model")
    array = np.array(values, float)
    if len(array) and not 0 <= array.min() <= array.max() < math.inf:
        index = int(np.flatnonzero(~np.isfinite(array) | (array < 0))[0])
        raise InvalidModel(
            f"value {index + 1} of {what} is {array[index]}: it must be finite and not negative"
        )
    return array.reshape(shape)


def _rows(values: Numbers, shape: Sequence[int], what: str) -> Floats:
    table = _weights(values, shape, what)
    sums = table.clip(max=2).sum(axis=-1, keepdims=True)
    if (errors := np.abs(sums - 1)).max() > ROW_TOLERANCE:
        row = int((errors > ROW_TOLERANCE).argmax())
        found = math.fsum(table.reshape(-1, shape[-1])[row].clip(max=1e300))
        raise InvalidModel(f"row {row + 1} of {what} sums to {found:.6g}, not 1")
    return np.asarray(table / sums)


def _chances(values: Numbers, count: int, what: str) -> Floats:
    chances = _weights(values, [count], what)
    if (chances > 1).any():
        raise InvalidModel(f"{what} holds {chances.max()}, which is more than 1")
    return chances


def _rates(values: Numbers, count: int, what: str) -> Floats:
    rates = _chances(values, 1 if len(values) == 1 else count, what) if len(values) else np.ones(1)
    if (rates == 0).any():
        raise InvalidModel(f"{what} holds 0, and must lie in (0, 1]")
    return np.broadcast_to(rates, count)


def _need_binary(node: Node, sizes: Sequence[int], why: str) -> None:
    for name, size in zip([*node.parents, node.name], sizes, strict=False):
        if size != 2:
            raise InvalidModel(f"{why} needs two states, but {name!r} has {size}")


def _rules(count: Count) -> int:
    return sum(rule is not None for rule in (count.exactly, count.at_least, count.by_count))


def _is_plain_sum(node: Node) -> bool:
    rule = node.distribution
    return isinstance(rule, Count) and _rules(rule) == 0


def _count_gate(node: Node, count: Count, sizes: list[int], size: int) -> Gate:
    where, reach = f"the count of {node.name!r}", sum(sizes) - len(sizes)
    if _rules(count) > 1:
        raise InvalidModel(f"{where} has more than one of exactly, at_least and by_count")
    sensitivity = _rates(count.sensitivity, len(sizes), f"the sensitivity of {node.name!r}")
    specificity = _rates(count.specificity, len(sizes), f"the specificity of {node.name!r}")
    links = []
    for parent, states, rates in zip(
        node.parents, sizes, zip(sensitivity, specificity, strict=True), strict=True
    ):
        if states != 2 and rates != (1, 1):
            raise InvalidModel(f"noise in {where} needs two states, but {parent!r} has {states}")
        links.append(noise_matrix(*rates) if states == 2 else np.eye(states))
    if count.by_count is not None:
        return capped(
            links, _rows(count.by_count, [reach + 1, size], f"by_count of {node.name!r}").T
        )
    if _is_plain_sum(node):
        if size != reach + 1:
            raise InvalidModel(f"{where} runs from 0 to {reach}, but the node has {size} states")
        # An identity matrix that takes no memory.
        return Gate(links, sliding_window_view(np.eye(1, 2 * size - 1, reach)[0], size)[::-1])
    if size != 2:
        raise InvalidModel(f"{where} is true or false, but the node has {size} states")
    level, sums = count.at_least if count.exactly is None else count.exactly, np.arange(reach + 1)
    if level is None or level < 0:
        raise InvalidModel(f"{where} is compared with {level}, which is negative")
    on = sums >= level if count.exactly is None else sums == level
    return capped(links, np.array([~on, on], float))


def _max_gate(node: Node, rule: NoisyMax, sizes: list[int], size: int) -> Gate:
    if len(rule.links) != len(sizes):
        raise InvalidModel(f"{node.name!r} has {len(sizes)} parents, but {len(rule.links)} links")
    order = slice(None, None, -1 if rule.descending else 1)
    links = [
        _rows(link, [states, size], f"the link from {parent!r} to {node.name!r}")[:, order]
        for parent, states, link in zip(node.parents, sizes, rule.links, strict=True)
    ]
    leak = np.eye(1, size)[0]
    if len(rule.leak):
        leak = _rows(rule.leak, [size], f"the leak of {node.name!r}")[order]
    by_maximum = np.tri(size, k=-1) * leak[:, None] + np.diag(leak.cumsum())
    return Gate(links, by_maximum[order], maximum=True)


def _distribution(node: Node, sizes: list[int], size: int, entries: _Allowance) -> Floats | Gate:
    rule = node.distribution
    if isinstance(rule, Table):
        entries.take(len(rule.values))
        table = _rows(rule.values, [*sizes, size], f"the table of {node.name!r}")
        return recognise(table) or table
    if isinstance(rule, Count):
        entries.take(sum(states**2 for states in sizes))
        return _count_gate(node, rule, sizes, size)
    if isinstance(rule, NoisyMax):
        entries.take(size * (size + sum(sizes)))
        return _max_gate(node, rule, sizes, size)
    entries.take(4 * len(sizes))
    kind = "noisy_or" if isinstance(rule, NoisyOr) else "noisy_and"
    _need_binary(node, [*sizes, size], f"the {kind} of {node.name!r}")
    links = _chances(rule.links, len(sizes), f"the links of {node.name!r}")
    (leak,) = _chances([rule.leak], 1, f"the leak of {node.name!r}")
    return or_gate(
        np.array([1 - links, links]).T, np.array([1 - leak, leak]), isinstance(rule, NoisyAnd)
    )


def _parents(nodes: Sequence[Node]) -> dict[int, list[int]]:
    """Each node's parents, with parents before their children."""
    names = [node.name for node in nodes]
    if not all(names):
        raise InvalidModel(f"node {names.index('') + 1} has no name")
    if (name := _repeated(names)) is not None:
        raise InvalidModel(f"two nodes are named {name!r}")
    index, parents = {name: number for number, name in enumerate(names)}, {}
    for number, node in enumerate(nodes):
        if (name := _repeated(node.parents)) is not None:
            raise InvalidModel(f"{node.name!r} has the parent {name!r} twice")
        try:
            parents[number] = [index[name] for name in node.parents]
        except KeyError as missing:
            raise InvalidModel(
                f"{node.name!r} has the parent {missing}, which is not a node"
            ) from None
    try:
        return {number: parents[number] for number in TopologicalSorter(parents).static_order()}
    except CycleError as error:
        cycle = [repr(names[number]) for number in error.args[1]]
        path = " -> ".join(cycle if len(cycle) <= 12 else [*cycle[:11], "...", cycle[-1]])
        raise InvalidModel(f"the network has a cycle: {path}") from None


def _check_count(variables: int) -> None:
    if not variables:
        raise InvalidModel("the model has no variables")
    _Allowance(MAX_VARIABLES, "variables").take(variables)


def _numbered(size: int) -> tuple[str, ...]:
    return tuple(map(str, range(size)))


def check_nodes(nodes: Sequence[Node]) -> Checked:
    _check_count(len(nodes))
    parents = _parents(nodes)
    with_children = {parent for own in parents.values() for parent in own}
    entries, all_states = _Allowance(MAX_ENTRIES, "table entries"), _Allowance(MAX_STATES, "states")
    states, families = [_BINARY] * len(nodes), []
    for number, own in parents.items():
        node, sizes = nodes[number], [len(states[parent]) for parent in own]
        is_sum = _is_plain_sum(node)
        size = len(node.states) or (sum(sizes) - len(sizes) + 1 if is_sum else 2)
        all_states.take(size + (sum(sizes) if isinstance(node.distribution, Count) else 0))
        if (state := _repeated(node.states)) is not None:
            raise InvalidModel(f"{node.name!r} has two states named {state!r}")
        states[number] = tuple(node.states) or (_numbered(size) if is_sum else _BINARY)
        entries.take(size**2 if is_sum and number in with_children else 0)
        distribution = _distribution(node, sizes, size, entries)
        families.append(Family(number, own, distribution, is_sum and number not in with_children))
    return Checked(tuple(node.name for node in nodes), tuple(states), families)


def check_field(field: Field) -> Checked:
    sizes = [int(size) for size in field.sizes]
    _check_count(len(sizes))
    if min(sizes) < 1:
        raise InvalidModel(f"variable {sizes.index(min(sizes))} has no states")
    _Allowance(MAX_STATES, "states").take(sum(sizes))
    _Allowance(MAX_ENTRIES, "table entries").take(sum(map(len, field.tables)))
    if len(field.scopes) != len(field.tables):
        raise InvalidModel(
            f"the model has {len(field.scopes)} scopes, but {len(field.tables)} tables"
        )
    families = []
    for number, (variables, values) in enumerate(zip(field.scopes, field.tables, strict=True)):
        scope = [int(variable) for variable in variables]
        if not all(0 <= variable < len(sizes) for variable in scope):
            raise InvalidModel(f"factor {number} has a variable that the model lacks")
        if (variable := _repeated(scope)) is not None:
            raise InvalidModel(f"factor {number} has variable {variable} twice")
        table = _weights(values, [sizes[variable] for variable in scope], f"factor {number}")
        families.append(Family(-1, scope, table))
    numbered = {size: _numbered(size) for size in set(sizes)}
    return Checked(_numbered(len(sizes)), tuple(numbered[size] for size in sizes), families)
