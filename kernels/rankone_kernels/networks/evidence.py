"""Checks a query's evidence, and turns it into a weight for each state of each variable."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from rankone_kernels.errors import InvalidEvidence
from rankone_kernels.jit import Array, Floats, Ints, kernel
from rankone_kernels.networks.validation import Checked
from rankone_kernels.nodes import Numbers

UNOBSERVED = -1
_MOST_LISTED = 30


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


@kernel
def hard_weights(evidence: Array, starts: Ints) -> tuple[Floats, Ints]:
    """For each row of state indices its weights, and a variable with no such state or else −1."""
    weights, faults = np.empty((len(evidence), starts[-1])), np.empty(len(evidence), np.int64)
    for row in range(len(evidence)):
        faults[row] = -1
        for variable in range(len(starts) - 1):
            state, first, end = evidence[row, variable], starts[variable], starts[variable + 1]
            if not UNOBSERVED <= state < end - first:
                faults[row] = variable
            for index in range(first, end):
                weights[row, np.uint64(index)] = (state == UNOBSERVED) | (state == index - first)
    return weights, faults


def check_index(model: Checked, variable: int) -> None:
    if not 0 <= variable < len(model.names):
        raise InvalidEvidence(f"there is no variable {variable}: the model has {len(model.names)}")


def weigh_likelihoods(
    model: Checked, starts: Ints, likelihoods: Mapping[int, Numbers], weights: Floats
) -> None:
    for variable, values in likelihoods.items():
        check_index(model, variable)
        where, size = f"the likelihood of {model.names[variable]!r}", len(model.states[variable])
        if len(values) != size:
            raise InvalidEvidence(
                f"{where} has {len(values)} values, and the variable has {size} states"
            )
        if not all(0 <= value < math.inf for value in values):
            raise InvalidEvidence(f"{where} must be finite and not negative")
        weights[starts[variable] : starts[variable + 1]] *= values
