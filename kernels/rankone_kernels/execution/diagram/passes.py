"""A finished diagram as a circuit, and its passes. Values are logs, so no tail is ever lost.

A path may skip a level. The choice there is then free, and its two weights add up to 1, or in a
pass that maximises have 1 as the larger.
"""

import math
from typing import NamedTuple

import numpy as np

from rankone_kernels.native.intrinsics import cancelled, uniform
from rankone_kernels.native.jit import Array, Floats, Ints, Records, inline, kernel, record

# Side 0 of a choice or a module is true, and side 1 is false.
BRANCH = record(level=np.int32, true=np.int32, false=np.int32)
_BLOCK = 64  # levels whose arrivals are also summed together


class Diagram(NamedTuple):
    branches: Records  # level by level, and then the ends true and false
    firsts: Ints  # by level: its first branch
    modules: Ints  # by level: the module that is its choice, or 0
    ends: Ints  # by module: its last level
    roots: Array  # [module, side]: a branch


@kernel
def extract(nodes: Records, edges: Array, levels: int) -> tuple[Records, Ints, Array]:
    """The branches that these edges reach, none negated; each level's first; and the edges' own."""
    places, firsts = np.zeros(2 * len(nodes), np.int32), np.zeros(levels + 2, np.int64)
    for edge in edges:
        places[edge] = 1
    places[0] = places[1] = 1
    for edge in range(len(places) - 1, -1, -1):
        if places[edge]:
            node = nodes[edge >> 1]
            places[node.low ^ (edge & 1)] = places[node.high ^ (edge & 1)] = 1
            firsts[node.level + 1] += 1
    for level in range(levels + 1):
        firsts[level + 1] += firsts[level]
    branches, free = np.empty(firsts[-1], BRANCH), firsts.copy()
    for edge in range(len(places)):
        if places[edge]:
            node = nodes[edge >> 1]
            places[edge], branch = free[node.level], branches[free[node.level]]
            free[node.level] += 1
            branch.level = node.level
            branch.true, branch.false = (
                places[node.high ^ (edge & 1)],
                places[node.low ^ (edge & 1)],
            )
    own = np.empty(len(edges), np.int32)
    for index in range(len(edges)):
        own[index] = places[edges[index]]
    return branches, firsts, own


@inline
def _combine(one: float, other: float, maximise: bool) -> float:
    larger, smaller = max(one, other), min(one, other)
    if maximise or smaller == -math.inf:
        return larger
    return larger + math.log1p(math.exp(smaller - larger))


@kernel
def forward(diagram: Diagram, logs: Floats, maximise: bool) -> tuple[Floats, float]:
    """Each branch's value. It fills in the modules' `logs[level, side]` and scales each level's.

    Also returns what that scaling took out.
    """
    branches, scale = diagram.branches, 0.0
    values = np.empty(len(branches))
    values[-2], values[-1] = 0.0, -math.inf
    for level in range(len(logs) - 1, -1, -1):
        module = diagram.modules[level]
        for side in range(2 if module else 0):
            logs[level, side] = values[diagram.roots[module, side]]
        whole = _combine(logs[level, 0], logs[level, 1], maximise)
        true, false, scale = logs[level, 0] - whole, logs[level, 1] - whole, scale + whole
        logs[level, 0], logs[level, 1] = true, false
        for index in range(diagram.firsts[level], diagram.firsts[level + 1]):
            branch = branches[index]
            values[index] = _combine(
                true + values[branch.true], false + values[branch.false], maximise
            )
    return values, scale


@kernel
def downward(diagram: Diagram, logs: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The posterior of each side, by level and by module. Nothing is ever subtracted."""
    branches, count = diagram.branches, len(logs)
    masses, sides, by_module = (
        np.zeros(len(branches)),
        np.zeros((count, 2)),
        np.zeros(diagram.roots.shape),
    )
    arrived, by_block = np.zeros(count), np.zeros(count // _BLOCK + 1)  # from the levels above
    by_module[0, 0], first = 1.0, 0
    for module in range(len(diagram.ends)):
        end = diagram.ends[module]
        for side in range(2):
            root = diagram.roots[module, side]
            _arrive(
                masses,
                arrived,
                by_block,
                root,
                min(branches[root].level, end),
                by_module[module, side],
            )
        for level in range(first, end):
            skipping, block = 0.0, level // _BLOCK + 1
            for later in range(level + 1, min(block * _BLOCK, end + 1)):
                skipping += arrived[later]
            for later in range(block, end // _BLOCK + 1):
                skipping += by_block[later]
            for side in range(2):
                total = skipping * math.exp(logs[level, side])
                for index in range(diagram.firsts[level], diagram.firsts[level + 1]):
                    child = branches[index].false if side else branches[index].true
                    if masses[index] and values[child] > -math.inf:
                        mass = masses[index] * math.exp(
                            logs[level, side] + values[child] - values[index]
                        )
                        _arrive(
                            masses, arrived, by_block, child, min(branches[child].level, end), mass
                        )
                        total += mass
                sides[level, side] = total
                if diagram.modules[level]:
                    by_module[diagram.modules[level], side] = total
        first = end + 1
    return sides, by_module


@inline
def _arrive(
    masses: Floats, arrived: Floats, by_block: Floats, branch: int, level: int, mass: float
) -> None:
    masses[branch] += mass
    arrived[level] += mass
    by_block[level // _BLOCK] += mass


@kernel
def walk(
    diagram: Diagram,
    logs: Floats,
    values: Floats,
    turned: Array,
    key: int,
    out: Array,
    cancel: Ints,
) -> Floats:
    """Fills in `out[level, walk]` with whether it is true: at random, or with `turned` by level the
    better side but where that is set. Returns by level how much better the last walk's side was.
    """
    losses, sides = np.zeros(len(logs)), np.zeros(len(diagram.ends), np.int64)
    for index in range(out.shape[1]):
        first = 0
        for module in range(0 if cancelled(cancel) else len(diagram.ends)):
            at = diagram.roots[module, sides[module]]
            for level in range(first, diagram.ends[module]):
                branch, true, false = diagram.branches[at], at, at
                if branch.level == level:
                    true, false = branch.true, branch.false
                gap = logs[level, 0] + values[true] - logs[level, 1] - values[false]
                if len(turned):
                    is_true = (gap > 0) != turned[level]
                else:
                    is_true = uniform(key, (level << 32) + index) < 1 / (1 + math.exp(-gap))
                at, out[level, index], losses[level] = true if is_true else false, is_true, abs(gap)
                if diagram.modules[level]:
                    sides[diagram.modules[level]] = not is_true
            losses[diagram.ends[module]], first = math.inf, diagram.ends[module] + 1
    return losses
