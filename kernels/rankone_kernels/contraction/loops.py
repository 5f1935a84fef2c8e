"""Turns one dense step into nested loops.

Along each variable a step has a list of offset triples (out, left, right), held as a few strided
runs, and the step is the product of those lists. From the inside out the loops are:

1. terms: axes that the target lacks, summed in a register;
2. lanes: the innermost axes of the largest table, eight entries at a time;
3. middle: a short list of further triples;
4. outer: an odometer over the remaining axes.
"""

from typing import NamedTuple

import numpy as np

from rankone_kernels.contraction.schedule import LEFT, OUT, RIGHT
from rankone_kernels.contraction.simd import LANES
from rankone_kernels.factors import CAPPED, MAXIMUM, PLAIN
from rankone_kernels.jit import Ints, Record, Records, inline, kernel, record, routine
from rankone_kernels.planning.plan import Plan, axis_count

STRIDES, LENGTH = 3, 6  # a run is [three offsets, three strides, length]
LISTED = 1 << 62  # the stride of a run whose offsets are listed in `Loops.lanes`
LIST_ROOM = 512
_LOW, _EXTENT, _STRIDE = range(3)
_MAX_RUN = 2048  # so that a run is still in cache when the middle loop returns to it
_SHORT_RUN = 4
_TINY_STEP = 48
_ENOUGH = 24  # triples in a list at which a longer one gains little

# fmt: off
LOOP = record(
    first_run=np.int64, end_run=np.int64, triples=np.int64,
    variable=np.int32, sink=np.int32,  # the operand that holds the sink, or OUT
    used=np.bool_, in_lead=np.bool_,
    run=np.int64, position=np.int64,  # the odometer
)
NEST = record(
    loops=np.int64, first_run=np.int64, end_run=np.int64, lanes_end=np.int64,
    listed=np.int64,  # triples of a tiny step, which has no loops but the list of lanes; or 0
    terms=np.int64, middle=np.int64, outer=np.int64,
    rounds=np.int64,  # of the odometer
    parts=np.int64,  # equal stretches of those rounds that write to different entries
    once=np.bool_,  # every entry of the target is written exactly once
)
# fmt: on


class Loops(NamedTuple):
    """Scratch that describes the current step. The lists are [column · LIST_ROOM + triple]."""

    nest: Records
    loops: Records  # one for each variable, the innermost first
    runs: Ints  # run 0 holds the offsets of the step's first triple
    shapes: Ints  # [loop, column, _LOW | _EXTENT | _STRIDE]
    loop_of: Ints  # by variable; -1 between steps
    outer: Ints
    lanes: Ints
    terms: Ints
    middle: Ints


@kernel
def make_loops(plan: Plan) -> Loops:
    axes = runs = 1
    for index in range(len(plan.tables)):
        table, extents = plan.tables[index], 0
        for axis in range(table.first_axis, table.end_axis):
            extents += plan.axes[axis].extent
        axes, runs = max(axes, axis_count(table)), max(runs, extents)
    loop_of = np.empty(len(plan.variables), np.int64)
    for index in range(len(loop_of)):
        loop_of[index] = -1
    lists = 3 * LIST_ROOM + LANES
    return Loops(
        np.empty(1, NEST),
        np.empty(2 * axes + 1, LOOP),
        np.empty((4 * runs + 4, LENGTH + 1), np.int64),
        np.empty((2 * axes, 3, 3), np.int64),
        loop_of,
        np.empty(2 * axes, np.int64),
        np.empty(lists, np.int64),
        np.empty(lists, np.int64),
        np.empty(lists, np.int64),
    )


