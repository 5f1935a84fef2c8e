"""A board's prior, and the mine total as a count axis over its groups and its free cells."""

import math
from typing import NamedTuple

from rankone_kernels.factors import TOTAL, Factors
from rankone_kernels.native.jit import Floats, Ints, inline, kernel, routine

NO_TOTAL = -1


class Prior(NamedTuple):
    density: float  # of a mine in each cell; with a total, one that makes it likely
    odds: float  # of that density
    free: int  # hidden cells that touch no clue
    mines: int  # in the groups and the free cells together, or NO_TOTAL
    fewest: int  # mines that the free cells may hold
    counts: int  # how many numbers of mines they may hold; 0 without a total


@kernel
def independent(density: float, free: int) -> Prior:
    return Prior(density, density / (1 - density), free, NO_TOTAL, 0, 0)


@kernel
def with_total(mines: int, placed: int, free: int, reach: int) -> Prior:
    """`placed` mines are settled, and the groups can hold `reach`. No `counts` means no fit."""
    mines, cells = mines - placed, free + reach
    fewest = max(0, mines - reach)
    counts = max(min(free, mines) - fewest + 1, 0)
    odds = (mines + 0.5) / (cells - mines + 0.5)
    return Prior((mines + 0.5) / (cells + 1), odds, free, mines, fewest, counts)


@inline
def split_odds(prior: Prior) -> tuple[float, int]:
    """A value and a power of two, since a few tiny odds together would underflow."""
    return math.frexp(prior.odds) if prior.odds < 2.0**-64 else (prior.odds, 0)


@inline
def extent_within(prior: Prior, most: int) -> int:
    """Of the contribution to the total of a group that can hold so many mines."""
    return 1 + (min(most, prior.mines - prior.fewest) if prior.counts else most)


@routine
def _weigh_free_cells(free: int, fewest: int, odds: float, values: Floats, powers: Ints) -> None:
    """The weights of `fewest` and more mines among the free cells, the largest being about 1."""
    value, power, highest = 1.0, 0, 0
    for index in range(len(values)):
        if not 2.0**-64 < value < 2.0**64:
            value, more = math.frexp(value)
            power += more
        values[index], powers[index], highest = value, power, max(highest, power)
        value *= odds * (free - fewest - index) / (fewest + index + 1)
    for index in range(len(values)):
        powers[index] -= highest


@routine
def add_total(prior: Prior, factors: Factors) -> None:
    """Fills in the last variable, and the last factor, which is that of the free cells."""
    variable, table, axis = factors.variables[-1], factors.tables[-1], factors.axes[-1]
    variable.kind, variable.size = TOTAL, prior.mines - prior.fewest + 1
    first = len(factors.values) - prior.counts
    table.first_axis, table.end_axis = len(factors.axes) - 1, len(factors.axes)
    table.first_value, table.size = first, prior.counts
    table.wanted, table.diagonal = True, False
    axis.variable, axis.extent, axis.sink = len(factors.variables) - 1, prior.counts, False
    _weigh_free_cells(
        prior.free, prior.fewest, prior.odds, factors.values[first:], factors.powers[first:]
    )


@inline
def _log_choose(cells: int, mines: int) -> float:
    return math.lgamma(cells + 1) - math.lgamma(mines + 1) - math.lgamma(cells - mines + 1)


@kernel
def log_fits(prior: Prior, factors: Factors, log_total: float) -> float:
    """The log of the placements in groups and free cells that fit, from that of the factors' sum.

    Each counts with the chance of the clues' readings and, with no total, the odds of its mines.
    """
    if not prior.counts:
        return log_total + prior.free * math.log1p(prior.odds)
    first = len(factors.values) - prior.counts
    log_total -= math.log(factors.values[first])
    log_total -= factors.powers[first] * math.log(2) if len(factors.powers) else 0.0
    log_total += _log_choose(prior.free, prior.fewest)
    return log_total + (prior.fewest - prior.mines) * math.log(prior.odds)


@kernel
def log_evidence(fits: float, density: float, mines: int, hidden: int, deduced: int) -> float:
    """Under a density, or else so many mines in the hidden cells. `deduced` are settled mines."""
    if mines != NO_TOTAL:
        return min(fits - _log_choose(hidden, mines), 0.0)
    return min(fits + deduced * math.log(density) + (hidden - deduced) * math.log1p(-density), 0.0)


@routine
def share_of_mines(weights: Floats, fewest: int, cells: int) -> float:
    """The chance of a mine in each of some cells, from the weights of `fewest` mines and more."""
    mines = safe = 0.0
    for index in range(len(weights)):
        mines += weights[index] * (fewest + index)
        safe += weights[index] * (cells - fewest - index)
    return mines / (mines + safe) if cells else 0.0


@kernel
def free_chance(prior: Prior, weights: Floats) -> float:
    """Of a mine in a free cell, given the weights of all the factors' values."""
    if prior.counts:
        return share_of_mines(weights[len(weights) - prior.counts :], prior.fewest, prior.free)
    return prior.density
