"""A deduced board as factors: one for each group of hidden cells that touch the same clues.

A group's factor is diagonal. Its entry x stands for x mines in the group, which it contributes to
each of its clues and to the total.
"""

import math
from typing import NamedTuple

import numpy as np

from rankone_kernels.factors import AXIS, SUM, TABLE, VARIABLE, Factors
from rankone_kernels.grids.deduction import (
    BORDER,
    DOWN,
    FRAME,
    HIDDEN,
    HIDDEN_COUNT,
    MINE,
    MINE_COUNT,
    OPEN_CLUE,
    RIGHT,
    Board,
    neighbour,
    shifted,
)
from rankone_kernels.grids.total import Prior, add_total, extent_within, share_of_mines, split_odds
from rankone_kernels.native.intrinsics import count_bits, lowest_bit, signed
from rankone_kernels.native.jit import Array, Floats, Ints, Records, inline, kernel, record, routine

# fmt: off
GROUP = record(
    clue=np.int32, cells=np.uint8,  # its cells, as neighbours of its first clue
    most=np.int32,  # mines that it can hold
    cell=np.int32, clues=np.uint8,  # its clues, as neighbours of its first cell
    chance=np.float64,  # of a mine in each of its cells
)
# fmt: on
_CHOOSE = np.array([[math.comb(n, k) for k in range(9)] for n in range(9)], float)
_LOG_CHOOSE = np.log(_CHOOSE.clip(1))


class Frontier(NamedTuple):
    groups: Records  # those that need a factor
    lone: Records  # those of a clue that shares no cell, whose chance is known
    clues: Array  # the cell of each clue that needs a variable
    variable_of: Array  # by cell
    free: int  # hidden cells that touch no clue
    placed: int  # mines that are settled or in lone groups
    reach: int  # mines that the groups can hold


class _Found(NamedTuple):
    """The lengths of a Frontier's arrays, and its counts."""

    groups: int
    lone: int
    clues: int
    free: int
    placed: int
    reach: int


@inline
def _watchers(board: Board, cell: int) -> int:
    clues = 0
    for which in range(8):
        clues |= signed(board.unknown[np.uint64(neighbour(board.width, cell, which))] != 0) << which
    return clues


@routine
def _find_groups(
    board: Board, clues: Array, groups: Records, variable_of: Array, frames: Ints
) -> _Found:
    """Fills `groups` from the front, and with the lone ones from the back."""
    shared = lone = variables = reach = 0
    free, placed = board.counts[HIDDEN_COUNT], board.counts[MINE_COUNT]
    for index in range(len(clues)):
        clue = signed(clues[index])
        unknown = rest = signed(board.unknown[np.uint64(clue)])
        cells, is_lone = 0, False
        while rest:
            which, rest = lowest_bit(rest), rest & (rest - 1)
            watchers = _watchers(board, neighbour(board.width, clue, which))
            frames[which] = shifted(FRAME[np.uint64(watchers)], 8 * DOWN[which] + RIGHT[which])
            frames[8 + which] = watchers
            cells |= signed(lowest_bit(watchers) == 7 - which) << which
        while cells:
            first, members = lowest_bit(cells), 0
            for which in range(8):
                members |= signed(frames[which] == frames[first]) << which
            members, watchers = members & cells, frames[8 + first]
            cells, free = cells ^ members, free - count_bits(members)
            is_lone = members == unknown and count_bits(watchers) == 1
            is_lone &= clue != board.counts[OPEN_CLUE]
            group = groups[len(groups) - 1 - lone if is_lone else shared]
            group.clue, group.cells, group.most = clue, members, count_bits(members)
            group.cell, group.clues = neighbour(board.width, clue, first), watchers
            while watchers:
                which, watchers = lowest_bit(watchers), watchers & (watchers - 1)
                group.most = min(
                    group.most, board.need[np.uint64(neighbour(board.width, group.cell, which))]
                )
            if is_lone:
                group.chance = group.most / count_bits(members)
                lone, placed = lone + 1, placed + group.most
            else:
                shared, reach = shared + 1, reach + group.most
        if not is_lone:
            variable_of[np.uint64(clue)], clues[variables] = variables, clue
            variables += 1
    return _Found(shared, lone, variables, free, placed, reach)


@routine
def _open_clues(board: Board) -> int:
    count = 0
    for cell in range(len(board.cells)):
        board.stacks[np.uint64(count)] = cell
        count += board.unknown[cell] != 0
    return count


@kernel
def find_frontier(board: Board) -> Frontier:
    clues, variable_of = board.stacks[: _open_clues(board)], board.stacks[len(board.cells) :]
    groups = np.empty(min(8 * len(clues), board.counts[HIDDEN_COUNT]), GROUP)
    found = _find_groups(board, clues, groups, variable_of, np.empty(16, np.int64))
    shared, lone = groups[: found.groups], groups[len(groups) - found.lone :]
    return Frontier(
        shared, lone, clues[: found.clues], variable_of, found.free, found.placed, found.reach
    )


