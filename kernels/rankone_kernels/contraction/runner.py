"""Runs a plan on given values: as a tape or as dense tables, in doubles and if need be wider."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rankone_kernels.budgeting import check_cancelled, reserved
from rankone_kernels.contraction.dense import PRIVATE_ENTRIES, Team, run_schedule
from rankone_kernels.contraction.numbers import WIDE, WIDE_BITS, widen
from rankone_kernels.contraction.playback import entry_count, play_once
from rankone_kernels.contraction.runs import make_loops
from rankone_kernels.contraction.schedule import Schedule
from rankone_kernels.contraction.tape import Tape
from rankone_kernels.jit import Array, Ints
from rankone_kernels.machine import UNDERFLOW
from rankone_kernels.query import Budget, Cost

_THREADED_WORK = 4e6
_CACHE_LINE = 64


class Outcome(NamedTuple):
    """The sum of products is `mantissa` · 2^`exponent`."""

    weights: Array  # each value's part in `mantissa`; defined for the wanted factors only
    mantissa: complex
    exponent: int
    lost: int  # UNDERFLOW and OVERFLOW

    @property
    def log_total(self) -> float:
        size = abs(self.mantissa)
        return math.log(size) + self.exponent * math.log(2) if size else -math.inf


def aligned(count: int, dtype: np.dtype[np.generic]) -> Array:
    """An empty array that starts on a cache line."""
    raw = np.empty(count * dtype.itemsize + _CACHE_LINE, np.uint8)
    first = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return raw[first : first + count * dtype.itemsize].view(dtype)


class Runner(ABC):
    cost: Cost

    @property
    def complex_work(self) -> float:
        """Of one more run, on complex numbers, which do without vector lanes."""
        return 4 * self.cost.work

    @abstractmethod
    def run(self, values: Array, budget: Budget) -> Outcome:
        """Both passes, in the kind of number that `values` has."""

    def evaluate(
        self,
        values: Array,
        powers: Ints,
        budget: Budget,
        harmless: Callable[[Outcome], bool] = lambda _: False,
    ) -> Outcome:
        """Runs in doubles, and again with an exponent for each entry if those lost range.

        `harmless` may vouch for an outcome that had an underflow. Signed values run only once.
        """
        doubles, in_range = values, True
        if powers.any():
            with np.errstate(all="ignore"):
                doubles = values * np.ldexp(1.0, powers)
            in_range = bool((np.abs(doubles[values != 0]) > 1e-300).all())
        if in_range or _signed(values):
            outcome = self.run(doubles, budget)
            if not outcome.lost or _signed(values):
                return outcome
            if outcome.lost == UNDERFLOW and harmless(outcome):
                return outcome
        return self.run(widen(values, powers), budget)


def _signed(values: Array) -> bool:
    return np.iscomplexobj(values) or bool((values < 0).any())


def _outcome(values: Array, gradients: Array, root: Array, exponent: int, lost: int) -> Outcome:
    with np.errstate(all="ignore"):  # the gradients of unwanted factors are not set
        if values.dtype != WIDE:
            return Outcome(values * gradients, root.item(), exponent, lost)
        steps = values["exponent"] + gradients["exponent"] - root["exponent"]
        products = values["mantissa"] * gradients["mantissa"]
        weights = np.ldexp(products, WIDE_BITS * steps.clip(-8, 8))
    return Outcome(weights, root["mantissa"].item(), WIDE_BITS * root["exponent"].item(), 0)


class TapeRunner(Runner):
    """For one thread, since it keeps its stores: fresh memory costs as much as a run."""

    def __init__(self, tape: Tape, order: Ints, cost: Cost) -> None:
        self._tape, self.cost = tape, cost
        self._order, self._places = order, np.empty_like(order)  # of the values in the store
        self._places[order] = np.arange(len(order))
        self._memory = np.empty(2 * entry_count(tape), complex)

    @property
    def complex_work(self) -> float:
        return self.cost.work / 2  # the rest was recording

    def run(self, values: Array, budget: Budget) -> Outcome:
        store, gradients = self._memory.view(values.dtype)[: len(self._memory)].reshape(2, -1)
        values.take(self._order, out=store[: len(values)], mode="clip")
        exponent, lost = play_once(self._tape, store, gradients, budget.cancel.cell)
        check_cancelled(budget)
        return _outcome(values, gradients.take(self._places), store[-1], exponent, lost)


class DenseRunner(Runner):
    """Immutable, so any number of threads may run it at once."""

    def __init__(self, schedule: Schedule, cost: Cost) -> None:
        self._schedule, self.cost = schedule, cost

    def run(self, values: Array, budget: Budget) -> Outcome:
        schedule, count = self._schedule, len(values)
        threads = budget.threads if self.cost.work > _THREADED_WORK else 1
        entries = schedule.entries + (threads - 1) * PRIVATE_ENTRIES
        shifts = np.zeros(len(schedule.plan.tables), np.int64)
        team = Team(threads, np.zeros(1, np.int64), shifts, budget.cancel.cell)
        scratch = [make_loops(schedule.plan) for _ in range(threads)]
        with reserved(budget, entries * values.itemsize):
            store = aligned(entries, values.dtype)
            store[:count] = values

            def work(member: int) -> int:
                return run_schedule(schedule, store, scratch[member], team, member)

            lost = work(0) if threads == 1 else _together(work, threads)
            check_cancelled(budget)
            gradients = store[count + 1 : 2 * count + 1]
            return _outcome(values, gradients, store[schedule.root], int(shifts.sum()), lost)


def _together(work: Callable[[int], int], threads: int) -> int:
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(work, range(1, threads))
        return int(np.bitwise_or.reduce([work(0), *others]))
