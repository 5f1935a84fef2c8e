"""The only code that differs between the blocking and the asyncio client.

Everything above this module is written once, as coroutines. The blocking transport's coroutines
block instead of suspending, so `rankone.streams.finish` can run that code with no event loop.
"""

import asyncio
import queue
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any, Protocol

import grpc
from google.protobuf.message import Message

from rankone.arguments import seconds
from rankone.errors import Unavailable
from rankone.v1.inference_pb2_grpc import InferenceServiceStub
from rankone_client.transport.channels import Endpoint
from rankone_client.transport.failures import from_call


class Pipe(Protocol):
    """One bidirectional call."""

    def send(self, message: Message) -> None:
        """Queues a message, without waiting."""

    async def receive(self) -> Any:
        """The next message, or None if the server has ended the call."""

    def close(self, cancel: bool) -> None:
        """Sends no more, and with `cancel` abandons what is unanswered."""


class Transport(ABC):
    """A channel whose failures are this library's exceptions."""

    def __init__(self, endpoint: Endpoint, timeout: float, flavour: Any) -> None:
        self.endpoint = endpoint
        self.timeout = seconds(timeout)
        self.is_closed = False
        if endpoint.credentials is None:
            self._channel = flavour.insecure_channel(endpoint.address, endpoint.options)
        else:
            self._channel = flavour.secure_channel(
                endpoint.address, endpoint.credentials, endpoint.options
            )
        self._stub = InferenceServiceStub(self._channel)

    async def call(self, rpc: str, request: Message, timeout: float | None) -> Any:
        timeout = self.timeout if timeout is None else seconds(timeout)
        deadline = time.monotonic() + timeout
        try:
            return await self._attempt(rpc, request, timeout)
        except Unavailable as error:
            # gRPC never retries once an answer has begun, and a proxy may have sent every attempt
            # to a replica that is coming or going. Only under overload does a repeat do harm.
            left = deadline - time.monotonic()
            if error.reason == "OVERLOADED" or self.is_closed or left <= 0:
                raise
        return await self._attempt(rpc, request, left)

    async def _attempt(self, rpc: str, request: Message, timeout: float) -> Any:
        try:
            return await self._unary(rpc, request, timeout)
        except grpc.RpcError as error:
            raise from_call(error, self.endpoint.name) from None

    async def receive(self, pipe: Pipe) -> Any:
        try:
            message = await pipe.receive()
        except grpc.RpcError as error:
            raise from_call(error, self.endpoint.name) from None
        if message is None:
            raise Unavailable(f"{self.endpoint.name} ended the stream before it answered")
        return message

    def _start(self, rpc: str, request: object, timeout: float) -> Any:
        return getattr(self._stub, rpc)(request, timeout=timeout, metadata=self.endpoint.metadata)

    @abstractmethod
    async def _unary(self, rpc: str, request: Message, timeout: float) -> Any: ...

    @abstractmethod
    def open(self, rpc: str, timeout: float) -> Pipe: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...


class BlockingTransport(Transport):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        super().__init__(endpoint, timeout, grpc)

    async def _unary(self, rpc: str, request: Message, timeout: float) -> Any:
        return self._start(rpc, request, timeout)

    def open(self, rpc: str, timeout: float) -> Pipe:
        outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        return _BlockingPipe(outbox, self._start(rpc, iter(outbox.get, None), timeout))

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self.is_closed = True
        self._channel.close()


class AsyncTransport(Transport):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        super().__init__(endpoint, timeout, grpc.aio)

    async def _unary(self, rpc: str, request: Message, timeout: float) -> Any:
        return await self._start(rpc, request, timeout)

    def open(self, rpc: str, timeout: float) -> Pipe:
        outbox: asyncio.Queue[Message | None] = asyncio.Queue()

        async def messages() -> AsyncIterator[Message]:
            while (message := await outbox.get()) is not None:
                yield message

        return _AsyncPipe(outbox, self._start(rpc, messages(), timeout))

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        self.is_closed = True
        await self._channel.close()


class _QueuedPipe:
    def __init__(self, outbox: Any, call: Any) -> None:
        self._outbox = outbox
        self._call = call

    def send(self, message: Message) -> None:
        self._outbox.put_nowait(message)

    def close(self, cancel: bool) -> None:
        self._outbox.put_nowait(None)
        if cancel:
            self._call.cancel()


class _BlockingPipe(_QueuedPipe):
    async def receive(self) -> Any:
        return next(self._call, None)


class _AsyncPipe(_QueuedPipe):
    async def receive(self) -> Any:
        message = await self._call.read()
        return None if message is grpc.aio.EOF else message
