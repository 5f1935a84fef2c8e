"""Completes samples: each barren node draws from its CPT or gate, given its parents."""

from typing import NamedTuple

import numpy as np

from rankone_kernels.encodings.factor_graph import FactorGraph
from rankone_kernels.factors import MAXIMUM, PLAIN
from rankone_kernels.native.intrinsics import cancelled, uniform
from rankone_kernels.native.jit import Array, Floats, Ints, Record, inline, kernel, routine
from rankone_kernels.simplify.domains import Domains


class Drawn(NamedTuple):
    """What the walk found."""

    variables: Ints
    indices: Array  # [variable, sample]: into its domain
    domains: Domains


def barren_factors(graph: FactorGraph, asked: Domains, walked: Domains) -> Ints:
    """In an order to draw from them: parents first, and a gate's rule after its links."""
    if graph.is_field:
        return np.zeros(0, np.int64)
    owners = graph.owners[graph.variables :]
    factors = graph.variables + (asked.needed & ~walked.needed)[owners].nonzero()[0]
    is_rule = graph.factors.axes["sink"][graph.factors.tables["end_axis"][factors] - 1]
    families = np.append(0, np.diff(graph.owners[factors]) != 0).cumsum()[: len(factors)]
    return np.asarray(factors[(2 * families + is_rule).argsort(kind="stable")])


@inline
def _rows(graph: FactorGraph, table: Record) -> tuple[int, int]:
    """The length and the stride of a factor's distributions. A rule's are its columns."""
    last = graph.factors.axes[table.end_axis - 1]
    return (int(table.size) // last.extent, last.extent) if last.sink else (last.extent, 1)


@routine
def _accumulate(graph: FactorGraph, table: Record, out: Floats) -> None:
    """Each entry becomes the share of its row up to and with it."""
    (length, stride), values = _rows(graph, table), graph.factors.values
    for row in range(int(table.size) // length):
        first, total = table.first_value + row * (1 if stride > 1 else length), 0.0
        for index in range(first, first + length * stride, stride):
            total += values[index]
            out[index] = total
        for index in range(first, first + length * stride, stride):
            out[index] /= total


@routine
def _draw_factor(
    graph: FactorGraph,
    table: Record,
    shares: Floats,
    key: int,
    ticket: int,
    states: Array,
    size: int,
) -> None:
    """`states` is [variable, sample], and then two rows of scratch."""
    axes, (length, stride) = graph.factors.axes, _rows(graph, table)
    rows, drawn, last = states[-1], states[-2], axes[table.end_axis - 1]
    own = axes[table.first_axis] if last.sink else last
    for sample in range(size):
        rows[sample] = 0
    for axis in range(table.first_axis + last.sink, table.end_axis - (not last.sink)):
        extent, given = axes[axis].extent, states[axes[axis].variable]
        for sample in range(size):
            rows[sample] = rows[sample] * extent + given[sample]
    for sample in range(size):
        share, state = uniform(key, ticket + sample), 0
        first = table.first_value + rows[sample] * (1 if last.sink else length)
        for index in range(length - 1):
            state += shares[np.uint64(first + index * stride)] <= share
        drawn[sample] = state
    variable, out = graph.factors.variables[own.variable], states[own.variable]
    for sample in range(size):
        if variable.kind == PLAIN or variable.kind == MAXIMUM:
            out[sample] = max(out[sample], drawn[sample])
        else:
            out[sample] = min(out[sample] + drawn[sample], variable.size - 1)


@kernel
def complete(
    graph: FactorGraph, drawn: Drawn, barren: Ints, targets: Ints, key: int, block: int,
    out: Array, cancel: Ints,
) -> None:  # fmt: skip
    tables, domains = graph.factors.tables, drawn.domains
    shares = np.empty(len(graph.factors.values))
    states = np.empty((len(graph.factors.variables) + 2, block), np.int32)
    for factor in barren:
        _accumulate(graph, tables[factor], shares)
    for first in range(0, len(out), block):
        if cancelled(cancel):
            return
        size = min(block, len(out) - first)
        for variable in range(len(domains.needed)):
            own, state = states[variable], domains.states[graph.starts[variable]]
            for sample in range(size):
                own[sample] = state if domains.needed[variable] else 0
        for row in range(len(drawn.variables)):
            variable, indices = drawn.variables[row], drawn.indices[row, first:]
            own, named = states[variable], domains.states[graph.starts[variable] :]
            for sample in range(size):
                own[sample] = named[np.uint64(indices[sample])]
        for factor in barren:
            _draw_factor(graph, tables[factor], shares, key, (factor << 32) + first, states, size)
        for place in range(len(targets)):
            own = states[targets[place]]
            for sample in range(size):
                out[first + sample, place] = own[sample]
