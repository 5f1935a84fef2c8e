"""Each route is chosen where it should be, says so, and keeps the far tails."""

import numpy as np
import pytest

from rankone import Grid, Method, Node, Noise, NoisyOr, Query, Route
from rankone_kernels.budget import Budget
from rankone_kernels.grids import priors
from rankone_kernels.grids.solving import infer_grids
from rankone_kernels.planning.search import Search
from rankone_kernels.queries.batches import answer_all
from tests.kernels.asking import coins, infer, model_of
from tests.kernels.samples import played_rows
from tests.kernels.test_execution import all_pairs, all_pairs_marginals, factors_of
from tests.kernels.test_grid import LATTICE
from tests.naive import Field


def test_a_small_model_answers_on_its_kept_circuit():
    assert infer(model_of(coins([0.5] * 5)), {"x0": True}).stats.route == Route.KEPT_CIRCUIT


@pytest.mark.parametrize("gates", [1000, 1001, 3000])
def test_a_model_of_many_gates_gets_a_circuit_too(gates):
    nodes = coins([0.5] * gates) + [
        Node(f"y{n}", NoisyOr([0.5, 0.5]), [f"x{n}", f"x{n - 1 if n else 1}"]) for n in range(gates)
    ]
    (model := model_of(nodes)).prepare(Budget())
    answer = infer(model, {})
    assert (answer.stats.route, answer["y7"][0]) == (Route.KEPT_CIRCUIT, pytest.approx(0.75**2))


def test_a_costly_circuit_is_built_once_queries_have_paid_for_it():
    model = model_of(all_pairs(16).network())
    routes = [infer(model, {}).stats.route for _ in range(2)]
    assert routes == [Route.DENSE] * 2 and model.keeper.circuit is None
    answers = answer_all(model, [model.vocabulary.index(Query())] * 2000, Budget())
    assert answers[-1].stats.route == Route.KEPT_CIRCUIT


@pytest.mark.parametrize(
    ("memory", "route"), [(1 << 30, Route.DENSE), (1 << 20, Route.CONDITIONED)]
)
def test_large_tables_are_dense_or_short_of_memory_conditioned(memory, route):
    answer = infer(model_of(all_pairs(20).network()), {}, Budget(memory=memory))
    assert answer.stats.route == route
    np.testing.assert_allclose(answer.probabilities, all_pairs_marginals(20)[0])


@pytest.mark.parametrize("threads", [1, 2])
def test_large_tables_that_share_variables_go_through_the_cache_in_slices(threads):
    answer = infer(model_of(all_pairs(23).network()), {}, Budget(threads=threads))
    assert answer.stats.route == Route.CONDITIONED
    np.testing.assert_allclose(answer.probabilities, all_pairs_marginals(23)[0])


@pytest.mark.parametrize("tail", [1e-100, 1e-290])
def test_an_underflow_in_a_field_loses_no_tail(no_kept_circuit, tail):
    """The first two factors meet in an entry of 1e-400."""
    tables = [[1, 1, 1, 1e-200], [1, 1, 1, 1e-200], [3, 3 * tail], [1e150, 1e150]]
    field = Field([2, 2], [[0, 1], [0, 1], [0], [1]], tables)
    assert infer(model_of(field.network()), {})["0"][1] == pytest.approx(tail / 2, 1e-12, 0)


@pytest.mark.parametrize(
    ("grid", "memory", "routes"),
    [
        (Grid(["1.", ".."], mines=1), 1 << 30, {Route.CIRCUIT}),
        (Grid(LATTICE, density=0.2), 1 << 30, {Route.CIRCUIT}),
        (Grid(LATTICE, density=0.2), 1 << 20, {Route.DENSE, Route.CONDITIONED}),
        (Grid(["1.", ".."], density=0.2, noise=Noise(0.9)), 1 << 30, {Route.DENSE}),
        (Grid(["1.", ".."], mines=1, method=Method.STANDARD), 1 << 30, {Route.DENSE}),
    ],
)
def test_a_board_runs_as_a_circuit_unless_it_is_noisy_or_short_of_memory(grid, memory, routes):
    (answer,), (roomy,) = (infer_grids([grid], Budget(memory=own)) for own in (memory, 1 << 30))
    assert answer.stats.route in routes
    np.testing.assert_allclose(answer.probabilities, roomy.probabilities, atol=1e-12)


def test_a_noisy_board_that_runs_at_many_roots_records_a_circuit(monkeypatch):
    rows, mines = played_rows(np.random.default_rng(1), 30, 30, 0.15, 0.1)
    grid = Grid(rows, mines=int(mines.sum()), noise=Noise(0.9, 0.98))
    monkeypatch.setattr(priors, "_RUN_WORK", 1e12)
    (counted,) = infer_grids([grid], Budget())
    monkeypatch.setattr(priors, "_WIDEST_COUNT", -1)
    (by_roots,) = infer_grids([grid], Budget())
    assert (counted.stats.route, by_roots.stats.route) == (Route.DENSE, Route.CIRCUIT)
    np.testing.assert_allclose(by_roots.probabilities, counted.probabilities, atol=1e-11)


@pytest.mark.parametrize("others", [0, 1, 2, 9])
@pytest.mark.parametrize(
    ("tail", "scale"), [(1e-150, 1e-190), (1e-290, 1e-20), (1e-300, 1e-10), (1e-100, 1e200)]
)
def test_a_tail_survives_beside_any_other_queries(either_way, others, tail, scale):
    model = model_of(coins([0.5, 0.5]))
    queries = [Query(likelihoods={"x0": [1, tail], "x1": [scale, scale]}), *[Query()] * others]
    answer, *_ = answer_all(model, list(map(model.vocabulary.index, queries)), Budget())
    assert answer["x0"][1] == pytest.approx(tail, rel=1e-12, abs=0)


def test_planning_leaves_its_input_as_it_was():
    factors = factors_of(all_pairs(22))
    before = [part.tobytes() for part in factors]
    Search(factors, Budget()).improve(Budget(), 30)
    assert [part.tobytes() for part in factors] == before
