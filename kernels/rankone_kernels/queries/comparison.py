"""Holds an answer by one of the talk's methods against the default's, for grids and networks."""

from collections.abc import Callable

import numpy as np

from rankone.errors import OverBudget, PrecisionLost
from rankone.queries import Method
from rankone_kernels.native.jit import Floats
from rankone_kernels.queries.report import Report

_EXACT_TOLERANCE = 1e-9
_BORDER_TOLERANCE = 0.5  # an answer that is further off is no approximation

Answer = tuple[Floats, Report]


def checked_against(exact: Answer, method: Method, solve: Callable[[], Answer]) -> Answer:
    """What `solve` finds, unless rounding has spoilt it, which only the default's answer shows."""
    try:
        found, report = solve()
    except OverBudget as error:
        cause = str(error).rpartition(": raise")[0]
        message = f"by {method.label}, {cause}: the default method answers this within the budget"
        raise OverBudget(message, **error.metadata) from None
    log_error = abs(report.log_evidence - exact[1].log_evidence)
    difference = np.abs(found - exact[0]).max(initial=log_error)
    if not difference <= (_BORDER_TOLERANCE if method == Method.BORDER_RANK else _EXACT_TOLERANCE):
        loss = "underflow" if method == Method.STANDARD else "cancellation between its signed terms"
        raise PrecisionLost(
            f"{method.name} lost this answer to {loss}: the default method keeps it",
            max_table_size=f"{report.cost.max_table_size:.0f}",
        )
    return found.clip(0, 1), report
