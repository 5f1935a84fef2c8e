"""The likeliest joint states of some targets, with every other variable summed out.

A plan that sums before it maximises gives them at once. Where that plan is too large, a smaller
one gives upper bounds: it maximises some targets too early, or has bounds for wide noisy gates.
The search then branches on those targets, and checks the candidates, until the best are proved.
"""

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from rankone.answers import Cost, Route
from rankone.errors import OverBudget
from rankone.limits import table_size
from rankone.questions import Explain
from rankone.results import Explanation, Ranking
from rankone.vocabulary import UNOBSERVED
from rankone_kernels.encodings.logic import certain_share
from rankone_kernels.execution.chooser import DIAGRAM_FROM_WORK, choose_traced
from rankone_kernels.execution.circuit.kept import KeptCircuit
from rankone_kernels.execution.walks.best import best_walks
from rankone_kernels.execution.walks.options import homes_of
from rankone_kernels.execution.walks.tracing import Tracer
from rankone_kernels.factors import MAXIMISED, MAXIMISED_LAST, NO_POWERS, SUMMED
from rankone_kernels.native.jit import Array, Floats, Ints
from rankone_kernels.planning.cache import KeptPlan
from rankone_kernels.planning.ordering import HOPELESS_BITS
from rankone_kernels.queries.inquiry import NO_VARIABLES, ONE_ROW, Inquiry, observing
from rankone_kernels.queries.logical import WORLDS, is_coin
from rankone_kernels.queries.marginals import flags_of
from rankone_kernels.queries.maximising import Form, form_of
from rankone_kernels.simplify.domains import Domains
from rankone_kernels.simplify.parts import Impossible, cut
from rankone_kernels.simplify.slicing import Asked, Sliced

_CHEAP_WORK = 3e7  # a plan that takes less is not worth replacing by a search
_CLIQUE_BITS = (HOPELESS_BITS, 19.0, 16.0, 13.0, 10.0, 1.0)  # the larger, the tighter the bounds
_TIE = 1e-11  # logs that differ by less are equal but for rounding
_WALK_WORK, _STEP_WORK = 3e4, 200.0
_STATE_BYTES, _TURN_BYTES = 100, 50  # of an explanation: by target, and by factor while it waits


def explain(inquiry: Inquiry, question: Explain) -> Ranking[Explanation]:
    model, targets = inquiry.model, inquiry.query.targets
    out = np.empty((2 + len(targets.names), 1))
    if question.count == 1 and (circuit := explaining_circuit(inquiry, ONE_ROW, NO_VARIABLES)):
        arguments = NO_VARIABLES, ONE_ROW, inquiry.weights, targets.variables, out
        circuit.answer(*arguments, inquiry.budget, explain=True)
        if math.isfinite(log_evidence := out.item(0)):
            inquiry.count(
                Cost(circuit.largest, circuit.entries, circuit.work, 0), Route.KEPT_CIRCUIT
            )
            states = targets.named(out[2:, 0].astype(np.int64)).tolist()
            best = Explanation(dict(zip(targets.names, states, strict=True)), out.item(1))
            return Ranking(*inquiry.result(log_evidence), [best])
    count = min(question.count, table_size(targets.sizes, most=question.count))
    each = _STATE_BYTES * len(targets.names) + _TURN_BYTES * len(model.graph.factors.tables)
    inquiry.afford(count * _WALK_WORK)
    with inquiry.holding(count * each):
        found, log_evidence = _best(inquiry, count)
        names = targets.named(np.array([states for _, states in found])).tolist()
        explanations = [
            Explanation(dict(zip(targets.names, own, strict=True)), min(log - log_evidence, 0.0))
            for (log, _), own in zip(found, names, strict=True)
        ]
    return Ranking(*inquiry.result(log_evidence), explanations)


def explaining_circuit(inquiry: Inquiry, states: Array, variables: Ints) -> KeptCircuit | None:
    """The kept circuit, if its largest product is the explanation of each of these rows."""
    model, query = inquiry.model, inquiry.query
    if query.targets is not model.vocabulary.everything:
        is_hidden = query.states == UNOBSERVED
        is_hidden[query.targets.variables] = False
        is_hidden[variables[(states != UNOBSERVED).all(axis=1)]] = False
        if is_hidden.any():
            return None
    if model.has_noisy_gates:
        return None
    circuit = model.keeper.circuit or model.keeper.choose(states.shape[1], inquiry.budget)
    fits = (
        circuit
        and circuit.work <= inquiry.budget.work
        and 16 * circuit.entries <= inquiry.budget.room
    )
    return circuit if fits else None


