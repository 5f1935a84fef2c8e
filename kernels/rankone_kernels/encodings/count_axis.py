"""A gate as a small table for each parent, joined by a count axis: the default method."""

from collections.abc import Sequence

from rankone_kernels.encodings.gate import Gate
from rankone_kernels.factors import ABSENT, CAPPED, MAXIMUM, SUM, FactorList


def add_count_axis(
    factors: FactorList, gate: Gate, family: Sequence[int], is_sum: bool = False
) -> int:
    """Returns the states of the count. `family` has the parents and then the node.

    A node that is the sum itself serves as the count. An ABSENT one was observed, and its rule has
    that one row, with a column for every sum.
    """
    *parents, node = family
    if is_sum:
        count = node
    elif node == ABSENT:
        # The rule contributes what the links fall short by, so tables keep only feasible counts.
        sums = gate.rule[0].nonzero()[0].tolist()
        count = factors.add_variable(sums[-1] + 1, SUM)
        factors.add([count], gate.rule[0, sums[0] : sums[-1] + 1][::-1])
    else:
        count = factors.add_variable(gate.rule.shape[1], MAXIMUM if gate.maximum else CAPPED)
        factors.add([node, count], gate.rule, sink=True)
    for parent, link in zip(parents, gate.links, strict=True):
        # Only the bounds of `explaining.py` have links that also depend on the node.
        factors.add([parent, node, count] if link.ndim == 3 else [parent, count], link)
    return factors.sizes[count]