@kernel
def log_lone_ways(frontier: Frontier) -> float:
    log = 0.0
    for group in frontier.lone:
        log += _LOG_CHOOSE[count_bits(signed(group.cells)), group.most]
    return log


@kernel
def highest_rank(board: Board, frontier: Frontier) -> int:
    rank = 0
    for index in range(len(frontier.clues)):
        rank = max(rank, board.need[frontier.clues[index]] + 1)
    return rank


@routine
def _fill(board: Board, frontier: Frontier, prior: Prior, factors: Factors) -> tuple[int, int]:
    variables, axes = factors.variables, factors.axes
    for index in range(len(frontier.clues)):
        variables[index].kind, variables[index].size = SUM, board.need[frontier.clues[index]] + 1
    base, power = split_odds(prior)
    axis = value = 0
    for index in range(len(frontier.groups)):
        group, table = frontier.groups[index], factors.tables[index]
        extent = extent_within(prior, group.most)
        table.first_axis, table.first_value, table.size = axis, value, extent
        table.wanted = table.diagonal = True
        watchers = signed(group.clues)
        for _ in range(count_bits(watchers) + (prior.counts > 0)):
            variable = len(frontier.clues)
            if watchers:
                variable = frontier.variable_of[
                    np.uint64(neighbour(board.width, group.cell, lowest_bit(watchers)))
                ]
            axes[axis].variable, axes[axis].extent, axes[axis].sink = variable, extent, False
            axis, watchers = axis + 1, watchers & (watchers - 1)
        table.end_axis, weight = axis, 1.0
        for mines in range(extent):
            factors.values[value] = _CHOOSE[count_bits(signed(group.cells)), mines] * weight
            factors.powers[value] = power * mines
            value, weight = value + 1, weight * base
    return axis, value


@inline
def _add_open_clue(
    board: Board, frontier: Frontier, factors: Factors, axis: int, first: int
) -> int:
    """Returns the entries of its factor."""
    clue, own = board.counts[OPEN_CLUE], factors.axes[axis]
    table, extent = factors.tables[len(frontier.groups)], signed(board.need[clue]) + 1
    table.first_axis, table.end_axis, table.first_value, table.size = axis, axis + 1, first, extent
    table.wanted, table.diagonal = True, False
    own.variable, own.extent, own.sink = frontier.variable_of[clue], extent, False
    for entry in range(first, first + extent):
        factors.values[entry], factors.powers[entry] = 1.0, 0
    return extent


@kernel
def group_factors(board: Board, frontier: Frontier, prior: Prior) -> Factors:
    """The groups' factors, an open clue's and, under a total, a last one for the free cells."""
    count, total = len(frontier.groups) + (board.counts[OPEN_CLUE] > 0), int(prior.counts > 0)
    room = count + frontier.reach + prior.counts + 8
    factors = Factors(
        np.zeros(len(frontier.clues) + total, VARIABLE),
        np.empty(count + total, TABLE),
        np.empty(8 * len(frontier.clues) + count + 1, AXIS),
        np.empty(room),
        np.empty(room, np.int64),
    )
    axes, values = _fill(board, frontier, prior, factors)
    if board.counts[OPEN_CLUE]:
        axes, values = axes + 1, values + _add_open_clue(board, frontier, factors, axes, values)
    axes, values = axes + total, values + prior.counts
    factors = Factors(
        factors.variables,
        factors.tables,
        factors.axes[:axes],
        factors.values[:values],
        factors.powers[:values],
    )
    if total:
        add_total(prior, factors)
    return factors


@inline
def _paint(board: Board, groups: Records, out: Floats) -> None:
    width = board.width - 2 * BORDER
    for index in range(len(groups)):
        group = groups[index]
        row = np.uint32(group.clue) // np.uint32(board.width)
        clue, cells = group.clue - row * 2 * BORDER - BORDER * (width + 1), signed(group.cells)
        while cells:
            out[np.uint64(neighbour(width, clue, lowest_bit(cells)))] = group.chance
            cells &= cells - 1


@kernel
def write_chances(
    board: Board,
    frontier: Frontier,
    tables: Records,
    weights: Floats,
    free_chance: float,
    out: Floats,
) -> None:
    """Fills a board without its border, given the weights of the groups' factors."""
    width = board.width - 2 * BORDER
    for row in range(len(out) // width):
        cells, chances = board.cells[(row + BORDER) * board.width + BORDER :], out[row * width :]
        for column in range(width):
            chances[column] = free_chance if cells[column] == HIDDEN else cells[column] == MINE
    for index in range(len(frontier.groups)):
        group, first = frontier.groups[index], tables[index].first_value
        own = weights[first : first + int(tables[index].size)]
        group.chance = share_of_mines(own, 0, count_bits(signed(group.cells)))
    _paint(board, frontier.groups, out)
    _paint(board, frontier.lone, out)