@inline
def _read_shapes(plan: Plan, step: int, scratch: Loops) -> int:
    """Finds each variable's range and stride in the three tables. Returns how many there are."""
    out = plan.tables[step]
    tables = (out, plan.tables[out.left], plan.tables[out.right])
    lead = LEFT if tables[LEFT].size >= tables[RIGHT].size else RIGHT
    lead, count = OUT if out.size >= tables[lead].size else lead, 0
    for turn in range(3):
        column, stride = (lead + turn) % 3, 1
        for index in range(tables[column].end_axis - 1, tables[column].first_axis - 1, -1):
            axis = plan.axes[index]
            row = scratch.loop_of[axis.variable]
            if row < 0:
                row, count = count, count + 1
                scratch.loop_of[axis.variable], loop = row, scratch.loops[row]
                loop.variable, loop.sink, loop.in_lead = axis.variable, OUT, turn == 0
                for absent in range(3):
                    shape = scratch.shapes[row, absent]
                    shape[_LOW], shape[_EXTENT], shape[_STRIDE] = 0, 1, 0
            shape = scratch.shapes[row, column]
            shape[_LOW], shape[_EXTENT], shape[_STRIDE] = axis.low, axis.extent, stride
            if axis.sink and column != OUT:
                scratch.loops[row].sink = column
            stride *= axis.extent
    return count


@inline
def _add_run(
    runs: Ints, end: int, shapes: Ints, columns: tuple[int, int, int],
    counts: tuple[int, int, int], steps: tuple[int, int, int], length: int,
) -> int:  # fmt: skip
    """Appends `length` triples that start at `counts` and move by `steps`."""
    for role in range(3):
        column = columns[role]
        stride = shapes[column, _STRIDE]
        runs[end, column] = (counts[role] - shapes[column, _LOW]) * stride
        runs[end, STRIDES + column] = steps[role] * stride
    runs[end, LENGTH] = length
    return end + (length > 0)


@routine
def _count_runs(variable: Record, sink: int, shapes: Ints, runs: Ints, end: int) -> int:
    """The triples (a, b, a + b), or their capped or maximum form, along the longer of a and b."""
    # Next to a sink the roles turn: the joined table is indexed by what is still to come.
    short, long, result = (LEFT, RIGHT, OUT) if sink == OUT else (LEFT + RIGHT - sink, OUT, sink)
    if shapes[short, _EXTENT] > shapes[long, _EXTENT]:
        short, long = long, short
    columns, top = (short, long, result), variable.size - 1
    low, high = shapes[long, _LOW], shapes[long, _LOW] + shapes[long, _EXTENT]
    first, last = shapes[short, _LOW], shapes[short, _LOW] + shapes[short, _EXTENT]
    if variable.kind < CAPPED and shapes[OUT, _STRIDE] == 0:
        first, last = max(first, top - high + 1), min(last, top - low + 1)
        return _add_run(
            runs, end, shapes, columns, (first, top - first, top), (1, -1, 0), last - first
        )
    for a in range(first, last):
        if variable.kind == MAXIMUM:
            turn = min(a + 1, high) if a else 0
            before = (0, a, 0), turn
            after = (turn, turn, 1), high - turn
        elif variable.kind == CAPPED:
            turn = max(0, min(top - a + 1, high))
            before = (0, a, 1), turn
            after = (turn, top, 0), high - turn
        else:
            start = max(low, shapes[OUT, _LOW] - a)
            length = min(high, shapes[OUT, _LOW] + shapes[OUT, _EXTENT] - a) - start
            before = (start, a + start, 1), length
            after = (0, 0, 0), 0
        for (b, count, step), length in (before, after):
            end = _add_run(runs, end, shapes, columns, (a, b, count), (0, 1, step), length)
    return end


@inline
def _list_runs(plan: Plan, scratch: Loops, count: int) -> int:
    """Gives each loop its runs, and drops loops of one triple. Returns how many are left."""
    runs, end, kept = scratch.runs, 2, 0
    runs[0, OUT] = runs[0, LEFT] = runs[0, RIGHT] = 0
    for row in range(count):
        loop, shapes, first = scratch.loops[row], scratch.shapes[row], end
        variable = plan.variables[loop.variable]
        scratch.loop_of[loop.variable] = -1
        if variable.kind == PLAIN:
            length = max(shapes[LEFT, _EXTENT], shapes[RIGHT, _EXTENT])
            end = _add_run(runs, end, shapes, (OUT, LEFT, RIGHT), (0, 0, 0), (1, 1, 1), length)
        else:
            end = _count_runs(variable, loop.sink, shapes, runs, end)
        loop.first_run, loop.end_run, loop.triples = first, end, 0
        for run in range(first, end):
            loop.triples += runs[run, LENGTH]
        if end == first + 1:
            for column in range(3):
                runs[0, column] += runs[first, column]
                runs[first, column] = 0
        if loop.triples > 1:
            scratch.loops[kept] = loop
            kept += 1
    return kept


