"""Posterior marginals of Bayesian networks and Markov fields."""

import math
import time
from collections.abc import Mapping, Sequence
from functools import reduce
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np

from rankone_kernels.conflicts import listing, narrow, trial_budget
from rankone_kernels.errors import ImpossibleEvidence, InferenceError, InvalidEvidence
from rankone_kernels.gates import checked
from rankone_kernels.jit import Array, Floats, Ints
from rankone_kernels.networks.evidence import (
    UNOBSERVED,
    check_index,
    hard_weights,
    some_of,
    weigh_likelihoods,
)
from rankone_kernels.networks.graph import build_graph
from rankone_kernels.networks.lazy import Impossible, LazyQuery, Tally
from rankone_kernels.networks.named import NamedQuery
from rankone_kernels.networks.plans import PlanCache
from rankone_kernels.networks.shortcut import Shortcut
from rankone_kernels.networks.validation import Checked, check_field, check_nodes
from rankone_kernels.nodes import Field, Node, Numbers
from rankone_kernels.query import Answer, Budget, Cost, Method, Stats

_CHUNK_WEIGHTS = 1 << 20  # of the queries that are answered together
_OBJECT_BYTES = 150  # a name, a state or a link, as Python holds it


class Query(NamedTuple):
    evidence: Array  # a state index for each variable, or −1 if it is unobserved
    likelihoods: Mapping[int, Numbers] = MappingProxyType({})
    targets: tuple[int, ...] | None = None  # None means all
    method: Method = Method.DEFAULT


