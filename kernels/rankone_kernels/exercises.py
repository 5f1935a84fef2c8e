"""Small queries that between them reach every kernel with every kind of number."""

from collections.abc import Sequence

from rankone_kernels.errors import InferenceError
from rankone_kernels.factors import NO_POWERS
from rankone_kernels.grid import Grid, infer_grids
from rankone_kernels.grids.clean import CleanProblem
from rankone_kernels.grids.groups import NO_TOTAL
from rankone_kernels.grids.reading import read_grid
from rankone_kernels.model import Model, Query
from rankone_kernels.nodes import Count, Node, Table
from rankone_kernels.planning.annealing import anneal
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Answer, Budget, Method


def _require(results: Sequence[Answer | InferenceError]) -> None:
    for result in results:
        if isinstance(result, InferenceError):
            raise result


def exercise_grids() -> None:
    rows, budget = [".....", ".1.2.", "....."], Budget()
    grids = [Grid(rows, mines=3, method=method) for method in Method]
    grids += [Grid(rows, density=1e-300), Grid(rows, density=1e-300, method=Method.STANDARD)]
    _require(infer_grids(grids, budget))

    # Only large boards search at length, or run a tape on complex numbers.
    problem = CleanProblem(read_grid(grids[0]))
    factors = problem.factors(1.0, NO_TOTAL)
    search = Search(factors, budget)
    assert search.plan is not None
    anneal(search.plan, 1, 0.0, 0, budget.cancel.cell)
    with problem.runner(factors, search, budget) as runner:
        runner.evaluate(factors.values.astype(complex), NO_POWERS, budget)


def exercise_networks() -> None:
    for parents in (2, 40):
        nodes = [Node(str(index), Table([0.5, 0.5])) for index in range(parents)]
        model = Model.from_nodes([*nodes, Node("sum", Count(), [node.name for node in nodes])])
        for cases in (1, 8):
            _require(model.infer([Query(model.encode({"sum": "1"}))] * cases, Budget()))
