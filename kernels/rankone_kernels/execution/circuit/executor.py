"""A circuit recorded for one query, to run on values that have the same zeros."""

import numpy as np

from rankone.answers import Cost, Route
from rankone_kernels.budget import Budget
from rankone_kernels.execution.circuit.passes import entry_count, find_weights
from rankone_kernels.execution.circuit.recording import Circuit
from rankone_kernels.execution.executor import Executor, Outcome, outcome_of
from rankone_kernels.factors import spans
from rankone_kernels.native.jit import Array, Ints
from rankone_kernels.planning.plan import Plan


def put_in_order_of_use(plan: Plan) -> Ints:
    """Moves the factors' values, so that a long circuit reads its memory from front to back.

    Returns where each value was.
    """
    steps, tables = plan.tables[plan.unit + 1 :], plan.tables
    used = np.stack([steps["left"], steps["right"]], axis=1).ravel()
    used = used[used < plan.unit]
    sizes = tables["size"][used].astype(np.int64)
    order = spans(tables["first_value"][used], sizes)
    tables["first_value"][used] = sizes.cumsum() - sizes
    return order


class CircuitExecutor(Executor):
    """For one thread, since it keeps its stores: fresh memory costs as much as a run."""

    route = Route.CIRCUIT

    def __init__(self, circuit: Circuit, order: Ints, cost: Cost, complex_work: float) -> None:
        self._circuit, self.cost, self.complex_work = circuit, cost, complex_work
        self._order, self._places = order, np.empty_like(order)  # of the values in the store
        self._places[order] = np.arange(len(order))
        self._memory = np.empty(2 * entry_count(circuit), complex)
        self._shifts = np.empty(len(circuit.steps), np.int64)

    def run(self, values: Array, budget: Budget, weighed: bool = True) -> Outcome:
        assert weighed
        store, weights = self._memory.view(values.dtype)[: len(self._memory)].reshape(2, -1)
        values.take(self._order, out=store[: len(values)], mode="clip")
        exponent, lost = find_weights(
            self._circuit, len(values), store, weights, self._shifts, budget.cancel.cell
        )
        budget.check_cancelled()
        return outcome_of(weights.take(self._places), store[-1], exponent, lost)
