"""A whole model as one kept circuit, which answers one query or a pack of eight at a time.

The evidence is among its inputs, so no query slices or plans. That wins on small and on sparse
models. Arrays of queries go by columns: all the rows' values for one state lie side by side.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rankone.vocabulary import UNOBSERVED
from rankone_kernels.budget import Budget
from rankone_kernels.execution import costs
from rankone_kernels.execution.circuit.compacting import compact
from rankone_kernels.execution.circuit.passes import entry_count, find_weights, forward
from rankone_kernels.execution.circuit.recording import Circuit
from rankone_kernels.execution.numbers import CACHE_LINE, by_type, constant, get, multiply_add, put
from rankone_kernels.native import simd
from rankone_kernels.native.intrinsics import cancelled, range_lost, watch_range
from rankone_kernels.native.jit import Array, Floats, Ints, Records, inline, kernel, routine
from rankone_kernels.native.simd import PACK_SIZE

NO_WEIGHTS = np.zeros(0)


class _Rows(NamedTuple):
    size: int
    observed: Ints  # the variables that `states` has
    states: Array  # [observed variable, row]
    weights: Floats  # [state, row], or [state] for all rows alike, or none for 1
    targets: Ints
    out: Floats  # [the log of the sum, then each state of each target; row]


@by_type
def _read(store: Any, array: Any, index: Any, count: Any) -> Any:
    if store.ndim == 2:
        return lambda store, array, index, count: simd.load(array, index, count)
    return lambda store, array, index, count: array[np.uint64(index)]


@by_type
def _if_allowed(store: Any, states: Any, index: Any, count: Any, state: Any, weight: Any) -> Any:
    def packed(store: Any, states: Any, index: Any, count: Any, state: Any, weight: Any) -> Any:
        return simd.where_either(states, index, count, UNOBSERVED, state, weight)

    def single(store: Any, states: Any, index: Any, count: Any, state: Any, weight: Any) -> Any:
        seen = states[np.uint64(index)]
        return weight * ((seen == UNOBSERVED) | (seen == state))

    return packed if store.ndim == 2 else single


@by_type
def _write_share(store: Any, out: Any, index: Any, count: Any, part: Any, whole: Any) -> Any:
    def packed(store: Any, out: Any, index: Any, count: Any, part: Any, whole: Any) -> None:
        simd.store(out, index, count, simd.divide(part, whole))

    def single(store: Any, out: Any, index: Any, count: Any, part: Any, whole: Any) -> None:
        out[np.uint64(index)] = part / whole

    return packed if store.ndim == 2 else single


@by_type
def _element(store: Any, value: Any, index: Any) -> Any:
    if store.ndim == 2:
        return lambda store, value, index: simd.element(value, index)
    return lambda store, value, index: value


@inline
def _load_evidence(rows: _Rows, first: int, starts: Ints, store: Array) -> None:
    left, inputs = rows.size - first, starts[-1]
    if len(rows.weights) > inputs:
        for index in range(inputs):
            put(store, index, _read(store, rows.weights, index * rows.size + first, left))
    for column in range(len(rows.observed)):
        variable, at = np.uint64(rows.observed[column]), column * rows.size + first
        for index in range(starts[variable], starts[variable + np.uint64(1)]):
            weight = constant(store, 1.0)
            if len(rows.weights):
                shared = len(rows.weights) == inputs
                weight = constant(store, rows.weights[index]) if shared else get(store, index)
            state = index - starts[variable]
            put(store, index, _if_allowed(store, rows.states, at, left, state, weight))


@inline
def _write_marginals(rows: _Rows, first: int, starts: Ints, weights: Array) -> None:
    at = first
    for target in range(len(rows.targets)):
        variable, whole = np.uint64(rows.targets[target]), constant(weights, 0.0)
        low, high = starts[variable], starts[variable + np.uint64(1)]
        for index in range(low, high):
            whole = multiply_add(whole, get(weights, index), constant(weights, 1.0))
        for index in range(low, high):
            at += rows.size
            _write_share(weights, rows.out, at, rows.size - first, get(weights, index), whole)


@routine
def _want_only(targets: Ints, steps: Records, wanted: Array) -> None:
    """Table v is the evidence on variable v, whose weights are its marginal."""
    unit = len(wanted) - len(steps) - 1
    for table in range(unit + 1):
        wanted[table] = False
    for variable in targets:
        wanted[variable] = True
    for index in range(len(steps)):
        wanted[unit + 1 + index] = wanted[steps[index].left] | wanted[steps[index].right]


@inline
def _load_shared(rows: _Rows, constants: Floats, inputs: int, store: Array) -> None:
    for index in range(inputs):
        weight = rows.weights[index] if len(rows.weights) == inputs else 1.0
        put(store, index, constant(store, weight))
    for index in range(len(constants)):
        put(store, inputs + index, constant(store, constants[index]))


@routine
def _answer(
    circuit: Circuit, constants: Floats, starts: Ints, rows: _Rows, stores: Array, shifts: Ints,
    width: int, cancel: Ints,
) -> None:  # fmt: skip
    store, weights, inputs = stores[: len(stores) // 2], stores[len(stores) // 2 :], starts[-1]
    _want_only(rows.targets, circuit.steps, circuit.wanted)
    _load_shared(rows, constants, inputs, store)
    for first in range(0, rows.size, width):
        _load_evidence(rows, first, starts, store)
        exponent, lost = find_weights(circuit, inputs, store, weights, shifts, cancel)
        if cancelled(cancel):
            lost = 1
        for row in range(first, min(first + width, rows.size)):
            total = _element(store, get(store, len(store) - 1), row - first)
            rows.out[row] = math.nan if lost else math.log(total) + exponent * math.log(2)
        _write_marginals(rows, first, starts, weights)


@kernel
def _answer_singly(
    steps: Records, triples: Records, tables: int, constants: Floats, starts: Ints, observed: Ints,
    states: Array, weights: Floats, targets: Ints, out: Floats, count: int, cancel: Ints,
) -> None:  # fmt: skip
    """It takes bare arrays, since Numba is slower to unpack a tuple than to run a small circuit."""
    circuit = Circuit(steps, triples, np.empty(tables, np.bool_), 0)
    rows = _Rows(count, observed, states, weights, targets, out)
    stores, shifts = np.empty(2 * entry_count(circuit)), np.empty(len(steps), np.int64)
    _answer(circuit, constants, starts, rows, stores, shifts, 1, cancel)


@kernel
def _answer_in_packs(
    steps: Records, triples: Records, tables: int, constants: Floats, starts: Ints, observed: Ints,
    states: Array, weights: Floats, targets: Ints, out: Floats, count: int, cancel: Ints,
) -> None:  # fmt: skip
    circuit = Circuit(steps, triples, np.empty(tables, np.bool_), 0)
    rows = _Rows(count, observed, states, weights, targets, out)
    size = 2 * entry_count(circuit) * PACK_SIZE
    memory, shifts = np.empty(size + PACK_SIZE), np.empty(len(steps), np.int64)
    first = -np.int64(memory.ctypes.data) % CACHE_LINE // 8
    stores = memory[first : first + size].reshape((size // PACK_SIZE, PACK_SIZE))
    _answer(circuit, constants, starts, rows, stores, shifts, PACK_SIZE, cancel)


@inline
def _follow_best(steps: Records, triples: Records, store: Floats, entries: Ints) -> None:
    """Fills in each table's entry in the largest product."""
    entries[-1] = len(store) - 1
    for index in range(len(steps) - 1, -1, -1):
        step, best = steps[index], 0.0
        entry = entries[len(entries) - len(steps) + index]
        for at in range(np.uint64(step.first_triple), np.uint64(step.end_triple)):
            triple = triples[at]
            value = store[triple.left] * store[triple.right] if triple.out == entry else 0.0
            if value > best:
                best, entries[step.left], entries[step.right] = value, triple.left, triple.right


