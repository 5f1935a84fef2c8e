"""Answers grids of any size, by any method."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from rankone.answers import Cost, GridPosterior
from rankone.errors import RankoneError
from rankone.queries import Grid, Method, Noise
from rankone_kernels.budget import Budget
from rankone_kernels.execution.chooser import circuit_or_dense
from rankone_kernels.grids.board import read_grid
from rankone_kernels.grids.cellwise import CellwiseProblem
from rankone_kernels.grids.conflicts import find_conflict
from rankone_kernels.grids.deduction import BLANK, BORDER, HIDDEN, MINE, SAFE, census
from rankone_kernels.grids.grouped import GroupedProblem
from rankone_kernels.grids.layouts import draw_layouts
from rankone_kernels.grids.priors import solve_with_density, solve_with_total
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.grids.small_boards import answer_small_boards
from rankone_kernels.grids.survey import USUAL, geometry_of
from rankone_kernels.grids.total import NO_TOTAL, log_evidence
from rankone_kernels.native.jit import Array, Floats
from rankone_kernels.queries.comparison import Answer, checked_against
from rankone_kernels.queries.report import Report

_CELL_BYTES = 40  # for the board, its deductions and its chances
_GROUPED_WORK, _CELLWISE_WORK = 60.0, 2500.0  # for each cell of a typical board
_SOLVING_WORK = 3e5  # in Python, for any board
_PLANNING = "planning this board"


def infer_grids(grids: Sequence[Grid], budget: Budget) -> list[GridPosterior | RankoneError]:
    """For each grid its answer, or else why there is none."""
    answers = answer_small_boards(grids, budget)
    return [answer or _infer(grids[index], budget) for index, answer in enumerate(answers)]


def grid_work(grid: Grid) -> float:
    """A guess, which only chooses where the grid is solved."""
    cells = len(grid.rows) * len(grid.rows[0]) if grid.rows else 0
    is_cellwise = grid.noise or grid.method or grid.neighbours or grid.wrap or grid.sample
    return cells * (_CELLWISE_WORK if is_cellwise else _GROUPED_WORK) * (1 + len(grid.next_clues))


def _infer(grid: Grid, budget: Budget) -> GridPosterior | RankoneError:
    started = time.perf_counter()
    try:
        budget.check_cancelled()
        cells = read_grid(grid)
        with budget.setting_aside(_CELL_BYTES * cells.size, _PLANNING) as rest:
            chances, report = _answer(cells, grid, rest)
            clues = _next_clues(cells, grid, report, rest) if grid.next_clues else None
            layouts = _layouts(cells, grid, rest) if grid.sample else None
    except RankoneError as error:
        return error.detached()
    chances, stats = chances.reshape(len(grid.rows), -1), report.stats(grid.method, started)
    return GridPosterior(chances, stats, report.log_evidence, clues, layouts)


def _answer(cells: Array, grid: Grid, budget: Budget) -> Answer:
    try:
        problem, solution, report = _solve(cells, grid, budget)
        exact = problem.chances(solution), report
    except Unsatisfiable as failure:
        raise find_conflict(cells, grid, failure.near, _solve, budget) from None
    if grid.method == Method.DEFAULT:
        return exact

    def by_method() -> Answer:
        try:
            problem, solution, report = _solve(cells, grid, budget, grid.method)
            return problem.chances(solution), report._replace(log_evidence=exact[1].log_evidence)
        except Unsatisfiable:  # which only rounding can have made it
            return np.full_like(exact[0], math.nan), exact[1]

    return checked_against(exact, grid.method, by_method)


def _next_clues(cells: Array, grid: Grid, report: Report, budget: Budget) -> Floats:
    """Each is the board solved again, with the cell safe and its clue open."""
    asked, readings = len(grid.next_clues), len(geometry_of(grid).down) + 1
    cost = Cost(
        0, 0, (report.cost.work + _GROUPED_WORK * cells.size + _SOLVING_WORK) * (1 + asked), 0
    )
    if not budget.allows(cost):
        raise budget.refusal(cost, "finding these next clues", advice="ask for fewer")
    out = np.zeros((asked, readings))
    for chances, index in zip(out, grid.next_clues, strict=True):
        budget.check_cancelled()
        row, column = divmod(index, len(grid.rows[0]))
        cell = (row + BORDER) * cells.shape[1] + column + BORDER
        if cells.flat[cell] < BLANK:
            chances[cells.flat[cell]] = 1
            continue
        with suppress(Unsatisfiable):  # then it is a mine
            problem, solution, own = _solve(cells, grid, budget, opened=cell)
            found = problem.readings(solution)
            chances[: len(found)] = found * math.exp(min(own.log_evidence - report.log_evidence, 0))
    return out


def _layouts(cells: Array, grid: Grid, budget: Budget) -> Array:
    cells, density = _with_certain_prior(cells, grid)
    geometry, noise = geometry_of(grid), grid.noise or Noise()
    if geometry is USUAL and noise == Noise():
        cells = GroupedProblem(cells).deduced_cells()
    problem = CellwiseProblem(cells, geometry, noise, Method.DEFAULT, density, grid.mines)
    with budget.setting_aside(problem.planning_bytes, _PLANNING) as rest:
        return draw_layouts(problem, density, grid, rest)


def _with_certain_prior(cells: Array, grid: Grid) -> tuple[Array, float | None]:
    """A density of 0 or 1 settles every cell."""
    if grid.density not in (0, 1):
        return cells, grid.density
    return np.where(cells == HIDDEN, np.uint8(MINE if grid.density else SAFE), cells), 0.5


def _solve(
    cells: Array, grid: Grid, budget: Budget, method: Method = Method.DEFAULT, opened: int = 0
) -> tuple[Problem, Solution, Report]:
    """With a cell `opened`, the evidence includes that it is safe."""
    (cells, density), noise = _with_certain_prior(cells, grid), grid.noise or Noise()
    (hidden, known), geometry = census(cells.ravel()), geometry_of(grid)
    if opened:
        if cells.flat[opened] == MINE:
            raise Unsatisfiable
        cells = cells.copy()
        cells.flat[opened] = SAFE

    def solve(problem: Problem) -> tuple[Problem, Solution, Report]:
        with budget.setting_aside(problem.planning_bytes, _PLANNING) as rest:
            if density is None:
                solution = solve_with_total(problem, grid.mines or 0, rest)
            else:
                solution = solve_with_density(problem, density, rest)
        mines = NO_TOTAL if grid.mines is None else grid.mines - known
        fits = solution.log_fits + problem.log_constant
        log = log_evidence(fits, density or 0.0, mines, hidden, problem.placed - known)
        cost, route = solution.cost, solution.route
        return (
            problem,
            solution,
            Report(log, cost, problem.decomposed_nodes, problem.max_rank, route),
        )

    def cell_by_cell(cells: Array) -> tuple[Problem, Solution, Report]:
        return solve(CellwiseProblem(cells, geometry, noise, method, density, grid.mines, opened))

    if method != Method.DEFAULT or noise != Noise() or geometry is not USUAL:
        return cell_by_cell(cells)
    grouped = GroupedProblem(cells, opened)
    return circuit_or_dense(partial(solve, grouped), partial(cell_by_cell, grouped.deduced_cells()))
