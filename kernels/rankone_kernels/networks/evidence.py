"""Checks queries, and turns their evidence into a weight for each state of each variable."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from rankone_kernels.errors import InvalidEvidence
from rankone_kernels.factors import spans
from rankone_kernels.jit import Array, Floats, Ints, kernel
from rankone_kernels.networks.validation import Checked
from rankone_kernels.nodes import Numbers
from rankone_kernels.query import Method

UNOBSERVED = -1
_MOST_LISTED = 30


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(map(repr, names[:_MOST_LISTED])) + (f" and {more} more" if more > 0 else "")


class Query(NamedTuple):
    evidence: Array  # a state index for each variable, or −1 if it is unobserved
    likelihoods: Mapping[int, Numbers] = MappingProxyType({})
    targets: tuple[int, ...] | None = None  # None means all
    method: Method = Method.DEFAULT


class Batch(NamedTuple):
    weights: Floats  # [query, state], with the variables' states end to end
    columns: dict[tuple[int, ...], Ints]  # where each set of targets lies in a row
    errors: dict[int, InvalidEvidence]  # by query


@kernel
def _hard_weights(evidence: Array, starts: Ints) -> tuple[Floats, bool]:
    """The weights of rows of state indices, and whether every index was valid."""
    weights, valid = np.empty((len(evidence), starts[-1])), True
    for row in range(len(evidence)):
        for variable in range(len(starts) - 1):
            state, first, end = evidence[row, variable], starts[variable], starts[variable + 1]
            valid &= UNOBSERVED <= state < end - first
            for index in range(first, end):
                weights[row, np.uint64(index)] = (state == UNOBSERVED) | (state == index - first)
    return weights, valid


def _check_states(model: Checked, starts: Ints, evidence: Array) -> None:
    if len(evidence) != len(model.names):
        raise InvalidEvidence(
            f"the packed evidence has {len(evidence)} states, "
            f"and the model has {len(model.names)} variables"
        )
    for variable in np.flatnonzero((evidence < UNOBSERVED) | (evidence >= np.diff(starts))):
        raise InvalidEvidence(
            f"{model.names[variable]!r} has no state {evidence[variable]}: "
            f"the indices from 0 are {some_of(model.states[variable])}"
        )


def _check_index(model: Checked, variable: int) -> None:
    if not 0 <= variable < len(model.names):
        raise InvalidEvidence(f"there is no variable {variable}: the model has {len(model.names)}")


def _weigh(model: Checked, starts: Ints, likelihoods: Mapping[int, Numbers], row: Floats) -> None:
    for variable, values in likelihoods.items():
        _check_index(model, variable)
        where, size = f"the likelihood of {model.names[variable]!r}", len(model.states[variable])
        if len(values) != size:
            raise InvalidEvidence(
                f"{where} has {len(values)} values, and the variable has {size} states"
            )
        if not all(0 <= value < math.inf for value in values):
            raise InvalidEvidence(f"{where} must be finite and not negative")
        row[starts[variable] : starts[variable + 1]] *= values


def _columns(model: Checked, starts: Ints, targets: tuple[int, ...]) -> Ints:
    for variable in (min(targets), max(targets)) if targets else ():
        _check_index(model, variable)
    chosen = np.array(targets, np.int64)
    return spans(starts[chosen], starts[chosen + 1] - starts[chosen])


def read_queries(model: Checked, starts: Ints, queries: Sequence[Query]) -> Batch:
    count = len(model.names)
    rows = [
        evidence if len(evidence) == count else np.full(count, UNOBSERVED - 1)
        for evidence, _, _, _ in queries
    ]
    weights, valid = _hard_weights(np.array(rows, np.int64), starts)
    batch = Batch(weights, {}, {})
    for index, (evidence, likelihoods, targets, _) in enumerate(queries):
        try:
            if not valid:
                _check_states(model, starts, evidence)
            if likelihoods:
                _weigh(model, starts, likelihoods, weights[index])
            if targets is not None and targets not in batch.columns:
                batch.columns[targets] = _columns(model, starts, targets)
        except InvalidEvidence as error:
            batch.errors[index] = error.with_traceback(None)
    return batch
