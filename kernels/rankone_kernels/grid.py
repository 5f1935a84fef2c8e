"""Posterior marginals of grids of counting clues."""

import math
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankone_kernels.conflicts import fails, listing, narrow, trial_budget
from rankone_kernels.contraction.fitting import TAPE_WORK
from rankone_kernels.errors import (
    ImpossibleEvidence,
    InferenceError,
    InvalidGrid,
    LimitExceeded,
    OverBudget,
)
from rankone_kernels.gates import checked
from rankone_kernels.grids.cellwise import CellwiseProblem
from rankone_kernels.grids.clean import CleanProblem
from rankone_kernels.grids.deduction import BLANK, BORDER, HIDDEN, MINE, SAFE
from rankone_kernels.grids.groups import NO_TOTAL
from rankone_kernels.grids.priors import solve_with_density, solve_with_total
from rankone_kernels.grids.problem import Problem, Unsatisfiable
from rankone_kernels.grids.quick import UNSOLVED, read_cells, solve_boards
from rankone_kernels.jit import Array
from rankone_kernels.planning.search import check_cancelled
from rankone_kernels.query import Answer, Budget, Method, Stats

MAX_CELLS = 4_000_000
LEAST_RATE = 1e-30  # of a sensitivity or specificity, so that no product of them underflows
_QUICK_CELLS = 100_000
_QUICK_TRIPLES = 2e5
_QUICK_BYTES_PER_TRIPLE = 64


class Grid(NamedTuple):
    """A board and its prior, which is one of `mines` and `density`."""

    rows: Sequence[str]  # "." hidden, "0" to "8" revealed, "F" flagged
    mines: int | None = None
    density: float | None = None
    sensitivity: float = 1.0
    specificity: float = 1.0
    trust_flags: bool = False
    method: Method = Method.DEFAULT


def infer_grids(grids: Sequence[Grid], budget: Budget) -> list[Answer | InferenceError]:
    """For each grid, the chance of a mine in every cell, or else why there is none."""
    answers = _infer_quickly(grids, budget)
    return [answers.get(index) or _infer(grid, budget) for index, grid in enumerate(grids)]


def _infer_quickly(grids: Sequence[Grid], budget: Budget) -> dict[int, Answer]:
    started = time.perf_counter()
    texts, settings, indices = [], [], []
    for index, (rows, mines, density, sensitivity, specificity, trust, method) in enumerate(grids):
        text = "".join(rows)
        if (
            not method
            and sensitivity == specificity == 1
            and (density is not None if mines is None else density is None and mines >= 0)
            and 0 < len(text) <= _QUICK_CELLS
            and len(text) == len(rows) * max(map(len, rows))
        ):
            texts.append(text)
            indices.append(index)
            settings.append(
                (len(rows), len(rows[0]), NO_TOTAL if mines is None else mines, density or 0, trust)
            )
    if not texts:
        return {}
    limit = min(_QUICK_TRIPLES, budget.work / TAPE_WORK, budget.memory / _QUICK_BYTES_PER_TRIPLE)
    marks = np.frombuffer("".join(texts).encode("ascii", "replace"), np.uint8)
    chances, counts = solve_boards(marks, np.array(settings, float), limit, budget.cancel.cell)
    seconds = (time.perf_counter() - started) / len(texts)
    answers, end = {}, 0
    for index, text, (largest, total, nodes, rank) in zip(
        indices, texts, counts.tolist(), strict=True
    ):
        first, end = end, end + len(text)
        if largest != UNSOLVED:
            answers[index] = Answer(
                chances[first:end], 0.0, Stats(largest, total, nodes, rank, seconds, False)
            )
    return answers


def _infer(grid: Grid, budget: Budget) -> Answer | InferenceError:
    started = time.perf_counter()
    try:
        check_cancelled(budget)
        cells = _read(grid)
        try:
            answer = _solve(cells, grid, Method.DEFAULT, budget)
        except Unsatisfiable as failure:
            raise _explain(cells, grid, failure.near, budget) from None
        if grid.method != Method.DEFAULT:
            answer = _solve_by_name(cells, grid, answer, budget)
    except InferenceError as error:
        return error.with_traceback(None)
    return answer._replace(
        stats=answer.stats._replace(compute_seconds=time.perf_counter() - started)
    )


