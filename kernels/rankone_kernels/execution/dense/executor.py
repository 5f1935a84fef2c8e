"""Runs a schedule's two passes on one store, with as many threads as are worth it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from rankone.answers import Cost, Route
from rankone_kernels.budget import Budget
from rankone_kernels.execution.dense.multiply import PRIVATE_ENTRIES, Team, run_pass, weigh_factors
from rankone_kernels.execution.dense.schedule import Schedule
from rankone_kernels.execution.dense.strides import make_loops
from rankone_kernels.execution.executor import Executor, Outcome, outcome_of
from rankone_kernels.execution.numbers import aligned
from rankone_kernels.native.jit import Array

COMPLEX_SLOWDOWN = 4  # complex numbers do without packs
_THREADED_WORK = 4e6


class DenseExecutor(Executor):
    """Immutable, so any number of threads may run it at once."""

    route = Route.DENSE

    def __init__(self, schedule: Schedule, cost: Cost) -> None:
        self._schedule, self.cost, self.complex_work = schedule, cost, COMPLEX_SLOWDOWN * cost.work

    def run(self, values: Array, budget: Budget) -> Outcome:
        schedule, count = self._schedule, len(values)
        threads = budget.threads if self.cost.work > _THREADED_WORK else 1
        entries = schedule.entries + (threads - 1) * PRIVATE_ENTRIES
        shifts = np.zeros(len(schedule.plan.tables), np.int64)
        team = Team(threads, np.zeros(1, np.int64), shifts, budget.cancel.cell)
        scratch = [make_loops(schedule.plan) for _ in range(threads)]
        with budget.holding((entries + count) * values.itemsize):
            store = aligned(entries, values.dtype)
            store[:count] = values

            def both_passes(member: int) -> int:
                lost = run_pass(schedule, False, store, scratch[member], team, member)
                return lost | run_pass(schedule, True, store, scratch[member], team, member)

            lost = both_passes(0) if threads == 1 else _together(both_passes, threads)
            budget.check_cancelled()
            weights = store[count + 1 : 2 * count + 1].copy()
            weigh_factors(values, weights)
            return outcome_of(weights, store[schedule.root], int(shifts.sum()), lost)


def _together(work: Callable[[int], int], threads: int) -> int:
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(work, range(1, threads))
        return int(np.bitwise_or.reduce([work(0), *others]))
