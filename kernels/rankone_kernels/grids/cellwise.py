"""Clues as gates over single cells: noisy clues, and the talk's three methods."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rankone_kernels.contraction.fitting import FittedRunner
from rankone_kernels.contraction.runner import Runner
from rankone_kernels.factors import PLAIN, SUM, TOTAL, Block, Factors, assemble
from rankone_kernels.gates import (
    MAX_WHOLE_PARENTS,
    Gate,
    full_table,
    noise_matrix,
    rank_one_factors,
)
from rankone_kernels.grids.deduction import BLANK, BORDER, DOWN, HIDDEN, MINE, OUTSIDE, RIGHT, SAFE
from rankone_kernels.grids.groups import NO_TOTAL, free_range, weigh_free_cells
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.jit import Array, Floats
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget, Method


class _Form(NamedTuple):
    """A clue's factors: one whole table, or a link for each hidden cell and weights for B."""

    table: Array | None = None
    link: Array | None = None
    weights: Array | None = None  # None if B has one state
    rank: int = 0  # the states of B


@lru_cache(maxsize=8192)
def _form(code: int, noise: tuple[float, float], method: Method, odds: float) -> _Form | None:
    """None if the clue cannot be met. Its code has its reading and its kinds of neighbour."""
    reading, hidden, mines, safe = map(int, np.unravel_index(code, (9,) * 4))
    matrix, known = noise_matrix(*noise), np.ones(1)
    for is_mine in [1] * mines + [0] * safe:
        known = np.convolve(known, matrix[is_mine])
    rule = np.pad(known, 8)[8 + reading - np.arange(hidden + 1)]
    counts = np.flatnonzero(rule).tolist()
    if not counts:
        return None
    if not hidden:
        return _Form()
    low, high = counts[0], counts[-1]
    # A table of rank one is its own factors, at any size: the talk splits a 0 over three cells.
    if method != Method.STANDARD and (high == 0 or low == hidden):
        return _Form(link=matrix[:, int(high > 0), None], rank=1)
    gate = Gate([matrix] * hidden, rule[None])
    if method == Method.STANDARD or hidden <= MAX_WHOLE_PARENTS:
        return _Form(table=full_table(gate)[..., 0])
    if method == Method.DEFAULT:
        # B counts the cells that are seen as mines, and the weights make up the rest.
        return _Form(None, matrix, rule[low : high + 1][::-1], high + 1)
    seen = matrix.T @ [1, odds]
    links, (weights,) = rank_one_factors(gate, method, seen[1] / seen[0], "a clue")
    return _Form(None, links[0], weights, len(weights))


def _by_shape(arrays: Sequence[Array | None], choices: Array) -> Iterator[tuple[Array, Array]]:
    """For each shape, the items that chose an array of it, and those arrays stacked."""
    alike = defaultdict[tuple[int, ...], dict[int, Array]](dict)
    for index, array in enumerate(arrays):
        if array is not None:
            alike[array.shape][index] = array
    for members in alike.values():
        places = np.full(len(arrays), -1)
        places[list(members)] = range(len(members))
        (chosen,) = (places[choices] >= 0).nonzero()
        yield chosen, np.array([*members.values()])[places[choices[chosen]]]


