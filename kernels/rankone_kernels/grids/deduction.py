"""Settles the cells that one clue decides, and then those that the difference of two decides.

A board has a border two cells wide, so every clue has neighbours and theirs. A set of one
cell's neighbours is a byte; in a frame, an 8 × 8 square of bits, sets of nearby cells compare.
"""

from typing import NamedTuple

import numpy as np

from rankone_kernels.native.intrinsics import count_bits, lowest_bit, signed
from rankone_kernels.native.jit import Array, inline, kernel, routine

# A cell is a clue from 0 to 8, or one of these. BLANK is revealed and says nothing.
BLANK, HIDDEN, MINE, SAFE, OUTSIDE = range(9, 14)
BORDER = 2
CONSISTENT = -1

_AROUND = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
DOWN, RIGHT = np.array(_AROUND).T.copy()  # neighbour 7 − n is opposite to neighbour n
_CENTRE = 3 * 8 + 3
# A set of neighbours in the frame whose centre is their cell.
FRAME = np.array(
    [
        sum(
            1 << (_CENTRE + 8 * down + right)
            for n, (down, right) in enumerate(_AROUND)
            if byte >> n & 1
        )
        for byte in range(256)
    ]
)
_SWEEPS = 3
_SINGLE, _PAIR = 1, 2  # bits of `queued`


class Board(NamedTuple):
    width: int  # with the border
    cells: Array
    unknown: Array  # for a clue, its neighbours that are still hidden; 0 elsewhere
    need: Array  # for a clue, the mines among those
    queued: Array
    stacks: Array  # clues to look at alone, from the bottom, and in pairs, from the middle
    counts: Array  # [the height of each stack ..., HIDDEN cells, MINE cells, the open clue or 0]


HIDDEN_COUNT, MINE_COUNT, OPEN_CLUE = 0, 3, 4


@inline
def neighbour(width: int, cell: int, which: int) -> int:
    return int(cell + DOWN[np.uint64(which)] * width + RIGHT[np.uint64(which)])


@inline
def shifted(frame: int, by: int) -> int:
    return frame << by if by >= 0 else frame >> -by


@inline
def _push(board: Board, clue: int, queue: int, wanted: bool) -> None:
    height, place = board.counts[queue], np.uint64(clue)
    board.stacks[np.uint64(height + (queue - 1) * len(board.cells))] = clue
    fresh = wanted & (board.queued[place] & queue == 0)
    board.counts[queue] = height + fresh
    board.queued[place] |= queue * fresh


@inline
def _pop(board: Board, queue: int) -> int:
    board.counts[queue] -= 1
    clue = board.stacks[np.uint64(board.counts[queue] + (queue - 1) * len(board.cells))]
    board.queued[clue] &= ~queue
    return int(clue)


@inline
def _settle(board: Board, centre: int, frame: int, mine: bool) -> None:
    """Fixes the hidden cells of a frame."""
    board.counts[HIDDEN_COUNT] -= count_bits(frame)
    board.counts[MINE_COUNT] += count_bits(frame) * mine
    while frame:
        bit, frame = lowest_bit(frame), frame & (frame - 1)
        cell = centre + ((bit >> 3) - 3) * board.width + (bit & 7) - 3
        board.cells[np.uint64(cell)] = MINE if mine else SAFE
        watchers = 0
        for which in range(8):
            seen = board.unknown[np.uint64(neighbour(board.width, cell, which))]
            watchers |= (seen >> (7 - which) & 1) << which
        while watchers:
            which, watchers = lowest_bit(watchers), watchers & (watchers - 1)
            clue = neighbour(board.width, cell, which)
            board.unknown[np.uint64(clue)] ^= 128 >> which
            board.need[np.uint64(clue)] -= mine
            _push(board, clue, _SINGLE, True)


@inline
def _compare(board: Board, clue: int) -> tuple[int, int]:
    """Frames of mines and of safe cells that the difference from a nearby clue shows, if any."""
    near = 0
    for down in range(-2, 3):
        for right in range(-2, 3):
            there = board.unknown[np.uint64(clue + down * board.width + right)] != 0
            near |= there << (_CENTRE + 8 * down + right)
    own, near = FRAME[board.unknown[np.uint64(clue)]], near ^ (1 << _CENTRE)
    while near:
        bit, near = lowest_bit(near), near & (near - 1)
        other = np.uint64(clue + ((bit >> 3) - 3) * board.width + (bit & 7) - 3)
        theirs = shifted(FRAME[board.unknown[other]], bit - _CENTRE)
        surplus = signed(board.need[np.uint64(clue)]) - board.need[other]
        if (own != theirs) & (surplus == count_bits(own & ~theirs)):
            return own & ~theirs, theirs & ~own
        if (own != theirs) & (-surplus == count_bits(theirs & ~own)):
            return theirs & ~own, own & ~theirs
    return 0, 0


