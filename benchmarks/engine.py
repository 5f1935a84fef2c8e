"""Solvers that call Rankone in this process: its kernels on indices, or an `Engine` by names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from benchmarks.inputs import Evidence
from benchmarks.measure import Outcome, Solver, Stopwatch
from rankone import Grid, Network, Node, Query, RankoneError
from rankone_kernels import Engine
from rankone_kernels.budget import Budget
from rankone_kernels.execution.chooser import CircuitKeeper
from rankone_kernels.grids.solving import infer_grids
from rankone_kernels.model import Model
from rankone_kernels.queries.batches import answer_all

DEFAULT_BUDGET = Budget()


def build(model: Network | Sequence[Node]) -> Model:
    return Model(model if isinstance(model, Network) else Network(model), DEFAULT_BUDGET)


def no_circuit(model: Model) -> CircuitKeeper:
    return CircuitKeeper(None, model.starts, model.setup_work)


def encode(model: Model, evidence: Mapping[str, str]) -> Evidence:
    return model.vocabulary.observed_states(evidence)


def boards(grids: Sequence[Grid], watch: Stopwatch) -> list[Outcome]:
    with watch:
        results = infer_grids(grids, DEFAULT_BUDGET)
    return outcomes(results)


def network(model: Callable[[], Model], budget: Budget = DEFAULT_BUDGET) -> Solver[Evidence]:
    """`model` is called untimed before each batch: a new one makes every query a first query."""

    def solve(evidence: Sequence[Evidence], watch: Stopwatch) -> list[Outcome]:
        loaded = model()
        blank = loaded.vocabulary.index(Query())
        queries = [blank._replace(states=np.ascontiguousarray(row)) for row in evidence]
        with watch:
            results = answer_all(loaded, queries, budget)
        return outcomes(results)

    return solve


def by_names(
    engine: Engine, model: Network, named: Callable[[Evidence], dict[str, str]]
) -> Solver[Evidence]:
    """One call of `Engine.infer` for each query."""

    def solve(evidence: Sequence[Evidence], watch: Stopwatch) -> list[Outcome]:
        cases = list(map(named, evidence))
        with watch:
            results = [engine.infer(model, case) for case in cases]
        return outcomes(results)

    return solve


def outcomes(results: Sequence[Any]) -> list[Outcome]:
    return [
        f"{result.reason}: {result}"
        if isinstance(result, RankoneError)
        else result.probabilities.ravel()
        for result in results
    ]
