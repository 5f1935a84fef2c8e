"""The server's own failures, and the one place where any failure becomes a gRPC status."""

import asyncio
from typing import NoReturn, TypeAlias

import grpc
from google.protobuf.any_pb2 import Any
from google.rpc import error_details_pb2, status_pb2
from grpc_status import rpc_status

from rankone.v1 import inference_pb2 as pb
from rankone_kernels import errors
from rankone_kernels.errors import InferenceError, LimitExceeded
from rankone_server.logs import log_fault

Context: TypeAlias = grpc.aio.ServicerContext[bytes, bytes]

DOMAIN = "rankone"

# A status travels in trailers, which clients drop past 8 kB. They hold the message twice: once
# percent-encoded, at up to three times its size, and once in base64.
_MAX_MESSAGE_BYTES = 1400
_MAX_METADATA_BYTES = 200


class InvalidRequest(errors.InvalidInput):
    reason = "INVALID_REQUEST"


class ModelNotFound(InferenceError):
    reason = "MODEL_NOT_FOUND"


class OutOfMemory(InferenceError):
    reason = "OUT_OF_MEMORY"


class Unauthenticated(InferenceError):
    reason = "UNAUTHENTICATED"


class Unavailable(InferenceError):
    """Nothing is wrong with the request: another replica, or a later try, may answer it."""


class Overloaded(Unavailable):
    reason = "OVERLOADED"


class Starting(Unavailable):
    reason = "STARTING"


class Draining(Unavailable):
    reason = "DRAINING"


class Internal(InferenceError):
    reason = "INTERNAL"


_CODES: dict[type[InferenceError], grpc.StatusCode] = {
    errors.InvalidInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.ImpossibleEvidence: grpc.StatusCode.FAILED_PRECONDITION,
    errors.PrecisionLost: grpc.StatusCode.OUT_OF_RANGE,
    errors.OverBudget: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Cancelled: grpc.StatusCode.CANCELLED,
    OutOfMemory: grpc.StatusCode.RESOURCE_EXHAUSTED,
    ModelNotFound: grpc.StatusCode.NOT_FOUND,
    Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    Unavailable: grpc.StatusCode.UNAVAILABLE,
    InferenceError: grpc.StatusCode.INTERNAL,
}


def past_limit(limit: str, maximum: int, cause: str) -> LimitExceeded:
    """The refusal of input that passes the option named `limit`."""
    option = limit.replace("_", "-")
    message = f"{cause}, past the limit of {maximum:,} (--{option})"
    return LimitExceeded(message, limit=limit, maximum=str(maximum))


def explain(error: Exception) -> InferenceError:
    """What to tell the caller about any exception. One that we did not foresee is logged."""
    if isinstance(error, InferenceError):
        detach(error)
        return error
    log_fault(error)
    if isinstance(error, MemoryError):
        return OutOfMemory("the server ran out of memory")
    return Internal(f"internal error ({type(error).__name__}); the server's log has the place")


def code_of(error: InferenceError) -> grpc.StatusCode:
    return next(_CODES[kind] for kind in type(error).__mro__ if kind in _CODES)


def describe(error: InferenceError) -> pb.Error:
    """The error as an item of a batch or stream."""
    return pb.Error(
        code=code_of(error).value[0],
        reason=error.reason,
        message=clip(str(error)),
        metadata={key: clip(text, _MAX_METADATA_BYTES) for key, text in error.metadata.items()},
    )


async def abort(context: Context, error: InferenceError) -> NoReturn:
    """Ends the call with the error's status and its ErrorInfo."""
    item = describe(error)
    info = Any()
    info.Pack(
        error_details_pb2.ErrorInfo(reason=item.reason, domain=DOMAIN, metadata=item.metadata)
    )
    status = rpc_status.to_status(
        status_pb2.Status(code=item.code, message=item.message, details=[info])
    )
    try:
        await context.abort(status.code, status.details, status.trailing_metadata)
    except grpc.aio.AbortError as signal:
        asyncio.get_running_loop().call_soon(detach, signal)  # once gRPC has caught it
        raise


def detach(error: BaseException) -> None:
    """Drops the error's frames. They hold the request in a cycle, which would be freed late."""
    error.__traceback__ = error.__context__ = error.__cause__ = None


def clip(text: str, size: int = _MAX_MESSAGE_BYTES) -> str:
    """Valid UTF-8 of about `size` bytes at most. The middle goes, as the ends say most."""
    data = text.encode(errors="backslashreplace")
    if len(data) > size:
        data = data[: size // 2] + b" ... " + data[-size // 2 :]
    return data.decode(errors="ignore")