@inline
def _around(values: Array, width: int) -> tuple[Array, ...]:
    """Views in which index i is a neighbour of the cell at i + width + 1, in the order of DOWN."""
    middle, below = values[width:], values[2 * width :]
    return values, values[1:], values[2:], middle, middle[2:], below, below[1:], below[2:]


@routine
def _look_around(cells: Array, width: int, unknown: Array, need: Array) -> None:
    """Fills in the clues' `unknown` and `need`, in loops that vectorise."""
    views, own = _around(cells, width), cells[width + 1 :]
    unknown, need = unknown[width + 1 :], need[width + 1 :]
    for cell in range(len(views[7])):
        hidden = 0
        for which in range(8):
            hidden |= (views[which][cell] == HIDDEN) << which
        unknown[cell] = hidden if own[cell] < BLANK else 0
    for cell in range(len(views[7])):
        mines = 0
        for which in range(8):
            mines += views[which][cell] == MINE
        need[cell] = own[cell] - mines if own[cell] < BLANK else 0


@routine
def _settle_at_once(cells: Array, width: int, unknown: Array, need: Array, verdicts: Array) -> None:
    """Settles every cell that one clue decides. Where two disagree, one is left unmet."""
    for cell in range(len(cells)):
        full = need[cell] == count_bits(unknown[cell])
        verdicts[cell] = (2 if full else need[cell] == 0) if unknown[cell] else 0
    views, own = _around(verdicts, width), cells[width + 1 :]
    for cell in range(len(views[7])):
        verdict = 0
        for which in range(8):
            verdict |= views[which][cell]
        settled = MINE if verdict & 2 else SAFE if verdict else HIDDEN
        own[cell] = settled if own[cell] == HIDDEN else own[cell]


@kernel
def census(cells: Array) -> tuple[int, int]:
    """How many are HIDDEN, and how many MINE."""
    hidden, mines = np.int32(0), np.int32(0)
    for cell in range(len(cells)):
        hidden = np.int32(hidden + (cells[cell] == HIDDEN))
        mines = np.int32(mines + (cells[cell] == MINE))
    return signed(hidden), signed(mines)


@routine
def _sweep(board: Board) -> None:
    """Most cells fall to a few sweeps, at a fraction of the cost of settling them one by one."""
    cells = board.cells
    for cell in range(len(cells)):
        board.unknown[cell] = board.need[cell] = 0
    for sweep in range(_SWEEPS + 1):
        if sweep:
            _settle_at_once(cells, board.width, board.unknown, board.need, board.queued)
        _look_around(cells, board.width, board.unknown, board.need)
    board.counts[HIDDEN_COUNT], board.counts[MINE_COUNT] = census(cells)
    board.counts[_SINGLE] = board.counts[_PAIR] = board.counts[OPEN_CLUE] = 0


@routine
def _deduce(board: Board) -> int:
    height = 0
    for cell in range(len(board.cells)):
        board.queued[cell] = (board.unknown[cell] != 0) | (board.need[cell] != 0)
    for cell in range(len(board.cells)):
        board.stacks[np.uint64(height)] = cell
        height += board.queued[cell]
    board.counts[_SINGLE] = height
    while board.counts[_SINGLE] or board.counts[_PAIR]:
        mines = safe = 0
        if board.counts[_SINGLE]:
            clue = _pop(board, _SINGLE)
            frame, need = FRAME[board.unknown[np.uint64(clue)]], board.need[np.uint64(clue)]
            if need < 0 or need > count_bits(frame):
                return clue
            mines, safe = frame if need == count_bits(frame) else 0, frame if need == 0 else 0
            _push(board, clue, _PAIR, (mines | safe) != frame)
        else:
            clue = _pop(board, _PAIR)
            if board.unknown[np.uint64(clue)]:
                mines, safe = _compare(board, clue)
                _push(board, clue, _PAIR, (mines | safe) != 0)
        for mine in range(2 if mines | safe else 0):
            _settle(board, clue, mines if mine else safe, mine == 1)
    return CONSISTENT


@kernel
def deduce(cells: Array, width: int) -> tuple[Board, int]:
    """Settles cells in place. Returns CONSISTENT, or else a clue that cannot be met."""
    size = len(cells)
    board = Board(
        width,
        cells,
        np.empty(size, np.uint8),
        np.empty(size, np.int8),
        np.empty(size, np.uint8),
        np.empty(2 * size, np.uint32),
        np.empty(5, np.int64),
    )
    _sweep(board)
    return board, _deduce(board)


@kernel
def open_clue(board: Board, cell: int) -> int:
    """Makes a safe cell a clue that allows any count. Returns the mines known around it.

    It needs all its hidden neighbours, and a factor of its own gives what they fall short by.
    """
    unknown = mines = 0
    for which in range(8):
        around = board.cells[neighbour(board.width, cell, which)]
        unknown, mines = unknown | (around == HIDDEN) << which, mines + (around == MINE)
    board.unknown[cell], board.need[cell] = unknown, count_bits(unknown)
    board.counts[OPEN_CLUE] = cell if unknown else 0
    return mines
