"""Finds each clue's neighbours in any geometry, and numbers the hidden cells among them."""

from typing import NamedTuple

import numpy as np

from rankone.errors import InvalidGrid, LimitExceeded
from rankone.queries import Grid
from rankone_kernels.grids.clues import OPEN, code_of
from rankone_kernels.grids.deduction import BLANK, BORDER, DOWN, HIDDEN, MINE, OUTSIDE, RIGHT, SAFE
from rankone_kernels.native.jit import Array, Ints, inline, kernel, routine

MAX_NEIGHBOURS = 24
_SWEEPS = 16  # deducing only saves work, so it may stop anywhere


class Geometry(NamedTuple):
    down: Ints
    right: Ints
    wrap: bool


USUAL = Geometry(DOWN, RIGHT, False)


class Survey(NamedTuple):
    width: int  # with the border
    cells: Array
    clues: Array  # an open one first
    around: Array  # [clue, offset]: a cell, which is 0 off the board
    codes: Array  # by clue
    variable_of: Array  # by cell, or −1
    variables: int
    free: int  # the other hidden cells
    placed: int  # known mines


def geometry_of(grid: Grid) -> Geometry:
    if not grid.neighbours and not grid.wrap:
        return USUAL
    if len(grid.neighbours) > MAX_NEIGHBOURS:
        cause = f"a clue has {len(grid.neighbours):,} neighbours, and the limit is {MAX_NEIGHBOURS}"
        raise LimitExceeded(cause, limit="neighbours")
    offsets = grid.neighbours or list(zip(DOWN.tolist(), RIGHT.tolist(), strict=True))
    height, width = len(grid.rows), len(grid.rows[0])
    seen = {(0, 0): "the clue itself"}
    for down, right in offsets:
        place = (down % height, right % width) if grid.wrap else (down, right)
        if place in seen:
            where = f" on a torus of {height} rows and {width} columns" * grid.wrap
            raise InvalidGrid(f"the neighbour at {down, right} is also {seen[place]}{where}")
        seen[place] = f"the one at {down, right}"
    down, right = np.array(list(seen)[1:], np.int64).T.copy()
    return Geometry(down, right, grid.wrap)


@routine
def _find_around(clues: Array, size: int, padded: int, geometry: Geometry, around: Array) -> None:
    height, width = size // padded - 2 * BORDER, padded - 2 * BORDER
    for index in range(len(clues)):
        row, column = clues[index] // padded - BORDER, clues[index] % padded - BORDER
        for which in range(len(geometry.down)):
            down, right = row + geometry.down[which], column + geometry.right[which]
            if geometry.wrap:
                down, right = down - height * (down >= height), right - width * (right >= width)
            inside = (0 <= down < height) & (0 <= right < width)
            around[index, which] = (down + BORDER) * padded + right + BORDER if inside else 0


@inline
def _count(cells: Array, around: Array, kind: int) -> int:
    count = 0
    for which in range(len(around)):
        count += cells[np.uint64(around[which])] == kind
    return count


@routine
def _settle(cells: Array, clues: Array, around: Array, invents: bool) -> bool:
    """Settles what one clue decides, where none misses a mine. Returns whether any did."""
    changed = False
    for index in range(len(clues)):
        own, reading = around[index], cells[clues[index]]
        if reading >= BLANK or (invents and reading):
            continue
        hidden, need = _count(cells, own, HIDDEN), reading - _count(cells, own, MINE)
        for which in range(len(own) if hidden and (need == 0 or need == hidden) else 0):
            if cells[own[which]] == HIDDEN:
                cells[own[which]], changed = MINE if need else SAFE, True
    return changed


@kernel
def survey_of(
    cells: Array, width: int, geometry: Geometry, opened: int, deduces: bool, invents: bool
) -> Survey:
    """It may change `cells`. `invents` says that a clue may count a safe cell."""
    clues, variable_of = np.empty(len(cells) + 1, np.int32), np.empty(len(cells), np.int32)
    clues[0], count = opened, int(opened > 0)
    for cell in range(len(cells)):
        variable_of[cell], clues[count] = -1, cell
        count += cells[cell] < BLANK
    clues, around = clues[:count], np.empty((count, len(geometry.down)), np.int32)
    _find_around(clues, len(cells), width, geometry, around)
    for _ in range(_SWEEPS if deduces else 0):
        if not _settle(cells, clues, around, invents):
            break
    codes = np.empty(count, np.int64)
    for index in range(count):
        own, reading = around[index], min(cells[clues[index]], OPEN)
        hidden, mines = _count(cells, own, HIDDEN), _count(cells, own, MINE)
        safe = len(own) - hidden - mines - _count(cells, own, OUTSIDE) if invents else 0
        codes[index] = code_of(reading, hidden, mines, safe, len(own))
        for which in range(len(own) if hidden else 0):
            variable_of[own[which]] = 0 if cells[own[which]] == HIDDEN else -1
    variables = free = placed = 0
    for cell in range(len(cells)):
        if variable_of[cell] == 0:
            variable_of[cell], variables = variables, variables + 1
        else:
            free, placed = free + (cells[cell] == HIDDEN), placed + (cells[cell] == MINE)
    return Survey(width, cells, clues, around, codes, variable_of, variables, free, placed)
