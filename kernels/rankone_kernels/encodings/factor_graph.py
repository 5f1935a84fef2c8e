"""A whole model as factors, before any evidence.

Factor v, for each variable v, is its evidence: a weight for each state, which a query supplies.
A gate is one link for each parent and a sink that holds its rule, joined by a count variable. A
node that is a childless sum is itself that variable, with its evidence as the sink.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from rankone_kernels.encodings.chain import add_chain
from rankone_kernels.encodings.count_axis import add_count_axis
from rankone_kernels.encodings.families import Family
from rankone_kernels.encodings.gate import Gate
from rankone_kernels.factors import CAPPED, PLAIN, FactorList, Factors
from rankone_kernels.native.jit import Array, Ints


class FactorGraph(NamedTuple):
    factors: Factors  # after the evidence, those of parents come before those of their children
    variables: int  # of the model; the count variables follow
    owners: Ints  # by factor: the node that it belongs to, or ABSENT in a Markov field
    is_field: bool
    has_zero: Array  # by factor
    # A domain is a set of states that are still possible. Each variable has one, and so has the
    # contribution of each link.
    domain_of: Ints  # by axis
    starts: Ints  # by domain: where its states lie in a flat array; and where they all end


def _with_evidence(sizes: list[int], sums: set[int]) -> FactorList:
    factors, ones = FactorList(), cache(np.ones)
    for variable, size in enumerate(sizes):
        factors.add_variable(size, CAPPED if variable in sums else PLAIN)
        factors.add([variable], ones(size), wanted=True, sink=variable in sums)
    return factors


def build_graph(
    sizes: list[int], families: list[Family], is_field: bool, poll: Callable[[], None]
) -> FactorGraph:
    listed = _with_evidence(sizes, {family.node for family in families if family.is_sum})
    owners = list(range(len(sizes)))
    for family in families:
        poll()
        if isinstance(family.distribution, Gate):
            add_count_axis(listed, family.distribution, family.scope, family.is_sum)
        else:
            listed.add(family.scope, family.distribution)
        owners += [family.node] * (len(listed.tables) - len(owners))

    factors = listed.build()
    axes, domain_of = factors.axes, factors.axes["variable"].astype(np.int64)
    contributes = (factors.variables["kind"][domain_of] != PLAIN) & ~axes["sink"]
    domain_of[contributes] = len(listed.sizes) + np.arange(contributes.sum())
    starts = np.concatenate([[0], listed.sizes, axes["extent"][contributes]]).cumsum()
    has_zero = np.minimum.reduceat(factors.values, factors.tables["first_value"]) == 0
    return FactorGraph(factors, len(sizes), np.array(owners), is_field, has_zero, domain_of, starts)


def chained_factors(sizes: list[int], families: list[Family], poll: Callable[[], None]) -> Factors:
    """The model in plain variables only, as a circuit needs it."""
    factors = _with_evidence(sizes, set())
    for family in families:
        poll()
        if isinstance(family.distribution, Gate):
            add_chain(factors, family.distribution, family.scope)
        else:
            factors.add(family.scope, family.distribution)
    return factors.build()