def _read(grid: Grid) -> Array:
    """The cells with their border, once everything about the grid has been checked."""
    rows = grid.rows
    if not rows or not rows[0]:
        raise InvalidGrid("the grid has no cells: its first row is missing or empty")
    width = len(rows[0])
    if len(rows) * width > MAX_CELLS:
        raise LimitExceeded(
            f"the grid has {len(rows) * width:,} cells, and the limit is {MAX_CELLS:,}",
            limit="grid",
        )
    if set(map(len, rows)) != {width}:
        index = next(index for index, row in enumerate(rows) if len(row) != width)
        raise InvalidGrid(f"row {index + 1} has {len(rows[index])} cells, but row 1 has {width}")
    text = "".join(rows)
    marks = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    cells, readable = read_cells(marks, width, bool(grid.trust_flags))
    if not readable and (stray := re.search("[^.0-8F]", text)):
        row, column = divmod(stray.start(), width)
        raise InvalidGrid(
            f"row {row + 1}, column {column + 1} is {stray[0]!r}: a cell is '.', '0' to '8' or 'F'"
        )
    if (grid.mines is None) == (grid.density is None):
        raise InvalidGrid("give one prior: mines (the exact total) or density")
    if grid.mines is not None and grid.mines < 0:
        raise InvalidGrid(f"mines is {grid.mines}, and cannot be negative")
    if grid.density is not None and not 0 <= grid.density <= 1:
        raise InvalidGrid(f"density is {grid.density}, and must lie in [0, 1]")
    for name, rate in ("sensitivity", grid.sensitivity), ("specificity", grid.specificity):
        if not 0 < rate <= 1:
            raise InvalidGrid(f"{name} is {rate}, and must lie in (0, 1]")
        if rate < LEAST_RATE:
            raise LimitExceeded(
                f"{name} is {rate}, and the least on a grid is {LEAST_RATE}", limit="noise"
            )
    return cells.reshape(-1, width + 2 * BORDER)


def _solve(cells: Array, grid: Grid, method: Method, budget: Budget) -> Answer:
    density, noise = grid.density, (grid.sensitivity, grid.specificity)
    if density in (0, 1):
        cells, density = np.where(cells == HIDDEN, np.uint8(MINE if density else SAFE), cells), 0.5
    if method == Method.DEFAULT and noise == (1, 1):
        clean = CleanProblem(cells)
        try:
            return _answer(clean, density, grid.mines, budget)
        except OverBudget as error:
            if error.metadata["limit"] != "memory":
                raise
        cells = clean.deduced_cells()  # dense tables can trade time for memory, as a tape cannot
    likely = density or (grid.mines or 0) / max(int((cells == HIDDEN).sum()), 1)
    return _answer(CellwiseProblem(cells, noise, method, likely), density, grid.mines, budget)


def _answer(problem: Problem, density: float | None, mines: int | None, budget: Budget) -> Answer:
    if density is None:
        solution = solve_with_total(problem, mines or 0, budget)
    else:
        solution = solve_with_density(problem, density, budget)
    largest, total = int(solution.cost.max_table_size), int(solution.cost.total_table_size)
    stats = Stats(
        largest,
        total,
        problem.decomposed_nodes,
        problem.max_rank,
        0.0,
        problem.method == Method.BORDER_RANK,
    )
    return Answer(problem.chances(solution), 0.0, stats)


def _solve_by_name(cells: Array, grid: Grid, exact: Answer, budget: Budget) -> Answer:
    """By one of the talk's methods. Only the default's answer shows what rounding has cost it."""
    try:
        answer = _solve(cells, grid, grid.method, budget)
    except Unsatisfiable:
        answer = exact._replace(probabilities=np.full(len(exact.probabilities), math.nan))
    size = answer.stats.max_table_size
    return answer._replace(
        probabilities=checked(answer.probabilities, exact.probabilities, grid.method, size)
    )


def _explain(cells: Array, grid: Grid, near: int | None, budget: Budget) -> ImpossibleEvidence:
    flat, width = cells.ravel(), cells.shape[1]
    (observed,) = ((flat < BLANK) | (flat == MINE)).nonzero()
    if near is not None:
        distances = np.maximum(
            abs(observed // width - near // width), abs(observed % width - near % width)
        )
        observed = observed[distances.argsort(kind="stable")]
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
    conflict = narrow(observed.tolist(), lambda places: impossible(places, total), budget)
    prior = f"exactly {grid.mines} mines" if total else "mines"
    prior += f" at density {grid.density:g}" if grid.density in (0, 1) else ""
    fits = listing(conflict, describe) or f"the {int((silent == HIDDEN).sum())} hidden cells"
    return ImpossibleEvidence(f"no placement of {prior} fits {fits}")
