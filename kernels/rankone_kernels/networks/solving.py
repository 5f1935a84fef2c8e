"""Solves one query without the circuit, by any method, or explains why it is impossible."""

from dataclasses import replace
from functools import reduce

import numpy as np

from rankone_kernels.budgeting import planning_room
from rankone_kernels.conflicts import deadline_of, listing, narrow, trial_budget
from rankone_kernels.errors import ImpossibleEvidence
from rankone_kernels.gates import checked
from rankone_kernels.jit import Array, Floats
from rankone_kernels.networks.evidence import UNOBSERVED, Query
from rankone_kernels.networks.graph import Graph
from rankone_kernels.networks.lazy import Impossible, LazyQuery, Tally
from rankone_kernels.networks.named import NamedQuery
from rankone_kernels.networks.plans import PlanCache
from rankone_kernels.networks.validation import Checked
from rankone_kernels.query import Budget, Cost, Method

_COSTING_WORK = 2e9  # keeps the search short
_AXIS_BYTES = 250  # what planning takes, as measured on large networks


class Solver:
    def __init__(self, model: Checked, graph: Graph, plans: PlanCache) -> None:
        self._model, self._graph, self._plans = model, graph, plans
        self._starts = graph.starts[: graph.variables + 1]
        self._sizes = np.diff(self._starts)
        self._planning_bytes = (
            _AXIS_BYTES * len(graph.factors.axes) + 2 * graph.factors.values.nbytes
        )

    def cost(self, budget: Budget) -> Cost:
        weights, everything = np.ones(self._starts[-1]), np.ones(len(self._sizes), bool)
        budget = replace(budget, work=_COSTING_WORK)
        try:
            return LazyQuery(self._graph, self._plans, weights, everything, budget).cost()
        except Impossible:
            return Cost(0, 0, 0, 0)

    def solve(
        self, query: Query, weights: Floats, method: Method, budget: Budget
    ) -> tuple[Floats, Tally]:
        """A row of marginals, of which only the targets' are set."""
        targets = np.full(len(self._sizes), query.targets is None)
        targets[list(query.targets or ())] = True
        try:
            with planning_room(budget, self._planning_bytes) as rest:
                return self._solve(weights, targets, method, rest)
        except Impossible:
            raise self._explain(query, weights, trial_budget(budget)) from None

    def _solve(
        self, weights: Floats, targets: Array, method: Method, budget: Budget
    ) -> tuple[Floats, Tally]:
        lazy = LazyQuery(self._graph, self._plans, weights, targets, budget)
        parts, exact = lazy.parts(), np.zeros(len(weights))
        tally = reduce(Tally.plus, [lazy.run(part, exact) for part in parts])
        if method == Method.DEFAULT:
            return exact, tally
        # Only the default's answer shows what rounding has cost another method.
        named = NamedQuery(self._model, self._starts, weights, method, budget)
        found = np.zeros(len(weights))
        own = reduce(Tally.plus, [named.run(part.domains.needed, found) for part in parts])
        found[~targets.repeat(self._sizes)] = 0
        log_error = own.log_evidence - tally.log_evidence
        found = checked(found, exact, method, own.cost.max_table_size, log_error)
        found /= np.add.reduceat(found, self._starts[:-1]).clip(1e-300).repeat(self._sizes)
        return found, own

    def _explain(self, query: Query, weights: Floats, budget: Budget) -> ImpossibleEvidence:
        nothing = np.zeros(len(self._sizes), bool)

        def impossible(variables: list[int]) -> bool:
            kept = nothing.copy()
            kept[variables] = True
            fewer = np.where(kept.repeat(self._sizes), weights, 1.0)
            try:
                self._solve(fewer, nothing, Method.DEFAULT, budget)
            except Impossible:
                return True
            return False

        def describe(variable: int) -> str:
            name, state = self._model.names[variable], query.evidence[variable]
            parts = [f"{name!r} = {self._model.states[variable][state]!r}"] * int(
                state != UNOBSERVED
            )
            parts += [f"the likelihood of {name!r}"] * (variable in query.likelihoods)
            return " with ".join(parts)

        observed = np.flatnonzero(np.minimum.reduceat(weights, self._starts[:-1]) == 0).tolist()
        conflict = listing(narrow(observed, impossible, deadline_of(budget)), describe)
        if not conflict:
            return ImpossibleEvidence("the model's tables give every joint state probability zero")
        return ImpossibleEvidence(f"this evidence has probability zero: {conflict}")
