"""What every query takes and gives, whether it comes from a grid or a network."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Plans that hold less than this run without asking `Budget.reserve`.
UNRESERVED_BYTES = 16 << 20


class Method(IntEnum):
    """How a node that counts its parents becomes factors. The values are those on the wire."""

    DEFAULT = 0
    STANDARD = 1
    RANK_ONE = 2
    BORDER_RANK = 3


class CancelFlag:
    """Raised from any thread, it stops the kernels that run under it."""

    def __init__(self) -> None:
        self.cell = np.zeros(1, np.int64)

    def set(self) -> None:
        self.cell[0] = 1

    def is_set(self) -> bool:
        return bool(self.cell[0])


@dataclass(frozen=True, slots=True)
class Budget:
    """What one query may spend. In a batch each query has the whole of it.

    Searching for a plan takes time in proportion to `work` at most, so a tiny budget is a quick
    way to ask "answer this only if it is tiny".
    """

    work: float = 5e11  # multiply-adds; a core does 1e9 to 2e9 a second
    memory: int = 4 << 30  # bytes
    threads: int = 1  # cores that one large query may use
    cancel: CancelFlag = field(default_factory=CancelFlag)
    # Entered with a large plan's bytes before they are allocated. It may block, or raise.
    reserve: Callable[[int], AbstractContextManager[object]] = nullcontext


class Stats(NamedTuple):
    """What a query cost."""

    max_table_size: int
    total_table_size: int
    decomposed_nodes: int
    max_rank: int
    compute_seconds: float
    approximate: bool


class Cost(NamedTuple):
    """What a plan will cost. Floats, since a hopeless plan passes any integer."""

    max_table_size: float
    total_table_size: float
    work: float
    memory_bytes: float

    def stats(self, decomposed_nodes: int, max_rank: int, method: Method) -> Stats:
        """Those of a query that ran this plan, before it is timed."""
        largest, total = int(self.max_table_size), int(self.total_table_size)
        return Stats(largest, total, decomposed_nodes, max_rank, 0.0, method == Method.BORDER_RANK)


class Answer(NamedTuple):
    """The marginals of one query."""

    probabilities: NDArray[np.float64]  # a grid's cells by row, or the targets' states end to end
    log_evidence: float  # 0 for a grid
    stats: Stats

    def timed(self, started: float) -> "Answer":
        return self._replace(
            stats=self.stats._replace(compute_seconds=time.perf_counter() - started)
        )
