"""Finds the few clues that make a board impossible."""

from collections.abc import Callable

import numpy as np

from rankone.errors import ImpossibleEvidence
from rankone.queries import Grid
from rankone_kernels.budget import Budget
from rankone_kernels.grids.deduction import BLANK, BORDER, HIDDEN, MINE, SAFE
from rankone_kernels.grids.problem import Unsatisfiable
from rankone_kernels.native.jit import Array
from rankone_kernels.queries.conflicts import deadline_of, describe_all, fails, narrow, trial_budget

_RETRIED_CONFLICT = 12
_KNOWN = {"F": "flag", "M": "mine", "S": "safe cell"}


def find_conflict(
    cells: Array,
    grid: Grid,
    near: int | None,
    solve: Callable[[Array, Grid, Budget], object],
    budget: Budget,
) -> ImpossibleEvidence:
    flat, width = cells.ravel(), cells.shape[1]
    is_known = (flat == MINE) | (flat == SAFE)
    (observed,) = ((flat < BLANK) | is_known).nonzero()
    silent = np.where(flat < BLANK, np.uint8(BLANK), np.where(is_known, np.uint8(HIDDEN), flat))
    budget = trial_budget(budget)

    def impossible(places: list[int], total: bool) -> bool:
        kept = silent.copy()
        kept[places] = flat[places]
        prior = grid if total or grid.mines is None else grid._replace(mines=None, density=0.5)
        try:
            solve(kept.reshape(cells.shape), prior, budget)
        except Unsatisfiable:
            return True
        return False

    def describe(cell: int) -> str:
        row, column = divmod(cell, width)
        mark = grid.rows[row - BORDER][column - BORDER]
        what = _KNOWN.get(mark, mark)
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
    fits = describe_all(conflict, describe) or f"the {int((silent == HIDDEN).sum())} hidden cells"
    return ImpossibleEvidence(f"no placement of {prior} fits {fits}")
