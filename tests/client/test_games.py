import numpy as np
import pytest

from rankone_client import Noise
from rankone_client.replay.games import new_game


def test_a_game_reveals_each_safe_cell_once_with_its_true_count():
    game = new_game(3, height=5, width=7, mines=6)
    assert (game.mines, game.steps) == (6, range(1, 30))
    for step in game.steps:
        assert "".join(game.rows(step)).count(".") == 35 - step
    for row, marks in enumerate(game.rows(29)):
        for column, mark in enumerate(marks):
            around = game.is_mine[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
            assert mark == ("." if game.is_mine[row, column] else str(around.sum()))


def test_the_talks_prior_ends_at_exactly_one():
    grids = list(new_game(0).grids(exact_total=False))
    assert (len(grids), grids[0].density, grids[-1].density) == (350, 50 / 399, 1)


def test_the_frontier_is_the_hidden_neighbours_of_clues():
    game = new_game(1, height=1, width=9, mines=2)
    (place,) = np.flatnonzero(game.revealed(1))
    assert set(np.flatnonzero(game.frontier(1))) == {place - 1, place + 1} & set(range(9))


def test_noise_misreads_the_same_board_at_its_rates():
    clean, noisy = (new_game(5, 200, 200, 8000, noise) for noise in (None, Noise(0.8, 0.9)))
    assert np.array_equal(clean.revealed_at, noisy.revealed_at)
    assert not np.array_equal(clean.revealed_at, new_game(6, 200, 200, 8000).revealed_at)
    true, read = clean.clues[1:-1, 1:-1], noisy.clues[1:-1, 1:-1]
    for count in range(4):
        assert read[true == count].mean() == pytest.approx(
            0.8 * count + 0.1 * (8 - count), abs=0.05
        )


def test_a_game_needs_a_mine_and_a_safe_cell():
    for mines in 0, 4:
        with pytest.raises(ValueError, match="1 to 3 mines"):
            new_game(0, 2, 2, mines)
