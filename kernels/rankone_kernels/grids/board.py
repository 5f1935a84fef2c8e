"""Checks a caller's grid, and turns its rows into cells."""

import re

import numpy as np

from rankone.errors import InvalidGrid, LimitExceeded
from rankone.queries import Grid, Noise
from rankone_kernels.grids.deduction import BORDER, HIDDEN, MINE, OUTSIDE, SAFE
from rankone_kernels.native.jit import Array, kernel, routine

MAX_CELLS = 4_000_000
LEAST_RATE = 1e-30  # of a sensitivity or specificity, so that no product of them underflows
_DOT, _ZERO, _FLAG, _SAFE, _MINE = b".0FSM"


@routine
def _read_row(text: Array, flag: int, cells: Array) -> bool:
    stray = False
    for column in range(len(text)):
        mark = text[column]
        cell = HIDDEN if mark == _DOT else flag if mark == _FLAG else OUTSIDE
        cell = SAFE if mark == _SAFE else MINE if mark == _MINE else cell
        cells[column] = mark - _ZERO if np.uint8(mark - _ZERO) <= 8 else cell
        stray |= cells[column] == OUTSIDE
    return stray


@kernel
def read_cells(text: Array, width: int, trust_flags: bool) -> tuple[Array, bool]:
    """A board with its border, and whether every character was a cell."""
    height, padded, stray = len(text) // width, width + 2 * BORDER, False
    cells = np.empty((height + 2 * BORDER) * padded, np.uint8)
    for cell in range(len(cells)):
        cells[cell] = OUTSIDE
    for row in range(height):
        marks, first = text[row * width : (row + 1) * width], (row + BORDER) * padded + BORDER
        stray |= _read_row(marks, MINE if trust_flags else HIDDEN, cells[first:])
    return cells, not stray


def read_grid(grid: Grid) -> Array:
    """The cells with their border, once everything about the grid has been checked."""
    rows = grid.rows
    if not rows or not rows[0]:
        raise InvalidGrid("the grid has no cells: its first row is missing or empty")
    width = len(rows[0])
    if len(rows) * width > MAX_CELLS:
        raise LimitExceeded(
            f"the grid has {len(rows) * width:,} cells, and the limit is {MAX_CELLS:,}",
            limit="grid",
        )
    if set(map(len, rows)) != {width}:
        index = next(index for index, row in enumerate(rows) if len(row) != width)
        raise InvalidGrid(f"row {index + 1} has {len(rows[index])} cells, but row 1 has {width}")
    text = "".join(rows)
    marks = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    cells, readable = read_cells(marks, width, bool(grid.trust_flags))
    if not readable and (stray := re.search("[^.0-8FSM]", text)):
        row, column = divmod(stray.start(), width)
        raise InvalidGrid(
            f"row {row + 1}, column {column + 1} is {stray[0]!r}: "
            "a cell is '.', '0' to '8', 'F', 'S' or 'M'"
        )
    if (grid.mines is None) == (grid.density is None):
        raise InvalidGrid("give one prior: mines (the exact total) or density")
    if grid.mines is not None and grid.mines < 0:
        raise InvalidGrid(f"mines is {grid.mines}, and cannot be negative")
    if grid.density is not None and not 0 <= grid.density <= 1:
        raise InvalidGrid(f"density is {grid.density}, and must lie in [0, 1]")
    for name, rate in (grid.noise or Noise())._asdict().items():
        if not 0 < rate <= 1:
            raise InvalidGrid(f"{name} is {rate}, and must lie in (0, 1]")
        if rate < LEAST_RATE:
            raise LimitExceeded(
                f"{name} is {rate}, and the least on a grid is {LEAST_RATE}", limit="noise"
            )
    if grid.method and (grid.sample or grid.next_clues or len(grid.neighbours) > 8):
        raise InvalidGrid(
            f"{grid.method.label} gives only the chances of mines, and takes up to 8 neighbours: "
            "ask with no method"
        )
    return cells.reshape(-1, width + 2 * BORDER)