@kernel
def _explain(
    steps: Records, triples: Records, tables: int, constants: Floats, starts: Ints, observed: Ints,
    states: Array, weights: Floats, targets: Ints, out: Floats, count: int, cancel: Ints,
) -> None:  # fmt: skip
    """`out` is [the log of the sum, and of the best product's share, each target's state; row]."""
    circuit = Circuit(steps, triples, np.empty(tables, np.bool_), 0)
    rows = _Rows(count, observed, states, weights, targets, out)
    store, shifts = np.empty(entry_count(circuit)), np.empty(len(steps), np.int64)
    entries = np.empty(tables, np.int64)
    _load_shared(rows, constants, starts[-1], store)
    for row in range(count):
        _load_evidence(rows, row, starts, store)
        watch_range()
        for maximise in range(2):
            exponent = forward(circuit, store, maximise == 1, shifts, cancel)
            out[maximise * count + row] = math.log(store[-1]) + exponent * math.log(2)
        if range_lost() or cancelled(cancel):
            out[row] = math.nan
        elif store[-1]:
            out[count + row] = min(out[count + row] - out[row], 0.0)
            _follow_best(steps, triples, store, entries)
            for place in range(len(targets)):
                out[(2 + place) * count + row] = entries[targets[place]] - starts[targets[place]]


class KeptCircuit:
    def __init__(self, circuit: Circuit, values: Floats, starts: Ints) -> None:
        circuit, constants = compact(circuit, values, int(starts[-1]))
        self._arrays = circuit.steps, circuit.triples, len(circuit.wanted), constants, starts
        self.every_variable = np.arange(len(starts) - 1)
        self.largest, self.entries = circuit.largest, entry_count(circuit)
        self.triples = len(circuit.triples)
        self.work = costs.running_work(self.triples, len(circuit.steps))

    def answer(
        self,
        observed: Ints,
        states: Array,
        weights: Floats,
        targets: Ints,
        out: Floats,
        budget: Budget,
        explain: bool = False,
    ) -> None:
        """Fills in `out` as `_Rows` describes it, or else `_explain`.

        The log is −inf where the evidence is impossible, and NaN where doubles lost range.
        """
        count: int = out.shape[1]
        run = _explain if explain else _answer_in_packs if costs.in_packs(count) else _answer_singly
        flat = states.ravel(), weights.ravel()
        with budget.holding(costs.kept_cost(self.work, self.entries, count)[1]):
            run(*self._arrays, observed, *flat, targets, out.ravel(), count, budget.cancel.cell)
        budget.check_cancelled()

    def answer_one(
        self, states: Array, weights: Floats, targets: Ints, out: Floats, cancel: Ints
    ) -> None:
        """The same with the least overhead, for a circuit small enough to reserve nothing."""
        _answer_singly(*self._arrays, self.every_variable, states, weights, targets, out, 1, cancel)
