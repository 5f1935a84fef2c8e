"""Solves a batch of small boards in one compiled call.

These are the steps of `solving.py` with the first plan that comes to hand. Whatever needs a
decision, such as a large plan, a lost range or an error to explain, is left to that module.
"""

import math
import struct
import time
from collections.abc import Sequence

import numpy as np

from rankone_kernels.contraction.fitting import TAPE_BYTES, TAPE_WORK
from rankone_kernels.contraction.playback import entry_count, play
from rankone_kernels.contraction.tape import record_tape
from rankone_kernels.grids.deduction import BORDER, CONSISTENT, deduce
from rankone_kernels.grids.groups import (
    NO_TOTAL,
    even_odds,
    find_frontier,
    free_range,
    group_factors,
    share_of_mines,
    write_chances,
)
from rankone_kernels.grids.reading import Grid, read_cells
from rankone_kernels.jit import Floats, Ints, kernel
from rankone_kernels.machine import cancelled, range_lost, watch_range
from rankone_kernels.planning.buckets import plan_of_order
from rankone_kernels.planning.ordering import HOPELESS_BITS, MIN_SIZE, elimination_order
from rankone_kernels.planning.plan import sums_in_reach
from rankone_kernels.query import Answer, Budget, Stats

_SETTINGS = struct.Struct("5d")  # for each board
_HEIGHT, _WIDTH, _MINES, _DENSITY, _TRUST_FLAGS = range(5)
_MAX_CELLS, _MAX_GROUPS, _MAX_TRIPLES = 100_000, 4000, 2e5
_UNSOLVED = -1


def answer_quickly(grids: Sequence[Grid], budget: Budget) -> list[Answer | None]:
    started = time.perf_counter()
    texts, settings = [], []
    for rows, mines, density, sensitivity, specificity, trust, method in grids:
        text = "".join(rows)
        suits = (
            not method
            and sensitivity == specificity == 1
            and (density is not None if mines is None else density is None and mines >= 0)
            and 0 < len(text) <= _MAX_CELLS
            and len(text) == len(rows) * max(map(len, rows))
        )
        texts.append(text if suits else "")
        size = (len(rows), len(rows[0])) if suits else (0, 0)
        settings.append(
            _SETTINGS.pack(*size, NO_TOTAL if mines is None else mines, density or 0, trust)
        )
    # Bytes reach a kernel sooner than arrays do, which counts in a call of one board.
    marks = "".join(texts).encode("ascii", "replace")
    limit = min(_MAX_TRIPLES, budget.work / TAPE_WORK, budget.memory / TAPE_BYTES)
    chances, counts = _solve_boards(marks, b"".join(settings), limit, budget.cancel.cell)
    seconds = (time.perf_counter() - started) / (len(grids) or 1)
    return [
        Answer(chances[first:end], 0.0, Stats(largest, total, nodes, rank, seconds, False))
        if largest != _UNSOLVED
        else None
        for first, end, largest, total, nodes, rank in counts.tolist()
    ]


@kernel
def _solve_boards(marks: bytes, packed: bytes, limit: float, cancel: Ints) -> tuple[Floats, Ints]:
    """The chances of all boards end to end; and for each, where they lie and its counts.

    No board takes more than `limit` triples.
    """
    text, settings = np.frombuffer(marks, np.uint8), np.frombuffer(packed, np.float64)
    chances, counts = np.empty(len(text)), np.empty((len(settings) // 5, 6), np.int64)
    end = 0
    for index in range(len(counts)):
        setting, stats = settings[5 * index :], counts[index]
        width, mines, density = int(setting[_WIDTH]), int(setting[_MINES]), setting[_DENSITY]
        first, end = end, end + width * int(setting[_HEIGHT])
        stats[0], stats[1], stats[2] = first, end, _UNSOLVED
        if first == end or cancelled(cancel) or (mines == NO_TOTAL and not 2.0**-60 < density < 1):
            continue
        cells, readable = read_cells(text[first:end], width, setting[_TRUST_FLAGS] != 0)
        if not readable:
            continue
        board, failed = deduce(cells, width + 2 * BORDER)
        if failed != CONSISTENT:
            continue
        frontier, odds = find_frontier(board), density / (1 - density)
        if mines != NO_TOTAL:
            mines -= frontier.placed
            if not 0 <= mines <= frontier.free + frontier.reach:
                continue
            odds = even_odds(mines, frontier.free + frontier.reach)
        if len(frontier.groups) > min(_MAX_GROUPS, limit / 16):
            continue

        watch_range()
        factors = group_factors(board, frontier, odds, mines)
        if not sums_in_reach(factors):
            continue
        rank, bits = elimination_order(factors, MIN_SIZE, 0, 0.0, cancel)
        if bits > HOPELESS_BITS:
            continue
        plan = plan_of_order(factors, rank, cancel)
        if cancelled(cancel):
            continue
        tape = record_tape(plan, factors.values, limit, cancel)
        if len(tape.steps) == 0:
            continue
        store, weights = np.empty(entry_count(tape)), np.empty(entry_count(tape))
        for at in range(len(factors.values)):
            power = factors.powers[at]
            store[at] = math.ldexp(factors.values[at], power) if power else factors.values[at]
        play(tape, store, weights, np.empty(len(tape.steps), np.int64), cancel)
        for at in range(len(factors.values)):
            weights[at] *= store[at]
        if range_lost() or store[-1] == 0 or cancelled(cancel):
            continue

        if mines != NO_TOTAL:
            fewest, length = free_range(frontier.free, frontier.reach, mines)
            free_weights = weights[len(factors.values) - length : len(factors.values)]
            density = share_of_mines(free_weights, fewest, frontier.free)
        write_chances(board, frontier, factors.tables, weights, density, chances[first:end])
        stats[2] = tape.largest
        stats[3] = len(store) - 1
        stats[4] = len(frontier.clues)
        stats[5] = 0
        for clue in range(len(frontier.clues)):
            stats[5] = max(stats[5], factors.variables[clue].size)
    return chances, counts
