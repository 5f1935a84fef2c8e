"""A whole model as one kept tape, which answers eight queries at a time in vector lanes.

The evidence is among its inputs, so no query slices or plans. That wins on small and on sparse
models.
"""

import math
from dataclasses import replace

import numpy as np

from rankone_kernels.budgeting import check_cancelled, reserved
from rankone_kernels.contraction.fitting import TAPE_BYTES, TAPE_WORK
from rankone_kernels.contraction.numbers import constant, put
from rankone_kernels.contraction.playback import entry_count, play
from rankone_kernels.contraction.runner import aligned
from rankone_kernels.contraction.simd import LANES
from rankone_kernels.contraction.tape import Tape, record_tape
from rankone_kernels.factors import Factors
from rankone_kernels.jit import Array, Floats, Ints, Records, kernel, routine
from rankone_kernels.machine import cancelled, range_lost, watch_range
from rankone_kernels.planning.plan import measure
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget

MAX_TRIPLES = 3e6
_SEARCH_RUNS = 300  # a circuit's plan is searched for as if it would run so often
_MAX_SEARCH_WORK = 1.5e8
_CACHED_BYTES = 16 << 20


@kernel
def _find_live(triples: Records, live: Array) -> Array:
    """Marks the entries that the last one depends on. Returns which triples those have."""
    kept = np.empty(len(triples), np.bool_)
    for index in range(len(triples) - 1, -1, -1):
        triple = triples[index]
        kept[index] = live[triple.out]
        if kept[index]:
            live[triple.left] = live[triple.right] = True
    return kept


def _compact(tape: Tape, values: Floats, inputs: int) -> tuple[Tape, Floats]:
    """Drops dead ends and merges equal constants. Entries run: inputs, constants, 1, the rest."""
    live = np.zeros(entry_count(tape), bool)
    live[-1] = True
    kept = _find_live(tape.triples, live)
    used = inputs + np.flatnonzero(live[inputs : len(values)])
    constants, merged = np.unique(values[used], return_inverse=True)
    renamed = np.arange(len(live) + 1, dtype=np.uint32)
    renamed[used] = inputs + merged
    live[len(values)] = True
    renamed[len(values) :] = inputs + len(constants) + np.append(0, live[len(values) :].cumsum())
    triples = (
        renamed[tape.triples.view(np.uint32).reshape(-1, 3)[kept]].view(tape.triples.dtype).ravel()
    )
    steps, before = tape.steps.copy(), np.append(0, kept.cumsum())
    for end in ("first", "end"):
        steps[f"{end}_entry"] = renamed[steps[f"{end}_entry"]]
        steps[f"{end}_triple"] = before[steps[f"{end}_triple"]]
    return Tape(steps, triples, int((steps["end_entry"] - steps["first_entry"]).max())), constants


@routine
def _answer_all(
    tape: Tape, weights: Floats, stores: tuple[Array, Array], flat: tuple[Floats, Floats],
    shifts: Ints, log_sums: Floats, cancel: Ints,
) -> None:  # fmt: skip
    (store, gradients), (values, slopes) = stores, flat
    lanes, inputs = len(values) // len(store), weights.shape[1]
    for first in range(0, len(weights), lanes):
        for lane in range(lanes):
            row = weights[min(first + lane, len(weights) - 1)]
            for index in range(inputs):
                values[np.uint64(index * lanes + lane)] = row[index]
        watch_range()
        exponent = play(tape, store, gradients, shifts, cancel)
        for lane in range(min(lanes, len(weights) - first)):
            log_sums[first + lane] = math.nan
        if range_lost() or cancelled(cancel):
            continue
        for lane in range(min(lanes, len(weights) - first)):
            total, row = values[len(values) - lanes + lane], weights[first + lane]
            if total > 1e-200:
                log_sums[first + lane] = math.log(total) + exponent * math.log(2)
                for index in range(inputs):
                    row[index] *= slopes[np.uint64(index * lanes + lane)]


@routine
def _normalise(row: Floats, starts: Ints) -> None:
    for variable in range(len(starts) - 1):
        total = 0.0
        for index in range(np.uint64(starts[variable]), np.uint64(starts[variable + 1])):
            total += row[index]
        for index in range(np.uint64(starts[variable]), np.uint64(starts[variable + 1])):
            row[index] /= total


@kernel
def _answer(
    tape: Tape, constants: Floats, starts: Ints, weights: Floats, stores: Array, cancel: Ints
) -> Floats:
    store, gradients = stores[: len(stores) // 2], stores[len(stores) // 2 :]
    for index in range(len(constants)):
        put(store, starts[-1] + index, constant(store, constants[index]))
    log_sums, shifts = np.empty(len(weights)), np.empty(len(tape.steps), np.int64)
    flat = store.reshape(store.size), gradients.reshape(store.size)
    _answer_all(tape, weights, (store, gradients), flat, shifts, log_sums, cancel)
    for index in range(len(weights)):
        if not math.isnan(log_sums[index]):
            _normalise(weights[index], starts)
    return log_sums


class Circuit:
    def __init__(self, tape: Tape, values: Floats, starts: Ints) -> None:
        self._tape, self._constants = _compact(tape, values, int(starts[-1]))
        self._starts = starts
        self.largest = self._tape.largest
        self.entries = entry_count(self._tape)
        self._work = 3.0 * len(self._tape.triples) + 30.0 * len(self._tape.steps)

    def fits(self, queries: int, work: float, memory: int) -> bool:
        """Whether so many queries take at most this work each, and this memory."""
        lanes = _lanes(queries)
        size = 16 * self.entries * lanes
        each = self._work * (1 if lanes == 1 else 2 if size < _CACHED_BYTES else 3)
        return size <= memory and each * math.ceil(queries / lanes) + size / 8 <= work * queries

    def answer(self, weights: Floats, budget: Budget) -> Floats:
        """Turns each row of weights into marginals, and returns the logs of their sums.

        A row with impossible evidence, or too small a sum, stays as it is and gets NaN.
        """
        lanes = _lanes(len(weights))
        with reserved(budget, 16 * self.entries * lanes):
            if lanes == 1:
                stores: Array = np.empty(2 * self.entries)
            else:
                stores = aligned(2 * self.entries * lanes, weights.dtype).reshape(-1, lanes)
            return _answer(
                self._tape, self._constants, self._starts, weights, stores, budget.cancel.cell
            )


def _lanes(queries: int) -> int:
    return LANES if queries > 2 else 1


def circuit_work(search: Search) -> float:
    """Of building a circuit from the first plan; infinite if it has no chance of being small."""
    if search.plan is None or search.cost.work > 100 * MAX_TRIPLES:
        return math.inf
    triples = measure(search.plan)[2]
    return min(_SEARCH_RUNS * triples, _MAX_SEARCH_WORK) + 4 * TAPE_WORK * min(triples, MAX_TRIPLES)


def build_circuit(factors: Factors, search: Search, starts: Ints, budget: Budget) -> Circuit | None:
    search.improve(replace(budget, work=2 * _MAX_SEARCH_WORK), _SEARCH_RUNS / 2)
    assert search.plan is not None
    limit = min(MAX_TRIPLES, budget.memory / TAPE_BYTES)
    with reserved(budget, TAPE_BYTES * min(limit, measure(search.plan)[2])):
        tape = record_tape(search.plan, factors.values, limit, budget.cancel.cell)
        check_cancelled(budget)
        return Circuit(tape, factors.values, starts) if len(tape.triples) else None