@inline
def _extend(triples: Ints, count: int, runs: Ints, loop: Record) -> int:
    """Replaces a list of triples by its product with a loop's, the list's varying fastest."""
    end = count * loop.triples
    for run in range(loop.end_run - 1, loop.first_run - 1, -1):
        for position in range(runs[run, LENGTH] - 1, -1, -1):
            end -= count
            out = runs[run, OUT] + position * runs[run, STRIDES + OUT]
            left = runs[run, LEFT] + position * runs[run, STRIDES + LEFT]
            right = runs[run, RIGHT] + position * runs[run, STRIDES + RIGHT]
            for index in range(count):
                for column, offset in enumerate((out, left, right)):
                    source = np.uint64(column * LIST_ROOM + index)
                    triples[source + np.uint64(end)] = triples[source] + offset
    return int(count * loop.triples)


@inline
def _start(triples: Ints) -> int:
    triples[0] = triples[LIST_ROOM] = triples[2 * LIST_ROOM] = 0
    return 1


@inline
def _is_linear(loop: Record) -> bool:
    return bool(loop.end_run == loop.first_run + 1)


@inline
def _merge_innermost(scratch: Loops, count: int) -> int:
    """Lengthens the first loop by those that continue it in memory. Returns the first other."""
    runs, inner, taken = scratch.runs, scratch.loops[0], 1
    while taken < count and _is_linear(inner) and _is_linear(scratch.loops[taken]):
        loop = scratch.loops[taken]
        continues = inner.triples < _SHORT_RUN or inner.triples * loop.triples <= _MAX_RUN
        for column in range(STRIDES, STRIDES + 3):
            continues &= (
                runs[loop.first_run, column] == runs[inner.first_run, column] * inner.triples
            )
        if not continues:
            break
        inner.triples *= loop.triples
        runs[inner.first_run, LENGTH], taken = inner.triples, taken + 1
    return taken


@inline
def _list_lanes(scratch: Loops, count: int, taken: int) -> int:
    """Makes run 1 of the innermost loops, whose own runs are too short. Returns the first other."""
    lanes, runs, loops = scratch.lanes, scratch.runs, scratch.loops
    length = _extend(lanes, _start(lanes), runs, loops[0])
    while taken < count and length < _ENOUGH and length * loops[taken].triples <= LIST_ROOM:
        length, taken = _extend(lanes, length, runs, loops[taken]), taken + 1
    for column in range(3):
        level = rising = True
        for index in range(length):
            level &= lanes[column * LIST_ROOM + index] == 0
            rising &= lanes[column * LIST_ROOM + index] == index
        runs[1, column], runs[1, STRIDES + column] = 0, 1 if rising else 0 if level else LISTED
    runs[1, LENGTH] = length
    return taken


@inline
def describe_step(plan: Plan, step: int, scratch: Loops) -> None:
    """Lists a step's loops and chooses its lanes, which all three of its operations share."""
    nest, loops, runs = scratch.nest[0], scratch.loops, scratch.runs
    count = nest.loops = _list_runs(plan, scratch, _read_shapes(plan, step, scratch))
    triples = 1
    for index in range(count):
        triples *= loops[index].triples
    if triples <= _TINY_STEP:
        nest.listed = _start(scratch.lanes)
        for index in range(count):
            nest.listed = _extend(scratch.lanes, nest.listed, runs, loops[index])
    else:
        nest.listed = 0
        _choose_lanes(scratch, count)


