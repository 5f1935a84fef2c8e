"""Runs a tape forward for the sum of products, then backward for its gradient."""

import numpy as np

from rankone_kernels.contraction.numbers import (
    accumulate,
    clear,
    constant,
    drift,
    get,
    put,
    shift_by,
)
from rankone_kernels.contraction.tape import Tape
from rankone_kernels.jit import Array, Ints, kernel, routine
from rankone_kernels.machine import cancelled, range_lost, watch_range

_CLEARED_AHEAD = 256


@kernel
def entry_count(tape: Tape) -> int:
    """The length of a store for this tape. If the root has no entry, it keeps a zero for it."""
    return int(tape.steps[-1].first_entry + 1)


@routine
def play(tape: Tape, store: Array, gradients: Array, shifts: Ints, cancel: Ints) -> int:
    """Fills a store that holds the factors. The result is its last entry times 2^returned.

    The gradients are those of that last entry.
    """
    root, exponent, cleared = entry_count(tape) - 1, 0, tape.steps[0].first_entry
    put(store, tape.steps[0].first_entry - 1, constant(store, 1.0))
    clear(store, root, root + 1)
    for index in range(len(tape.steps)):
        step = tape.steps[index]
        if cancelled(cancel):
            return 0
        if step.end_entry > cleared:  # in stretches that are still in cache when they are filled
            first, cleared = cleared, min(step.end_entry + _CLEARED_AHEAD, root + 1)
            clear(store, first, cleared)
        for at in range(np.uint64(step.first_triple), np.uint64(step.end_triple)):
            triple = tape.triples[at]
            accumulate(store, triple.out, get(store, triple.left), get(store, triple.right))
        shifts[index] = drift(store, step.first_entry, step.end_entry)
        if shifts[index]:
            shift_by(store, step.first_entry, step.end_entry, shifts[index])
            exponent += shifts[index]

    clear(gradients, 0, root)
    put(gradients, root, constant(store, 1.0))
    for index in range(len(tape.steps) - 1, -1, -1):
        step = tape.steps[index]
        left_wanted, right_wanted = step.left_wanted, step.right_wanted
        if cancelled(cancel):
            return 0
        if shifts[index]:
            shift_by(gradients, step.first_entry, step.end_entry, shifts[index])
        for at in range(np.uint64(step.first_triple), np.uint64(step.end_triple)):
            left, right = tape.triples[at].left, tape.triples[at].right
            gradient = get(gradients, tape.triples[at].out)
            if left_wanted:
                accumulate(gradients, left, gradient, get(store, right))
            if right_wanted:
                accumulate(gradients, right, gradient, get(store, left))
    return exponent


@kernel
def play_once(tape: Tape, store: Array, gradients: Array, cancel: Ints) -> tuple[int, int]:
    """As `play`, and also returns what range was lost."""
    shifts = np.empty(len(tape.steps), np.int64)
    watch_range()
    return play(tape, store, gradients, shifts, cancel), range_lost()
