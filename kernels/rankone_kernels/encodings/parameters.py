"""Where each number that a modeller gave lies among a model's factors.

Every parameter is an entry of a row that sums to 1. So gates are rewritten with their leak as one
more link and a column for every sum, and tables that were recognised as gates are tables again.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankone.nodes import Count, Node, NoisyMax, NoisyOr, Table
from rankone_kernels.encodings.factor_graph import FactorGraph
from rankone_kernels.encodings.families import Family, normalised
from rankone_kernels.encodings.gate import Gate
from rankone_kernels.factors import ABSENT
from rankone_kernels.native.jit import Array, Floats, Ints

_NONE = -1


class Parameters(NamedTuple):
    """Numbered node by node, in the model's order."""

    firsts: Ints  # by node: its first parameter; and where they all end
    values: Floats
    places: Ints  # of the entries of every row that has a parameter, among the graph's values
    owners: Ints  # beside `places`: the parameter that each is, or the number of parameters
    row_starts: Ints  # in `places`, and where they all end
    every: Floats  # the place of each of the graph's values
    row_of: Array  # by those: its row, or −1
    has_zero: Array  # by factor: whether it has zeros that no parameter can lift

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)


def _is_reversed(gate: Gate) -> bool:
    """Whether the node's first state is its strongest."""
    return bool(gate.rule[0, -1] > 0.5)


def as_given(node: Node, family: Family, sizes: Ints) -> Family:
    rule, gate = node.distribution, family.distribution
    if not isinstance(gate, Gate):
        return family
    if isinstance(rule, Table):
        shape = sizes[family.scope].tolist()
        return family._replace(distribution=normalised(rule.values, shape, node.name))
    if isinstance(rule, Count):
        whole = gate if rule.by_count is None else gate._replace(rule=gate.by_sum())
        return family._replace(distribution=whole)
    levels = np.eye(len(gate.rule))[:: -1 if _is_reversed(gate) else 1]
    gate = gate._replace(links=[*gate.links, gate.rule[None, :, 0] @ levels], rule=levels)
    return family._replace(parents=[*family.parents, ABSENT], distribution=gate)


def _count_rows(
    count: Count, gate: Gate, parents: list[Node], places: list[Ints]
) -> Iterator[tuple[Ints, Ints]]:
    order, first = slice(None, None, -1 if gate.counts_down else 1), 0
    if count.by_count is not None:
        first = places[0].size
        yield places[0].T[order], np.arange(first)
    for rates, state in (count.sensitivity, 1), (count.specificity, 0):
        for index, link in enumerate(places[len(places) - len(parents) :] if len(rates) else []):
            if len(link) == 2:
                numbers = np.full(2, _NONE)
                numbers[state] = first + index % len(rates)
                yield link[state ^ parents[index].first_is_on, order], numbers
        first += len(rates)


def _rows(
    node: Node, family: Family, parents: list[Node], places: list[Ints]
) -> Iterator[tuple[Ints, Ints]]:
    """The places of some rows, and their entries' numbers among the node's parameters."""
    rule, gate, first = node.distribution, family.distribution, 0
    if not isinstance(gate, Gate):
        yield places[0], np.arange(gate.size)
    elif isinstance(rule, Count):
        yield from _count_rows(rule, gate, parents, places)
    elif isinstance(rule, NoisyMax):
        for link in places[1:]:
            yield link[:, :: -1 if _is_reversed(gate) else 1], first + np.arange(link.size)
            first += link.size
    else:
        acting = [isinstance(rule, NoisyOr) ^ parent.first_is_on for parent in parents]
        for index, (link, state) in enumerate(zip(places[1:], [*acting, 0], strict=True)):
            yield link[int(state)], np.array([_NONE, index])


