"""A circuit's forward pass for the sum of products, and its downward pass for the gradient."""

import numpy as np

from rankone_kernels.execution.circuit.recording import Circuit
from rankone_kernels.execution.numbers import (
    accumulate,
    clear,
    constant,
    drift,
    get,
    put,
    shift_by,
    weigh,
)
from rankone_kernels.native.intrinsics import cancelled, range_lost, watch_range
from rankone_kernels.native.jit import Array, Ints, kernel, routine

_CLEARED_AHEAD = 256


@kernel
def entry_count(circuit: Circuit) -> int:
    """The length of a store for this circuit. If the root has no entry, it keeps a zero for it."""
    return int(circuit.steps[-1].first_entry + 1)


@routine
def forward(circuit: Circuit, store: Array, maximise: bool, shifts: Ints, cancel: Ints) -> int:
    """Fills a store that holds the factors.

    The sum, or else the largest product, is its last entry times 2^returned.
    """
    steps, triples = circuit.steps, circuit.triples
    root, exponent, cleared = len(store) - 1, 0, steps[0].first_entry
    put(store, steps[0].first_entry - 1, constant(store, 1.0))
    clear(store, root, root + 1)
    for index in range(len(steps)):
        step = steps[index]
        if cancelled(cancel):
            return 0
        if step.end_entry > cleared:  # in stretches that are still in cache when they are filled
            first, cleared = cleared, min(step.end_entry + _CLEARED_AHEAD, root + 1)
            clear(store, first, cleared)
        for at in range(np.uint64(step.first_triple), np.uint64(step.end_triple)):
            triple = triples[at]
            left, right = get(store, triple.left), get(store, triple.right)
            accumulate(store, triple.out, left, right, maximise)
        shifts[index] = drift(store, step.first_entry, step.end_entry, index == len(steps) - 1)
        if shifts[index]:
            shift_by(store, step.first_entry, step.end_entry, shifts[index])
            exponent += shifts[index]
    return exponent


@routine
def downward(circuit: Circuit, store: Array, gradients: Array, shifts: Ints, cancel: Ints) -> None:
    """The gradient of the store's last entry in each entry of the wanted tables."""
    steps, triples, root = circuit.steps, circuit.triples, len(store) - 1
    clear(gradients, 0, root)
    put(gradients, root, constant(store, 1.0))
    for index in range(len(steps) - 1, -1, -1):
        step = steps[index]
        left_wanted, right_wanted = circuit.wanted[step.left], circuit.wanted[step.right]
        if not (left_wanted or right_wanted):
            continue
        if cancelled(cancel):
            return
        if shifts[index]:
            shift_by(gradients, step.first_entry, step.end_entry, shifts[index])
        for at in range(np.uint64(step.first_triple), np.uint64(step.end_triple)):
            left, right = triples[at].left, triples[at].right
            gradient = get(gradients, triples[at].out)
            if left_wanted:
                accumulate(gradients, left, gradient, get(store, right), False)
            if right_wanted:
                accumulate(gradients, right, gradient, get(store, left), False)


@kernel
def find_weights(
    circuit: Circuit, inputs: int, store: Array, weights: Array, shifts: Ints, cancel: Ints
) -> tuple[int, int]:
    """Both passes, for the part in the sum of each of the store's first `inputs` entries.

    Returns the sum's power of two, and what range was lost.
    """
    watch_range()
    exponent = forward(circuit, store, False, shifts, cancel)
    if not cancelled(cancel):
        downward(circuit, store, weights, shifts, cancel)
        weigh(store, weights, inputs)
    return exponent, range_lost()
