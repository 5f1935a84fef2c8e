"""Solves a batch of small boards in one compiled call.

These are the steps of `clean.py` with the first plan that comes to hand. Whatever needs a
decision, such as a large plan, a lost range or an error to explain, is left to that module.
"""

import math

import numpy as np

from rankone_kernels.contraction.playback import entry_count, play
from rankone_kernels.contraction.tape import record_tape
from rankone_kernels.grids.deduction import BORDER, CONSISTENT, HIDDEN, MINE, OUTSIDE, deduce
from rankone_kernels.grids.groups import (
    NO_TOTAL,
    find_frontier,
    free_range,
    group_factors,
    share_of_mines,
    write_chances,
)
from rankone_kernels.jit import Array, Floats, Ints, kernel, routine
from rankone_kernels.machine import cancelled, range_lost, watch_range
from rankone_kernels.planning.buckets import plan_of_order
from rankone_kernels.planning.ordering import HOPELESS_BITS, MIN_SIZE, elimination_order

HEIGHT, WIDTH, MINES, DENSITY, TRUST_FLAGS = range(5)  # the columns of a batch's settings
MAX_GROUPS = 4000
UNSOLVED = -1


@kernel
def read_cells(text: Array, width: int, trust_flags: bool) -> tuple[Array, bool]:
    """A board with its border, and whether every character was a cell."""
    padded, flag = width + 2 * BORDER, MINE if trust_flags else HIDDEN
    cells, unknown = np.empty((len(text) // width + 2 * BORDER) * padded, np.uint8), False
    for cell in range(len(cells)):
        cells[cell] = OUTSIDE
    for row in range(len(text) // width):
        _read_row(
            text[row * width : (row + 1) * width], flag, cells[(row + BORDER) * padded + BORDER :]
        )
    for index in range(len(text)):
        mark = text[index]
        unknown |= (np.uint8(mark - 48) > 8) & (mark != 46) & (mark != 70)
    return cells, not unknown


@routine
def _read_row(text: Array, flag: int, cells: Array) -> None:
    for column in range(len(text)):
        mark = text[column]  # "." is 46, "0" is 48 and "F" is 70
        cells[column] = HIDDEN if mark == 46 else flag if mark == 70 else mark - 48


@kernel
def even_odds(mines: int, cells: int) -> float:
    """Odds under which independent cells hold about so many mines."""
    return (mines + 0.5) / (cells - mines + 0.5)


@kernel
def solve_boards(text: Array, settings: Floats, limit: float, cancel: Ints) -> tuple[Floats, Ints]:
    """The chances of all boards end to end, and for each the counts of `Stats` or UNSOLVED.

    No board takes more than `limit` triples.
    """
    chances, stats = np.empty(len(text)), np.empty((len(settings), 4), np.int64)
    end = 0
    for index in range(len(settings)):
        setting, stats[index, 0] = settings[index], UNSOLVED
        width, mines, density = int(setting[WIDTH]), int(setting[MINES]), setting[DENSITY]
        first, end = end, end + width * int(setting[HEIGHT])
        if cancelled(cancel) or (mines == NO_TOTAL and not 2.0**-60 < density < 1):
            continue
        cells, readable = read_cells(text[first:end], width, setting[TRUST_FLAGS] != 0)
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
        if len(frontier.groups) > min(MAX_GROUPS, limit / 16):
            continue

        watch_range()
        factors = group_factors(board, frontier, odds, mines)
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
            fewest, counts = free_range(frontier.free, frontier.reach, mines)
            free_weights = weights[len(factors.values) - counts : len(factors.values)]
            density = share_of_mines(free_weights, fewest, frontier.free)
        write_chances(board, frontier, factors.tables, weights, density, chances[first:end])
        stats[index, 0], stats[index, 1] = tape.largest, len(store) - 1
        stats[index, 2], stats[index, 3] = len(frontier.clues), 0
        for clue in range(len(frontier.clues)):
            stats[index, 3] = max(stats[index, 3], factors.variables[clue].size)
    return chances, stats
