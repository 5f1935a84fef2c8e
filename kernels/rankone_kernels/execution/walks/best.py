"""The walks through maximised tables, from the best down.

The best walk takes each step's best option. Every other one differs from a better walk by taking
the next option at one step, and the best ones below it, so each is found once.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from rankone_kernels.budget import Budget
from rankone_kernels.execution.dense.strides import Loops, make_loops
from rankone_kernels.execution.walks.options import Homes, Trace, list_options, more_room, state_at
from rankone_kernels.native.jit import Array, Floats, Ints, Records, inline, kernel

_BEST = -1


class Turns(NamedTuple):
    """Where other walks may leave this one."""

    steps: Ints
    options: Ints
    losses: Floats  # how much less the log of their product is


@inline
def _after(options: Records, count: int, chosen: int) -> int:
    """The next option in order of weight and then of place, or −1."""
    ceiling = options[chosen].weight if chosen != _BEST else math.inf
    found, best = -1, -math.inf
    for index in range(count):
        weight = options[index].weight
        if weight > best and (weight < ceiling or (weight == ceiling and index > chosen)):
            found, best = index, weight
    return found


@kernel
def _walk(
    trace: Trace, homes: Homes, taken: Ints, scratch: Loops, options: Records
) -> tuple[Ints, Turns, int]:
    """Follows the steps and options in `taken`, and elsewhere the best.

    Returns the states, the turns from its last given step on, and any room that options lacked.
    """
    plan, size = trace.schedule.plan, len(trace.schedule.plan.tables)
    entries, states = np.zeros(size, np.int64), np.empty(len(homes.tables), np.int64)
    turns = Turns(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))
    given = found = 0
    for step in range(size - 1, plan.unit, -1):
        table = plan.tables[step]
        if not table.wanted:
            continue
        count = list_options(trace, step, entries[step], scratch, options)
        if count < 0:
            return states, turns, -count
        chosen = _after(options, count, _BEST)
        while given < len(taken) and taken[given] == step:
            chosen, given = taken[given + 1], given + 2
        entries[table.left], entries[table.right] = options[chosen].left, options[chosen].right
        other = _after(options, count, chosen) if given == len(taken) else -1
        if other >= 0:
            turns.steps[found], turns.options[found] = step, other
            turns.losses[found], found = options[chosen].weight - options[other].weight, found + 1
    for variable in range(len(states)):
        states[variable] = state_at(homes, variable, entries[homes.tables[variable]])
    return states, Turns(turns.steps[:found], turns.options[:found], turns.losses[:found]), 0


def best_walks(
    trace: Trace, homes: Homes, log_root: float, budget: Budget
) -> Iterator[tuple[Array, float]]:
    """Each walk's states and the log of its product. The root must not be zero."""
    scratch, options = make_loops(trace.schedule.plan), more_room(512, budget)

    def follow(taken: Ints) -> tuple[Array, Turns]:
        nonlocal options
        while True:
            states, turns, lacking = _walk(trace, homes, taken, scratch, options)
            if not lacking:
                return states, turns
            options = more_room(lacking, budget)

    return ranked(follow, log_root, budget)


def ranked(
    follow: Callable[[Ints], tuple[Array, Turns]], log: float, budget: Budget
) -> Iterator[tuple[Array, float]]:
    """`follow` takes some steps and options, end to end. `log` is that of the best walk."""
    taken: tuple[int, ...] = ()
    # Of the turns off each walk so far, only the best that is left waits here.
    waiting: list[tuple[float, int, float, tuple[int, ...], Iterator[tuple[int, int, float]]]] = []
    tickets = count()

    def wait(log: float, taken: tuple[int, ...], turns: Iterator[tuple[int, int, float]]) -> None:
        for step, option, loss in turns:
            heapq.heappush(waiting, (loss - log, next(tickets), log, (*taken, step, option), turns))
            return

    while True:
        found, turns = follow(np.array(taken, np.int64))
        budget.check_cancelled()
        yield found, log
        order = turns.losses.argsort(kind="stable")
        wait(log, taken, zip(*(column[order] for column in turns), strict=True))
        if not waiting:
            return
        lost, _, parent_log, taken, others = heapq.heappop(waiting)
        wait(parent_log, taken[:-2], others)
        log = -lost
