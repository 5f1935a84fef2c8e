"""Seeded games of Minesweeper, played as in Vomlel's experiment: the safe cells in random order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from rankone.queries import Grid, Method, Noise


class Game(NamedTuple):
    """A board and the order in which it is revealed, a cell a step with no flood fill."""

    is_mine: NDArray[np.bool_]  # by row and column
    clues: NDArray[np.int64]  # what each safe cell shows
    revealed_at: NDArray[np.int64]  # the step, from 1; a mine's is past the last
    noise: Noise | None

    @property
    def mines(self) -> int:
        return int(self.is_mine.sum())

    @property
    def steps(self) -> range:
        return range(1, self.is_mine.size - self.mines + 1)

    def revealed(self, step: int) -> NDArray[np.bool_]:
        return self.revealed_at <= step

    def frontier(self, step: int) -> NDArray[np.bool_]:
        """The hidden cells that touch a clue."""
        revealed = self.revealed(step)
        return ~revealed & (neighbour_sums(revealed) > 0)

    def rows(self, step: int) -> list[str]:
        marks = np.where(self.revealed(step), self.clues + ord("0"), ord(".")).astype(np.uint8)
        return [row.tobytes().decode() for row in marks]

    def density(self, step: int) -> float:
        """The talk's prior: the mines over the hidden cells, so exactly 1 at the last step."""
        return self.mines / (self.is_mine.size - step)

    def grid(self, step: int, *, exact_total: bool, method: Method = Method.DEFAULT) -> Grid:
        """The query after a step, under the exact total or else the talk's prior."""
        if exact_total:
            return Grid(self.rows(step), mines=self.mines, noise=self.noise, method=method)
        return Grid(self.rows(step), density=self.density(step), noise=self.noise, method=method)

    def grids(self, *, exact_total: bool, method: Method = Method.DEFAULT) -> Iterator[Grid]:
        return (self.grid(step, exact_total=exact_total, method=method) for step in self.steps)


def new_game(
    seed: int | Sequence[int],
    height: int = 20,
    width: int = 20,
    mines: int = 50,
    noise: Noise | None = None,
) -> Game:
    """Deals a game. Noise misreads each clue once, and changes neither the mines nor the order."""
    cells = height * width
    if min(height, width) < 1 or not 0 < mines < cells:
        raise ValueError(f"a {width} × {height} board takes 1 to {cells - 1} mines, not {mines}")
    random = default_rng(seed)
    revealed_at = 1 + random.permutation(cells).reshape(height, width)
    is_mine = revealed_at > cells - mines
    clues = neighbour_sums(is_mine).astype(np.int64)
    if noise is not None:
        safe = neighbour_sums(~is_mine).astype(np.int64)
        counted = random.binomial(clues, noise.sensitivity)
        clues = counted + random.binomial(safe, 1 - noise.specificity)
    return Game(is_mine, clues, revealed_at, noise)


def neighbour_sums(cells: NDArray[np.bool_] | NDArray[np.float64]) -> NDArray[np.float64]:
    """For each cell, the sum over the up to eight around it."""
    padded = np.zeros((cells.shape[0] + 2, cells.shape[1] + 2))
    padded[1:-1, 1:-1] = cells
    columns = padded[:-2] + padded[1:-1] + padded[2:]
    blocks: NDArray[np.float64] = columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]
    return blocks - padded[1:-1, 1:-1]
