"""Draws whole layouts: a walk places the mines that touch clues, and free cells get the rest."""

import numpy as np

from rankone.queries import Grid
from rankone_kernels.budget import Budget
from rankone_kernels.execution.walks.drawing import draw, random_keys
from rankone_kernels.execution.walks.options import homes_of
from rankone_kernels.grids.cellwise import CellwiseProblem
from rankone_kernels.grids.deduction import BORDER, HIDDEN, MINE
from rankone_kernels.grids.total import independent, with_total
from rankone_kernels.native.jit import Array
from rankone_kernels.planning.search import Search

_CELLS_AT_ONCE = 1 << 18


def draw_layouts(
    problem: CellwiseProblem, density: float | None, grid: Grid, budget: Budget
) -> Array:
    """[sample, row, column], for a board that some layout fits."""
    assert grid.sample is not None
    count, keys, survey = grid.sample.count, random_keys(grid.sample.seed, 2), problem.survey
    cells, variable_of = (
        own.reshape(-1, survey.width)[BORDER:-BORDER, BORDER:-BORDER].ravel()
        for own in (survey.cells, survey.variable_of)
    )
    if density is None:
        prior = with_total(grid.mines or 0, problem.placed, problem.free, problem.reach)
    else:
        prior = independent(density, problem.free)
    with budget.setting_aside(count * len(cells), "drawing these layouts") as rest:
        factors = problem.factors(prior)
        tables = factors.tables["wanted"].nonzero()[0]  # the cells', and any total's
        homes = homes_of(factors.tables, factors.axes, tables, factors.tables["first_axis"][tables])
        states = draw(Search(factors, rest), homes, keys[0], count, rest)[0]
        assert states is not None
        layouts, random = np.empty((count, len(cells)), bool), np.random.default_rng(abs(keys[1]))
        is_free, step = (cells == HIDDEN) & (variable_of < 0), 1 + _CELLS_AT_ONCE // len(cells)
        for first in range(0, count, step):
            rest.check_cancelled()
            some, drawn = layouts[first : first + step], states[:, first : first + step].T
            some[:] = cells == MINE
            some[:, variable_of >= 0] = drawn[:, : problem.groups]
            if density is None:
                in_order = np.arange(problem.free) < prior.fewest + drawn[:, -1:]
                some[:, is_free] = random.permuted(in_order, axis=1)
            else:
                some[:, is_free] = random.random((len(some), problem.free)) < density
    return layouts.reshape(count, len(grid.rows), -1)