class CellwiseProblem(Problem):
    def __init__(
        self, cells: Array, noise: tuple[float, float], method: Method, density: float
    ) -> None:
        self._cells, self.method = cells.copy(), method
        flat = self._cells.ravel()
        (clues,) = (flat < BLANK).nonzero()
        around = clues[:, None] + DOWN * cells.shape[1] + RIGHT
        if method == Method.DEFAULT and noise[0] == 1:  # then no mine escapes a 0
            cleared = around[flat[clues] == 0]
            flat[cleared[flat[cleared] == HIDDEN]] = SAFE
        seen = flat[around]
        hidden = seen == HIDDEN
        self._variable_cells, numbers = np.unique(around[hidden], return_inverse=True)
        around[hidden] = numbers
        self.groups = self.reach = len(self._variable_cells)
        self.free = int((flat == HIDDEN).sum()) - self.groups
        self.placed = int((flat == MINE).sum())

        counts, mines = hidden.sum(axis=1), (seen == MINE).sum(axis=1)
        safe = ((seen != OUTSIDE).sum(axis=1) - counts - mines) * (noise[1] < 1)
        codes = np.ravel_multi_index((flat[clues], counts, mines, safe), (9,) * 4)
        distinct, form_of = np.unique(codes, return_inverse=True)
        odds = 2.0 ** round(math.log2(max(density, 1e-6) / max(1 - density, 1e-6)))
        forms = []
        for code in distinct.tolist():
            form = _form(code, noise, method, odds if method > Method.STANDARD else 1.0)
            if form is None:
                raise Unsatisfiable(int(clues[codes == code][0]))
            forms.append(form)
        self._add_clues(forms, form_of, around, hidden)

    def _add_clues(self, forms: list[_Form], form_of: Array, around: Array, hidden: Array) -> None:
        """`around` has the variable of each clue's `hidden` neighbours."""
        tables, links, weights, ranks = zip(*forms, strict=True) if forms else ((),) * 4
        rank_of = np.array(ranks, np.int64)[form_of]
        self.decomposed_nodes, self.max_rank = int(np.count_nonzero(rank_of)), max(ranks, default=0)
        joints = self.groups + (rank_of > 1).cumsum() - 1
        self._sizes = [2] * self.groups + rank_of[rank_of > 1].tolist()
        joint_kind = SUM if self.method == Method.DEFAULT else PLAIN
        self._kinds = [PLAIN] * self.groups + [joint_kind] * (len(self._sizes) - self.groups)
        self._unary, self._blocks = np.ones((self.groups, 2)), list[Block]()

        for chosen, values in _by_shape(tables, form_of):
            self._blocks.append(
                Block(around[chosen][hidden[chosen]].reshape(len(values), -1), values)
            )
        owners, cells = hidden.nonzero()[0], around[hidden]
        for chosen, values in _by_shape(links, form_of[owners]):
            if values.shape[-1] == 1:
                np.multiply.at(self._unary, cells[chosen], values[..., 0])
            else:
                self._blocks.append(
                    Block(np.array([cells[chosen], joints[owners[chosen]]]).T, values)
                )
        for chosen, values in _by_shape(weights, form_of):
            self._blocks.append(Block(joints[chosen, None], values))

    def factors(self, odds: float, mines: int) -> Factors:
        variables, (mantissa, power) = np.arange(self.groups)[:, None], math.frexp(odds)
        mantissa, power = (odds, 0) if odds > 2.0**-64 else (mantissa, power)
        blocks = [Block(variables, self._unary * [1, mantissa], wanted=True), *self._blocks]
        kinds, sizes, free_powers = self._kinds, self._sizes, np.zeros(0, np.int64)
        if mines != NO_TOTAL:
            fewest, counts = free_range(self.free, self.reach, mines)
            weights, free_powers = np.empty(counts), np.empty(counts, np.int64)
            weigh_free_cells(self.free, fewest, odds, weights, free_powers)
            total = np.full_like(variables, len(sizes))
            blocks.append(Block(np.hstack([variables, total]), np.eye(2)[None]))
            blocks.append(Block(np.array([[len(sizes)]]), weights[None], wanted=True))
            kinds, sizes = [*kinds, TOTAL], [*sizes, mines - fewest + 1]
        factors = assemble(kinds, sizes, blocks)
        powers = np.zeros(len(factors.values), np.int64)
        powers[1 : 2 * self.groups : 2] = power
        powers[len(powers) - len(free_powers) :] = free_powers
        return factors._replace(powers=powers) if powers.any() else factors

    def work(self, search: Search) -> float:
        return search.cost.work

    def runner(
        self, factors: Factors, search: Search, budget: Budget
    ) -> AbstractContextManager[Runner]:
        return nullcontext(FittedRunner(factors, search, budget))

    def chances(self, solution: Solution) -> Floats:
        chances = np.where(self._cells == HIDDEN, solution.free_chance, self._cells == MINE)
        safe, mine = solution.weights[: 2 * self.groups].reshape(-1, 2).T
        with np.errstate(all="ignore"):  # a signed answer is checked
            chances.ravel()[self._variable_cells] = mine / (safe + mine)
        return chances[BORDER:-BORDER, BORDER:-BORDER].ravel()
