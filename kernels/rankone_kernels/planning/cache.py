"""The plans that a model keeps, by the structure that evidence leaves. Each improves with use."""

import threading

from rankone_kernels.budget import Budget
from rankone_kernels.execution.chooser import choose_dense
from rankone_kernels.execution.executor import Executor
from rankone_kernels.factors import Factors
from rankone_kernels.memory import SizedCache
from rankone_kernels.planning.search import Search

_MOST_DOUBLINGS = 3


class KeptPlan:
    def __init__(self, factors: Factors, budget: Budget) -> None:
        self.search = Search(factors, budget)
        self._executor: Executor | None = None
        self._runs, self._lock = 0, threading.Lock()
        plan = self.search.plan
        # The plan, its laid-out copy and its schedule, which a better plan seldom makes larger.
        self.nbytes = factors.values.nbytes + 4 * (
            plan.tables.nbytes + plan.axes.nbytes if plan else factors.axes.nbytes
        )

    @property
    def work(self) -> float:
        return self.search.cost.work

    def work_after_search(self, budget: Budget) -> float:
        """Searches on if the plan passes the budget, as `executor` would."""
        if self.work > budget.work and self._lock.acquire(blocking=False):
            try:
                if self.search.improve(budget):
                    self._executor = None
            finally:
                self._lock.release()
        return self.work

    def executor(self, budget: Budget) -> Executor:
        """Counts a run. Raises OverBudget if the best plan does not fit."""
        if not self._lock.acquire(blocking=False):
            # Another query is searching, for who knows how long.
            return self._fitting(budget) or KeptPlan(self.search.factors, budget).executor(budget)
        try:
            self._runs += 1
            # The effort doubles at the 4th, 16th and 64th run.
            effort = 1 << min((self._runs.bit_length() - 1) // 2, _MOST_DOUBLINGS)
            if self.search.improve(budget, effort):
                self._executor = None
            self._executor = self._fitting(budget) or choose_dense(self.search, budget)
            return self._executor
        finally:
            self._lock.release()

    def _fitting(self, budget: Budget) -> Executor | None:
        executor = self._executor
        return executor if executor and budget.allows(executor.cost) else None


class PlanCache(SizedCache[KeptPlan]):
    def find(self, factors: Factors, budget: Budget) -> KeptPlan:
        key = b"".join(
            [
                b"%d %d " % (len(factors.variables), len(factors.tables)),
                *(part.view("B").data for part in factors[:3]),
            ]
        )
        if (plan := self.get(key)) is None:
            plan = KeptPlan(factors, budget)
            plan.nbytes += len(key)
            self.keep(key, plan)
        return plan
