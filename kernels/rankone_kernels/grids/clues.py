"""The factors of each kind of clue, made once by the encodings that networks use.

A clue's code has its reading, and how many of its neighbours are hidden, mines and safe.
"""

import math
import threading
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from rankone.queries import Method, Noise
from rankone_kernels.encodings.count_axis import add_count_axis
from rankone_kernels.encodings.full_table import full_table
from rankone_kernels.encodings.gate import MAX_WHOLE_PARENTS, Gate, noise_matrix
from rankone_kernels.encodings.rank_one import add_rank_one
from rankone_kernels.factors import ABSENT, FactorList, Factors
from rankone_kernels.native.jit import Array, Floats, Records, inline, record

OPEN = 9  # the reading of a clue that allows any

# fmt: off
FORM = record(
    known=np.bool_, possible=np.bool_, is_complex=np.bool_,
    first_table=np.int32, end_table=np.int32,
    rank=np.int32,  # the states of the variable that joins its tables; 0 if it is one table
    log_constant=np.float64,  # of what no table holds
)
# fmt: on


@inline
def code_of(reading: int, hidden: int, mines: int, safe: int, neighbours: int) -> int:
    base = neighbours + 1
    return ((reading * base + hidden) * base + mines) * base + safe


class Forms(NamedTuple):
    by_code: Records
    factors: Factors  # the first variables stand for a clue's hidden neighbours; real parts only
    imaginary: Factors


class ClueLibrary:
    """It grows as boards bring new codes. Any number of threads may use it."""

    def __init__(self, noise: Noise, method: Method, odds: float, neighbours: int) -> None:
        self._matrix, self._method, self._odds = noise_matrix(*noise), method, odds
        self._shape = (OPEN + 1, *[neighbours + 1] * 3)
        self._by_code = np.zeros(math.prod(self._shape), FORM)
        self._listed, self._lock = FactorList(), threading.Lock()
        for _ in range(neighbours):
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

    def known(self, code: int) -> Floats:
        """The chance that a clue's settled neighbours add each number to its reading."""
        *_, mines, safe = map(int, np.unravel_index(code, self._shape))
        return reduce(np.convolve, self._matrix[[1] * mines + [0] * safe], np.ones(1))

    def _learn(self, code: int) -> None:
        reading, hidden, *_ = map(int, np.unravel_index(code, self._shape))
        margin, tables, first = self._shape[1] + OPEN, self._listed.tables, len(self._listed.tables)
        rule = np.pad(self.known(code), margin)[margin + reading - np.arange(hidden + 1)]
        rule = np.ones(hidden + 1) if reading == OPEN else rule
        gate, rank = Gate([self._matrix] * hidden, rule[None]), 0
        if hidden and reading == OPEN:
            rank = add_count_axis(self._listed, gate, [*range(hidden), ABSENT])
        elif hidden and rule.any():
            rank = self._encode(gate)
        scalars = [own for own in tables[first:] if own.size == 1 and rank == 1] if hidden else rule
        log_constant = sum(math.log(abs(own.item()) or 1) for own in scalars)
        is_complex = any(map(np.iscomplexobj, tables[first:]))
        self._by_code[code] = True, rule.any(), is_complex, first, len(tables), rank, log_constant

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


clue_library = lru_cache(maxsize=32)(ClueLibrary)
