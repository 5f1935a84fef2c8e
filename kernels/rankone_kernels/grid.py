"""Posterior marginals of grids of counting clues."""

import time
from collections.abc import Sequence

from rankone_kernels.budgeting import check_cancelled
from rankone_kernels.errors import InferenceError
from rankone_kernels.grids.quick import answer_quickly
from rankone_kernels.grids.reading import MAX_CELLS, Grid
from rankone_kernels.grids.solving import solve_grid
from rankone_kernels.query import Answer, Budget

__all__ = ["MAX_CELLS", "Grid", "infer_grids"]


def infer_grids(grids: Sequence[Grid], budget: Budget) -> list[Answer | InferenceError]:
    """For each grid, the chance of a mine in every cell, or else why there is none."""
    answers = answer_quickly(grids, budget)
    return [answer or _infer(grids[index], budget) for index, answer in enumerate(answers)]


def _infer(grid: Grid, budget: Budget) -> Answer | InferenceError:
    started = time.perf_counter()
    try:
        check_cancelled(budget)
        return solve_grid(grid, budget).timed(started)
    except InferenceError as error:
        return error.with_traceback(None)
