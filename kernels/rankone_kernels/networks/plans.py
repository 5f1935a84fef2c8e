"""The plans that a model keeps, by the structure that evidence leaves. Each improves with use."""

import threading
from collections import OrderedDict

from rankone_kernels.contraction.fitting import FittedRunner
from rankone_kernels.contraction.runner import Runner
from rankone_kernels.factors import Factors
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget, Cost

_MOST_DOUBLINGS = 3


class KeptPlan:
    def __init__(self, factors: Factors, budget: Budget) -> None:
        self._factors, self._search = factors, Search(factors, budget)
        self._runner: Runner | None = None
        self._runs, self._lock = 0, threading.Lock()
        plan = self._search.plan
        # The plan, its laid-out copy and its schedule, which a better plan seldom makes larger.
        self.nbytes = factors.values.nbytes + 4 * (
            plan.tables.nbytes + plan.axes.nbytes if plan else factors.axes.nbytes
        )

    @property
    def cost(self) -> Cost:
        return (self._runner or self._search).cost

    @property
    def work(self) -> float:
        return self._search.cost.work

    def runner(self, budget: Budget) -> Runner:
        """Counts a run. Raises OverBudget if the best plan does not fit."""
        if not self._lock.acquire(blocking=False):
            # Another query is searching, for who knows how long.
            return self._runner or KeptPlan(private_copy(self._factors), budget).runner(budget)
        try:
            self._runs += 1
            # The effort doubles at the 4th, 16th and 64th run.
            effort = 1 << min((self._runs.bit_length() - 1) // 2, _MOST_DOUBLINGS)
            if self._search.improve(budget, effort) or self._runner is None:
                self._runner = None
                self._runner = FittedRunner(self._factors, self._search, budget)
            return self._runner
        finally:
            self._lock.release()


def private_copy(factors: Factors) -> Factors:
    """The planner uses the variables as scratch, so no two searches may share them."""
    return factors._replace(variables=factors.variables.copy(), axes=factors.axes.copy())


class PlanCache:
    def __init__(self, capacity: int) -> None:
        self.capacity, self._used = capacity, 0
        self._plans = OrderedDict[bytes, KeptPlan]()
        self._lock = threading.Lock()

    def find(self, factors: Factors, budget: Budget) -> KeptPlan:
        key = b"".join(
            [
                b"%d %d " % (len(factors.variables), len(factors.tables)),
                *(part.view("B").data for part in factors[:3]),
            ]
        )
        with self._lock:
            if found := self._plans.get(key):
                self._plans.move_to_end(key)
                return found
        plan = KeptPlan(factors, budget)
        plan.nbytes += len(key)
        with self._lock:
            if plan.nbytes <= self.capacity and self._plans.setdefault(key, plan) is plan:
                self._used += plan.nbytes
            while self._used > self.capacity:
                self._used -= self._plans.popitem(last=False)[1].nbytes
        return plan
