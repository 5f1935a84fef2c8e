"""Solves a batch of small noise-free boards in one compiled call.

These are the steps of `solving.py` with the first plan that comes to hand. Whatever needs a
decision, such as a large plan, a lost range or an error to explain, is left to that module.
"""

import math
import struct
import time
from collections.abc import Sequence

import numpy as np

from rankone.answers import GridPosterior, Route, Stats
from rankone.queries import Grid, Method, Noise
from rankone_kernels.budget import Budget
from rankone_kernels.execution.circuit.passes import entry_count, find_weights
from rankone_kernels.execution.circuit.recording import record_circuit
from rankone_kernels.execution.costs import affordable_triples
from rankone_kernels.grids.board import read_cells
from rankone_kernels.grids.deduction import BORDER, CONSISTENT, deduce
from rankone_kernels.grids.groups import find_frontier, group_factors, highest_rank, write_chances
from rankone_kernels.grids.total import NO_TOTAL, free_chance, independent, with_total
from rankone_kernels.native.intrinsics import cancelled, range_lost, watch_range
from rankone_kernels.native.jit import Floats, Ints, kernel
from rankone_kernels.planning.buckets import plan_of_order
from rankone_kernels.planning.ordering import HOPELESS_BITS, MIN_SIZE, elimination_order
from rankone_kernels.planning.plan import sums_in_reach

# Bytes reach a kernel sooner than arrays do, which counts in a call of one board.
_SETTINGS = struct.Struct("5d")  # for each board
_HEIGHT, _WIDTH, _MINES, _DENSITY, _TRUST_FLAGS, _SETTING_COUNT = range(6)
_FIRST, _END, _LARGEST, _ENTRIES, _CLUES, _RANK, _RESULT_COUNT = range(7)
_MAX_CELLS, _MAX_GROUPS = 100_000, 4000
_UNSEARCHED_TRIPLES = 2e5  # a larger plan is worth a search
_UNSOLVED = -1
_NO_NOISE = None, Noise()
_HOW = Method.DEFAULT, False, Route.CIRCUIT
_SKIPPED = _SETTINGS.pack(0, 0, 0, 0, 0)


def answer_small_boards(grids: Sequence[Grid], budget: Budget) -> list[GridPosterior | None]:
    started = time.perf_counter()
    texts, settings = [], []
    for rows, mines, density, noise, trust_flags, method in grids:
        text = "".join(rows)
        if (
            not method
            and noise in _NO_NOISE
            and (density is not None if mines is None else density is None and mines >= 0)
            and 0 < len(text) <= _MAX_CELLS
            and len(text) == len(rows) * max(map(len, rows))
        ):
            total = NO_TOTAL if mines is None else mines
            texts.append(text)
            settings.append(
                _SETTINGS.pack(len(rows), len(rows[0]), total, density or 0, trust_flags)
            )
        else:
            settings.append(_SKIPPED)
    marks = "".join(texts).encode("ascii", "replace")
    limit = min(_UNSEARCHED_TRIPLES, affordable_triples(budget.work, budget.room))
    chances, results = _solve_boards(marks, b"".join(settings), limit, budget.cancel.cell)
    rest = ((time.perf_counter() - started) / (len(grids) or 1), *_HOW)
    return [
        GridPosterior(
            chances[result[_FIRST] : result[_END]].reshape(len(grid[0]), -1),
            Stats._make((*result[_LARGEST:], *rest)),
        )
        if result[_LARGEST] != _UNSOLVED
        else None
        for grid, result in zip(grids, results.tolist(), strict=True)
    ]


@kernel
def _solve_boards(marks: bytes, packed: bytes, limit: float, cancel: Ints) -> tuple[Floats, Ints]:
    """The chances of all boards end to end; and for each, where they lie and its stats.

    No board takes more than `limit` triples.
    """
    text, settings = np.frombuffer(marks, np.uint8), np.frombuffer(packed, np.float64)
    chances = np.empty(len(text))
    results, end = np.empty((len(settings) // _SETTING_COUNT, _RESULT_COUNT), np.int64), 0
    for index in range(len(results)):
        setting, result = settings[_SETTING_COUNT * index :], results[index]
        width, mines, density = int(setting[_WIDTH]), int(setting[_MINES]), setting[_DENSITY]
        first, end = end, end + width * int(setting[_HEIGHT])
        result[_FIRST], result[_END], result[_LARGEST] = first, end, _UNSOLVED
        if first == end or cancelled(cancel) or (mines == NO_TOTAL and not 2.0**-60 < density < 1):
            continue
        cells, readable = read_cells(text[first:end], width, setting[_TRUST_FLAGS] != 0)
        if not readable:
            continue
        board, failed = deduce(cells, width + 2 * BORDER)
        if failed != CONSISTENT:
            continue
        frontier = find_frontier(board)
        if mines == NO_TOTAL:
            prior = independent(density, frontier.free)
        else:
            prior = with_total(mines, frontier.placed, frontier.free, frontier.reach)
            if not prior.counts:
                continue
        if len(frontier.groups) > min(_MAX_GROUPS, limit / 16):
            continue

        factors = group_factors(board, frontier, prior)
        if not sums_in_reach(factors):
            continue
        turns, bits = elimination_order(factors, MIN_SIZE, 0, 0.0, cancel)
        if bits > HOPELESS_BITS:
            continue
        plan = plan_of_order(factors, turns, cancel)
        if cancelled(cancel):
            continue
        circuit = record_circuit(plan, factors.values, limit, cancel)
        if len(circuit.steps) == 0:
            continue
        store, weights = np.empty(entry_count(circuit)), np.empty(entry_count(circuit))
        shifts, inputs = np.empty(len(circuit.steps), np.int64), len(factors.values)
        watch_range()
        for at in range(inputs):
            power = factors.powers[at]
            store[at] = math.ldexp(factors.values[at], power) if power else factors.values[at]
        if range_lost() or find_weights(circuit, inputs, store, weights, shifts, cancel)[1]:
            continue
        if store[-1] == 0 or cancelled(cancel):
            continue

        free = free_chance(prior, weights[:inputs])
        write_chances(board, frontier, factors.tables, weights, free, chances[first:end])
        result[_LARGEST], result[_ENTRIES] = circuit.largest, len(store) - 1
        result[_CLUES], result[_RANK] = len(frontier.clues), highest_rank(board, frontier)
    return chances, results
