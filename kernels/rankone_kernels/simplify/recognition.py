"""Finds the gate that a plain CPT may really be."""

from functools import reduce

import numpy as np

from rankone_kernels.encodings.full_table import full_table
from rankone_kernels.encodings.gate import MAX_WHOLE_PARENTS, Gate, capped, or_gate
from rankone_kernels.native.jit import Floats


def _is_rounding(gate: Gate, table: Floats) -> bool:
    # A small entry that was written as 1 − p has the rounding of p, which it is allowed, up to
    # the point where an answer would show it.
    allowed = np.maximum(1e-12 * table, np.minimum(1e-15, 1e-10 * table))
    return bool((np.abs(full_table(gate) - table) <= allowed).all())


def _as_symmetric(table: Floats) -> Gate | None:
    sizes, rows = table.shape[:-1], table.reshape(-1, table.shape[-1])
    sums = reduce(np.add.outer, map(np.arange, sizes)).ravel()
    by_sum = np.empty((sums[-1] + 1, rows.shape[1]))
    by_sum[sums] = rows
    if sum(size**2 for size in sizes) > len(rows) or np.abs(by_sum[sums] - rows).max() > 1e-12:
        return None
    return capped([np.eye(size) for size in sizes], by_sum.T)


def _as_or(table: Floats, mirror: bool) -> Gate | None:
    rows = (np.flip(table) if mirror else table).reshape(-1, 2)
    leak, alone = rows[0], rows[1 << np.arange(table.ndim - 1)[::-1]]
    if leak[0] < 1e-3:
        return None
    links = (alone - [0, leak[1]]) / leak[0]
    return or_gate(links, leak, mirror) if (links >= 0).all() else None


def recognise(table: Floats) -> Gate | None:
    """The gate that has this table to within rounding, if there is one and it is cheaper."""
    if (
        table.ndim <= MAX_WHOLE_PARENTS + 1
        or sum(size > 1 for size in table.shape[:-1]) <= MAX_WHOLE_PARENTS
    ):
        return None
    gates = [_as_symmetric(table)]
    if set(table.shape) == {2}:
        gates += [_as_or(table, mirror) for mirror in (False, True)]
    return next((gate for gate in gates if gate and _is_rounding(gate, table)), None)
