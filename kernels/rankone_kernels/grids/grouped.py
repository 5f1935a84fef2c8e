"""Noise-free clues by the default method: deduce, then group cells that touch the same clues."""

import numpy as np

from rankone.answers import Route
from rankone.queries import Method
from rankone_kernels.factors import NO_POWERS, Factors
from rankone_kernels.grids.deduction import BORDER, CONSISTENT, OPEN_CLUE, deduce, open_clue
from rankone_kernels.grids.groups import (
    find_frontier,
    group_factors,
    highest_rank,
    log_lone_ways,
    write_chances,
)
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.grids.total import Prior
from rankone_kernels.native.jit import Array, Floats
from rankone_kernels.planning.plan import sums_in_reach

_GROUP_BYTES = 400  # what planning takes, as measured on large boards


class GroupedProblem(Problem):
    method, counts_placements = Method.DEFAULT, True
    routes = (Route.CIRCUIT,)  # its factors are diagonal

    def __init__(self, cells: Array, opened: int = 0) -> None:
        self._size = cells[BORDER:-BORDER, BORDER:-BORDER].size
        self._board, failed = deduce(cells.flatten(), cells.shape[1])
        if failed != CONSISTENT:
            raise Unsatisfiable(failed)
        if opened:
            self.known = np.eye(1, (mines := open_clue(self._board, opened)) + 1, mines)[0]
            self.opens = int(self._board.counts[OPEN_CLUE] > 0)
        self._frontier = frontier = find_frontier(self._board)
        self.log_constant = log_lone_ways(frontier)
        self.groups, self.free = len(frontier.groups), frontier.free
        self.reach, self.placed = frontier.reach, frontier.placed
        self.decomposed_nodes = len(frontier.clues)
        self.planning_bytes = _GROUP_BYTES * self.groups
        self.max_rank = highest_rank(self._board, frontier)

    def deduced_cells(self) -> Array:
        return self._board.cells.reshape(-1, self._board.width)

    def factors(self, prior: Prior) -> Factors:
        factors = group_factors(self._board, self._frontier, prior)
        if not sums_in_reach(factors):
            raise Unsatisfiable
        return factors if factors.powers.any() else factors._replace(powers=NO_POWERS)

    def chances(self, solution: Solution) -> Floats:
        out = np.empty(self._size)
        tables, weights, free_chance, *_ = solution
        write_chances(self._board, self._frontier, tables, weights, free_chance, out)
        return out
