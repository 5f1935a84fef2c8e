"""The chance of a mine in each cell of grids of any size, by any method."""

import math
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from rankone.answers import GridPosterior
from rankone.errors import RankoneError
from rankone.queries import Grid, Method, Noise
from rankone_kernels.budget import Budget
from rankone_kernels.execution.chooser import circuit_or_dense
from rankone_kernels.grids.board import read_grid
from rankone_kernels.grids.cellwise import CellwiseProblem
from rankone_kernels.grids.conflicts import find_conflict
from rankone_kernels.grids.deduction import HIDDEN, MINE, SAFE
from rankone_kernels.grids.grouped import GroupedProblem
from rankone_kernels.grids.priors import solve_with_density, solve_with_total
from rankone_kernels.grids.problem import Problem, Unsatisfiable
from rankone_kernels.grids.small_boards import answer_small_boards
from rankone_kernels.native.jit import Array
from rankone_kernels.queries.comparison import Answer, checked_against
from rankone_kernels.queries.report import Report

_CELL_BYTES = 40  # for the board, its deductions and its chances
_GROUPED_WORK, _CELLWISE_WORK = 60.0, 2500.0  # for each cell of a typical board
_PLANNING = "planning this board"


def infer_grids(grids: Sequence[Grid], budget: Budget) -> list[GridPosterior | RankoneError]:
    """For each grid its answer, or else why there is none."""
    answers = answer_small_boards(grids, budget)
    return [answer or _infer(grids[index], budget) for index, answer in enumerate(answers)]


def grid_work(grid: Grid) -> float:
    """A guess, which only chooses where the grid is solved."""
    cells = len(grid.rows) * len(grid.rows[0]) if grid.rows else 0
    return cells * (_CELLWISE_WORK if grid.noise or grid.method else _GROUPED_WORK)


def _infer(grid: Grid, budget: Budget) -> GridPosterior | RankoneError:
    started = time.perf_counter()
    try:
        budget.check_cancelled()
        cells = read_grid(grid)
        with budget.setting_aside(_CELL_BYTES * cells.size, _PLANNING) as rest:
            chances, report = _answer(cells, grid, rest)
    except RankoneError as error:
        return error.detached()
    return GridPosterior(chances.reshape(len(grid.rows), -1), report.stats(grid.method, started))


def _answer(cells: Array, grid: Grid, budget: Budget) -> Answer:
    try:
        exact = _solve(cells, grid, budget)
    except Unsatisfiable as failure:
        raise find_conflict(cells, grid, failure.near, _solve, budget) from None
    if grid.method == Method.DEFAULT:
        return exact

    def by_method() -> Answer:
        try:
            return _solve(cells, grid, budget, grid.method)
        except Unsatisfiable:  # which only rounding can have made it
            return np.full_like(exact[0], math.nan), exact[1]

    return checked_against(exact, grid.method, by_method)


def _solve(cells: Array, grid: Grid, budget: Budget, method: Method = Method.DEFAULT) -> Answer:
    density, noise = grid.density, grid.noise or Noise()
    if density in (0, 1):
        cells, density = np.where(cells == HIDDEN, np.uint8(MINE if density else SAFE), cells), 0.5

    def solve(problem: Problem) -> Answer:
        with budget.setting_aside(problem.planning_bytes, _PLANNING) as rest:
            if density is None:
                solution = solve_with_total(problem, grid.mines or 0, rest)
            else:
                solution = solve_with_density(problem, density, rest)
        report = Report(
            0.0, solution.cost, problem.decomposed_nodes, problem.max_rank, solution.route
        )
        return problem.chances(solution), report

    def cell_by_cell(cells: Array) -> Answer:
        return solve(CellwiseProblem(cells, noise, method, density, grid.mines))

    if method != Method.DEFAULT or noise != Noise():
        return cell_by_cell(cells)
    grouped = GroupedProblem(cells)
    return circuit_or_dense(partial(solve, grouped), partial(cell_by_cell, grouped.deduced_cells()))
