"""Solves a board under an independent density or an exact total."""

import math
from dataclasses import replace

import numpy as np

from rankone_kernels.contraction.runner import Outcome
from rankone_kernels.errors import OverBudget
from rankone_kernels.factors import Factors
from rankone_kernels.grids.groups import NO_TOTAL, even_odds, free_range, share_of_mines
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.grids.roots import TYPICAL_RUNS, total_by_roots
from rankone_kernels.jit import Floats
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget, Cost, Method

_RUN_WORK = 1e5  # in Python, for each run at a root of unity
_MOST_SEARCHED_RUNS = 20  # a tape skips zeros, so it gains less from a plan than predicted
_WIDEST_COUNT = 400  # a wider total is not even planned as a count axis, unless roots fail


def _searched(problem: Problem, factors: Factors, budget: Budget, runs: float = 1.0) -> Search:
    search = Search(factors, budget)
    scale = runs * problem.work(search) / search.cost.work
    if problem.work(search) * runs > budget.work:
        search.improve(replace(budget, work=budget.work / scale), 0)
    # The talk's methods triangulate once, and search on only to get within the budget.
    if problem.method == Method.DEFAULT and problem.work(search) * runs <= budget.work:
        search.improve(budget, min(scale, _MOST_SEARCHED_RUNS))
    return search


def _run(problem: Problem, factors: Factors, search: Search, budget: Budget) -> tuple[Floats, Cost]:
    with problem.runner(factors, search, budget) as runner:
        outcome = runner.evaluate(factors.values, factors.powers, budget)
    return _weights(outcome), runner.cost


def _weights(outcome: Outcome) -> Floats:
    if outcome.mantissa == 0:
        raise Unsatisfiable
    with np.errstate(all="ignore"):  # the weights of unwanted factors are not set
        return np.ascontiguousarray((outcome.weights / outcome.mantissa).real)


def solve_with_density(problem: Problem, density: float, budget: Budget) -> Solution:
    factors = problem.factors(density / (1 - density), NO_TOTAL)
    weights, cost = _run(problem, factors, _searched(problem, factors, budget), budget)
    return Solution(factors.tables, weights, density, cost)


def solve_with_total(problem: Problem, mines: int, budget: Budget) -> Solution:
    """The total is a count axis where that is cheaper, or where its rank-one form cannot vouch."""
    mines, cells = mines - problem.placed, problem.free + problem.reach
    if not 0 <= mines <= cells:
        raise Unsatisfiable
    odds, counting_work = even_odds(mines, cells), math.inf
    if min(mines, problem.reach) <= _WIDEST_COUNT:
        counting_work = problem.work(Search(problem.factors(odds, mines), budget))
    if counting_work > TYPICAL_RUNS * _RUN_WORK and 0 < mines < cells:
        factors = problem.factors(odds, NO_TOTAL)
        search = _searched(problem, factors, budget, TYPICAL_RUNS)
        if counting_work > TYPICAL_RUNS * (problem.work(search) + _RUN_WORK):
            try:
                with problem.runner(factors, search, budget) as runner:
                    if solution := total_by_roots(problem, factors, runner, odds, mines, budget):
                        return solution
            except OverBudget:
                if counting_work > budget.work:
                    raise

    factors = problem.factors(odds, mines)
    weights, cost = _run(problem, factors, _searched(problem, factors, budget), budget)
    fewest, counts = free_range(problem.free, problem.reach, mines)
    free_chance = share_of_mines(weights[-counts:], fewest, problem.free)
    return Solution(factors.tables, weights, free_chance, cost)
