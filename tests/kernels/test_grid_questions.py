"""Known cells, other geometries, the evidence, next clues and layouts, against enumeration."""

import math

import numpy as np
import pytest

from rankone import Grid, ImpossibleEvidence, InvalidInput, Method, Noise, OverBudget, Sample
from rankone_kernels.budget import Budget
from rankone_kernels.grids import priors, solving
from rankone_kernels.grids.solving import infer_grids
from tests import naive
from tests.kernels.samples import played_rows, small_grid

KNIGHT = [(a, b) for a in (-2, -1, 1, 2) for b in (-2, -1, 1, 2) if abs(a) != abs(b)]
WIDE = [(a, b) for a in range(-2, 3) for b in range(-2, 3) if a or b]


def varied_grid(random, noisy):
    grid = small_grid(random, noisy)
    marks = np.array([list(row) for row in grid.rows])
    if random.random() < 0.5:
        grid = grid._replace(neighbours=[(), KNIGHT, WIDE, [(0, 1), (1, 0)]][random.integers(4)])
        grid = grid._replace(wrap=min(marks.shape) > 2 and len(grid.neighbours) < 8)
    mines = ~np.char.isdigit(marks) & (random.random(marks.shape) < 0.4)
    for cell in zip(*np.nonzero(np.char.isdigit(marks)), strict=True):
        marks[cell] = min(naive.readings(grid, mines.astype(int), *cell).argmax(), 8)
    known = (marks == ".") & (random.random(marks.shape) < 0.15)
    marks[known] = np.where(mines, "M", "S")[known]
    total = None if grid.mines is None else int(mines.sum())
    cells = random.integers(marks.size, size=4).tolist()
    return grid._replace(rows=list(map("".join, marks)), mines=total, next_clues=cells)


@pytest.mark.parametrize("way", ["small", "planned", "sampled"])
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_against_enumeration(monkeypatch, way, noisy, seed):
    grid = varied_grid(np.random.default_rng(seed), noisy)
    if way == "planned":
        monkeypatch.setattr(solving, "answer_small_boards", lambda grids, _: [None] * len(grids))
    grid = grid._replace(sample=Sample(4000, seed) if way == "sampled" else None)
    (answer,), layouts = infer_grids([grid], Budget()), list(naive.grid_layouts(grid))
    if not layouts:
        assert isinstance(answer, ImpossibleEvidence)
        return
    total = sum(weight for _, weight in layouts)
    assert answer.log_evidence == pytest.approx(math.log(total), abs=1e-10)
    np.testing.assert_allclose(answer.probabilities.ravel(), naive.grid_chances(grid), atol=1e-12)
    for index, found in zip(grid.next_clues, answer.next_clues, strict=True):
        cell, mark = divmod(index, len(grid.rows[0])), "".join(grid.rows)[index]
        expected = (
            sum(w * (1 - m[cell]) * naive.readings(grid, m, *cell) for m, w in layouts) / total
        )
        np.testing.assert_allclose(
            found, np.eye(len(found))[int(mark)] if mark.isdigit() else expected, atol=1e-12
        )
    if grid.sample:
        counts = [(answer.samples == mines).all(axis=(1, 2)).sum() for mines, _ in layouts]
        expected = np.array([4000 * weight / total for _, weight in layouts])
        assert sum(counts) == 4000 and (abs(counts - expected) < 5.5 * np.sqrt(expected) + 3).all()


@pytest.mark.parametrize("noise", [None, Noise(0.9, 0.98)])
def test_roots_of_unity_give_the_same(monkeypatch, noise):
    rows, mines = played_rows(np.random.default_rng(1), 30, 30, 0.15, 0.1)
    grid = Grid(rows, mines=int(mines.sum()), noise=noise, next_clues=range(400, 406))
    monkeypatch.setattr(solving, "answer_small_boards", lambda grids, _: [None] * len(grids))
    monkeypatch.setattr(priors, "_RUN_WORK", 1e12)
    (counted,) = infer_grids([grid], Budget())
    monkeypatch.setattr(priors, "_WIDEST_COUNT", -1)
    (by_roots,) = infer_grids([grid], Budget())
    assert by_roots.log_evidence == pytest.approx(counted.log_evidence, abs=1e-9)
    np.testing.assert_allclose(by_roots.next_clues, counted.next_clues, atol=1e-10)


@pytest.mark.parametrize("method", list(Method))
def test_every_method_gives_the_share_of_layouts_that_fit(method):
    (answer,) = infer_grids([Grid(["1..", "..."], mines=2, method=method)], Budget())
    assert answer.log_evidence == pytest.approx(math.log(3 * 2 / 10))


@pytest.mark.parametrize(
    ("grid", "kind", "message"),
    [
        (Grid(["1.", ".."], 1, wrap=True), InvalidInput, "also the one at .* on a torus"),
        (Grid(["1."], 1, neighbours=[(0, 0)]), InvalidInput, "the clue itself"),
        (Grid(["1."], 1, neighbours=[(0, n) for n in range(1, 26)]), Exception, "limit is 24"),
        (Grid(["1."], 1, method=Method.STANDARD, next_clues=[1]), InvalidInput, "no method"),
        (Grid(["1..."], 1, sample=Sample(2**31 - 1)), OverBudget, "drawing"),
        (Grid(["1S"], density=0.2), ImpossibleEvidence, "the 1 at row 1.* the safe cell at"),
        (Grid(["0M"], density=0.2), ImpossibleEvidence, "the mine at row 1, column 2"),
    ],
)
def test_refusals(grid, kind, message):
    with pytest.raises(kind, match=message):
        raise infer_grids([grid], Budget())[0]
