"""Solvers that call Rankone's engine in this process."""

from collections.abc import Callable, Sequence

from benchmarks.inputs import Evidence
from benchmarks.measure import Outcome, Solver, Stopwatch
from rankone.errors import RankoneError
from rankone_client import Grid, Noise
from rankone_kernels import grid as kernel
from rankone_kernels.budget import Answer, Budget
from rankone_kernels.model import Model, Query

DEFAULT_BUDGET = Budget()


def boards(grids: Sequence[Grid], watch: Stopwatch) -> list[Outcome]:
    asked = [kernel.Grid(g.rows, g.mines, g.density, *(g.noise or Noise())) for g in grids]
    with watch:
        results = kernel.infer_grids(asked, DEFAULT_BUDGET)
    return outcomes(results)


def network(model: Callable[[], Model], budget: Budget = DEFAULT_BUDGET) -> Solver[Evidence]:
    """`model` is called untimed before each batch: a new one makes every query a first query."""

    def solve(evidence: Sequence[Evidence], watch: Stopwatch) -> list[Outcome]:
        loaded, queries = model(), [Query(row) for row in evidence]
        with watch:
            results = loaded.infer(queries, budget)
        return outcomes(results)

    return solve


def outcomes(results: Sequence[Answer | RankoneError]) -> list[Outcome]:
    return [
        result.probabilities if isinstance(result, Answer) else f"{result.reason}: {result}"
        for result in results
    ]
