"""The ways in which a query fails. Each has a stable `reason` that callers can match."""

from typing import ClassVar


class InferenceError(Exception):
    """A query that has no answer. The message names the cause and the place."""

    reason: ClassVar[str]

    def __init__(self, message: str, **metadata: str) -> None:
        super().__init__(message)
        self.metadata = metadata


class InvalidInput(InferenceError):
    """Input that is malformed, whatever the budget."""


class InvalidGrid(InvalidInput):
    reason = "INVALID_GRID"


class InvalidModel(InvalidInput):
    reason = "INVALID_MODEL"


class InvalidEvidence(InvalidInput):
    reason = "INVALID_EVIDENCE"


class MethodNotApplicable(InvalidInput):
    reason = "METHOD_NOT_APPLICABLE"


class LimitExceeded(InvalidInput):
    """Input past a stated size. `metadata["limit"]` names the limit."""

    reason = "LIMIT_EXCEEDED"


class ImpossibleEvidence(InferenceError):
    """Evidence of probability zero."""

    reason = "IMPOSSIBLE_EVIDENCE"


class PrecisionLost(InferenceError):
    """A signed method lost the answer to cancellation."""

    reason = "PRECISION_LOST"


class OverBudget(InferenceError):
    """The best plan found passes the budget.

    `metadata` has `limit` ("work" or "memory") and the predicted `max_table_size`, `work` and
    `memory_bytes`.
    """

    reason = "OVER_BUDGET"


class Cancelled(InferenceError):
    """The budget's flag was raised while the query ran."""

    reason = "CANCELLED"
