"""What a circuit costs, in the planner's unit of work: one multiply-add on dense tables."""

import math

from rankone.answers import Cost
from rankone_kernels.execution.circuit.recording import TRIPLE
from rankone_kernels.execution.numbers import CACHE_LINE
from rankone_kernels.native.simd import PACK_SIZE
from rankone_kernels.planning.plan import PlanSize

_RECORDING, _RUNNING = 13.0, 3.0  # for each triple
_STEP_RECORDING, _STEP_RUNNING = 970.0, 30.0
_COMPLEX_SLOWDOWN = 2.7
_ENTRY_BYTES = 56  # its value, gradient, key and hash slots
_TRIPLE_BYTES = TRIPLE.itemsize + _ENTRY_BYTES  # at worst each triple has an entry of its own
_CACHED_BYTES = 16 << 20


def running_work(triples: float, steps: int) -> float:
    """Of both passes."""
    return _RUNNING * triples + _STEP_RUNNING * steps


def complex_running_work(triples: float, steps: int) -> float:
    return _COMPLEX_SLOWDOWN * running_work(triples, steps)


def circuit_cost(size: PlanSize, steps: int) -> Cost:
    """Of recording a plan and running it once: an upper bound, since zeros are not recorded."""
    work = _RECORDING * size.triples + _STEP_RECORDING * steps + running_work(size.triples, steps)
    memory = TRIPLE.itemsize * size.triples + _ENTRY_BYTES * size.entries
    return Cost(size.largest, size.entries, work, memory)


def recording_bytes(triples: float) -> float:
    """At worst."""
    return _TRIPLE_BYTES * triples


def affordable_triples(work: float, memory: float) -> float:
    return min(work / (_RECORDING + _RUNNING), memory / _TRIPLE_BYTES)


def in_packs(queries: int) -> bool:
    """Whether a kept circuit answers so many queries eight at a time."""
    return queries > 2


def kept_cost(once: float, entries: int, queries: int) -> tuple[float, int]:
    """The work for each of so many queries, where one alone takes `once`; and the memory."""
    if not in_packs(queries):
        return once + 2 * entries / queries, 16 * entries
    memory = 16 * PACK_SIZE * entries + CACHE_LINE
    each_pack = once * (2 if memory < _CACHED_BYTES else 3)
    return (each_pack * math.ceil(queries / PACK_SIZE) + memory / 8) / queries, memory
