"""A gate as a sum of rank-one terms: a small table for each parent, joined by a hidden variable."""

from collections.abc import Sequence

import numpy as np

from rankone.errors import MethodNotApplicable
from rankone.queries import Method
from rankone_kernels.decomposition import MAX_BORDER_RANK, decompose, rank_of
from rankone_kernels.encodings.gate import Gate
from rankone_kernels.factors import ABSENT, FactorList


def add_rank_one(
    factors: FactorList, gate: Gate, family: Sequence[int], method: Method, odds: float, name: str
) -> int:
    """Returns the rank. `family` has the parents and then the node.

    `odds` are roughly those of a contribution, which tell where precision matters.
    """
    if gate.maximum:
        raise MethodNotApplicable(f"{name} takes a maximum, which {method.name} cannot decompose")
    function, exact = gate.by_sum(), method == Method.RANK_ONE
    if not exact and (rank := rank_of(function, exact)) > MAX_BORDER_RANK:
        raise MethodNotApplicable(
            f"{name} has border rank {rank}, and no fit in doubles is close above "
            f"{MAX_BORDER_RANK}: the default method is exact at the same size"
        )
    with np.errstate(all="ignore"):  # the answer is checked
        found = decompose(function, exact, odds)
        terms = {width: found.terms(width - 1) for width in {link.shape[1] for link in gate.links}}
        tables = [link @ terms[link.shape[1]] for link in gate.links]
    hidden = factors.add_variable(found.rank) if found.rank > 1 else ABSENT
    for variable, table in zip(family, [*tables, found.weights], strict=True):
        factors.add([variable, hidden], table)
    return found.rank