def _count(node: Node, sizes: Sequence[int]) -> int:
    """`sizes` are those of its parents, and then its own."""
    rule = node.distribution
    if isinstance(rule, Table):
        return int(np.prod(sizes))
    if isinstance(rule, Count):
        by_count = 0 if rule.by_count is None else np.size(rule.by_count)
        return by_count + len(rule.sensitivity) + len(rule.specificity)
    return (sum(sizes[:-1]) + 1) * sizes[-1] if isinstance(rule, NoisyMax) else len(sizes)


def find_parameters(
    nodes: list[Node], families: list[Family], graph: FactorGraph, skipped: Sequence[int]
) -> Parameters:
    """`families` are `as_given`. The skipped nodes have no parameters."""
    sizes, tables = np.diff(graph.starts), graph.factors.tables
    counts = np.zeros(len(nodes) + 1, np.int64)
    for family in families:
        if family.node not in skipped:
            scope = [variable for variable in family.scope if variable != ABSENT]
            counts[family.node + 1] = _count(nodes[family.node], sizes[scope].tolist())
    firsts, starts, factor = counts.cumsum(), tables["first_value"], len(nodes)
    places, owners, lengths = (
        [np.zeros(0, np.int64)],
        [np.zeros(0, np.int64)],
        [np.zeros(1, np.int64)],
    )
    for family in families:
        form = family.distribution
        own = [*[form.rule][family.is_sum :], *form.links] if isinstance(form, Gate) else [form]
        laid = [
            starts[factor + index] + np.arange(table.size).reshape(-1, table.shape[-1])
            for index, table in enumerate(own)
        ]
        factor += len(own)
        if family.node in skipped:
            continue
        parents = [nodes[parent] for parent in family.parents if parent != ABSENT]
        for rows, numbers in _rows(nodes[family.node], family, parents, laid):
            places.append(rows.ravel())
            owners.append(np.where(numbers == _NONE, firsts[-1], firsts[family.node] + numbers))
            lengths.append(np.full(rows.size // rows.shape[-1], rows.shape[-1]))
    every_place, every_owner = np.concatenate(places), np.concatenate(owners)
    values, has_zero = np.ones(firsts[-1] + 1), graph.has_zero.copy()
    values[every_owner] = graph.factors.values[every_place]
    has_zero[starts.searchsorted(every_place, side="right") - 1] = False
    row_starts = np.concatenate(lengths).cumsum()
    every = np.arange(float(len(graph.factors.values)))
    row_of = np.full(len(every), _NONE, np.int32)
    row_of[every_place] = np.arange(len(row_starts) - 1).repeat(np.diff(row_starts))
    rows_found = every_place, every_owner, row_starts, every, row_of
    return Parameters(firsts, values[:-1], *rows_found, has_zero)


def describe(node: Node, index: int, states: list[tuple[str, ...]]) -> str:
    """`states` are those of its parents, and then its own."""
    rule, name, own = node.distribution, node.name, states[-1]
    row, state = divmod(index, len(own))
    if isinstance(rule, Table):
        given = []
        for parent, names in zip(reversed(node.parents), states[-2::-1], strict=True):
            row, which = divmod(row, len(names))
            given.append(f"{parent}={names[which]}")
        return f"P({name}={own[state]}{' | ' * bool(given)}{', '.join(reversed(given))})"
    if isinstance(rule, Count):
        index -= 0 if rule.by_count is None else np.size(rule.by_count)
        if index < 0:
            return f"P({name}={own[state]} | count={row})"
        kind, rates = "sensitivity", rule.sensitivity
        if index >= len(rates):
            kind, index, rates = "specificity", index - len(rates), rule.specificity
        return f"{kind} of {name}" + (f" to {node.parents[index]}" if len(rates) > 1 else "")
    if not isinstance(rule, NoisyMax):
        return (
            f"link from {node.parents[index]} to {name}"
            if index < len(node.parents)
            else f"leak of {name}"
        )
    for parent, names in zip(node.parents, states, strict=False):
        if row < len(names):
            return f"link from {parent}={names[row]} to {name}={own[state]}"
        row -= len(names)
    return f"leak to {name}={own[state]}"
