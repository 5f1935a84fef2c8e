"""Holds a query to its budget: refusals, cancellation and reserved memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace

from rankone_kernels.errors import Cancelled, OverBudget
from rankone_kernels.query import UNRESERVED_BYTES, Budget, Cost


def over_budget(cost: Cost, budget: Budget) -> OverBudget:
    limit = "work" if cost.work > budget.work else "memory"
    need = (
        f"{cost.work:.3g} operations, and the work budget is {budget.work:.3g}"
        if limit == "work"
        else f"{cost.memory_bytes:.3g} bytes, and the memory budget is {budget.memory:.3g}"
    )
    return OverBudget(
        f"the best plan found has a table of {cost.max_table_size:.3g} entries: it needs {need}",
        limit=limit,
        max_table_size=f"{cost.max_table_size:.0f}",
        work=f"{cost.work:.0f}",
        memory_bytes=f"{cost.memory_bytes:.0f}",
    )


def check_cancelled(budget: Budget) -> None:
    if budget.cancel.is_set():
        raise Cancelled("the query was cancelled")


def reserved(budget: Budget, size: float) -> AbstractContextManager[object]:
    return budget.reserve(int(size)) if size > UNRESERVED_BYTES else nullcontext()


def planning_room(budget: Budget, size: float) -> AbstractContextManager[Budget]:
    """Sets aside what a query's factors and plans take, and gives the budget for its tables."""
    if size <= UNRESERVED_BYTES:
        return nullcontext(budget)
    if size >= budget.memory:
        raise OverBudget(
            f"planning this query needs about {size:.3g} bytes, "
            f"and the memory budget is {budget.memory:.3g}",
            limit="memory",
            max_table_size="0",
            work="0",
            memory_bytes=f"{size:.0f}",
        )
    return _setting_aside(budget, int(size))


@contextmanager
def _setting_aside(budget: Budget, size: int) -> Iterator[Budget]:
    with ExitStack() as held:
        held.enter_context(budget.reserve(size))

        def reserve(more: int) -> AbstractContextManager[object]:
            held.close()  # two queries that each waited while holding would wait for ever
            return budget.reserve(size + more)

        yield replace(budget, memory=budget.memory - size, reserve=reserve)
