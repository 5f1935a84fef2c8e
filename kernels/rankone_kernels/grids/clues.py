"""The factors of each kind of clue, made once by the encodings that networks use.

A clue's code has its reading, and how many of its neighbours are hidden, mines and safe.
"""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rankone.queries import Method, Noise
from rankone_kernels.encodings.count_axis import add_count_axis
from rankone_kernels.encodings.full_table import full_table
from rankone_kernels.encodings.gate import MAX_WHOLE_PARENTS, Gate, noise_matrix
from rankone_kernels.encodings.rank_one import add_rank_one
from rankone_kernels.factors import ABSENT, FactorList, Factors
from rankone_kernels.native.jit import Array, Records, inline, record

NEIGHBOURS = 8
_BASE = NEIGHBOURS + 1

# fmt: off
FORM = record(
    known=np.bool_, possible=np.bool_, is_complex=np.bool_,
    first_table=np.int32, end_table=np.int32,
    rank=np.int32,  # the states of the variable that joins its tables; 0 if it is one table
)
# fmt: on


@inline
def code_of(reading: int, hidden: int, mines: int, safe: int) -> int:
    return ((reading * _BASE + hidden) * _BASE + mines) * _BASE + safe


class Forms(NamedTuple):
    by_code: Records
    factors: Factors  # variables 0 to 7 stand for a clue's hidden neighbours; real parts only
    imaginary: Factors


class ClueLibrary:
    """It grows as boards bring new codes. Any number of threads may use it."""

    def __init__(self, noise: Noise, method: Method, odds: float) -> None:
        self._matrix, self._method, self._odds = noise_matrix(*noise), method, odds
        self._by_code, self._listed, self._lock = (
            np.zeros(_BASE**4, FORM),
            FactorList(),
            threading.Lock(),
        )
        for _ in range(NEIGHBOURS):
            self._listed.add_variable(2)
        self._forms = self._snapshot()

    def forms(self, codes: Array) -> Forms:
        """Forms that include these codes."""
        if not (forms := self._forms).by_code["known"][codes].all():
            with self._lock:
                for code in np.unique(codes[~self._by_code["known"][codes]]).tolist():
                    self._learn(code)
                forms = self._forms = self._snapshot()
        return forms

    def _snapshot(self) -> Forms:
        factors = self._listed.build()
        real, imaginary = (
            factors._replace(values=part(factors.values).copy()) for part in (np.real, np.imag)
        )
        return Forms(self._by_code.copy(), real, imaginary)

    def _learn(self, code: int) -> None:
        reading, hidden, mines, safe = map(int, np.unravel_index(code, (_BASE,) * 4))
        known = np.ones(1)  # the chance that the settled neighbours add each number
        for is_mine in [1] * mines + [0] * safe:
            known = np.convolve(known, self._matrix[is_mine])
        rule = np.pad(known, NEIGHBOURS)[NEIGHBOURS + reading - np.arange(hidden + 1)]
        tables, first = self._listed.tables, len(self._listed.tables)
        rank = (
            self._encode(Gate([self._matrix] * hidden, rule[None])) if hidden and rule.any() else 0
        )
        is_complex = any(map(np.iscomplexobj, tables[first:]))
        self._by_code[code] = True, rule.any(), is_complex, first, len(tables), rank

    def _encode(self, gate: Gate) -> int:
        hidden, sums = len(gate.links), np.flatnonzero(gate.rule[0])
        family, method = [*range(hidden), ABSENT], self._method
        # A table of rank one is its own factors, at any size: the talk splits a 0 over three cells.
        if method != Method.STANDARD and (sums[-1] == 0 or sums[0] == hidden):
            return add_rank_one(self._listed, gate, family, Method.RANK_ONE, 1.0, "a clue")
        if method == Method.STANDARD or hidden <= MAX_WHOLE_PARENTS:
            self._listed.add(family, full_table(gate))
            return 0
        if method == Method.DEFAULT:
            return add_count_axis(self._listed, gate, family)
        seen = self._matrix.T @ [1, self._odds]
        return add_rank_one(self._listed, gate, family, method, seen[1] / seen[0], "a clue")


clue_library = lru_cache(maxsize=64)(ClueLibrary)
