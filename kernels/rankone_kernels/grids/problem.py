"""What the two priors need from a board, however its clues become factors."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import NamedTuple

from rankone_kernels.contraction.runner import Runner
from rankone_kernels.factors import Factors
from rankone_kernels.jit import Floats, Records
from rankone_kernels.planning.search import Search
from rankone_kernels.query import Budget, Cost, Method


class Unsatisfiable(Exception):
    """No placement of mines fits. `near` is a cell at which that showed, if there is one."""

    def __init__(self, near: int | None = None) -> None:
        self.near = near


class Solution(NamedTuple):
    tables: Records
    weights: Floats  # of the entries of those tables, at least of the groups'
    free_chance: float
    cost: Cost


class Problem(ABC):
    """Hidden cells in groups, which touch clues, and free ones, which do not."""

    groups: int
    free: int
    reach: int  # mines that the groups can hold
    placed: int  # mines that are neither in groups nor free
    decomposed_nodes: int
    max_rank: int
    method: Method
    counts_placements = False  # at odds of 1, every placement that fits has weight 1

    @abstractmethod
    def factors(self, odds: float, mines: int) -> Factors:
        """First one table for each group, by its number of mines.

        Unless `mines` is NO_TOTAL, the last table is that of the free cells, and a TOTAL joins all.
        """

    @abstractmethod
    def work(self, search: Search) -> float:
        """The predicted work of one run."""

    @abstractmethod
    def runner(
        self, factors: Factors, search: Search, budget: Budget
    ) -> AbstractContextManager[Runner]:
        """Raises OverBudget if the plan does not fit."""

    @abstractmethod
    def chances(self, solution: Solution) -> Floats:
        """Of every cell, row by row."""
