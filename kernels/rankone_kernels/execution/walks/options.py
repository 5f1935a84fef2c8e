"""The options of a walk at one entry of a step's table: the triples that have a part in it."""

import math
from typing import NamedTuple

import numpy as np

from rankone.answers import Cost
from rankone_kernels.budget import Budget
from rankone_kernels.execution.dense.schedule import LEFT, OFFSETS, OUT, RIGHT, Schedule
from rankone_kernels.execution.dense.strides import (
    EXTENT,
    LENGTH,
    STRIDE,
    STRIDES,
    Loops,
    read_shapes,
    variable_runs,
)
from rankone_kernels.execution.numbers import WIDE_BITS
from rankone_kernels.native.jit import Array, Floats, Ints, Records, inline, kernel, record, routine

OPTION = record(left=np.int64, right=np.int64, weight=np.float64)  # entries of the two operands
_WIDE_NATS = WIDE_BITS * math.log(2)


class Trace(NamedTuple):
    """The tables of a forward pass. Those that wanted steps join are still there."""

    schedule: Schedule
    mantissas: Floats
    exponents: Ints  # as wide numbers have them, or empty


class Homes(NamedTuple):
    """For each variable that a walk reads, a factor that shows it."""

    tables: Ints
    strides: Ints
    extents: Ints


@kernel
def _strides(tables: Records, axes: Records, own_tables: Ints, own_axes: Ints) -> tuple[Ints, Ints]:
    strides, extents = np.empty(len(own_axes), np.int64), np.empty(len(own_axes), np.int64)
    for index in range(len(own_axes)):
        strides[index], extents[index] = 1, axes[own_axes[index]].extent
        for axis in range(own_axes[index] + 1, tables[own_tables[index]].end_axis):
            strides[index] *= axes[axis].extent
    return strides, extents


def homes_of(tables: Records, axes: Records, own_tables: Ints, own_axes: Array) -> Homes:
    return Homes(own_tables, *_strides(tables, axes, own_tables, own_axes.astype(np.int64)))


@inline
def state_at(homes: Homes, variable: int, entry: int) -> int:
    index = np.uint32(entry)  # dividing 32 bits is the faster
    if homes.strides[variable] > 1:
        index //= np.uint32(homes.strides[variable])
    extent = np.uint32(homes.extents[variable])
    return int(index if index < extent else index % extent)


@kernel
def log_of(mantissas: Floats, exponents: Ints, index: int) -> float:
    log = math.log(mantissas[index])
    return log + _WIDE_NATS * exponents[index] if len(exponents) else log


@inline
def _matching(run: Ints, offset: int) -> tuple[int, int]:
    """The positions along a run whose triples have this offset in the joined table."""
    gap, stride = offset - run[OUT], run[STRIDES + OUT]
    if stride == 0:
        return 0, run[LENGTH] * (gap == 0)
    position = gap // stride
    return position, position + (0 <= position < run[LENGTH])


@routine
def list_options(trace: Trace, step: int, entry: int, scratch: Loops, options: Records) -> int:
    """Lists those that are not zero, each with the log of its product. Returns how many.

    If they need more room than there is, it returns minus that.
    """
    plan, runs, count = trace.schedule.plan, scratch.runs, 1
    if len(options):
        options[0].left = options[0].right = 0
    for row in range(read_shapes(plan, step, scratch)):
        end, shape = variable_runs(plan, row, scratch, 0), scratch.shapes[row, OUT]
        offset = entry // shape[STRIDE] % shape[EXTENT] * shape[STRIDE] if shape[STRIDE] else 0
        ways = 0
        for run in range(end):
            first, last = _matching(runs[run], offset)
            ways += last - first
        before, count = count, count * ways
        at = count
        for run in range(end if count <= len(options) else 0):
            first, last = _matching(runs[run], offset)
            for position in range(first, last):
                at -= before  # from the back, so that the list so far is overwritten last
                left = runs[run, LEFT] + position * runs[run, STRIDES + LEFT]
                right = runs[run, RIGHT] + position * runs[run, STRIDES + RIGHT]
                for index in range(before):
                    options[at + index].left = options[index].left + left
                    options[at + index].right = options[index].right + right
    if count > len(options):
        return -count
    operation, kept = trace.schedule.forward[step - plan.unit - 1], 0
    for index in range(count):
        option = options[index]
        left, right = (
            operation[OFFSETS + LEFT] + option.left,
            operation[OFFSETS + RIGHT] + option.right,
        )
        if trace.mantissas[left] and trace.mantissas[right]:
            option.weight = log_of(trace.mantissas, trace.exponents, left)
            option.weight += log_of(trace.mantissas, trace.exponents, right)
            options[kept] = option
            kept += 1
    return kept


def more_room(needed: int, budget: Budget) -> Records:
    """For so many options, and some to spare."""
    nbytes = 2.0 * needed * OPTION.itemsize
    if nbytes > max(budget.room, 1 << 20):
        raise budget.refusal(Cost(0, 0, 0, nbytes, at_least=True), "walking this query's tables")
    return np.empty(2 * needed, OPTION)
