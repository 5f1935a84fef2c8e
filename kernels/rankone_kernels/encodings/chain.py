"""A gate as a chain of partial counts, one for each parent. It needs only plain variables."""

from collections.abc import Sequence

import numpy as np

from rankone_kernels.encodings.gate import Gate
from rankone_kernels.factors import FactorList


def chain_entries(gate: Gate) -> int:
    """At most."""
    counts = gate.rule.shape[1]
    return gate.rule.size + sum(counts**2 * max(link.shape) for link in gate.links)


def add_chain(factors: FactorList, gate: Gate, family: Sequence[int]) -> None:
    """`family` has the parents and then the node."""
    *parents, node = family
    count = factors.add_variable(1)
    for parent, link in zip(parents, gate.links, strict=True):
        combined = gate.combined(factors.sizes[count], link)
        before, count = count, factors.add_variable(int(combined[-1, -1]) + 1)
        factors.add([before, parent, count], link @ np.eye(factors.sizes[count])[combined])
    factors.add([node, count], gate.rule[:, : factors.sizes[count]])
