"""What the two priors need from a board, however its clues become factors."""

from abc import ABC, abstractmethod
from typing import NamedTuple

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
    routes: tuple[Route, ...]  # that can run its factors
    counts_placements = False  # at odds of 1, every placement that fits has weight 1

    @abstractmethod
    def factors(self, prior: Prior) -> Factors:
        """First one table for each group, by its number of mines.

        Under a total, the last table is that of the free cells, and a TOTAL joins all.
        """

    @abstractmethod
    def chances(self, solution: Solution) -> Floats:
        """Of every cell, row by row."""
