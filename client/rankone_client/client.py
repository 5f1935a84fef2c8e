"""The clients. `Client` runs the methods of `AsyncClient` over a transport that blocks."""

import functools
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar, Unpack

from rankone.v1 import inference_pb2 as pb
from rankone_client.answers import Cost, GridPosterior, ModelInfo, Posterior
from rankone_client.calls import Caller
from rankone_client.channels import Endpoint, Security
from rankone_client.codecs import (
    Acquaintance,
    CachedCodec,
    GridCodec,
    NetworkQuery,
    PackedCodec,
    Schema,
    read_model,
)
from rankone_client.errors import RankoneError
from rankone_client.models import Model, Source, source_of
from rankone_client.queries import Evidence, Grid, Likelihoods, Method, Query
from rankone_client.streams import AsyncStream, Stream
from rankone_client.transports import AsyncTransport, BlockingTransport, finish

DEFAULT_TARGET = "127.0.0.1:50051"
DEFAULT_TIMEOUT = 600.0  # seconds; longer than a server's default work budget lasts
REMEMBERED_MODELS = 128

P = ParamSpec("P")
T = TypeVar("T")


class AsyncClient:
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

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the connection, and cancels the calls in flight."""
        await self._transport.close()

    async def infer_grid(self, grid: Grid, *, timeout: float | None = None) -> GridPosterior:
        """The probability of a mine in each cell."""
        return await self._about_grids(timeout).one(grid)

    async def infer_grid_batch(
        self, grids: Iterable[Grid], *, timeout: float | None = None
    ) -> list[GridPosterior | RankoneError]:
        """The answer or the error of each of any number of grids, in order."""
        return await self._about_grids(timeout).many(grids)

    def infer_grid_stream(
        self, *, timeout: float | None = None
    ) -> AsyncStream[Grid, GridPosterior]:
        """A stream of grids, to use as a context manager."""
        return AsyncStream(self._about_grids(timeout))

    async def infer(
        self,
        model: Model,
        evidence: Evidence | None = None,
        *,
        likelihoods: Likelihoods | None = None,
        targets: Sequence[str] = (),
        method: Method = Method.DEFAULT,
        timeout: float | None = None,
    ) -> Posterior:
        """The posterior marginals of the targets, or of all variables."""
        query = Query(evidence or {}, likelihoods or {}, targets, method)
        return await self._about(model, timeout).one(query)

    async def infer_batch(
        self, model: Model, queries: Iterable[NetworkQuery], *, timeout: float | None = None
    ) -> list[Posterior | RankoneError]:
        """The answer or the error of each of any number of queries, in order.

        A query is a `Query`, or just its evidence.
        """
        return await self._about(model, timeout).many(queries)

    def infer_stream(
        self, model: Model, *, timeout: float | None = None
    ) -> AsyncStream[NetworkQuery, Posterior]:
        """A stream of queries to one model, to use as a context manager."""
        return AsyncStream(self._about(model, timeout))

    async def list_models(self, *, timeout: float | None = None) -> list[ModelInfo]:
        """The models served by name."""
        response = await self._transport.call("ListModels", pb.ListModelsRequest(), timeout)
        return [read_model(info) for info in response.models]

    async def get_model(self, model: Model, *, timeout: float | None = None) -> ModelInfo:
        """A model's id, variables and states."""
        source = source_of(model)
        info = await self._describe(source, timeout)
        self._known(source.key).schema = Schema(info)
        return info

    async def get_cost(self, model: Model, *, timeout: float | None = None) -> Cost:
        """What all marginals would cost with nothing observed."""
        request = pb.GetModelRequest()
        source_of(model).write(request)
        cost = (await self._transport.call("GetModel", request, timeout)).cost
        return Cost(*(getattr(cost, field) for field in Cost._fields))

    async def _describe(self, source: Source, timeout: float | None) -> ModelInfo:
        request = pb.GetModelRequest(skip_cost=True)
        source.write(request)
        return read_model((await self._transport.call("GetModel", request, timeout)).model)

    def _about_grids(self, timeout: float | None) -> Caller[Grid, GridPosterior]:
        async def codec() -> GridCodec:
            return GridCodec()

        return Caller(self._transport, codec, timeout)

    def _about(self, model: Model, timeout: float | None) -> Caller[NetworkQuery, Posterior]:
        source = source_of(model)
        known = self._known(source.key)

        async def codec() -> PackedCodec:
            if (schema := known.schema) is None:
                schema = known.schema = Schema(await self._describe(source, timeout))
            # A served model goes by its name, since its id would never see a newer version.
            return (PackedCodec if source.content is None else CachedCodec)(source, known, schema)

        return Caller(self._transport, codec, timeout)


class _NeverSuspending(AsyncClient):
    _transport_type = BlockingTransport


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def run(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(method(client._client, *args, **kwargs))

    return run


class Client:
    """The blocking form of `AsyncClient`, with the same options. Threads may share it."""

    def __init__(
        self,
        target: str | Sequence[str] = DEFAULT_TARGET,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        **security: Unpack[Security],
    ) -> None:
        self._client = _NeverSuspending(target, timeout=timeout, **security)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    close = _blocking(AsyncClient.close)
    infer_grid = _blocking(AsyncClient.infer_grid)
    infer_grid_batch = _blocking(AsyncClient.infer_grid_batch)
    infer = _blocking(AsyncClient.infer)
    infer_batch = _blocking(AsyncClient.infer_batch)
    list_models = _blocking(AsyncClient.list_models)
    get_model = _blocking(AsyncClient.get_model)
    get_cost = _blocking(AsyncClient.get_cost)

    def infer_grid_stream(self, *, timeout: float | None = None) -> Stream[Grid, GridPosterior]:
        """A stream of grids, to use as a context manager."""
        return Stream(self._client.infer_grid_stream(timeout=timeout))

    def infer_stream(
        self, model: Model, *, timeout: float | None = None
    ) -> Stream[NetworkQuery, Posterior]:
        """A stream of queries to one model, to use as a context manager."""
        return Stream(self._client.infer_stream(model, timeout=timeout))
