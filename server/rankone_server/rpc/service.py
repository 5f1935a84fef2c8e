"""The gRPC side of InferenceService: statuses, streams, and the count of calls.

Its handlers take and give bytes. So a request's size is known, a malformed one gets a proper error,
and responses come ready made from `replies`.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn, TypeAlias, TypeVar

import grpc
from google.protobuf.message import Message

from rankone.errors import RankoneError
from rankone.v1 import inference_pb2 as pb
from rankone_server import metrics
from rankone_server.failures import explain
from rankone_server.logs import log
from rankone_server.rpc import replies
from rankone_server.rpc.handlers import Handlers
from rankone_server.rpc.replies import Outcome, Reply
from rankone_server.rpc.requests import parse
from rankone_server.rpc.statuses import Context, abort
from rankone_server.scheduling.admission import Admission, Call

SERVICE = pb.DESCRIPTOR.services_by_name["InferenceService"]

M = TypeVar("M", bound=Message)
MethodHandler: TypeAlias = "grpc.RpcMethodHandler[bytes, bytes]"

# A client's own timer often cancels a call just before the server's would.
_DEADLINE_SLACK_SECONDS = 0.02


def method_handlers(handlers: Handlers, admission: Admission) -> dict[str, MethodHandler]:
    """The handler of each RPC, by name."""
    table = _MethodTable(admission)
    table.add_unary("InferGrid", pb.InferGridRequest, handlers.infer_grid)
    table.add_unary("BatchInferGrid", pb.BatchInferGridRequest, handlers.batch_infer_grid)
    table.add_stream(
        "StreamInferGrid",
        pb.StreamInferGridRequest,
        lambda item, call: handlers.infer_grid(item.request, call),
    )
    table.add_unary("Infer", pb.InferRequest, handlers.infer)
    table.add_unary("BatchInfer", pb.BatchInferRequest, handlers.batch_infer)
    table.add_stream(
        "StreamInfer", pb.StreamInferRequest, lambda item, call: handlers.infer(item.request, call)
    )
    table.add_unary("InferCases", pb.InferCasesRequest, handlers.infer_cases)
    table.add_unary("ListModels", pb.ListModelsRequest, handlers.list_models)
    table.add_unary("GetModel", pb.GetModelRequest, handlers.get_model)
    return table.methods


class _MethodTable:
    def __init__(self, admission: Admission) -> None:
        self.methods: dict[str, MethodHandler] = {}
        self._admission = admission

    def add_unary(
        self, rpc: str, kind: type[M], respond: Callable[[M, Call], Awaitable[Outcome | bytes]]
    ) -> None:
        admission = self._admission

        async def handle(data: bytes, context: Context) -> bytes:
            call = Call(rpc, len(data))
            try:
                admission.check_serving()
                outcome = await respond(parse(kind, data, call.refused), call)
            except asyncio.CancelledError:
                _count_cancelled(rpc, call.model, context)
                raise
            except Exception as error:
                outcome = explain(error)
            finally:
                _observe(call)
                if call.held:  # until the caller has read the answer
                    context.add_done_callback(lambda _: admission.release(call))  # type: ignore[arg-type]
            if isinstance(outcome, RankoneError):
                await _fail(rpc, call.model, context, outcome)
            metrics.REQUESTS[rpc, call.model, "OK"] += 1
            return outcome.body if isinstance(outcome, Reply) else outcome

        self.methods[rpc] = grpc.unary_unary_rpc_method_handler(handle)

    def add_stream(
        self, rpc: str, kind: type[M], respond: Callable[[M, Call], Awaitable[Outcome]]
    ) -> None:
        admission = self._admission

        async def answer(data: bytes, call: Call, context: Context) -> None:
            try:
                outcome = await respond(parse(kind, data, call.refused), call)
            except Exception as error:
                outcome = explain(error)
                metrics.QUERIES[rpc, call.model, outcome.code.name] += 1
            _observe(call)
            await context.write(replies.results([outcome]))

        async def handle(_: object, context: Context) -> None:
            model = metrics.NONE
            try:
                admission.open_stream()
            except RankoneError as error:
                await _fail(rpc, model, context, error)
            try:
                # The next item is read only once this answer is on its way, so HTTP/2's flow
                # control holds back a caller that does not read.
                while isinstance(data := await context.read(), bytes):
                    call = Call(rpc, len(data))
                    try:
                        await answer(data, call, context)
                    finally:
                        admission.release(call)
                    admission.note_stream_item()
                    model = metrics.merge_labels(model, call.model)
            except (asyncio.CancelledError, grpc.aio.InternalError, asyncio.InvalidStateError):
                # The last two are how a write reports that the caller has gone.
                _count_cancelled(rpc, model, context)
                raise asyncio.CancelledError from None
            finally:
                admission.close_stream()
            metrics.REQUESTS[rpc, model, "OK"] += 1

        self.methods[rpc] = grpc.stream_stream_rpc_method_handler(handle)


def _observe(call: Call) -> None:
    metrics.REQUEST_SECONDS[call.rpc, call.method].observe(time.perf_counter() - call.start)


async def _fail(rpc: str, model: str, context: Context, error: RankoneError) -> NoReturn:
    code = error.code.name
    metrics.REQUESTS[rpc, model, code] += 1
    log(logging.DEBUG, "call_failed", f"{rpc} failed", model=model, code=code, reason=error.reason)
    await abort(context, error)


def _count_cancelled(rpc: str, model: str, context: Context) -> None:
    left = context.time_remaining()
    expired = left is not None and left < _DEADLINE_SLACK_SECONDS
    metrics.REQUESTS[rpc, model, "DEADLINE_EXCEEDED" if expired else "CANCELLED"] += 1
