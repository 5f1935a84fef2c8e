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
from rankone_kernels.grids.deduction import (
    BORDER,
    CONSISTENT,
    HIDDEN,
    OPEN_CLUE,
    SAFE,
    census,
    deduce,
    open_clue,
)
from rankone_kernels.grids.groups import (
    find_frontier,
    group_factors,
    highest_rank,
    log_lone_ways,
    write_chances,
)
from rankone_kernels.grids.total import (
    NO_TOTAL,
    free_chance,
    independent,
    log_evidence,
    log_fits,
    with_total,
)
from rankone_kernels.native.intrinsics import cancelled, range_lost, signed, watch_range
from rankone_kernels.native.jit import Array, Floats, Ints, kernel
from rankone_kernels.planning.buckets import plan_of_order
from rankone_kernels.planning.ordering import HOPELESS_BITS, MIN_SIZE, elimination_order
from rankone_kernels.planning.plan import sums_in_reach

# Bytes reach a kernel sooner than arrays do, which counts in a call of one board.
_SETTINGS = struct.Struct("6d")  # for each board, and then the cells that it asks about
_HEIGHT, _WIDTH, _MINES, _DENSITY, _TRUST_FLAGS, _ASKED, _SETTING_COUNT = range(7)
_FIRST, _END, _LARGEST, _ENTRIES, _CLUES, _RANK, _RESULT_COUNT = range(7)
_MAX_CELLS, _MAX_GROUPS = 100_000, 4000
_UNSEARCHED_TRIPLES = 2e5  # a larger plan is worth a search
_UNSOLVED = -1
_READINGS = 9
_NO_NOISE = None, Noise()
_HOW = Method.DEFAULT, False, Route.CIRCUIT
_SKIPPED = _SETTINGS.pack(0, 0, 0, 0, 0, 0)


def answer_small_boards(grids: Sequence[Grid], budget: Budget) -> list[GridPosterior | None]:
    started = time.perf_counter()
    texts, settings, clues = [], [], 0
    for rows, mines, density, noise, trust_flags, method, neighbours, wrap, asked, sample in grids:
        text = "".join(rows)
        if (
            not (method or neighbours or wrap or sample)
            and noise in _NO_NOISE
            and (density is not None if mines is None else density is None and mines >= 0)
            and 0 < len(text) * (1 + len(asked)) <= _MAX_CELLS
            and len(text) == len(rows) * max(map(len, rows))
        ):
            total = NO_TOTAL if mines is None else mines
            texts.append(text)
            settings.append(
                _SETTINGS.pack(
                    len(rows), len(rows[0]), total, density or 0, trust_flags, len(asked)
                )
            )
            if asked:
                settings.append(struct.pack(f"{len(asked)}d", *asked))
                clues += len(asked)
        else:
            settings.append(_SKIPPED)
    marks = "".join(texts).encode("ascii", "replace")
    limit = min(_UNSEARCHED_TRIPLES, affordable_triples(budget.work, budget.room))
    numbers, results = _solve_boards(
        marks, b"".join(settings), len(grids), clues, limit, budget.cancel.cell
    )
    rest = ((time.perf_counter() - started) / (len(grids) or 1), *_HOW)
    answers: list[GridPosterior | None] = []
    for grid, (first, end, *sizes) in zip(grids, results.tolist(), strict=True):
        if sizes[0] == _UNSOLVED:
            answers.append(None)
            continue
        chances, readings = numbers[first:end].reshape(len(grid.rows), -1), None
        if grid.next_clues:
            readings = numbers[end + 1 :][: _READINGS * len(grid.next_clues)].reshape(-1, _READINGS)
        stats = Stats._make((*sizes, *rest))
        answers.append(GridPosterior._make((chances, stats, numbers.item(end), readings, None)))
    return answers


