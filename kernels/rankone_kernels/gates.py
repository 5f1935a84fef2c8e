"""A node that counts its parents, and the factors that each of the talk's methods makes of it."""

import math
from typing import NamedTuple

import numpy as np

from rankone_kernels.budgeting import over_budget
from rankone_kernels.decomposition import MAX_BORDER_RANK, decompose, rank_of
from rankone_kernels.errors import MethodNotApplicable, PrecisionLost
from rankone_kernels.jit import Array, Floats, Ints
from rankone_kernels.planning.search import table_cost
from rankone_kernels.query import Budget, Method

MAX_WHOLE_PARENTS = 3  # the talk decomposes only tables with more
_EXACT_TOLERANCE = 1e-9
_BORDER_TOLERANCE = 0.5  # an answer that is further off is no approximation


class Gate(NamedTuple):
    """Each parent draws a contribution, and the node depends on their capped sum or maximum."""

    links: list[Floats]  # for each parent, [its state, its contribution]
    rule: Floats  # [the node's state, the combined count]; a sum is capped at the last column
    maximum: bool = False

    @property
    def reach(self) -> int:
        return sum(link.shape[1] - 1 for link in self.links)

    def combined(self, counts: int, link: Floats) -> Ints:
        """[the count so far, a link's contribution]: the count after it."""
        combine = np.maximum if self.maximum else np.add
        after = combine.outer(np.arange(counts), np.arange(link.shape[1]))
        return np.asarray(after.clip(max=self.rule.shape[1] - 1))

    def by_sum(self) -> Floats:
        """The rule with a column for every possible sum."""
        return self.rule[:, np.arange(self.reach + 1).clip(max=self.rule.shape[1] - 1)]


def noise_matrix(sensitivity: float, specificity: float) -> Floats:
    """[whether the input is on, whether it is counted]"""
    return np.array([[specificity, 1 - specificity], [1 - sensitivity, sensitivity]])


def full_size(gate: Gate) -> float:
    bits = sum(math.log2(len(link)) for link in gate.links) + math.log2(len(gate.rule))
    return float(round(2.0 ** min(bits, 1000)))


def check_full_size(entries: float, budget: Budget) -> None:
    cost = table_cost(entries)
    cost = cost._replace(memory_bytes=4 * cost.memory_bytes)  # built, assembled, stored, derived
    if cost.work > budget.work or cost.memory_bytes > budget.memory:
        raise over_budget(cost, budget)


def full_table(gate: Gate) -> Floats:
    """[each parent's state ..., the node's state]"""
    # From the last parent back: [the count so far, the later parents' states and the node's].
    table, top = gate.rule.T, gate.rule.shape[1] - 1
    before = np.cumsum([0] + [link.shape[1] - 1 for link in gate.links])
    for link, reach in zip(gate.links[::-1], before[-2::-1], strict=True):
        combined = gate.combined(min(reach, top) + 1, link)
        table = (link @ table[combined]).reshape(len(combined), -1)
    return table[:1].reshape(*map(len, gate.links), len(gate.rule))


class RankOneFactors(NamedTuple):
    links: list[Array]  # for each parent, [its state, B]
    weights: Array  # [the node's state, B]


def rank_one_factors(gate: Gate, method: Method, odds: float, name: str) -> RankOneFactors:
    """`odds` are roughly those of a contribution, which tell where precision matters."""
    if gate.maximum:
        raise MethodNotApplicable(f"{name} takes a maximum, which {method.name} cannot decompose")
    function, exact = gate.by_sum(), method == Method.RANK_ONE
    if not exact and (rank := rank_of(function, exact)) > MAX_BORDER_RANK:
        raise MethodNotApplicable(
            f"{name} has border rank {rank}, and no fit in doubles is close above "
            f"{MAX_BORDER_RANK}: the default method is exact at the same size"
        )
    with np.errstate(all="ignore"):  # the answer is checked
        found = decompose(function, exact, odds)
        terms = {width: found.terms(width - 1) for width in {link.shape[1] for link in gate.links}}
        return RankOneFactors([link @ terms[link.shape[1]] for link in gate.links], found.weights)


def checked(
    found: Floats, exact: Floats, method: Method, table_size: float, log_error: float = 0.0
) -> Floats:
    """The probabilities that a named method found, unless rounding has spoilt them."""
    error = np.abs(found - exact).max(initial=abs(log_error))
    if not error <= (_BORDER_TOLERANCE if method == Method.BORDER_RANK else _EXACT_TOLERANCE):
        cause = (
            "underflow" if method == Method.STANDARD else "cancellation between its signed terms"
        )
        raise PrecisionLost(
            f"{method.name} lost this answer to {cause}: the default method keeps it",
            max_table_size=f"{table_size:.0f}",
        )
    return found.clip(0, 1)
