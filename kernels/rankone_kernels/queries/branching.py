"""Proves the best explanations by branch and bound.

A plan that sums before it maximises gives them at once. Where that plan is too large, a smaller
one gives upper bounds: it maximises some targets too early, or has bounds for wide noisy gates.
The search then branches on those targets, and checks the candidates.
"""

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rankone.vocabulary import UNOBSERVED
from rankone_kernels.execution.chooser import choose_traced
from rankone_kernels.execution.walks.best import best_walks
from rankone_kernels.execution.walks.options import homes_of
from rankone_kernels.execution.walks.tracing import Tracer
from rankone_kernels.factors import MAXIMISED, MAXIMISED_LAST, NO_POWERS, SUMMED
from rankone_kernels.native.jit import Floats, Ints
from rankone_kernels.planning.cache import KeptPlan
from rankone_kernels.planning.ordering import HOPELESS_BITS
from rankone_kernels.queries.inquiry import Inquiry, observing
from rankone_kernels.queries.maximising import Form
from rankone_kernels.simplify.domains import Domains
from rankone_kernels.simplify.parts import Impossible, cut
from rankone_kernels.simplify.slicing import Asked, Sliced

CHEAP_WORK = 3e7  # a plan that takes less is not worth replacing by a search
_CLIQUE_BITS = (HOPELESS_BITS, 19.0, 16.0, 13.0, 10.0, 1.0)  # the larger, the tighter the bounds
_TIE = 1e-11  # logs that differ by less are equal but for rounding
WALK_WORK, _STEP_WORK = 3e4, 200.0


class Subproblem(NamedTuple):
    """The problem that is left with some targets fixed."""

    weights: Floats
    domains: Domains
    sliced: Sliced
    plan: KeptPlan[Tracer]


