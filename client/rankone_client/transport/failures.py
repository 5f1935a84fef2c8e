"""A failed gRPC call as the library's exception."""

from typing import Any

from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2
from grpc import StatusCode

from rankone.errors import ConnectionFailed, RankoneError, rebuild
from rankone.messages.answers import read_error
from rankone.v1 import inference_pb2 as pb

# What gRPC reports when a connection fails, or a proxy resets a call because its replica died.
_BROKEN = (StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.INTERNAL)
_DETAILS = "grpc-status-details-bin"


def from_call(call: Any, target: str) -> RankoneError:
    """For a blocking or an asyncio call."""
    if error := _from_details(call):
        return error
    # With no ErrorInfo the failure is the connection's or a proxy's, so say which connection.
    message = f"the call to {target} failed: {call.details()}"
    return (
        ConnectionFailed(message) if call.code() in _BROKEN else rebuild(call.code(), "", message)
    )


def _from_details(call: Any) -> RankoneError | None:
    """The details have the server's own code, where a proxy may have changed the call's."""
    info = error_details_pb2.ErrorInfo()
    for key, value in call.trailing_metadata() or ():
        try:
            status = status_pb2.Status.FromString(value if key == _DETAILS else b"")
            if any(detail.Unpack(info) for detail in status.details):
                return read_error(
                    pb.Error(
                        code=status.code,
                        reason=info.reason,
                        message=status.message,
                        metadata=info.metadata,
                    )
                )
        except DecodeError:
            continue
    return None
