"""A network query by one of the talk's methods: evidence is sliced in, and nothing simplified."""

import numpy as np

from rankone_kernels.budgeting import check_cancelled
from rankone_kernels.contraction.fitting import dense_runner
from rankone_kernels.decomposition import rank_of
from rankone_kernels.factors import PLAIN, Block, assemble
from rankone_kernels.gates import (
    MAX_WHOLE_PARENTS,
    Gate,
    check_full_size,
    full_size,
    full_table,
    rank_one_factors,
)
from rankone_kernels.jit import Array, Floats, Ints
from rankone_kernels.networks.lazy import Tally
from rankone_kernels.networks.validation import Checked, Family
from rankone_kernels.query import Budget, Method


def _prior_odds(gate: Gate, priors: list[Floats | None]) -> float:
    """Of a contribution, taking a parent that is not a root as uniform."""
    mean = sum(
        float((link.mean(axis=0) if prior is None else prior @ link) @ np.arange(link.shape[1]))
        for link, prior in zip(gate.links, priors, strict=True)
    )
    return (mean + 1e-9) / (gate.reach - mean + 1e-9)


class NamedQuery:
    def __init__(
        self, model: Checked, starts: Ints, weights: Floats, method: Method, budget: Budget
    ) -> None:
        self._model, self._starts, self._method, self._budget = model, starts, method, budget
        self._weights = np.split(weights, starts[1 : len(model.names)])
        self._kept = [np.flatnonzero(each) for each in self._weights]
        self._priors = {
            family.node: family.distribution
            for family in model.families
            if not family.parents and not isinstance(family.distribution, Gate)
        }

    def run(self, needed: Array, marginals: Floats) -> Tally:
        """Fills in the marginals of the needed variables, which include their own ancestors."""
        self._renamed: dict[int, int] = {}
        self._sizes: list[int] = []
        self._blocks: list[Block] = []
        self._entries = 0.0
        variables = np.flatnonzero(needed[: len(self._kept)]).tolist()
        for variable in variables:
            kept = self._kept[variable]
            self._renamed[variable] = self._new_variable(len(kept))
            self._add([self._renamed[variable]], self._weights[variable][kept], wanted=True)
        ranks = [
            self._add_family(family)
            for family in self._model.families
            if family.node < 0 or needed[family.node]
        ]
        factors = assemble([PLAIN] * len(self._sizes), self._sizes, self._blocks)
        runner = dense_runner(factors, self._budget, runs=0)
        outcome = runner.evaluate(factors.values, factors.powers, self._budget)
        with np.errstate(all="ignore"):  # a signed answer is checked
            for variable, first in zip(variables, factors.tables["first_value"], strict=False):
                kept, start = self._kept[variable], self._starts[variable]
                weights = outcome.weights[first : first + len(kept)]
                marginals[start + kept] = (weights / weights.sum()).real
        log_evidence = outcome.log_total if outcome.mantissa.real > 0 else np.nan
        return Tally(log_evidence, runner.cost, sum(map(bool, ranks)), max(ranks, default=0))

    def _new_variable(self, size: int) -> int:
        """Its index, or −1 if it has one state, and so needs no axis."""
        if size == 1:
            return -1
        self._sizes.append(size)
        return len(self._sizes) - 1

    def _add(self, scope: list[int], table: Array, wanted: bool = False) -> None:
        scopes = np.array([[variable for variable in scope if variable >= 0]], np.int64)
        self._blocks.append(Block(scopes, table.squeeze()[None], wanted))

    def _take(self, entries: float) -> None:
        """Refuses tables that would pass the budget, alone or with those before them."""
        self._entries += entries
        check_full_size(entries, self._budget)
        check_full_size(self._entries, self._budget)

    def _add_family(self, family: Family) -> int:
        """Returns the rank of its decomposition, or 0."""
        check_cancelled(self._budget)
        whole, own = family.distribution, [family.node] if family.node >= 0 else []
        scope = [self._renamed[variable] for variable in family.parents + own]
        kept = [self._kept[variable] for variable in family.parents + own]
        if not isinstance(whole, Gate):
            self._add(scope, whole[np.ix_(*kept)] if kept else whole)
            return 0
        links = [link[states] for link, states in zip(whole.links, kept, strict=False)]
        is_whole = self._method == Method.STANDARD or len(links) <= MAX_WHOLE_PARENTS
        self._take(len(kept[-1]) * (whole.reach + 1))
        gate = Gate(links, whole.rule[kept[-1]], whole.maximum)
        if is_whole:
            self._take(full_size(gate))
            self._add(scope, full_table(gate))
            return 0
        self._take(rank_of(gate.by_sum(), self._method == Method.RANK_ONE) * sum(map(len, kept)))
        odds = _prior_odds(whole, [self._priors.get(parent) for parent in family.parents])
        found = rank_one_factors(gate, self._method, odds, repr(self._model.names[family.node]))
        rank = len(found.weights.T)
        joint = self._new_variable(rank)
        for variable, table in zip(scope, [*found.links, found.weights], strict=True):
            self._add([variable, joint], table)
        return rank