class BranchAndBound:
    """Depth first."""

    def __init__(self, inquiry: Inquiry, form: Form, count: int) -> None:
        self._inquiry, self._form, self._count = inquiry, form, count
        self._targets = inquiry.query.targets.variables
        self._variables = form.targets.nonzero()[0]  # with those that the form added
        added = form.model.starts[-1] - len(inquiry.weights)
        self.weights = np.append(inquiry.weights, np.ones(added)) if added else inquiry.weights
        self.is_mixed = SUMMED in form.roles
        self._found: list[tuple[float, bytes]] = []  # a heap, the worst on top
        self._seen: set[bytes] = set()
        self._log_evidence, self._limit = math.nan, math.inf

    def result(self) -> tuple[list[tuple[float, Ints]], float]:
        if not self._found:
            raise Impossible
        if math.isnan(self._log_evidence):
            self._log_evidence = self._inquiry.log_total(self._inquiry.weights)
        found = sorted(self._found, key=lambda each: -each[0])
        return [(log, np.frombuffer(key, np.int64)) for log, key in found], self._log_evidence

    def run(self, limit: float) -> bool:
        """False if it gave up, when the question's work had reached the limit."""
        self._log_evidence, self._limit = self._inquiry.log_total(self._inquiry.weights), limit
        waiting = [(self._log_evidence, self.weights, 0, UNOBSERVED)]
        while waiting and self._inquiry.spent < limit:
            bound, weights, variable, state = waiting.pop()
            if self._may_beat(bound):
                weights = observing(
                    self._form.model, weights, np.array([variable]), np.array([state])
                )
                with suppress(Impossible):
                    waiting += reversed(self._expand(weights))
        return self._inquiry.spent < limit

    def planned(self, weights: Floats, bits: float, last: int | None = None) -> Subproblem:
        form, wanted, roles = self._form, self._form.targets, self._form.roles
        if last is not None:
            roles = roles.copy()
            roles[last] = MAXIMISED_LAST
        domains, sliced = cut(
            form.model.graph, weights, wanted, Asked(wanted, roles, self.is_mixed)
        )
        if last is not None:
            sliced.factors.tables["wanted"] = False
            sliced.factors.tables["wanted"][sliced.homes["table"][last]] = True
        return Subproblem(weights, domains, sliced, self._plan(sliced, bits))

    def _plan(self, sliced: Sliced, bits: float) -> KeptPlan[Tracer]:
        model, factors = self._form.model, sliced.factors
        bits = bits if (factors.variables["role"] != MAXIMISED).any() else 0.0
        self._inquiry.spend(model.setup_work)
        return model.plans.find(factors, choose_traced, self._inquiry.budget, bits)

    def _expand(self, weights: Floats) -> list[tuple[float, Floats, int, int]]:
        """Solves a node, or else gives its children with their bounds, the highest first."""
        nodes = [self.planned(weights, _CLIQUE_BITS[0])]
        for bits in _CLIQUE_BITS[1:]:
            if nodes[-1].plan.work > CHEAP_WORK:
                nodes.append(nodes[0]._replace(plan=self._plan(nodes[0].sliced, bits)))
        enough = max(CHEAP_WORK, 2 * min(node.plan.work for node in nodes))
        node = next(node for node in nodes if node.plan.work <= enough)
        homes = node.sliced.homes["table"][self._variables]
        early = self._variables[self._tracer(node).is_summed[homes] & (homes >= 0)]
        if not len(early):
            self.visit(node)
            return []
        variable = int(early[node.domains.counts[early].argmax()])
        node = self.planned(weights, node.plan.search.affordable, variable)
        walks = self._walks(node, np.array([variable]))
        return [(bound, weights, variable, int(states[0])) for states, bound in walks]

    def visit(self, node: Subproblem) -> None:
        """Takes the candidates of a node whose targets are all maximised after the sums."""
        inquiry = self._inquiry
        for states, log in self._walks(node, self._targets):
            if (key := states.tobytes()) in self._seen:
                continue
            if not self._form.is_exact:
                self._seen.add(key)
                log = inquiry.log_total(
                    observing(inquiry.model, inquiry.weights, self._targets, states)
                )
            if self._may_beat(log):
                is_full = len(self._found) == self._count
                (heapq.heapreplace if is_full else heapq.heappush)(self._found, (log, key))
            if self._form.is_exact and not self._may_beat(log):
                return

    def _may_beat(self, log: float) -> bool:
        if len(self._found) < self._count:
            return log > -math.inf
        return log > self._found[0][0] + _TIE

    def _tracer(self, node: Subproblem) -> Tracer:
        return node.plan.executor(self._inquiry.budget)

    def _walks(self, node: Subproblem, variables: Ints) -> Iterator[tuple[Ints, float]]:
        """These variables' states with their logs, from the best down, while they may matter."""
        inquiry, (_, domains, sliced, _), tracer = self._inquiry, node, self._tracer(node)
        factors, homes = sliced.factors, sliced.homes[variables]
        inquiry.afford(tracer.cost.work)
        inquiry.count(tracer.cost, tracer.route)
        self._form.model.keeper.count(tracer.cost.work)
        model = inquiry.model
        is_quick = tracer.cost.work < 2 * model.setup_work and not model.keeper.instant
        if (
            (model.graph.is_field or is_quick)
            and self._form.is_exact
            and math.isnan(self._log_evidence)
        ):
            # The sum may use this plan too, where dropping barren nodes would not repay another.
            with tracer.trace(factors.values, NO_POWERS, False, inquiry.budget) as (_, log, _):
                self._log_evidence = log + sliced.log_constant
        is_open, firsts = homes["table"] >= 0, self._form.model.starts[variables]
        own = homes_of(
            factors.tables, factors.axes, homes["table"][is_open], homes["axis"][is_open]
        )
        work = WALK_WORK + _STEP_WORK * len(factors.tables)
        with tracer.trace(factors.values, NO_POWERS, True, inquiry.budget) as (trace, root, rest):
            for indices, log in best_walks(trace, own, root, rest) if root > -math.inf else ():
                if not self._may_beat(log + sliced.log_constant) or inquiry.spent >= self._limit:
                    return
                places = firsts.copy()
                places[is_open] += indices
                yield domains.states[places].astype(np.int64), log + sliced.log_constant
                inquiry.spend(work)