class Model:
    """A checked model and the plans kept for it. Any number of threads may query it at once."""

    def __init__(self, model: Checked) -> None:
        self._model, self.names, self.states = model, model.names, model.states
        self.sizes = np.array([len(states) for states in self.states], np.int64)
        self._index = {name: variable for variable, name in enumerate(self.names)}
        self._graph = graph = build_graph(self.sizes, model.families)
        self._starts = graph.starts[: len(self.names) + 1]
        self._shortcut = Shortcut(graph, self.sizes, model.families)
        held = 2 * sum(part.nbytes for part in graph.factors)
        held += _OBJECT_BYTES * (len(graph.factors.axes) + int(self._starts[-1]))
        self._plans = PlanCache(min(16 * held, 64 << 20))
        self.nbytes = held + self._plans.capacity + self._shortcut.nbytes

    @classmethod
    def from_nodes(cls, nodes: Sequence[Node]) -> Self:
        return cls(check_nodes(nodes))

    @classmethod
    def from_field(cls, field: Field) -> Self:
        return cls(check_field(field))

    def variable(self, name: str) -> int:
        if name not in self._index:
            raise InvalidEvidence(
                f"there is no variable {name!r}: the model has {some_of(self.names)}"
            )
        return self._index[name]

    def encode(self, evidence: Mapping[str, str]) -> Array:
        """Named evidence in the form that `Query` takes."""
        encoded = np.full(len(self.names), UNOBSERVED, np.int32)
        for name, state in evidence.items():
            variable = self.variable(name)
            try:
                encoded[variable] = self.states[variable].index(state)
            except ValueError:
                valid = some_of(self.states[variable])
                raise InvalidEvidence(f"{name!r} has no state {state!r}: it has {valid}") from None
        return encoded

    def cost(self, budget: Budget) -> Cost:
        """Of all marginals with nothing observed."""
        weights, everything = np.ones(self._starts[-1]), np.ones(len(self.names), bool)
        try:
            return LazyQuery(self._graph, self._plans, weights, everything, budget).cost()
        except Impossible:
            return Cost(0, 0, 0, 0)

    def infer(self, queries: Sequence[Query], budget: Budget) -> list[Answer | InferenceError]:
        """For each query its targets' marginals end to end, or else why there are none."""
        step = max(8, _CHUNK_WEIGHTS // int(self._starts[-1]) & -8)
        results: list[Answer | InferenceError] = []
        for first in range(0, len(queries), step):
            results += self._infer_chunk(queries[first : first + step], budget)
        return results

    def _infer_chunk(
        self, queries: Sequence[Query], budget: Budget
    ) -> list[Answer | InferenceError]:
        started = time.perf_counter()
        weights, columns, errors = self._read(queries)
        log_sums, stats = [math.nan] * len(queries), None
        try:
            circuit = self._shortcut.circuit(len(queries), budget)
        except InferenceError as error:
            return [error] * len(queries)
        if circuit and not (self._shortcut.gates and any(query.method for query in queries)):
            log_sums = circuit.answer(weights, budget).tolist()
            seconds = (time.perf_counter() - started) / len(queries)
            stats = Stats(
                circuit.largest,
                circuit.entries,
                self._shortcut.gates,
                self._shortcut.max_rank,
                seconds,
                False,
            )

        results: list[Answer | InferenceError] = []
        for index, (query, row, log_sum) in enumerate(zip(queries, weights, log_sums, strict=True)):
            answer: Answer | InferenceError
            if index in errors:
                answer = errors[index]
            elif stats is None or math.isnan(log_sum):
                answer = self._infer_lazily(query, row, budget)
            else:
                answer = Answer(row, log_sum, stats)
            if isinstance(answer, Answer):
                if query.targets is not None:
                    answer = Answer(answer.probabilities[columns[query.targets]], *answer[1:])
                if query.method == Method.BORDER_RANK:
                    answer = answer._replace(stats=answer.stats._replace(approximate=True))
            results.append(answer)
        return results

    def _read(
        self, queries: Sequence[Query]
    ) -> tuple[Floats, dict[tuple[int, ...], Ints], dict[int, InferenceError]]:
        """The weights, where each set of targets lies among them, and the queries at fault."""
        count, errors = len(self.names), dict[int, InferenceError]()
        rows = [query.evidence for query in queries]
        for index in [index for index, row in enumerate(rows) if len(row) != count]:
            errors[index] = InvalidEvidence(
                f"the packed evidence has {len(rows[index])} states, "
                f"and the model has {count} variables"
            )
            rows[index] = np.full(count, UNOBSERVED)
        weights, faults = hard_weights(np.array(rows, np.int64), self._starts)
        columns: dict[tuple[int, ...], Ints] = {}
        for index, (query, variable) in enumerate(zip(queries, faults.tolist(), strict=True)):
            try:
                if variable >= 0:
                    raise InvalidEvidence(
                        f"{self.names[variable]!r} has no state {query.evidence[variable]}: "
                        f"the indices from 0 are {some_of(self.states[variable])}"
                    )
                if query.likelihoods:
                    weigh_likelihoods(self._model, self._starts, query.likelihoods, weights[index])
                if query.targets is not None and query.targets not in columns:
                    columns[query.targets] = self._columns(query.targets)
            except InvalidEvidence as error:
                errors[index] = error
        return weights, columns, errors

    def _columns(self, targets: tuple[int, ...]) -> Ints:
        for variable in (min(targets), max(targets)) if targets else ():
            check_index(self._model, variable)
        chosen = np.array(targets, np.int64)
        sizes = self.sizes[chosen]
        return np.asarray(
            np.arange(sizes.sum()) + (self._starts[chosen] + sizes - sizes.cumsum()).repeat(sizes)
        )

    def _infer_lazily(
        self, query: Query, weights: Floats, budget: Budget
    ) -> Answer | InferenceError:
        started = time.perf_counter()
        targets = np.full(len(self.names), query.targets is None)
        targets[list(query.targets or ())] = True
        method = query.method if self._shortcut.gates else Method.DEFAULT
        try:
            try:
                marginals, tally = self._solve(weights, targets, method, budget)
            except Impossible:
                raise self._explain(query, weights, budget) from None
        except InferenceError as error:
            return error.with_traceback(None)
        largest, total = int(tally.cost.max_table_size), int(tally.cost.total_table_size)
        stats = Stats(
            largest, total, tally.gates, tally.max_rank, time.perf_counter() - started, False
        )
        return Answer(marginals, tally.log_evidence, stats)

    def _solve(
        self, weights: Floats, targets: Array, method: Method, budget: Budget
    ) -> tuple[Floats, Tally]:
        lazy, marginals = (
            LazyQuery(self._graph, self._plans, weights, targets, budget),
            np.zeros(len(weights)),
        )
        parts = lazy.parts()
        tally = reduce(Tally.plus, [lazy.run(part, marginals) for part in parts])
        if method == Method.DEFAULT:
            self._shortcut.count_lazy(tally.cost.work)
            return marginals, tally
        # Only the default's answer shows what rounding has cost another method.
        named, found = (
            NamedQuery(self._model, self._starts, weights, method, budget),
            np.zeros(len(weights)),
        )
        own = reduce(Tally.plus, [named.run(part.domains.needed, found) for part in parts])
        found[~targets.repeat(self.sizes)] = 0
        log_error = own.log_evidence - tally.log_evidence
        found = checked(found, marginals, method, own.cost.max_table_size, log_error)
        found /= np.add.reduceat(found, self._starts[:-1]).clip(1e-300).repeat(self.sizes)
        return found, own

    def _explain(self, query: Query, weights: Floats, budget: Budget) -> ImpossibleEvidence:
        budget, nothing = (
            trial_budget(budget),
            np.zeros(len(self.names), bool),
        )

        def impossible(variables: list[int]) -> bool:
            kept = nothing.copy()
            kept[variables] = True
            try:
                self._solve(
                    np.where(kept.repeat(self.sizes), weights, 1.0), nothing, Method.DEFAULT, budget
                )
            except Impossible:
                return True
            return False

        def describe(variable: int) -> str:
            name, state = self.names[variable], query.evidence[variable]
            hard = [f"{name!r} = {self.states[variable][state]!r}"] if state != UNOBSERVED else []
            return " with ".join(
                hard + [f"the likelihood of {name!r}"] * (variable in query.likelihoods)
            )

        observed = np.flatnonzero(np.minimum.reduceat(weights, self._starts[:-1]) == 0).tolist()
        conflict = listing(narrow(observed, impossible, budget), describe)
        if not conflict:
            return ImpossibleEvidence("the model's tables give every joint state probability zero")
        return ImpossibleEvidence(f"this evidence has probability zero: {conflict}")
