"""Fits a plan into a budget, or refuses it, before anything large is allocated.

Short of memory, a plan first computes some tables twice, and then conditions on variables: it
runs once for each of their joint states, on tables without them.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rankone_kernels.budgeting import check_cancelled, over_budget, reserved
from rankone_kernels.contraction.runner import DenseRunner, Outcome, Runner, TapeRunner
from rankone_kernels.contraction.schedule import Schedule, lay_out, schedule
from rankone_kernels.contraction.tape import MAX_TRIPLES, TRIPLE, record_tape
from rankone_kernels.factors import PLAIN, Factors, spans, table_of_axes
from rankone_kernels.jit import Array
from rankone_kernels.planning.plan import STEP_WORK, Plan, measure, replan
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget, Cost

TAPE_WORK = 16.0  # recording a triple and playing it once
_ENTRY_BYTES = 56  # of a tape: its value, gradient, key and hash slots
TAPE_BYTES = TRIPLE.itemsize + _ENTRY_BYTES  # at worst each triple has an entry of its own
# Touching fresh memory costs about as much as computing a table again.
_THRIFTY_BYTES = 256 << 20


def _schedule(plan: Plan, entries: float) -> Schedule:
    """The schedule that repeats least among those within so many entries, or else the smallest."""
    plan = lay_out(plan)
    best = schedule(plan, 0.0)
    segment = float(best.entries)
    while best.entries > entries and segment > 512:
        segment /= 1.5
        best = min(best, schedule(plan, segment), key=lambda each: each.entries)
    return best


class FittedRunner(Runner):
    """Dense tables, for factors of one structure."""

    def __init__(self, factors: Factors, search: Search, budget: Budget) -> None:
        if search.plan is None or search.cost.work > budget.work:
            raise over_budget(search.cost, budget)
        self._factors, self._plan, self._planned = factors, search.plan, search.cost
        self._doubles = self._fit(8, budget)
        self.cost = self._doubles.cost

    def run(self, values: Array, budget: Budget) -> Outcome:
        fits = self.cost.memory_bytes * values.itemsize / 8 <= budget.memory
        if self.cost.work > budget.work:
            raise over_budget(self.cost, budget)
        return (self._doubles if fits else self._fit(values.itemsize, budget)).run(values, budget)

    def _fit(self, itemsize: int, budget: Budget) -> Runner:
        factors, plan, cost = self._factors, self._plan, self._planned
        room, thrifty = budget.memory / itemsize, min(budget.memory, _THRIFTY_BYTES) / itemsize
        if cost.total_table_size > thrifty:
            plan = replan(factors, plan)
        conditioned: list[int] = []
        runs, unconditioned = 1, None
        while runs * cost.work <= budget.work:
            if cost.max_table_size <= room:
                steps = _schedule(plan, thrifty)
                work, size = runs * (cost.work + steps.repeated_work), steps.entries * itemsize
                cost = Cost(cost.max_table_size, cost.total_table_size, work, size)
                if steps.entries <= room:
                    dense = DenseRunner(steps, cost)
                    return _Conditioned(self._factors, conditioned, dense) if conditioned else dense
            unconditioned = unconditioned or cost._replace(work=self._planned.work)
            variable = _heaviest_variable(plan)
            if variable is None:
                break
            conditioned.append(variable)
            runs *= int(factors.variables["size"][variable])
            factors = _without(factors, variable)
            search = Search(factors, budget, plan)
            search.improve(budget, 0.05)
            assert search.plan is not None
            plan, cost = replan(factors, search.plan), search.cost
        raise over_budget(unconditioned or cost, budget)


def _heaviest_variable(plan: Plan) -> int | None:
    """The plain variable that the large steps have most in common."""
    owners = table_of_axes(plan.tables)
    axes = plan.axes[: len(owners)]
    free = (plan.variables["kind"][axes["variable"]] == PLAIN) & (axes["extent"] > 1)
    sizes = plan.tables["size"][owners]
    if not (free & (sizes >= sizes.max(initial=0) / 2) & (owners > plan.unit)).any():
        return None
    return int(np.bincount(axes["variable"][free], sizes[free] ** 1.5).argmax())


def _without(factors: Factors, variable: int) -> Factors:
    """The structure in which a variable has one state. The values are placeholders."""
    variables, tables, axes = factors.variables.copy(), factors.tables.copy(), factors.axes.copy()
    held = axes["variable"] == variable
    tables["size"][table_of_axes(tables)[held]] /= variables["size"][variable]
    variables["size"][variable] = axes["extent"][held] = 1
    tables["first_value"] = tables["size"].cumsum() - tables["size"]
    return Factors(variables, tables, axes, np.empty(int(tables["size"].sum())), factors.powers)


class _Conditioned(Runner):
    def __init__(self, factors: Factors, variables: list[int], inner: Runner) -> None:
        self._factors = factors
        self._variables = variables
        self._inner = inner
        self.cost = inner.cost

    def _allowed(self, variable: int) -> Array:
        """[state, value]: whether the value takes part when the variable has that state."""
        tables, axes = self._factors.tables, self._factors.axes
        size, owners = self._factors.variables["size"][variable], table_of_axes(tables)
        allowed = np.ones((size, len(self._factors.values)), bool)
        for axis in np.flatnonzero(axes["variable"] == variable):
            table = tables[owners[axis]]
            stride = axes["extent"][axis + 1 : table["end_axis"]].prod()
            entries = np.arange(int(table["size"]))
            allowed[:, table["first_value"] + entries] = (
                entries // stride % size == np.arange(size)[:, None]
            )
        return allowed

    def run(self, values: Array, budget: Budget) -> Outcome:
        weights = np.zeros(len(values), complex if values.dtype == complex else float)
        mantissa: complex = 0.0
        exponent, lost = 0, 0
        for masks in itertools.product(*map(self._allowed, self._variables)):
            taken = np.logical_and.reduce(masks)
            part = self._inner.run(values[taken], budget)
            lost |= part.lost
            if part.mantissa == 0:
                continue
            top = max(exponent, part.exponent) if mantissa else part.exponent
            old, new = math.ldexp(1, min(exponent - top, 0)), math.ldexp(1, part.exponent - top)
            with np.errstate(all="ignore"):  # the weights of unwanted factors are not set
                weights *= old
                weights[taken] += new * part.weights
            mantissa, exponent = old * mantissa + new * part.mantissa, top
        return Outcome(weights, mantissa, exponent, lost)


def dense_runner(factors: Factors, budget: Budget, runs: float = 1.0) -> Runner:
    search = Search(factors, budget)
    search.improve(budget, runs)
    return FittedRunner(factors, search, budget)


def tape_cost(search: Search) -> Cost:
    """An upper bound, since it counts the triples that turn out to be zero."""
    if search.plan is None:
        return search.cost
    largest, total, triples, _ = measure(search.plan)
    work = TAPE_WORK * triples + STEP_WORK * len(search.plan.tables)
    return Cost(largest, total, work, TRIPLE.itemsize * triples + _ENTRY_BYTES * total)


def _in_order_of_use(plan: Plan) -> tuple[Plan, Array]:
    """Moves the factors' values, so that a long tape reads its memory from front to back."""
    steps, tables = plan.tables[plan.unit + 1 :], plan.tables
    used = np.stack([steps["left"], steps["right"]], axis=1).ravel()
    used = used[used < plan.unit]
    sizes = tables["size"][used].astype(np.int64)
    order = spans(tables["first_value"][used], sizes)
    tables["first_value"][used] = sizes.cumsum() - sizes
    return plan, order


@contextmanager
def tape_runner(factors: Factors, search: Search, budget: Budget) -> Iterator[Runner]:
    """A tape, with its memory reserved for as long as it is in use."""
    cost = tape_cost(search)
    if search.plan is None or cost.work > budget.work or cost.memory_bytes > budget.memory:
        raise over_budget(cost, budget)
    with reserved(budget, cost.memory_bytes):
        plan, order = _in_order_of_use(replan(factors, search.plan))
        tape = record_tape(plan, factors.values[order], float(MAX_TRIPLES), budget.cancel.cell)
        check_cancelled(budget)
        if not len(tape.steps):
            raise over_budget(
                cost._replace(memory_bytes=max(cost.memory_bytes, budget.memory + 1)), budget
            )
        work = TAPE_WORK * len(tape.triples) + STEP_WORK * len(tape.steps)
        entries = float(tape.steps[-1]["end_entry"] - 1)
        yield TapeRunner(tape, order, Cost(tape.largest, entries, work, cost.memory_bytes))
