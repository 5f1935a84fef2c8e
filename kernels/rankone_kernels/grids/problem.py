"""What the two priors need from a board, however its clues become factors."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from rankone.answers import Cost, Route
from rankone.queries import Method
from rankone_kernels.factors import Factors
from rankone_kernels.grids.total import Prior
from rankone_kernels.native.jit import Floats, Records


class Unsatisfiable(Exception):
    """No placement of mines fits. `near` is a cell at which that showed, if there is one."""

    def __init__(self, near: int | None = None) -> None:
        self.near = near


class Solution(NamedTuple):
    tables: Records
    weights: Floats  # of the entries of those tables, at least of the groups'
    free_chance: float
    cost: Cost
    route: Route
    log_fits: float  # as in `total.py`


class Problem(ABC):
    """Hidden cells in groups, which touch clues, and free ones, which do not."""

    groups: int
    free: int
    reach: int  # mines that the groups can hold
    placed: int  # mines that are neither in groups nor free
    decomposed_nodes: int
    max_rank: int
    method: Method
    planning_bytes: int
    log_constant: float  # of the clues that have no factor
    # With an open clue: the chance that its settled neighbours add each number to its reading.
    known: Floats = np.ones(1)
    opens = 0  # tables for an open clue, by how far it falls short of its hidden neighbours
    routes: tuple[Route, ...]  # that can run its factors
    counts_placements = False  # at odds of 1, every placement that fits has weight 1

    @abstractmethod
    def factors(self, prior: Prior) -> Factors:
        """First one table for each group, by its number of mines, and then any open clue's.

        Under a total, the last table is that of the free cells, and a TOTAL joins all.
        """

    @abstractmethod
    def chances(self, solution: Solution) -> Floats:
        """Of every cell, row by row."""

    def readings(self, solution: Solution) -> Floats:
        """The chance of each number that the open clue could show."""
        if not self.opens:
            return self.known
        table = solution.tables[self.groups]
        weights = solution.weights[table["first_value"] :][: int(table["size"])].clip(0)
        return np.convolve(self.known, weights[::-1] / weights.sum())
