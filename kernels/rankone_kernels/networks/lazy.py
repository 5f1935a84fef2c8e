"""One query on its own terms: slice the evidence in, drop what is barren, plan, and run.

Unobserved descendants can tie a network into a knot that no single target has. Then the targets
are answered in parts, each with only its own ancestors and those of the evidence.
"""

import math
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from rankone_kernels.budgeting import check_cancelled, over_budget
from rankone_kernels.contraction.runner import Outcome
from rankone_kernels.errors import OverBudget
from rankone_kernels.factors import table_of_axes
from rankone_kernels.jit import Array, Floats
from rankone_kernels.networks.domains import Domains, find_domains
from rankone_kernels.networks.graph import Graph
from rankone_kernels.networks.plans import KeptPlan, PlanCache
from rankone_kernels.networks.slicing import Sliced, read_marginals, slice_factors
from rankone_kernels.query import Budget, Cost


class Impossible(Exception):
    """The evidence has probability zero."""


class Tally(NamedTuple):
    """What the parts of a query came to."""

    log_evidence: float
    cost: Cost
    gates: int
    max_rank: int

    def plus(self, other: "Tally") -> "Tally":
        largest, total, work, memory = zip(self.cost, other.cost, strict=True)
        cost = Cost(max(largest), sum(total), sum(work), max(memory))
        return Tally(
            self.log_evidence,
            cost,
            max(self.gates, other.gates),
            max(self.max_rank, other.max_rank),
        )


class Part(NamedTuple):
    domains: Domains
    sliced: Sliced
    plan: KeptPlan


def setup_work(graph: Graph) -> float:
    """Of slicing and planning a query."""
    factors = graph.factors
    return 1.2e5 + 600.0 * len(factors.axes) + 2.0 * len(factors.values)


class LazyQuery:
    def __init__(
        self, graph: Graph, plans: PlanCache, weights: Floats, targets: Array, budget: Budget
    ) -> None:
        self._graph, self._plans, self._budget = graph, plans, budget
        self._weights, self._targets = weights, targets
        self._setup, self._spent, self._held = setup_work(graph), 0.0, 0

    def parts(self) -> list[Part]:
        whole = self._part(self._targets)
        if whole.plan.work < min(8 * self._setup, self._budget.work) or self._graph.owners[-1] < 0:
            return [whole]
        core = self._part(np.zeros_like(self._targets))
        ends = self._barren_ends(whole, core)
        if len(ends) < 2:
            return [whole]
        if core.plan.work > self._budget.work:
            core.plan.runner(self._budget)
        return self._split(whole, ends, core.plan.work + self._setup)

    def cost(self) -> Cost:
        """Of the best plans that the budget lets a search find, whether or not they fit it."""
        try:
            plans = [part.plan for part in self.parts()]
        except OverBudget:
            plans = [self._part(self._targets).plan]
        for plan in plans:
            with suppress(OverBudget):
                plan.runner(self._budget)
        return reduce(Tally.plus, [Tally(0.0, plan.cost, 0, 0) for plan in plans]).cost

    def _part(self, seeds: Array) -> Part:
        check_cancelled(self._budget)
        domains, possible = find_domains(self._graph, self._weights, seeds)
        if not possible:
            raise Impossible
        sliced = slice_factors(self._graph, domains, self._weights, self._targets)
        if sliced.log_constant == -math.inf:
            raise Impossible
        return Part(domains, sliced, self._plans.find(sliced.factors, self._budget))

    def _barren_ends(self, whole: Part, core: Part) -> Array:
        """The targets that are ancestors neither of the evidence nor of another target."""
        graph, needed = self._graph, whole.domains.needed
        variables = graph.factors.axes["variable"]
        owners = graph.owners[table_of_axes(graph.factors.tables)]
        ends = needed & ~core.domains.needed
        ends[variables[needed[owners] & (variables != owners)]] = False
        return np.flatnonzero(ends)

    def _split(self, whole: Part, ends: Array, floor: float) -> list[Part]:
        budget, work = self._budget, whole.plan.work
        fits = work <= budget.work and 2 * whole.plan.cost.max_table_size * 8 <= budget.memory
        if len(ends) == 1 or (fits and work < 4 * floor):
            if not fits:
                whole.plan.runner(budget)
            self._spent += whole.plan.work
            return [whole]
        self._spent += 2 * self._setup
        self._held += whole.sliced.factors.values.nbytes + whole.domains.states.nbytes
        if self._spent > budget.work or self._held > budget.memory:
            if fits:
                return [whole]
            raise over_budget(whole.plan.cost, budget)
        halves = []
        for half in np.array_split(ends, 2):
            seeds = np.zeros_like(self._targets)
            seeds[half] = True
            halves.append((self._part(seeds), half))
        if fits and sum(part.plan.work for part, _ in halves) > work:
            self._spent += work
            return [whole]
        return [each for part, half in halves for each in self._split(part, half, floor)]

    def run(self, part: Part, marginals: Floats) -> Tally:
        """Fills in the marginals of the targets that this part has."""
        factors, runner = part.sliced.factors, part.plan.runner(self._budget)

        def read(outcome: Outcome) -> float:
            return read_marginals(
                self._graph, part.domains, part.sliced, outcome.weights, self._targets, marginals
            )

        def harmless(outcome: Outcome) -> bool:
            # With no weight above 1, no entry or gradient of a network is either. So an underflow
            # moves the sum, and each state's part in it, by less than the smallest double.
            if self._graph.owners[-1] < 0 or self._weights.max() > 1 or outcome.log_total < -600:
                return False
            return outcome.log_total > -10 or read(outcome) > 1e-280 / math.exp(outcome.log_total)

        outcome = runner.evaluate(factors.values, factors.powers, self._budget, harmless)
        if outcome.mantissa == 0:
            raise Impossible
        read(outcome)
        log_evidence = outcome.log_total + part.sliced.log_constant
        return Tally(log_evidence, runner.cost, part.sliced.gates, part.sliced.max_rank)