@kernel
def _solve_boards(
    marks: bytes, packed: bytes, count: int, clues: int, limit: float, cancel: Ints
) -> tuple[Floats, Ints]:
    """Each board's chances, log evidence and next clues, end to end; where they lie, and its stats.

    No board takes more than `limit` triples.
    """
    text, settings = np.frombuffer(marks, np.uint8), np.frombuffer(packed, np.float64)
    numbers = np.empty(len(text) + count + _READINGS * clues)
    results, read, written, next_setting = np.empty((count, _RESULT_COUNT), np.int64), 0, 0, 0
    for index in range(count):
        setting, result = settings[next_setting:], results[index]
        width, asked = int(setting[_WIDTH]), int(setting[_ASKED])
        size, padded = width * int(setting[_HEIGHT]), width + 2 * BORDER
        own, out = text[read : read + size], numbers[written:]
        result[_FIRST], result[_END], result[_LARGEST] = written, written + size, _UNSOLVED
        next_setting += _SETTING_COUNT + asked
        read, written = read + size, written + size + 1 + _READINGS * asked
        if size == 0 or (setting[_MINES] == NO_TOTAL and not 2.0**-60 < setting[_DENSITY] < 1):
            continue
        cells, readable = read_cells(own, width, setting[_TRUST_FLAGS] != 0)
        if not readable or cancelled(cancel):
            continue
        counts, each = census(cells), limit / (1 + asked)
        log = out[size] = _solve(
            cells, padded, 0, setting, counts, out[:size], result, each, cancel
        )
        is_solved = log > -math.inf
        for place in range(asked if is_solved else 0):
            row, column = divmod(int(setting[_SETTING_COUNT + place]), width)
            cell, first = (row + BORDER) * padded + column + BORDER, size + 1 + _READINGS * place
            readings = out[first : first + _READINGS]
            for reading in range(_READINGS):
                readings[reading] = cells[cell] == reading
            if cells[cell] == HIDDEN or cells[cell] == SAFE:
                again = cells.copy()
                again[cell] = SAFE
                safe = _solve(again, padded, cell, setting, counts, readings, result, each, cancel)
                is_solved &= not math.isnan(safe)
                for reading in range(_READINGS):
                    readings[reading] *= math.exp(min(safe - log, 0.0))
        result[_LARGEST] = result[_LARGEST] if is_solved else _UNSOLVED
    return numbers, results


@kernel
def _solve(
    cells: Array, width: int, opened: int, setting: Floats, counts: tuple[int, int], out: Floats,
    result: Ints, limit: float, cancel: Ints,
) -> float:  # fmt: skip
    """Writes the chances and stats, or the readings of an open clue. `counts` is the first census.

    Returns the log evidence, or NaN if it gave up.
    """
    mines, density, (hidden, known) = int(setting[_MINES]), setting[_DENSITY], counts
    board, failed = deduce(cells, width)
    if failed != CONSISTENT:
        return -math.inf
    around = open_clue(board, opened) if opened else 0
    frontier = find_frontier(board)
    if mines == NO_TOTAL:
        prior = independent(density, frontier.free)
    else:
        prior = with_total(mines, frontier.placed, frontier.free, frontier.reach)
        if not prior.counts:
            return -math.inf
    if len(frontier.groups) > min(_MAX_GROUPS, limit / 16):
        return math.nan

    factors = group_factors(board, frontier, prior)
    if not sums_in_reach(factors):
        return -math.inf
    for index in range(len(factors.tables) if opened else 0):
        factors.tables[index].wanted = index == len(frontier.groups)
    turns, bits = elimination_order(factors, MIN_SIZE, 0, 0.0, 0.0, cancel)
    if bits > HOPELESS_BITS:
        return math.nan
    plan = plan_of_order(factors, turns, cancel)
    if cancelled(cancel):
        return math.nan
    circuit = record_circuit(plan, factors.values, limit, cancel)
    if len(circuit.steps) == 0:
        return math.nan
    store, weights = np.empty(entry_count(circuit)), np.empty(entry_count(circuit))
    shifts, inputs = np.empty(len(circuit.steps), np.int64), len(factors.values)
    watch_range()
    for at in range(inputs):
        power = factors.powers[at]
        store[at] = math.ldexp(factors.values[at], power) if power else factors.values[at]
    if range_lost():
        return math.nan
    exponent, lost = find_weights(circuit, inputs, store, weights, shifts, cancel)
    if lost or cancelled(cancel):
        return math.nan
    if store[-1] == 0:
        return -math.inf

    if not opened:
        write_chances(
            board, frontier, factors.tables, weights, free_chance(prior, weights[:inputs]), out
        )
        result[_LARGEST], result[_ENTRIES] = circuit.largest, len(store) - 1
        result[_CLUES], result[_RANK] = len(frontier.clues), highest_rank(board, frontier)
    elif board.counts[OPEN_CLUE]:
        first, most = factors.tables[len(frontier.groups)].first_value, signed(board.need[opened])
        for short in range(most + 1):
            out[around + most - short] = weights[first + short] / store[-1]
    else:
        out[around] = 1.0
    fits = log_fits(prior, factors, math.log(store[-1]) + exponent * math.log(2))
    mines = mines if mines == NO_TOTAL else mines - known
    return log_evidence(
        fits + log_lone_ways(frontier), density, mines, hidden, frontier.placed - known
    )