@routine
def _choose_lanes(scratch: Loops, count: int) -> None:
    nest, loops, runs = scratch.nest[0], scratch.loops, scratch.runs
    taken, inner = _merge_innermost(scratch, count), loops[0]
    short = inner.triples < _SHORT_RUN * (inner.end_run - inner.first_run)
    if short and taken < count and inner.triples * loops[taken].triples > LIST_ROOM:
        loops[count] = inner
        loops[0] = loops[taken]
        loops[taken], short = loops[count], False
    if short and inner.triples <= LIST_ROOM:
        nest.first_run, nest.end_run, nest.lanes_end = 1, 2, _list_lanes(scratch, count, taken)
        return
    nest.first_run, nest.end_run, nest.lanes_end = inner.first_run, inner.end_run, taken
    for column in range(3):
        stride = 0
        for run in range(inner.first_run, inner.end_run):
            stride = stride or runs[run, STRIDES + column]
        for lane in range(LANES):
            scratch.lanes[column * LIST_ROOM + lane] = lane * stride


@routine
def nest_loops(scratch: Loops, target: int, size: int) -> None:
    """Sorts the loops outside the lanes into terms, middle and outer for one target column."""
    nest, runs = scratch.nest[0], scratch.runs
    stride, length = runs[nest.first_run, STRIDES + target], runs[nest.first_run, LENGTH]
    # Many long streams at once would evict each other from the cache.
    most_terms = 8 if length >= 64 else 128
    nest.terms, nest.middle = _start(scratch.terms), _start(scratch.middle)
    for index in range(nest.lanes_end, nest.loops):
        loop = scratch.loops[index]
        loop.used = (
            _is_linear(loop)
            and runs[loop.first_run, STRIDES + target] == 0
            and nest.terms * loop.triples <= (most_terms if nest.terms > 1 else LIST_ROOM)
        )
        if loop.used:
            nest.terms = _extend(scratch.terms, nest.terms, runs, loop)
    nest.outer, nest.rounds, nest.parts = 0, 1, 1
    nest.once = nest.end_run == nest.first_run + 1 and stride != LISTED
    covered = length if stride else 1
    # Loops that revisit the largest table go first, and those that threads can share go last.
    for turn in range(3):
        for index in range(nest.lanes_end, nest.loops):
            loop = scratch.loops[index]
            apart = _is_linear(loop) and runs[loop.first_run, STRIDES + target] != 0
            if loop.used or turn != (1 + apart if loop.in_lead and _is_linear(loop) else 0):
                continue
            nest.once &= apart
            covered *= loop.triples
            roomy = nest.middle * length < _ENOUGH * _ENOUGH and nest.middle < _ENOUGH
            if nest.outer == 0 and roomy and nest.middle * loop.triples <= LIST_ROOM:
                nest.middle = _extend(scratch.middle, nest.middle, runs, loop)
            else:
                loop.run, loop.position = loop.first_run, 0
                scratch.outer[nest.outer] = index
                nest.outer, nest.rounds = nest.outer + 1, nest.rounds * loop.triples
                nest.parts = nest.parts * loop.triples if apart else 1
    nest.once &= covered == size


@inline
def outer_offsets(scratch: Loops, offsets: Ints, turn: bool) -> None:
    """Moves `offsets` by one turn of the odometer, or else from zero to its first position."""
    runs = scratch.runs
    for level in range(scratch.nest[0].outer):
        loop = scratch.loops[scratch.outer[level]]
        if turn:
            for column in range(3):
                offsets[column] -= (
                    runs[loop.run, column] + loop.position * runs[loop.run, STRIDES + column]
                )
            loop.position += 1
            if loop.position == runs[loop.run, LENGTH]:
                loop.position, loop.run = (
                    0,
                    loop.run + 1 if loop.run + 1 < loop.end_run else loop.first_run,
                )
        for column in range(3):
            offsets[column] += (
                runs[loop.run, column] + loop.position * runs[loop.run, STRIDES + column]
            )
        if turn and (loop.position or loop.run != loop.first_run):
            return
