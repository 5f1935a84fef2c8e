"""Simplifies formulas for a decision diagram, and finds their modules.

A module is a conjunction whose choices nothing else shares. It gets a diagram of its own, and is
one choice to the rest.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rankone_kernels.encodings.logic import Formulas

Graph = dict[int, list[int]]  # the literals of each conjunction, which come before it


class Modular(NamedTuple):
    graph: Graph
    roots: list[int]  # literals that reach everything, the evidence first
    modules: set[int]


def modular(formulas: Formulas, evidence: int, outputs: Sequence[int]) -> Modular:
    graph = _flattened(formulas, [evidence, *outputs])
    used = {literal >> 1 for inputs in graph.values() for literal in inputs}
    ends = {literal >> 1 for literal in outputs} - used - {evidence >> 1}
    roots = [evidence, *(2 * node for node in sorted(ends) if node in graph)]
    modules = _modules(graph, roots) - {evidence >> 1}
    return Modular(_grouped(graph, modules, roots, len(formulas.inputs)), roots, modules)


def _flattened(formulas: Formulas, kept: list[int]) -> Graph:
    """Only what these literals need. A conjunction that only one other uses becomes part of it."""
    uses = Counter(literal >> 1 for literal in kept * 2)
    for node in range(len(formulas.inputs) - 1, 0, -1):
        if node in uses:
            for literal in formulas.inputs[node]:
                uses[literal >> 1] += 1
    graph: Graph = {}
    for node in sorted(uses):
        own: list[int] = []
        for literal in formulas.inputs[node]:
            if literal & 1 or uses[literal >> 1] > 1 or literal >> 1 not in graph:
                own.append(literal)
            else:
                own, fewer = sorted([own, graph.pop(literal >> 1)], key=len, reverse=True)
                own += fewer
        if own:
            graph[node] = own
    return {node: list(dict.fromkeys(own)) for node, own in graph.items()}


def _modules(graph: Graph, roots: list[int]) -> set[int]:
    """Those below which a depth-first search meets every node only while it is inside them."""
    entered, left, last = {}, {}, {}
    stack, time = [literal >> 1 for literal in roots], 0
    while stack:
        node, time = stack.pop(), time + 1
        if node < 0:
            left[~node] = time
            continue
        last[node] = time
        if node not in entered:
            entered[node] = time
            if node in graph:
                stack += [~node, *[literal >> 1 for literal in graph[node]]]
    earliest, modules = dict(entered), set()
    for node, inputs in graph.items():
        low = min([earliest[literal >> 1] for literal in inputs])
        high = max([last[literal >> 1] for literal in inputs])
        if entered[node] < low and high < left[node]:
            modules.add(node)
        earliest[node], last[node] = min(low, entered[node]), max(high, last[node])
    return modules


def _grouped(graph: Graph, modules: set[int], roots: list[int], fresh: int) -> Graph:
    """Choices and modules that only ever occur together become one more module."""
    users = defaultdict(list, {literal: [-1] for literal in roots})
    for node, inputs in graph.items():
        for literal in inputs:
            if literal >> 1 in modules or literal >> 1 not in graph:
                users[literal].append(node)
    together = defaultdict(list)
    for literal, own in users.items():
        if literal ^ 1 not in users and own[0] >= 0:
            together[tuple(own)].append(literal)
    renamed, added = dict[int, int](), defaultdict[int, Graph](dict)
    for owners, members in together.items():
        is_whole = len(owners) == 1 and len(graph[owners[0]]) == len(members)
        if len(members) > 1 and not is_whole:
            renamed |= dict.fromkeys(members, 2 * fresh)
            added[owners[0]][fresh] = members
            modules.add(fresh)
            fresh += 1
    grouped: Graph = {}
    for node, inputs in graph.items():
        grouped |= added.get(node, {})
        grouped[node] = list(dict.fromkeys([renamed.get(literal, literal) for literal in inputs]))
    return grouped
