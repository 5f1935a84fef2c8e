"""Finds a gate's cheapest form, and the gate that a plain table may really be."""

from functools import reduce

import numpy as np

from rankone_kernels.gates import MAX_WHOLE_PARENTS, Gate, full_table
from rankone_kernels.jit import Floats


def capped(links: list[Floats], by_sum: Floats) -> Gate:
    """Stops counting where the rule stops changing, and counts down if that stops sooner."""
    (changes,) = (by_sum[:, 1:] != by_sum[:, :-1]).any(axis=0).nonzero()
    if not len(changes):
        return Gate(links, by_sum[:, :1])
    up, down = changes[-1] + 2, by_sum.shape[1] - changes[0]
    if up <= down:
        return Gate(links, by_sum[:, :up])
    return Gate([link[:, ::-1] for link in links], by_sum[:, ::-1][:, :down])


def or_gate(links: Floats, leak: Floats, mirror: bool) -> Gate:
    """A noisy-OR, or its mirror the noisy-AND. Each link, and the leak, is [fails, succeeds]."""
    tables = np.zeros((len(links), 2, 2))
    tables[:, 0, 0], tables[:, 1] = 1, links
    order = slice(None, None, -1 if mirror else 1)
    return Gate(list(tables[:, order]), np.array([[leak[0], 0], [leak[1], 1]])[order])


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
    if sum(size > 1 for size in table.shape[:-1]) <= MAX_WHOLE_PARENTS:
        return None
    gates = [_as_symmetric(table)]
    if set(table.shape) == {2}:
        gates += [_as_or(table, mirror) for mirror in (False, True)]
    return next((gate for gate in gates if gate and _is_rounding(gate, table)), None)
