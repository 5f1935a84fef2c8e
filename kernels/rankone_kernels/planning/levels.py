"""Orders a diagram's choices by a depth-first search, and lists the conjunctions that build it.

No one way to order a node's inputs is best, and a poor one can cost a thousand times as much.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rankone_kernels.encodings.logic import FALSE, TRUE
from rankone_kernels.native.jit import Array
from rankone_kernels.simplify.modules import Modular

ORDER_WORK = 2500.0  # in Python, for each input of a conjunction
_FEW_CHOICES = 16  # in any order, a diagram of so many is small
END = -1  # the last level of each module has no choice
Priorities = dict[int, float]  # by node: the lowest goes first


class Program(NamedTuple):
    """Register 0 is the constant, then comes one for each level, and then one for each step.

    An operand is twice a register's number, plus 1 if it is negated.
    """

    levels: list[int]  # the node of each, module by module: a choice, a later module, or END
    steps: Array  # [step, operand]
    roots: list[int]  # by module: its operand. The first is the evidence.
    # For each output that has no level: its module, or −1 if no evidence bears on that; and the
    # operands of its conjunction with that module's being true, and false.
    outputs: dict[int, tuple[int, int, int]]


def priorities(logic: Modular) -> Iterator[Priorities]:
    """Those that matter most to the roots first; the deepest first; the smallest gates first.

    None depends on the order of a file, but for ties.
    """
    graph, modules = logic.graph, logic.modules
    weights = defaultdict(float, {literal >> 1: -1.0 for literal in logic.roots})
    for node, inputs in reversed(graph.items()):
        share = weights[node] / len(inputs)
        for literal in inputs:
            weights[literal >> 1] += share
    yield weights
    if len(weights.keys() - graph.keys()) <= _FEW_CHOICES:
        return
    uses = Counter(literal >> 1 for inputs in graph.values() for literal in inputs)
    leaves, depths = dict.fromkeys(uses, 1.0), dict.fromkeys(uses, 0)
    for node, inputs in graph.items():
        if node not in modules:
            leaves[node] = min(sum([leaves[literal >> 1] for literal in inputs]), 1e300)
            depths[node] = 1 + max([depths[literal >> 1] for literal in inputs])
    sizes = {node: math.log(own) / 700 for node, own in leaves.items()}  # below 1
    yield {node: -depths[node] - size - 1e-9 * uses[node] for node, size in sizes.items()}
    yield {node: size or 1 + 1 / uses.get(node, 1) for node, size in sizes.items()}


def program_of(
    logic: Modular, order: Priorities, outputs: Sequence[int], choices: Iterable[int]
) -> Program:
    """Every one of the choices gets a level, even if nothing depends on it."""
    graph, modules = logic.graph, logic.modules
    levels: list[int] = []
    finished: list[tuple[int, int]] = []  # conjunctions with their modules, inputs first
    evidence, *others = (literal >> 1 for literal in logic.roots)
    starts = [(evidence, True)]  # of each module, and whether evidence bears on it
    seen, used = {0}, {literal >> 1 for inputs in graph.values() for literal in inputs}

    def first_last(nodes: Iterable[int]) -> list[int]:
        return sorted(nodes, key=lambda node: -order.get(node, 0))

    def search(stack: list[int], module: int, is_informed: bool) -> None:
        while stack:
            if (node := stack.pop()) < 0:
                finished.append((~node, module))
            elif node not in seen:
                seen.add(node)
                if node in graph and node not in modules:
                    stack += [~node, *first_last([literal >> 1 for literal in graph[node]])]
                else:
                    levels.append(node)
                    if node in modules:
                        starts.append((node, is_informed))

    search([evidence], 0, True)
    search([*(node for node in choices if node not in used), *first_last(others)], 0, False)
    levels.append(END)
    for module, (node, is_informed) in enumerate(starts):  # which grow meanwhile
        if module:
            search(
                [~node, *first_last([literal >> 1 for literal in graph[node]])], module, is_informed
            )
            levels.append(END)
    return _listed(logic, levels, finished, starts, outputs)


def _listed(
    logic: Modular, levels: list[int], finished: list[tuple[int, int]],
    starts: list[tuple[int, bool]], outputs: Sequence[int],
) -> Program:  # fmt: skip
    operands = {node: 2 + 2 * level for level, node in enumerate(levels)} | {0: TRUE}
    tops, homes, roots, steps = dict(operands), {}, [TRUE] * len(starts), list[int]()

    def both(one: int, other: int) -> int:
        steps.extend((one, other))
        return 2 * len(levels) + len(steps)

    for node, module in finished:
        # From the lowest levels up, so that each step copies little of what is already built.
        first, *rest = inputs = sorted(logic.graph[node], key=lambda own: -tops[own >> 1])
        operand = operands[first >> 1] ^ (first & 1)
        for literal in rest:
            operand = both(operand, operands[literal >> 1] ^ (literal & 1))
        if node in logic.modules:
            roots[module] = operand
        else:
            operands[node], tops[node], homes[node] = operand, tops[inputs[-1] >> 1], module
    roots[0] = operands[logic.roots[0] >> 1] ^ (logic.roots[0] & 1)
    found = {}
    for literal in outputs:
        if (home := homes.get(literal >> 1)) is not None and literal not in found:
            operand, root = operands[literal >> 1] ^ (literal & 1), roots[home]
            if starts[home][1]:
                found[literal] = (
                    home,
                    both(operand, root),
                    both(operand, root ^ 1) if home else FALSE,
                )
            else:
                found[literal] = -1, operand, FALSE
    return Program(levels, np.array(steps, np.int32).reshape(-1, 2), roots, found)