def _best(inquiry: Inquiry, count: int) -> tuple[list[tuple[float, Ints]], float]:
    """Each with the log of its sum, the best first; and the log of the whole sum."""
    exact = _Search(inquiry, form_of(inquiry, with_bounds=False), count)
    node = exact.planned(exact.weights, HOPELESS_BITS)
    work = node.plan.work
    if work > DIAGRAM_FROM_WORK and (found := _on_a_diagram(inquiry, node, count)):
        return found
    if not exact.is_mixed or work <= _CHEAP_WORK:
        exact.visit(node)
        return exact.result()
    if 12 * node.plan.search.size.entries > inquiry.budget.room:
        work = math.inf
    # The search gets as long as the exact plan would take, if the budget has room for both.
    can_fall_back = 2 * work < inquiry.budget.work
    with suppress(*[OverBudget] * can_fall_back):
        search = _Search(inquiry, form_of(inquiry, with_bounds=True), count)
        if search.run(inquiry.spent + work if can_fall_back else math.inf):
            return search.result()
    exact.visit(node)
    return exact.result()


def _on_a_diagram(
    inquiry: Inquiry, node: "_Node", count: int
) -> tuple[list[tuple[float, Ints]], float] | None:
    """Its best worlds are the explanations if every choice is an explained or observed coin."""
    model, query, needed = inquiry.model, inquiry.query, node.domains.needed
    is_fixed = flags_of(model, query.targets.variables) | (query.states != UNOBSERVED)
    if model.graph.is_field:
        return None
    for family in model.families:
        if needed[family.node] and not (
            is_fixed[family.node] if is_coin(family) else certain_share(family) == 1
        ):
            return None
    coins = {family.node for family in model.families if is_coin(family)}
    if any(
        variable not in coins and not np.isin(own, (0, own.max())).all()
        for variable, own in query.likelihoods.items()
    ):
        return None
    if not (logical := inquiry.as_logic(WORLDS, needed[: len(model.sizes)], node.plan)):
        return None
    log_evidence = logical.chances(inquiry.budget)[1].log_evidence
    worlds, logs = zip(
        *islice(logical.logic.best(logical.logs, inquiry.budget), count), strict=True
    )
    states = logical.states(np.array(worlds).T, query.targets.variables).T
    return [
        (log + logical.log_constant, own) for log, own in zip(logs, states, strict=True)
    ], log_evidence


class _Node(NamedTuple):
    """The problem that is left with some targets fixed."""

    weights: Floats
    domains: Domains
    sliced: Sliced
    plan: KeptPlan[Tracer]


class _Search:
    """Depth first, by branch and bound."""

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

    def planned(self, weights: Floats, bits: float, last: int | None = None) -> _Node:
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
        return self._replanned(_Node(weights, domains, sliced, None), bits)  # type: ignore[arg-type]

    def _replanned(self, node: _Node, bits: float) -> _Node:
        model, factors = self._form.model, node.sliced.factors
        bits = bits if (factors.variables["role"] != MAXIMISED).any() else 0.0
        self._inquiry.spend(model.setup_work)
        return node._replace(
            plan=model.plans.find(factors, choose_traced, self._inquiry.budget, bits)
        )

    def _expand(self, weights: Floats) -> list[tuple[float, Floats, int, int]]:
        """Solves a node, or else gives its children with their bounds, the highest first."""
        nodes = [self.planned(weights, _CLIQUE_BITS[0])]
        for bits in _CLIQUE_BITS[1:]:
            if nodes[-1].plan.work > _CHEAP_WORK:
                nodes.append(self._replanned(nodes[0], bits))
        enough = max(_CHEAP_WORK, 2 * min(node.plan.work for node in nodes))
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

    def visit(self, node: _Node) -> None:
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

    def _tracer(self, node: _Node) -> Tracer:
        return node.plan.executor(self._inquiry.budget)

    def _walks(self, node: _Node, variables: Ints) -> Iterator[tuple[Ints, float]]:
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
        work = _WALK_WORK + _STEP_WORK * len(factors.tables)
        with tracer.trace(factors.values, NO_POWERS, True, inquiry.budget) as (trace, root, rest):
            for indices, log in best_walks(trace, own, root, rest) if root > -math.inf else ():
                if not self._may_beat(log + sliced.log_constant) or inquiry.spent >= self._limit:
                    return
                places = firsts.copy()
                places[is_open] += indices
                yield domains.states[places].astype(np.int64), log + sliced.log_constant
                inquiry.spend(work)
