"""Narrows impossible evidence to a few observations that conflict."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from rankone.errors import OverBudget
from rankone.vocabulary import UNOBSERVED
from rankone_kernels.budget import Budget
from rankone_kernels.native.jit import Array

_WORK = 1e8  # for each trial
_SECONDS_PER_WORK = 0.5 / _WORK  # for all trials together
_MOST_NAMED = 12


def trial_budget(budget: Budget) -> Budget:
    return replace(budget, work=min(budget.work, _WORK))


def fails(impossible: Callable[[], bool]) -> bool:
    """Whether evidence is shown to be impossible. With less of it a query may grow too large."""
    try:
        return impossible()
    except OverBudget:
        return False


def deadline_of(budget: Budget) -> float:
    return time.monotonic() + budget.work * _SECONDS_PER_WORK


def narrow(
    observations: Sequence[int], impossible: Callable[[list[int]], bool], deadline: float
) -> list[int]:
    """A subset that is still impossible, and minimal if time allows. Early ones are preferred."""
    needed: list[int] = []
    rest = list(observations)

    def conflicts(count: int) -> bool:
        return time.monotonic() < deadline and fails(lambda: impossible(needed + rest[:count]))

    while rest and time.monotonic() < deadline:
        # The shortest prefix that conflicts ends in an observation that is needed.
        possible, enough = -1, 0
        while enough < len(rest) and not conflicts(enough):
            possible, enough = enough, min(2 * enough + 1, len(rest))
        while enough - possible > 1:
            middle = (possible + enough) // 2
            possible, enough = (possible, middle) if conflicts(middle) else (middle, enough)
        needed, rest = needed + rest[max(enough - 1, 0) : enough], rest[: max(enough - 1, 0)]
    return sorted(needed + rest)


def narrow_together(states: Array, impossible: Callable[[Array], Array]) -> None:
    """As `narrow` for many cases: unobserves, in `states[variable, case]`, all that it can."""
    for variable in reversed(range(len(states))):
        if len(cases := np.flatnonzero(states[variable] != UNOBSERVED)):
            without = states[:, cases]
            without[variable] = UNOBSERVED
            states[variable, cases[impossible(without)]] = UNOBSERVED


def describe_all(observations: Sequence[int], describe: Callable[[int], str]) -> str:
    more = len(observations) - _MOST_NAMED
    named = "; ".join(map(describe, observations[:_MOST_NAMED]))
    return f"{named} and {more} more" if more > 0 else named
