"""The ways in which a call fails: one exception for each status code that the service documents."""

from collections.abc import Mapping
from typing import Any

import grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from rankone.v1 import inference_pb2 as pb


class RankoneError(Exception):
    """A query with no answer. The message names the cause, and `reason` is stable to match on."""

    code = grpc.StatusCode.UNKNOWN

    def __init__(
        self, message: str, reason: str = "", metadata: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason or self.code.name
        self.metadata = dict(metadata or {})


class InvalidInput(RankoneError, ValueError):
    """A malformed grid, model or evidence, or one past a stated size."""

    code = grpc.StatusCode.INVALID_ARGUMENT


class ImpossibleEvidence(RankoneError):
    """Evidence of probability zero."""

    code = grpc.StatusCode.FAILED_PRECONDITION


class PrecisionLost(RankoneError):
    """A signed method, asked for by name, lost the answer to cancellation."""

    code = grpc.StatusCode.OUT_OF_RANGE


class ModelNotFound(RankoneError):
    """The server has no model of that name or id."""

    code = grpc.StatusCode.NOT_FOUND


class OverBudget(RankoneError):
    """The query needs more work or memory than the server allows, or its message is too large."""

    code = grpc.StatusCode.RESOURCE_EXHAUSTED

    @property
    def max_table_size(self) -> float | None:
        """The predicted entries of the largest table, where a plan was refused."""
        size = self.metadata.get("max_table_size")
        return None if size is None else float(size)


class Unavailable(RankoneError):
    """No replica took the call, even after retries."""

    code = grpc.StatusCode.UNAVAILABLE


class DeadlineExceeded(RankoneError):
    """No answer came in time."""

    code = grpc.StatusCode.DEADLINE_EXCEEDED


class Unauthenticated(RankoneError):
    """The token is missing or wrong."""

    code = grpc.StatusCode.UNAUTHENTICATED


# What gRPC reports when a connection fails, or a proxy resets a call because its replica died.
_BROKEN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.INTERNAL)
_KINDS = {kind.code: kind for kind in RankoneError.__subclasses__()}
_CODES = {code.value[0]: code for code in grpc.StatusCode}


def from_item(error: pb.Error) -> RankoneError:
    """The exception for a failed item of a batch or stream."""
    return _make(_CODES[error.code], error.message, error.reason, error.metadata)


def from_call(call: Any, target: str) -> RankoneError:
    """The exception for a failed call, blocking or asyncio."""
    status = rpc_status.from_call(call)
    info = error_details_pb2.ErrorInfo()
    if status is not None and any(detail.Unpack(info) for detail in status.details):
        return _make(call.code(), status.message, info.reason, info.metadata)
    # With no ErrorInfo the failure is the connection's or a proxy's, so say which connection.
    message = f"the call to {target} failed: {call.details()}"
    if call.code() in _BROKEN:
        return Unavailable(message, "CONNECTION_FAILED")
    return _make(call.code(), message, "", {})


def _make(
    code: grpc.StatusCode, message: str, reason: str, metadata: Mapping[str, str]
) -> RankoneError:
    error = _KINDS.get(code, RankoneError)(message, reason or code.name, metadata)
    error.code = code
    return error
