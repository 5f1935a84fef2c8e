import math
import re

import numpy as np
import pytest

from rankone import Grid, GridPosterior, Method, Noise, errors
from rankone_kernels.budget import Budget
from rankone_kernels.grids import priors
from rankone_kernels.grids.board import MAX_CELLS
from rankone_kernels.grids.solving import infer_grids
from rankone_kernels.memory import MemoryPool
from tests import naive
from tests.kernels.samples import played_rows, small_grid

LATTICE = ["." * 15, ".2" * 7 + "."] * 7 + ["." * 15]


def infer(grid, **budget):
    (result,) = infer_grids([grid], Budget(**budget))
    if not isinstance(result, GridPosterior):
        raise result
    return result._replace(probabilities=result.probabilities.ravel())


@pytest.fixture
def roots(monkeypatch):
    """Sends every total to the roots of unity first, and lists whether they vouched for it."""
    vouched, total_by_roots = [], priors.total_by_roots

    def spy(*arguments):
        solution = total_by_roots(*arguments)
        vouched.append(solution is not None)
        return solution

    monkeypatch.setattr("rankone_kernels.grids.small_boards._MAX_CELLS", 0)
    monkeypatch.setattr(priors, "_WIDEST_COUNT", -1)
    monkeypatch.setattr(priors, "total_by_roots", spy)
    return vouched


def check_against_enumeration(seed, noisy, methods):
    random = np.random.default_rng(seed)
    for grid in [small_grid(random, noisy) for _ in range(25)]:
        expected = naive.grid_chances(grid)
        results = infer_grids([grid._replace(method=method) for method in methods], Budget())
        for method, result in zip(methods, results, strict=True):
            if expected is None:
                assert isinstance(result, errors.ImpossibleEvidence), (grid, method)
                continue
            assert isinstance(result, GridPosterior), (grid, method, result)
            result = result._replace(probabilities=result.probabilities.ravel())
            np.testing.assert_allclose(result.probabilities, expected, 0, 1e-11, err_msg=str(grid))
            if method == Method.DEFAULT:
                assert np.array_equal(result.probabilities == 0, expected == 0), grid
                assert np.array_equal(result.probabilities == 1, expected == 1), grid


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_exact_methods_match_enumeration(seed, noisy):
    check_against_enumeration(seed, noisy, [Method.DEFAULT, Method.STANDARD, Method.RANK_ONE])


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(10, 14))
def test_roots_of_unity_match_enumeration_and_keep_certainties(seed, noisy, roots):
    check_against_enumeration(seed, noisy, [Method.DEFAULT, Method.STANDARD])
    assert any(roots)


@pytest.mark.parametrize("density, revealed", [(0.2, 0.2), (0.2, 0.45), (0.01, 0.1), (0.6, 0.1)])
def test_roots_of_unity_match_the_count_axis(density, revealed, request):
    rows, mines = played_rows(np.random.default_rng(1), 45, 45, density, revealed)
    grid = Grid(rows, mines=int(mines.sum()))
    counted = infer(grid).probabilities
    vouched = request.getfixturevalue("roots")
    found = infer(grid).probabilities
    assert vouched == [True]
    np.testing.assert_allclose(found, counted, rtol=1e-10)


def test_large_board_holds_its_total():
    rows, mines = played_rows(np.random.default_rng(2), 330, 330, 0.2, 0.2)
    chances = infer(Grid(rows, mines=int(mines.sum()))).probabilities.reshape(mines.shape)
    assert chances.sum() == pytest.approx(mines.sum(), abs=1e-6)
    assert chances[mines].min() > 0 and chances[~mines].max() < 1


@pytest.mark.parametrize("spare", [-1, 0, 1])
def test_total_at_the_edge_of_what_a_large_board_allows(spare):
    # Each row of clues holds one mine between them, or two outside them.
    rows = [".4.4.", "FFFFF"] + [".7.7.", "FFFFF"] * 1499
    grid = Grid(rows, mines=1500 * 6 + spare, trust_flags=True)
    if spare < 0:
        with pytest.raises(errors.ImpossibleEvidence, match="exactly 8999 mines"):
            infer(grid)
    else:
        outer = infer(grid).probabilities.reshape(-1, 5)[::2, 0]
        np.testing.assert_allclose(outer, spare / 1500, rtol=1e-10)


@pytest.mark.parametrize("method", [Method.DEFAULT, Method.STANDARD])
@pytest.mark.parametrize("density", [1e-18, 1e-200, 1e-300])
def test_tiny_densities_keep_relative_precision(density, method):
    chances = infer(Grid([".1.1.", "....."], density=density, method=method))
    # One mine among the two shared cells, or one among three cells on each side.
    assert chances.probabilities[0] == pytest.approx(density * 3 / 2, rel=1e-9, abs=0)
    assert chances.probabilities[2] == pytest.approx(0.5)


