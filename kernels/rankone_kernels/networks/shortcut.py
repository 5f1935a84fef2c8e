"""Decides when a model's circuit is worth building, and when it is worth using."""

import math
import threading

from rankone_kernels.factors import Factors
from rankone_kernels.gates import Gate
from rankone_kernels.jit import Ints
from rankone_kernels.networks.circuit import MAX_TRIPLES, Circuit, build_circuit, circuit_work
from rankone_kernels.networks.graph import Graph, chained_factors
from rankone_kernels.networks.lazy import setup_work
from rankone_kernels.networks.plans import private_copy
from rankone_kernels.networks.validation import Family
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget, Stats

_AT_LOAD_WORK = 4e7  # a circuit that costs more is built once lazy queries have cost as much
_CHAIN_ENTRIES = 2e4  # of all gates, past which count axes are worth planning afresh
_BYTES_PER_TRIPLE = 20


def _chain_entries(gate: Gate) -> int:
    counts = gate.rule.shape[1]
    return gate.rule.size + sum(counts**2 * max(link.shape) for link in gate.links)


class Shortcut:
    def __init__(self, graph: Graph, sizes: Ints, families: list[Family]) -> None:
        self._starts, self._setup = graph.starts[: len(sizes) + 1], setup_work(graph)
        self._lazy_work, self._lazy_queries = 0.0, 0
        self._circuit: Circuit | None = None
        self._pending: tuple[Factors, Search] | None = None
        self._price, self.nbytes, self._lock = math.inf, 0, threading.Lock()
        gates = [
            family.distribution for family in families if isinstance(family.distribution, Gate)
        ]
        self.gates = len(gates)
        self._max_rank = max((gate.rule.shape[1] for gate in gates), default=0)
        if sum(map(_chain_entries, gates)) <= _CHAIN_ENTRIES:
            factors = chained_factors(sizes, families) if gates else private_copy(graph.factors)
            search = Search(factors, Budget())
            self._price = circuit_work(search)
            if self._price < math.inf:
                self._pending = factors, search
                self.nbytes = int(_BYTES_PER_TRIPLE * min(search.cost.work, MAX_TRIPLES))
            if self._price <= _AT_LOAD_WORK:
                self.build(Budget())

    def count_lazy(self, work: float) -> None:
        # A lost update between threads only blurs an estimate.
        self._lazy_work += self._setup + work
        self._lazy_queries += 1

    def circuit(self, queries: int, budget: Budget) -> Circuit | None:
        """The circuit, if it answers so many queries faster than lazy propagation has."""
        lazy = (self._lazy_work + self._setup) / (self._lazy_queries + 1)
        if self._pending and self._price <= min(self._lazy_work + queries * lazy, budget.work):
            self.build(budget)
        circuit = self._circuit
        return (
            circuit
            if circuit and circuit.fits(queries, min(lazy, budget.work), budget.memory)
            else None
        )

    def stats(self, circuit: Circuit, seconds: float) -> Stats:
        return Stats(circuit.largest, circuit.entries, self.gates, self._max_rank, seconds, False)

    def build(self, budget: Budget) -> None:
        if self._lock.acquire(blocking=False):
            try:
                if self._pending:
                    self._circuit = build_circuit(*self._pending, self._starts, budget)
                    self._pending = None
            finally:
                self._lock.release()
