"""Solves one grid, of any size and by any method, or explains why it is impossible."""

import math

import numpy as np

from rankone_kernels.budgeting import planning_room
from rankone_kernels.conflicts import deadline_of, fails, listing, narrow, trial_budget
from rankone_kernels.errors import ImpossibleEvidence, OverBudget
from rankone_kernels.gates import checked
from rankone_kernels.grids.cellwise import CellwiseProblem
from rankone_kernels.grids.clean import CleanProblem
from rankone_kernels.grids.deduction import BLANK, BORDER, HIDDEN, MINE, SAFE
from rankone_kernels.grids.priors import solve_with_density, solve_with_total
from rankone_kernels.grids.problem import Problem, Unsatisfiable
from rankone_kernels.grids.reading import Grid, read_grid
from rankone_kernels.jit import Array
from rankone_kernels.query import Answer, Budget, Method

_RETRIED_CONFLICT = 12
# What planning takes, as measured on large boards.
_CELL_BYTES, _GROUP_BYTES, _CLUE_BYTES, _LINK_BYTES = 30, 400, 300, 1200


def solve_grid(grid: Grid, budget: Budget) -> Answer:
    cells = read_grid(grid)
    try:
        exact = _solve(cells, grid, Method.DEFAULT, budget)
    except Unsatisfiable as failure:
        raise _explain(cells, grid, failure.near, budget) from None
    if grid.method == Method.DEFAULT:
        return exact
    # Only the default's answer shows what rounding has cost another method.
    try:
        chances, _, stats = _solve(cells, grid, grid.method, budget)
    except Unsatisfiable:
        chances, stats = np.full(len(exact.probabilities), math.nan), exact.stats
    return Answer(
        checked(chances, exact.probabilities, grid.method, stats.max_table_size), 0.0, stats
    )


def _solve(cells: Array, grid: Grid, method: Method, budget: Budget) -> Answer:
    density, noise = grid.density, (grid.sensitivity, grid.specificity)
    if density in (0, 1):
        cells, density = np.where(cells == HIDDEN, np.uint8(MINE if density else SAFE), cells), 0.5
    if method == Method.DEFAULT and noise == (1, 1):
        clean = CleanProblem(cells)
        try:
            with planning_room(
                budget, _CELL_BYTES * cells.size + _GROUP_BYTES * clean.groups
            ) as rest:
                return _answer(clean, density, grid.mines, rest)
        except OverBudget as error:
            if error.metadata["limit"] != "memory":
                raise
        cells = clean.deduced_cells()  # dense tables can trade time for memory, as a tape cannot
    hidden, clues = np.count_nonzero(cells == HIDDEN), np.count_nonzero(cells < BLANK)
    size = _CELL_BYTES * cells.size + _CLUE_BYTES * clues + _LINK_BYTES * 8 * min(clues, hidden)
    with planning_room(budget, float(size)) as rest:
        problem = CellwiseProblem(
            cells, noise, method, density or (grid.mines or 0) / max(int(hidden), 1)
        )
        return _answer(problem, density, grid.mines, rest)


def _answer(problem: Problem, density: float | None, mines: int | None, budget: Budget) -> Answer:
    if density is None:
        solution = solve_with_total(problem, mines or 0, budget)
    else:
        solution = solve_with_density(problem, density, budget)
    stats = solution.cost.stats(problem.decomposed_nodes, problem.max_rank, problem.method)
    return Answer(problem.chances(solution), 0.0, stats)


def _explain(cells: Array, grid: Grid, near: int | None, budget: Budget) -> ImpossibleEvidence:
    flat, width = cells.ravel(), cells.shape[1]
    (observed,) = ((flat < BLANK) | (flat == MINE)).nonzero()
    silent = np.where(flat < BLANK, np.uint8(BLANK), np.where(flat == MINE, np.uint8(HIDDEN), flat))
    budget = trial_budget(budget)

    def impossible(places: list[int], total: bool) -> bool:
        kept = silent.copy()
        kept[places] = flat[places]
        prior = grid if total or grid.mines is None else grid._replace(mines=None, density=0.5)
        try:
            _solve(kept.reshape(cells.shape), prior, Method.DEFAULT, budget)
        except Unsatisfiable:
            return True
        return False

    def describe(cell: int) -> str:
        row, column = divmod(cell, width)
        what = "flag" if flat[cell] == MINE else flat[cell]
        return f"the {what} at row {row + 1 - BORDER}, column {column + 1 - BORDER}"

    total = (
        grid.mines is not None
        and near is None
        and not fails(lambda: impossible(observed.tolist(), False))
    )
    deadline = deadline_of(budget)

    def conflict_around(centre: int) -> list[int]:
        rows = abs(observed // width - centre // width)
        columns = abs(observed % width - centre % width)
        nearest = observed[np.maximum(rows, columns).argsort(kind="stable")]
        return narrow(nearest.tolist(), lambda places: impossible(places, total), deadline)

    # A wrong clue may show only some way off, and a smaller conflict lie around another member.
    conflict = conflict_around(near or 0)
    if near is not None and 2 < len(conflict) <= _RETRIED_CONFLICT:
        conflict = min([conflict, *map(conflict_around, conflict)], key=len)
    prior = f"exactly {grid.mines} mine{'s' * (grid.mines != 1)}" if total else "mines"
    prior += f" at density {grid.density:g}" if grid.density in (0, 1) else ""
    fits = listing(conflict, describe) or f"the {int((silent == HIDDEN).sum())} hidden cells"
    return ImpossibleEvidence(f"no placement of {prior} fits {fits}")
