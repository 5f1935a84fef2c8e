"""A gate as its full CPT, which is the talk's standard method."""

import math

import numpy as np

from rankone_kernels.encodings.gate import Gate
from rankone_kernels.native.jit import Floats


def full_size(gate: Gate) -> float:
    bits = sum(math.log2(len(link)) for link in gate.links) + math.log2(len(gate.rule))
    return float(round(2.0 ** min(bits, 1000)))


def full_table(gate: Gate) -> Floats:
    """[each parent's state ..., the node's state]"""
    # From the last parent back: [the count so far, the later parents' states and the node's].
    table, top = gate.rule.T, gate.rule.shape[1] - 1
    before = np.cumsum([0] + [link.shape[1] - 1 for link in gate.links])
    for link, reach in zip(gate.links[::-1], before[-2::-1], strict=True):
        combined = gate.combined(min(reach, top) + 1, link)
        table = (link @ table[combined]).reshape(len(combined), -1)
    return table[:1].reshape(*map(len, gate.links), len(gate.rule))
