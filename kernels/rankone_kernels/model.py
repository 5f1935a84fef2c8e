"""Posterior marginals of Bayesian networks and Markov fields."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from rankone_kernels.contraction.simd import LANES
from rankone_kernels.errors import InferenceError, InvalidEvidence
from rankone_kernels.jit import Array, Floats
from rankone_kernels.networks.evidence import UNOBSERVED, Query, read_queries, some_of
from rankone_kernels.networks.graph import build_graph
from rankone_kernels.networks.plans import PlanCache
from rankone_kernels.networks.shortcut import Shortcut
from rankone_kernels.networks.solving import Solver
from rankone_kernels.networks.validation import Checked, check_field, check_nodes
from rankone_kernels.nodes import Field, Node
from rankone_kernels.query import Answer, Budget, Cost, Method

__all__ = ["Model", "Query"]

_CHUNK_WEIGHTS = 1 << 20  # of the queries that are answered together
_MOST_PLAN_BYTES = 64 << 20
_OBJECT_BYTES = 150  # a name, a state or a link, as Python holds it


class Model:
    """A checked model and the plans kept for it. Any number of threads may query it at once."""

    def __init__(self, model: Checked) -> None:
        self._model, self.names, self.states = model, model.names, model.states
        self.sizes = np.array([len(states) for states in self.states], np.int64)
        self._index = {name: variable for variable, name in enumerate(self.names)}
        graph = build_graph(self.sizes, model.families)
        self._starts = graph.starts[: len(self.names) + 1]
        self._shortcut = Shortcut(graph, self.sizes, model.families)
        held = 2 * sum(part.nbytes for part in graph.factors)
        held += _OBJECT_BYTES * (len(graph.factors.axes) + int(self._starts[-1]))
        plans = PlanCache(min(16 * held, _MOST_PLAN_BYTES))
        self._solver = Solver(model, graph, plans)
        self._chunk = max(LANES, _CHUNK_WEIGHTS // int(self._starts[-1]) // LANES * LANES)
        self.nbytes = held + plans.capacity + self._shortcut.nbytes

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

    def prepare(self, budget: Budget) -> None:
        """Does now what would otherwise wait until queries had shown it to be worth its time."""
        self._shortcut.build(budget)

    def cost(self, budget: Budget) -> Cost:
        """Of all marginals with nothing observed."""
        return self._solver.cost(budget)

    def infer(self, queries: Sequence[Query], budget: Budget) -> list[Answer | InferenceError]:
        """For each query its targets' marginals end to end, or else why there are none."""
        results: list[Answer | InferenceError] = []
        for first in range(0, len(queries), self._chunk):
            results += self._infer_chunk(queries[first : first + self._chunk], budget)
        return results

    def _infer_chunk(
        self, queries: Sequence[Query], budget: Budget
    ) -> list[Answer | InferenceError]:
        started = time.perf_counter()
        weights, columns, errors = read_queries(self._model, self._starts, queries)
        log_sums, stats = [math.nan] * len(queries), None
        if not (self._shortcut.gates and any(query.method for query in queries)):
            try:
                if circuit := self._shortcut.circuit(len(queries), budget):
                    log_sums = circuit.answer(weights, budget).tolist()
                    stats = self._shortcut.stats(
                        circuit, (time.perf_counter() - started) / len(queries)
                    )
            except InferenceError as error:
                return [error.with_traceback(None)] * len(queries)

        results: list[Answer | InferenceError] = []
        for index, query in enumerate(queries):
            answer: Answer | InferenceError
            if index in errors:
                answer = errors[index]
            elif stats is None or math.isnan(log_sums[index]):
                answer = self._infer_alone(query, weights[index], budget)
            else:
                answer = Answer(weights[index], log_sums[index], stats)
            if isinstance(answer, Answer):
                if query.targets is not None:
                    answer = Answer(answer.probabilities[columns[query.targets]], *answer[1:])
                if query.method == Method.BORDER_RANK:
                    answer = answer._replace(stats=answer.stats._replace(approximate=True))
            results.append(answer)
        return results

    def _infer_alone(
        self, query: Query, weights: Floats, budget: Budget
    ) -> Answer | InferenceError:
        started = time.perf_counter()
        # With no gate to tell them apart, the methods are one.
        method = query.method if self._shortcut.gates else Method.DEFAULT
        try:
            marginals, tally = self._solver.solve(query, weights, method, budget)
        except InferenceError as error:
            return error.with_traceback(None)
        if method == Method.DEFAULT:
            self._shortcut.count_lazy(tally.cost.work)
        stats = tally.cost.stats(tally.gates, tally.max_rank, method)
        return Answer(marginals, tally.log_evidence, stats).timed(started)
