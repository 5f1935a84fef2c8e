"""Noise-free clues by the default method: deduce, group the cells, and run a tape."""

from contextlib import AbstractContextManager

import numpy as np

from rankone_kernels.contraction.fitting import tape_cost, tape_runner
from rankone_kernels.contraction.runner import Runner
from rankone_kernels.factors import NO_POWERS, Factors
from rankone_kernels.grids.deduction import BORDER, CONSISTENT, deduce
from rankone_kernels.grids.groups import find_frontier, group_factors, write_chances
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.jit import Array, Floats
from rankone_kernels.planning.plan import sums_in_reach
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget, Method


class CleanProblem(Problem):
    method, counts_placements = Method.DEFAULT, True

    def __init__(self, cells: Array) -> None:
        self._size = cells[BORDER:-BORDER, BORDER:-BORDER].size
        self._board, failed = deduce(cells.flatten(), cells.shape[1])
        if failed != CONSISTENT:
            raise Unsatisfiable(failed)
        self._frontier = frontier = find_frontier(self._board)
        self.groups, self.free = len(frontier.groups), frontier.free
        self.reach, self.placed = frontier.reach, frontier.placed
        self.decomposed_nodes = len(frontier.clues)
        self.max_rank = int(self._board.need[frontier.clues].max(initial=-1)) + 1

    def deduced_cells(self) -> Array:
        return self._board.cells.reshape(-1, self._board.width)

    def factors(self, odds: float, mines: int) -> Factors:
        factors = group_factors(self._board, self._frontier, odds, mines)
        if not sums_in_reach(factors):
            raise Unsatisfiable
        return factors if factors.powers.any() else factors._replace(powers=NO_POWERS)

    def work(self, search: Search) -> float:
        return tape_cost(search).work

    def runner(
        self, factors: Factors, search: Search, budget: Budget
    ) -> AbstractContextManager[Runner]:
        return tape_runner(factors, search, budget)

    def chances(self, solution: Solution) -> Floats:
        out = np.empty(self._size)
        tables, weights, free_chance, _ = solution
        write_chances(self._board, self._frontier, tables, weights, free_chance, out)
        return out