@pytest.mark.parametrize("noise", [None, Noise(0.9, 0.98)])
@pytest.mark.parametrize("prior", ["mines", "density"])
def test_border_rank_is_close_and_says_that_it_is_approximate(prior, noise):
    rows, mines = played_rows(np.random.default_rng(3), 12, 12, 0.15, 0.3)
    grid = Grid(rows, **{prior: int(mines.sum()) if prior == "mines" else 0.15}, noise=noise)
    exact, fitted = infer(grid), infer(grid._replace(method=Method.BORDER_RANK))
    assert 1e-12 < np.abs(fitted.probabilities - exact.probabilities).max() < 0.05
    assert fitted.stats.approximate and not exact.stats.approximate


@pytest.mark.parametrize("seed", range(12))
def test_a_conflict_is_small_and_is_one(seed):
    random = np.random.default_rng(seed)
    rows, mines = played_rows(random, 20, 20, 0.15, 0.7)
    while mines[10, 9:11].any():  # revealing a mine would be a conflict of its own
        rows, mines = played_rows(random, 20, 20, 0.15, 0.7)
    marks = np.array([list(row) for row in rows])
    marks[10, 9:11] = "0", "5"
    with pytest.raises(errors.ImpossibleEvidence) as raised:
        infer(Grid(["".join(row) for row in marks], density=0.2))
    named = re.findall(r"the (\d) at row (\d+), column (\d+)", str(raised.value))
    assert 1 <= len(named) <= 4
    for clue, row, column in named:
        assert marks[int(row) - 1, int(column) - 1] == clue
    assert {("0", "11", "10"), ("5", "11", "11")} & set(named)


@pytest.mark.parametrize(
    "grid, words",
    [
        (Grid([], mines=0), "no cells"),
        (Grid(["", ""], mines=0), "no cells"),
        (Grid(["..", "..."], mines=0), "row 2 has 3"),
        (Grid(["..", ".", "..."], mines=0), "row 2 has 1"),
        (Grid(["..", ".9"], mines=0), "row 2, column 2 is '9'"),
        (Grid([".é"], mines=0), "column 2 is 'é'"),
        (Grid([".."]), "one prior"),
        (Grid([".."], mines=1, density=0.5), "one prior"),
        (Grid([".."], mines=-1), "negative"),
        (Grid([".."], density=math.nan), "density is nan"),
        (Grid([".."], density=1.5), "density is 1.5"),
        (Grid([".."], mines=1, noise=Noise(0)), "sensitivity is 0"),
        (Grid(["." * 2001] * (MAX_CELLS // 2000), mines=1), "limit is 4,000,000"),
    ],
)
def test_malformed_grids_name_the_cause_and_spare_their_neighbours(grid, words):
    good = Grid(["1."], mines=1)
    before, result, after = infer_grids([good, grid, good], Budget())
    assert isinstance(result, errors.InvalidInput) and words in str(result)
    assert before.probabilities.tolist() == after.probabilities.tolist() == [[0, 1]]


@pytest.mark.parametrize("method", list(Method))
@pytest.mark.parametrize(
    "limit, budget", [("work", {"work": 1e4}), ("memory", {"work": 1e9, "memory": 1000})]
)
def test_a_plan_past_the_budget_is_refused_with_its_size(method, limit, budget):
    with pytest.raises(errors.OverBudget) as raised:
        infer(Grid(LATTICE, density=0.2, method=method), **budget)
    assert raised.value.metadata["limit"] == limit
    assert int(raised.value.metadata["max_table_size"]) > 1000


def test_a_raised_flag_cancels():
    budget = Budget()
    budget.cancel.set()
    results = infer_grids([Grid(["1."], mines=1), Grid(LATTICE, mines=45)], budget)
    assert [type(result) for result in results] == [errors.Cancelled] * 2


def test_border_rank_is_close_where_a_noisy_reading_is_one_short_of_its_cells():
    grid = Grid(["1.1", ".3.", "1.1"], density=0.3, noise=Noise(0.9, 0.9))
    fitted = infer(grid._replace(method=Method.BORDER_RANK))
    np.testing.assert_allclose(fitted.probabilities, naive.grid_chances(grid), atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_totals_too_small_for_their_clues_are_impossible(seed):
    random = np.random.default_rng(seed)
    rows, mines = played_rows(random, 12, 12, 0.55, 0.6)
    results = infer_grids([Grid(rows, mines=n) for n in range(mines.sum() + 1)], Budget(work=1e7))
    possible = [isinstance(result, GridPosterior) for result in results]
    assert possible[-1] and not any(possible[: mines.sum() // 2])
    for total, result in enumerate(results):
        if possible[total]:
            assert result.probabilities.sum() == pytest.approx(total)
        else:
            assert isinstance(result, errors.ImpossibleEvidence)


def test_planning_a_large_board_counts_against_memory():
    rows, _ = played_rows(np.random.default_rng(0), 400, 400, 0.2, 0.05)
    grid, pool = Grid(rows, density=0.2, noise=Noise(0.9)), MemoryPool(1 << 30)
    with pytest.raises(errors.OverBudget, match="planning"):
        infer(grid, memory=20 << 20)
    assert infer(grid, pool=pool).probabilities.max() > 0.5
    assert pool.reserved == 0
