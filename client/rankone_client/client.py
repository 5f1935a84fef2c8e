"""The clients. `Client` runs the methods of `AsyncClient` over a transport that blocks."""

import functools
from collections.abc import Callable, Sequence
from typing import ClassVar, Unpack

from rankone.answers import Cost, GridPosterior, ModelInfo
from rankone.cases import Cases, Scores
from rankone.inference import Asker, AsyncInference, Description, Inference
from rankone.messages.models import read_info
from rankone.network import Network
from rankone.queries import Grid, NetworkQuery, Query
from rankone.results import Answer
from rankone.sources import Source
from rankone.v1 import inference_pb2 as pb
from rankone.vocabulary import Vocabulary
from rankone_client.transport.channels import Endpoint, Security
from rankone_client.transport.codecs import (
    Acquaintance,
    CachedCodec,
    GridCodec,
    PackedCodec,
    Schema,
)
from rankone_client.transport.streams import RemoteAsker
from rankone_client.transport.tables import TableCall
from rankone_client.transport.transports import AsyncTransport, BlockingTransport

DEFAULT_TARGET = "127.0.0.1:50051"
DEFAULT_TIMEOUT = 600.0  # seconds; longer than a server's default work budget lasts
REMEMBERED_MODELS = 128


class AsyncClient(AsyncInference):
    """A connection to one server or to its replicas. Make it inside the event loop that uses it.

    `target` is HOST:PORT, a list of those, or any gRPC target name. `timeout` is the deadline of
    each call to the server, in seconds.
    """

    _transport_type: ClassVar[type[AsyncTransport | BlockingTransport]] = AsyncTransport

    def __init__(
        self,
        target: str | Sequence[str] = DEFAULT_TARGET,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        **security: Unpack[Security],
    ) -> None:
        self._transport = self._transport_type(Endpoint(target, security), timeout)
        self._known = functools.lru_cache(REMEMBERED_MODELS)(lambda key: Acquaintance())

    async def close(self) -> None:
        """Closes the connection, and cancels the calls in flight."""
        await self._transport.close()

    async def list_models(self, *, timeout: float | None = None) -> list[ModelInfo]:
        response = await self._transport.call("ListModels", pb.ListModelsRequest(), timeout)
        return [read_info(info) for info in response.models]

    async def _describe(
        self,
        source: Source,
        timeout: float | None,
        *,
        cost: bool = False,
        plan: bool = False,
        network: bool = False,
    ) -> Description:
        request = pb.GetModelRequest(skip_cost=not cost, include_plan=plan, include_network=network)
        source.write(request)
        response = await self._transport.call("GetModel", request, timeout)
        info, priced = (
            read_info(response.model),
            Cost(*(getattr(response.cost, name) for name in Cost._fields)),
        )
        self._known(source.key).schema = Schema(info)
        return Description(info, priced, response.plan, Network.from_message(response.network))

    async def _schema(self, source: Source, timeout: float | None, afresh: bool = False) -> Schema:
        """As it was last seen or, for a served model, `afresh`."""
        known = self._known(source.key)
        if known.schema is None or (afresh and source.content is None):
            info = (await self._describe(source, timeout)).info
            return known.schema or Schema(info)
        return known.schema

    async def _vocabulary(self, source: Source, timeout: float | None) -> Vocabulary:
        return (await self._schema(source, timeout, afresh=True)).vocabulary

    async def _score(
        self,
        source: Source,
        shared: Query,
        cases: Cases,
        advance: Callable[[int], object],
        timeout: float | None,
    ) -> Scores:
        schema = await self._schema(source, timeout, afresh=True)
        call = TableCall(self._transport, source, self._known(source.key), schema, shared, timeout)
        return await call.score(cases, advance)

    def _about_grids(self, timeout: float | None) -> Asker[Grid, GridPosterior]:
        async def codec() -> GridCodec:
            return GridCodec()

        return RemoteAsker(self._transport, codec, timeout)

    def _about(self, source: Source, timeout: float | None) -> Asker[NetworkQuery, Answer]:
        known = self._known(source.key)

        async def codec() -> PackedCodec:
            schema = known.schema or await self._schema(source, timeout)
            # A served model goes by its name, since its id would never see a newer version.
            return (PackedCodec if source.content is None else CachedCodec)(source, known, schema)

        return RemoteAsker(self._transport, codec, timeout)


class _NeverSuspending(AsyncClient):
    _transport_type = BlockingTransport


class Client(Inference):
    """The blocking form of `AsyncClient`, with the same options. Threads may share it."""

    def __init__(
        self,
        target: str | Sequence[str] = DEFAULT_TARGET,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        **security: Unpack[Security],
    ) -> None:
        self._inner = _NeverSuspending(target, timeout=timeout, **security)
