"""Solves a board under an independent density or an exact total."""

import math
from dataclasses import replace

import numpy as np

from rankone.errors import OverBudget
from rankone.queries import Method
from rankone_kernels.budget import Budget
from rankone_kernels.execution.chooser import choose, work_of
from rankone_kernels.grids.problem import Problem, Solution, Unsatisfiable
from rankone_kernels.grids.roots import TYPICAL_RUNS, total_by_roots
from rankone_kernels.grids.total import Prior, free_chance, independent, log_fits, with_total
from rankone_kernels.planning.search import Search

_RUN_WORK = 1e5  # in Python, for each run at a root of unity
_MOST_SEARCHED_RUNS = 20  # a circuit skips zeros, so it gains less from a plan than predicted
_BRIEF_SEARCH_WORK = 1e9
_WIDEST_COUNT = 400  # a wider total is not even planned as a count axis, unless roots fail


def solve_with_density(problem: Problem, density: float, budget: Budget) -> Solution:
    prior = independent(density, problem.free)
    return _run_once(problem, prior, Search(problem.factors(prior), budget), budget, budget)


def solve_with_total(problem: Problem, mines: int, budget: Budget) -> Solution:
    """By roots of unity where that is cheaper and shows itself precise, or else on a count axis."""
    prior = with_total(mines, problem.placed, problem.free, problem.reach)
    if not prior.counts:
        raise Unsatisfiable
    counting, work = None, math.inf
    if min(prior.mines, problem.reach) <= _WIDEST_COUNT:
        counting = Search(problem.factors(prior), budget)
        work = _work(problem, counting)
    if work > TYPICAL_RUNS * _RUN_WORK and 0 < prior.mines < problem.free + problem.reach:
        try:
            if solution := _by_roots(problem, prior, work, budget):
                return solution
        except OverBudget:
            if work > budget.work:
                raise
    if counting:
        return _run_once(problem, prior, counting, budget, budget)
    # Most of the cost is then the total's own, which no order of elimination lowers.
    brief = replace(budget, work=min(budget.work, _BRIEF_SEARCH_WORK))
    return _run_once(problem, prior, Search(problem.factors(prior), budget), brief, budget)


def _by_roots(
    problem: Problem, prior: Prior, counting_work: float, budget: Budget
) -> Solution | None:
    search = Search(problem.factors(prior._replace(counts=0)), budget)
    _improve(problem, search, budget, TYPICAL_RUNS)
    if counting_work <= _work(problem, search, TYPICAL_RUNS) + TYPICAL_RUNS * _RUN_WORK:
        return None
    with choose(search, problem.routes, budget, TYPICAL_RUNS) as executor:
        return total_by_roots(problem, search.factors, executor, prior, budget)


def _work(problem: Problem, search: Search, complex_runs: int = 0) -> float:
    return min(work_of(route, search, complex_runs) for route in problem.routes)


def _improve(problem: Problem, search: Search, budget: Budget, complex_runs: int = 0) -> None:
    scale = _work(problem, search, complex_runs) / search.cost.work  # the search counts dense work
    if _work(problem, search, complex_runs) > budget.work:
        search.improve(replace(budget, work=budget.work / scale), 0)
    # The talk's methods triangulate once, and search on only to get within the budget.
    if problem.method == Method.DEFAULT and _work(problem, search, complex_runs) <= budget.work:
        search.improve(budget, min(scale, _MOST_SEARCHED_RUNS))


def _run_once(
    problem: Problem, prior: Prior, search: Search, searching: Budget, budget: Budget
) -> Solution:
    _improve(problem, search, searching)
    factors = search.factors
    with choose(search, problem.routes, budget) as executor:
        outcome = executor.evaluate(factors.values, factors.powers, budget)
    if outcome.mantissa == 0:
        raise Unsatisfiable
    real = factors._replace(values=np.ascontiguousarray(factors.values.real))
    with np.errstate(all="ignore"):  # the weights of unwanted factors are not set
        weights = np.ascontiguousarray((outcome.weights / outcome.mantissa).real)
    free, fits = free_chance(prior, weights), log_fits(prior, real, outcome.log_total)
    return Solution(factors.tables, weights, free, executor.cost, executor.route, fits)
