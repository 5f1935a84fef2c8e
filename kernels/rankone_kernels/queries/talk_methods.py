"""Marginals by one of the talk's three methods: evidence is sliced in, and nothing simplified."""

import numpy as np

from rankone.answers import Cost
from rankone.queries import Method
from rankone_kernels.budget import Budget
from rankone_kernels.decomposition import rank_of
from rankone_kernels.encodings.families import Family
from rankone_kernels.encodings.full_table import full_size, full_table
from rankone_kernels.encodings.gate import MAX_WHOLE_PARENTS, Gate
from rankone_kernels.encodings.rank_one import add_rank_one
from rankone_kernels.execution.chooser import choose_dense
from rankone_kernels.factors import ABSENT, FactorList
from rankone_kernels.model import Model
from rankone_kernels.native.jit import Array, Floats
from rankone_kernels.planning.plan import ENTRY_WORK
from rankone_kernels.planning.search import Search
from rankone_kernels.queries.report import Report

_BUILT_BYTES = 48  # for each entry: as built, listed and widened, each perhaps complex


def _prior_odds(gate: Gate, priors: list[Floats | None]) -> float:
    """Of a contribution, taking a parent that is not a root as uniform."""
    mean = sum(
        float((link.mean(axis=0) if prior is None else prior @ link) @ np.arange(link.shape[1]))
        for link, prior in zip(gate.links, priors, strict=True)
    )
    return (mean + 1e-9) / (gate.reach - mean + 1e-9)


class _Encoder:
    """The factors of some variables, which include their own ancestors."""

    def __init__(
        self, model: Model, weights: Floats, needed: Array, method: Method, budget: Budget
    ) -> None:
        self._model, self._method, self._budget = model, method, budget
        self.factors, self.entries = FactorList(), 0.0
        self.kept: dict[int, Array] = {}  # the states that the evidence leaves each variable
        self._renamed: dict[int, int] = {}
        self._priors = {
            family.node: family.distribution
            for family in model.families
            if not family.parents and not isinstance(family.distribution, Gate)
        }
        for variable in np.flatnonzero(needed[: len(model.sizes)]).tolist():
            own = weights[model.starts[variable] : model.starts[variable + 1]]
            kept = self.kept[variable] = np.flatnonzero(own)
            self._renamed[variable] = (
                self.factors.add_variable(len(kept)) if len(kept) > 1 else ABSENT
            )
            self.factors.add([self._renamed[variable]], own[kept], wanted=True)
        self.ranks = [
            self._add_family(family)
            for family in model.families
            if family.node == ABSENT or needed[family.node]
        ]

    def _take(self, entries: float) -> None:
        """Refuses a table that would pass the budget with those before it."""
        self.entries += entries
        work, memory = (1 + ENTRY_WORK) * self.entries, _BUILT_BYTES * self.entries
        if not self._budget.allows(
            cost := Cost(entries, self.entries, work, memory, at_least=True)
        ):
            raise self._budget.refusal(cost)

    def _add_family(self, family: Family) -> int:
        """Returns the rank of its decomposition, or 0."""
        self._budget.check_cancelled()
        whole = family.distribution
        scope = [self._renamed[variable] for variable in family.scope]
        kept = [self.kept[variable] for variable in family.scope]
        if not isinstance(whole, Gate):
            self.factors.add(scope, whole[np.ix_(*kept)] if kept else whole)
            return 0
        links = [link[states] for link, states in zip(whole.links, kept, strict=False)]
        self._take(len(kept[-1]) * (whole.reach + 1))
        gate = Gate(links, whole.rule[kept[-1]], whole.maximum)
        if self._method == Method.STANDARD or len(links) <= MAX_WHOLE_PARENTS:
            self._take(full_size(gate))
            self.factors.add(scope, full_table(gate))
            return 0
        self._take(rank_of(gate.by_sum(), self._method == Method.RANK_ONE) * sum(map(len, kept)))
        odds = _prior_odds(whole, [self._priors.get(parent) for parent in family.parents])
        name = repr(self._model.vocabulary.names[family.node])
        return add_rank_one(self.factors, gate, scope, self._method, odds, name)


def marginals_by_method(
    model: Model, weights: Floats, needed: Array, method: Method, marginals: Floats, budget: Budget
) -> Report:
    """Fills in the marginals of the needed variables."""
    encoder = _Encoder(model, weights, needed, method, budget)
    with budget.holding(_BUILT_BYTES * encoder.entries) as rest:
        factors = encoder.factors.build()
        search = Search(factors, rest)
        search.improve(rest, runs=0)  # the talk triangulates once, so this only meets the budget
        executor = choose_dense(search, rest)
        outcome = executor.evaluate(factors.values, factors.powers, rest)
    with np.errstate(all="ignore"):  # a signed answer is checked
        for (variable, kept), first in zip(
            encoder.kept.items(), factors.tables["first_value"], strict=False
        ):
            own = outcome.weights[first : first + len(kept)]
            marginals[model.starts[variable] + kept] = (own / own.sum()).real
    log_evidence = outcome.log_total if outcome.mantissa.real > 0 else np.nan
    decomposed, rank = sum(map(bool, encoder.ranks)), max(encoder.ranks, default=0)
    return Report(log_evidence, executor.cost, decomposed, rank, executor.route)
