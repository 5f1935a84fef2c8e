"""Clues as gates over single cells: noisy clues, and the talk's three methods."""

import math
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


class _Clue(NamedTuple):
    """All that a clue's table depends on."""

    reading: int
    hidden: int
    mines: int  # known ones among its neighbours
    safe: int


class _Form(NamedTuple):
    """A clue's factors: one whole table, or a link for each hidden cell and weights for B."""

    table: Array | None = None
    link: Array | None = None
    weights: Array | None = None  # None if B has one state
    kind: int = PLAIN
    rank: int = 1


@lru_cache(maxsize=8192)
def _form(clue: _Clue, noise: tuple[float, float], method: Method, odds: float) -> _Form | None:
    """None if the clue cannot be met."""
    matrix, known = noise_matrix(*noise), np.ones(1)
    for is_mine in [1] * clue.mines + [0] * clue.safe:
        known = np.convolve(known, matrix[is_mine])
    rule = np.pad(known, 8)[8 + clue.reading - np.arange(clue.hidden + 1)]
    (counts,) = rule.nonzero()
    if not len(counts):
        return None
    if not clue.hidden:
        return _Form()
    low, high = counts[0], counts[-1]
    # A table of rank one is its own factors, at any size: the talk splits a 0 over three cells.
    if method != Method.STANDARD and (high == 0 or low == clue.hidden):
        return _Form(link=matrix[:, int(high > 0), None])
    if method == Method.DEFAULT:
        # B counts the cells that are seen as mines, and the weights make up the rest.
        return _Form(None, matrix, rule[low : high + 1][::-1], SUM, high + 1)
    gate = Gate([matrix] * clue.hidden, rule[None])
    if method == Method.STANDARD or clue.hidden <= MAX_WHOLE_PARENTS:
        return _Form(table=full_table(gate)[..., 0])
    seen = matrix.T @ [1, odds]
    links, (weights,) = rank_one_factors(gate, method, seen[1] / seen[0], "a clue")
    return _Form(None, links[0], weights, PLAIN, len(weights))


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
        self.decomposed_nodes = self.max_rank = 0
        self._kinds, self._sizes = [PLAIN] * self.groups, [2] * self.groups
        self._unary, self._blocks = np.ones((self.groups, 2)), list[Block]()

        counts, mines = hidden.sum(axis=1), (seen == MINE).sum(axis=1)
        safe = (seen != OUTSIDE).sum(axis=1) - counts - mines
        if noise[1] == 1:
            safe[:] = 0
        codes = np.ravel_multi_index((flat[clues], counts, mines, safe), (9,) * 4)
        order = codes.argsort(kind="stable")
        scopes, end = around[order][hidden[order]], 0
        odds = 2.0 ** round(math.log2(max(density, 1e-6) / max(1 - density, 1e-6)))
        for code, count in zip(
            *(each.tolist() for each in np.unique(codes, return_counts=True)), strict=True
        ):
            clue = _Clue(code // 729, code // 81 % 9, code // 9 % 9, code % 9)
            form = _form(clue, noise, method, odds if method > Method.STANDARD else 1.0)
            if form is None:
                raise Unsatisfiable(int(clues[codes == code][0]))
            end += count * clue.hidden
            self._add(form, scopes[end - count * clue.hidden : end].reshape(count, clue.hidden))

    def _add(self, form: _Form, scopes: Array) -> None:
        if form.table is not None:
            self._blocks.append(Block(scopes, form.table[None]))
        if form.link is None:
            return
        self.decomposed_nodes += len(scopes)
        self.max_rank = max(self.max_rank, int(form.rank))
        if form.weights is None:
            np.multiply.at(self._unary, scopes.ravel(), form.link[:, 0])
            return
        joints = np.arange(len(self._sizes), len(self._sizes) + len(scopes))
        self._kinds += [form.kind] * len(scopes)
        self._sizes += [form.rank] * len(scopes)
        pairs = np.empty((*scopes.shape, 2), np.int64)
        pairs[..., 0], pairs[..., 1] = scopes, joints[:, None]
        self._blocks.append(Block(pairs.reshape(-1, 2), form.link[None]))
        self._blocks.append(Block(joints[:, None], form.weights[None]))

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
        powers[1 : 2 * self.groups : 2], powers[len(powers) - len(free_powers) :] = (
            power,
            free_powers,
        )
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
