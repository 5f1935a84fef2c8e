"""Walks that take each triple with its share of its entry, which makes them exact samples.

Samples go down side by side in blocks. An entry's options are listed once, as cumulative shares.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rankone_kernels.budget import Budget
from rankone_kernels.execution.chooser import choose_traced
from rankone_kernels.execution.dense.schedule import OFFSETS, OUT
from rankone_kernels.execution.dense.strides import Loops, make_loops
from rankone_kernels.execution.executor import Executor
from rankone_kernels.execution.walks.options import (
    Homes,
    Trace,
    list_options,
    more_room,
    state_at,
)
from rankone_kernels.native.intrinsics import cancelled, uniform
from rankone_kernels.native.jit import Array, Ints, Records, inline, kernel, routine
from rankone_kernels.planning.search import Search

DRAW_WORK = 10.0
_BLOCK, _BLOCK_ENTRIES = 512, 1 << 20  # samples at once, and entries for all their tables
_KEPT_OPTIONS = 1 << 18
_SCANNED = 8  # options among which halving is no faster


class _Memo(NamedTuple):
    options: Records
    spans: Ints  # by entry of the store: its first option << 32 | how many; or 0
    used: Ints  # [options in use]


def block_size(count: int, rows: int) -> int:
    return max(1, min(count, _BLOCK, _BLOCK_ENTRIES // max(rows, 1)))


def random_keys(seed: int | None, count: int) -> list[int]:
    """One for each independent use of a seed."""
    keys: list[int] = (
        np.random.SeedSequence(seed).generate_state(count, np.uint64).view(np.int64).tolist()
    )
    return keys


@routine
def _remember(trace: Trace, step: int, entry: int, scratch: Loops, memo: _Memo) -> int:
    """Returns the span of an entry's options, or minus the room that they need."""
    count = list_options(trace, step, entry, scratch, memo.options[memo.used[0] :])
    if count < 0 and memo.used[0] and -2 * count <= len(memo.options):
        for index in range(len(memo.spans)):
            memo.spans[index] = 0
        memo.used[0] = 0
        count = list_options(trace, step, entry, scratch, memo.options)
    if count < 0:
        return count
    first, top, total = memo.used[0], -math.inf, 0.0
    options = memo.options[first : first + count]
    for index in range(count):
        top = max(top, options[index].weight)
    for index in range(count):
        total += math.exp(options[index].weight - top)
        options[index].weight = total
    for index in range(count):
        options[index].weight /= total
    memo.used[0] = first + count
    return int(first << 32 | count)


@inline
def _pick(options: Records, span: int, share: float) -> int:
    first, count = span >> 32, span & 0xFFFFFFFF
    while count > _SCANNED:
        half = count >> 1
        first += half * (options[np.uint64(first + half - 1)].weight <= share)
        count -= half
    chosen = first
    for index in range(first, first + count - 1):
        chosen += options[np.uint64(index)].weight <= share
    return chosen


@routine
def _draw_block(
    trace: Trace, key: int, first: int, size: int, scratch: Loops, memo: _Memo, entries: Ints
) -> int:
    """Fills in `entries[table, sample]`. Returns any room that options lacked."""
    plan = trace.schedule.plan
    for step in range(len(plan.tables) - 1, plan.unit, -1):
        table = plan.tables[step]
        offset = trace.schedule.forward[step - plan.unit - 1, OFFSETS + OUT]
        own, left, right = entries[step], entries[table.left], entries[table.right]
        for sample in range(size if table.wanted else 0):
            place = np.uint64(offset + own[sample])
            span = memo.spans[place]
            if span == 0:
                span = _remember(trace, step, own[sample], scratch, memo)
                if span < 0:
                    return -span
                memo.spans[place] = span
            chosen = span >> 32
            if span & 0xFFFFFFFE:
                chosen = _pick(memo.options, span, uniform(key, (step << 32) + first + sample))
            option = memo.options[np.uint64(chosen)]
            left[sample], right[sample] = option.left, option.right
    return 0


@kernel
def _draw(
    trace: Trace, homes: Homes, key: int, options: Records, block: int, out: Array, cancel: Ints
) -> int:
    plan, count = trace.schedule.plan, out.shape[1]
    memo = _Memo(options, np.zeros(len(trace.mantissas), np.int64), np.zeros(1, np.int64))
    entries, scratch = np.zeros((len(plan.tables), block), np.int64), make_loops(plan)
    for first in range(0, count, block):
        size = min(block, count - first)
        lacking = _draw_block(trace, key, first, size, scratch, memo, entries)
        if lacking or cancelled(cancel):
            return lacking
        for variable in range(len(out)):
            states, own = out[variable, first:], entries[homes.tables[variable]]
            for sample in range(size):
                states[sample] = state_at(homes, variable, own[sample])
    return 0


def draw(
    search: Search, homes: Homes, key: int, count: int, budget: Budget
) -> tuple[Array | None, float, Executor]:
    """The states by variable and sample, or None if the sum is zero; the sum's log; and what ran.

    The same factors and key give the same samples, since the plan never depends on earlier queries
    or on the cores that are free.
    """
    if not budget.provisional or search.cost.work <= budget.work:
        search.improve(replace(budget, threads=1), 1 / 3)
    tracer, factors = choose_traced(search, budget), search.factors
    with tracer.trace(factors.values, factors.powers, False, budget) as (trace, log_total, rest):
        if log_total == -math.inf:
            return None, log_total, tracer
        tables = len(trace.schedule.plan.tables)
        cost = tracer.cost._replace(
            work=tracer.cost.work + DRAW_WORK * count * tables / 2,
            memory_bytes=trace.mantissas.nbytes + 4 * count * len(homes.tables),
        )
        if not rest.allows(cost):
            raise rest.refusal(cost, "drawing these samples", advice="ask for fewer")
        with rest.holding(cost.memory_bytes) as rest:
            out = np.empty((len(homes.tables), count), np.int32)
            lacking = (
                int(min(search.size.triples, _KEPT_OPTIONS, 64 * count * tables, rest.room / 64))
                + 1
            )
            while lacking:
                options, block = more_room(lacking, rest), block_size(count, tables)
                lacking = _draw(trace, homes, key, options, block, out, rest.cancel.cell)
                rest.check_cancelled()
    return out, log_total, tracer
