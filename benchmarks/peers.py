"""Solvers that call ms-toollib and pyAgrum. Building their input and reading it out are untimed."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import ms_toollib
import numpy as np
import pyagrum as gum

from benchmarks.inputs import Evidence, Instance, Network, marks
from benchmarks.measure import Floats, Outcome, Solver, Stopwatch
from rankone_client import Grid

MEMORY = 8 << 30
TOOLLIB = "ms-toollib"
SHAFER_SHENOY = "pyAgrum ShaferShenoy"
PYAGRUM = {SHAFER_SHENOY: gum.ShaferShenoyInference, "pyAgrum LazyPropagation": gum.LazyPropagation}
_TOOLLIB_HIDDEN = 10

gum.setNumberOfThreads(1)


def toollib(grids: Sequence[Grid], watch: Stopwatch) -> list[Outcome]:
    (grid,) = grids
    assert grid.mines is not None
    clues = marks(grid)
    board = np.where(clues < 0, _TOOLLIB_HIDDEN, clues).tolist()
    with watch:
        chances, _ = ms_toollib.cal_probability_onboard(board, grid.mines)
    return [np.ravel(chances)]


def pyagrum_network(peer: str, network: Network, target: int | None = None) -> Solver[Evidence]:
    """It gets the tables and not the file, whose numbers it would read in single precision."""
    net = bayes_net(network.parents, network.tables)
    return _pyagrum(net, PYAGRUM[peer], target)


def pyagrum_field(instance: Instance) -> Solver[Evidence]:
    field = gum.MarkovRandomField()
    sizes = [len(node.states) for node in instance.field.nodes.values()]
    _add_variables(field, sizes)
    # It takes one factor for each set of variables, and overflows unless they are scaled.
    products: dict[tuple[int, ...], Floats] = {}
    for names, values in instance.field.factors:
        scope = list(map(int, names))
        table = np.reshape(values, [sizes[variable] for variable in scope])
        key = tuple(sorted(scope))
        products[key] = products.get(key, 1.0) * table.transpose(np.argsort(scope)) / table.max()
    field.beginTopologyTransformation()
    for key, table in products.items():
        field.addFactor([str(variable) for variable in reversed(key)]).fillWith(table.flatten())
    field.endTopologyTransformation()
    return _pyagrum(field, gum.ShaferShenoyMRFInference)


def pyagrum_noisy_board(peer: str) -> Solver[Grid]:
    """A node for each hidden cell, and for each clue one that is true if it reads as it did."""

    def solve(grids: Sequence[Grid], watch: Stopwatch) -> list[Outcome]:
        (grid,) = grids
        assert grid.density is not None
        clues = marks(grid)
        hidden = int((clues < 0).sum())
        variables = np.where(clues < 0, (clues < 0).cumsum().reshape(clues.shape) - 1, -1)
        parents: list[list[int]] = [[] for _ in range(hidden)]
        tables = [np.array([1 - grid.density, grid.density])] * hidden
        for row, column in np.argwhere(clues >= 0):
            block = variables[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
            parents.append(block[block >= 0].tolist())
            tables.append(_clue_table(grid, clues[row, column], block.size - 1, len(parents[-1])))
        net, evidence = bayes_net(parents, tables), dict.fromkeys(range(hidden, len(tables)), 1)
        with watch:
            inference = PYAGRUM[peer](net)
            posteriors = _posteriors(inference, evidence, range(hidden))
        chances = np.zeros(clues.shape)
        chances[clues < 0] = [posterior.toarray()[1] for posterior in posteriors]
        return [chances.ravel()]

    return solve


def _clue_table(grid: Grid, clue: int, neighbours: int, hidden: int) -> Floats:
    assert grid.noise
    sensitivity, specificity = grid.noise

    def binomial(count: int, p: float) -> list[float]:
        return [math.comb(count, k) * p**k * (1 - p) ** (count - k) for k in range(count + 1)]

    by_mines = [
        np.convolve(binomial(mines, sensitivity), binomial(neighbours - mines, 1 - specificity))
        for mines in range(hidden + 1)
    ]
    chances = np.array(by_mines)[np.bitwise_count(np.arange(1 << hidden)), clue]
    return np.stack([1 - chances, chances], -1).reshape([2] * (hidden + 1))


def _pyagrum(
    model: Any, engine: Callable[[Any], Any], target: int | None = None
) -> Solver[Evidence]:
    """All marginals, or only that of the target, which it is told beforehand."""

    @cache
    def inference() -> Any:
        made = engine(model)
        if target is not None:
            made.setTargets({target})
        return made

    def solve(queries: Sequence[Evidence], watch: Stopwatch) -> list[Outcome]:
        (states,) = queries
        evidence = {variable: state for variable, state in enumerate(states.tolist()) if state >= 0}
        with watch:
            posteriors = _posteriors(
                inference(), evidence, range(len(states)) if target is None else [target]
            )
        return [np.concatenate([posterior.toarray() for posterior in posteriors])]

    return solve


def _posteriors(inference: Any, evidence: dict[int, int], variables: Iterable[int]) -> list[Any]:
    inference.setEvidence(evidence)
    inference.makeInference()
    return [inference.posterior(variable) for variable in variables]


def bayes_net(parents: Sequence[Sequence[int]], tables: Sequence[Floats]) -> Any:
    net = gum.BayesNet()
    _add_variables(net, [table.shape[-1] for table in tables])
    for variable, (own, table) in enumerate(zip(parents, tables, strict=True)):
        for parent in reversed(own):  # the variable added last varies slowest
            net.addArc(parent, variable)
        net.cpt(variable).fillWith(table.flatten())
    return net


def _add_variables(model: Any, sizes: Sequence[int]) -> None:
    for variable, size in enumerate(sizes):
        model.add(gum.RangeVariable(str(variable), "", 0, size - 1))
