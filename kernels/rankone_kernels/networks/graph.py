"""A whole model as factors, before any evidence.

Factor v, for each variable v, is its evidence: a weight for each state, which a query supplies.
A gate is one link for each parent and a sink that holds its rule, joined by a count variable. A
node that is a childless sum is itself that variable, with its evidence as the sink.
"""

from typing import NamedTuple

import numpy as np

from rankone_kernels.factors import CAPPED, MAXIMUM, PLAIN, Block, Factors, assemble
from rankone_kernels.gates import Gate
from rankone_kernels.jit import Array, Ints
from rankone_kernels.networks.validation import Family


class Graph(NamedTuple):
    factors: Factors  # after the evidence, those of parents come before those of their children
    variables: int  # of the model; the count variables follow
    owners: Ints  # by factor: the node that it belongs to, or −1 in a field
    has_zero: Array  # by factor
    # A domain is a set of states that are still possible. Each variable has one, and so has the
    # contribution of each link.
    domain_of: Ints  # by axis
    starts: Ints  # by domain: where its states lie in a flat array; and where they all end


def _single(scope: list[int], table: Array, sink: bool = False) -> Block:
    return Block(np.array([scope], np.int64), table[None], sink=sink)


def _evidence_blocks(sizes: Ints, sums: set[int]) -> list[Block]:
    kinds = sizes * 2
    kinds[list(sums)] += 1
    return [
        Block(run[:, None], np.ones((1, sizes[run[0]])), True, int(run[0]) in sums)
        for run in np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(kinds)) + 1)
    ]


def build_graph(model_sizes: Ints, families: list[Family]) -> Graph:
    sums = {family.node for family in families if family.is_sum}
    blocks, owners = _evidence_blocks(model_sizes, sums), list(range(len(model_sizes)))
    kinds, sizes = [PLAIN] * len(model_sizes), model_sizes.tolist()
    for node, parents, distribution, is_sum in families:
        if not isinstance(distribution, Gate):
            blocks.append(_single([*parents, node] if node >= 0 else parents, distribution))
            owners.append(node)
            continue
        count = node if is_sum else len(sizes)
        if is_sum:
            kinds[node] = CAPPED
        else:
            kinds.append(MAXIMUM if distribution.maximum else CAPPED)
            sizes.append(distribution.rule.shape[1])
            blocks.append(_single([node, count], distribution.rule, sink=True))
        blocks += [
            _single([parent, count], link)
            for parent, link in zip(parents, distribution.links, strict=True)
        ]
        owners += [node] * (len(parents) + (not is_sum))

    factors = assemble(kinds, sizes, blocks)
    axes, domain_of = factors.axes, factors.axes["variable"].astype(np.int64)
    contributes = (factors.variables["kind"][domain_of] != PLAIN) & ~axes["sink"]
    domain_of[contributes] = len(sizes) + np.arange(contributes.sum())
    starts = np.concatenate([[0], sizes, axes["extent"][contributes]]).cumsum()
    has_zero = np.minimum.reduceat(factors.values, factors.tables["first_value"]) == 0
    return Graph(factors, len(model_sizes), np.array(owners), has_zero, domain_of, starts)


def chained_factors(model_sizes: Ints, families: list[Family]) -> Factors:
    """The model in plain variables only: a gate is a chain of partial counts, one a parent."""
    blocks, sizes = _evidence_blocks(model_sizes, set()), model_sizes.tolist()
    for node, parents, gate, _ in families:
        if not isinstance(gate, Gate):
            blocks.append(_single([*parents, node] if node >= 0 else parents, gate))
            continue
        sizes.append(1)
        for parent, link in zip(parents, gate.links, strict=True):
            combined = gate.combined(sizes[-1], link)
            sizes.append(int(combined.max()) + 1)
            step = link @ np.eye(sizes[-1])[combined]
            blocks.append(_single([len(sizes) - 2, parent, len(sizes) - 1], step))
        blocks.append(_single([node, len(sizes) - 1], gate.rule[:, : sizes[-1]]))
    return assemble([PLAIN] * len(sizes), sizes, blocks)
