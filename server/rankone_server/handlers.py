"""What each RPC does, from a parsed request to the bytes of its response. It knows no transport."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from rankone.v1 import inference_pb2 as pb
from rankone_kernels.errors import InferenceError
from rankone_kernels.query import Stats
from rankone_server import metrics, wire
from rankone_server.admission import Admission, Call
from rankone_server.errors import InvalidRequest, Unavailable, code_of, detach, past_limit
from rankone_server.registry import Registry
from rankone_server.scheduler import Scheduler, Solver
from rankone_server.settings import Settings
from rankone_server.solvers import LoadedModel, solve_grids
from rankone_server.sources import Content, source_of
from rankone_server.wire import Outcome, Reply

R = TypeVar("R", pb.InferGridRequest, pb.InferRequest)
T = TypeVar("T")
U = TypeVar("U")
_Source = str | Content | None

# Python goes through a request of this size in a millisecond or two.
_LOOP_REQUEST_BYTES = 32 << 10
_LOOP_ANSWER_BYTES = 256 << 10
# Guesses that only choose where a query is tried first. A cell is a byte of its request.
_SECONDS_PER_CELL = 1.5e-7
_SECONDS_PER_NOISY_GRID = 1e-3
_SECONDS_PER_QUERY = 5e-6
_SECONDS_PER_VARIABLE = 1e-7


class Handlers:
    """A method raises InferenceError when its whole call fails."""

    def __init__(
        self, settings: Settings, admission: Admission, scheduler: Scheduler, registry: Registry
    ) -> None:
        self._settings = settings
        self._admission = admission
        self._scheduler = scheduler
        self._registry = registry

    async def infer_grid(self, request: pb.InferGridRequest, call: Call) -> Outcome:
        return (await self._grids([request], call))[0]

    async def batch_infer_grid(self, batch: pb.BatchInferGridRequest, call: Call) -> bytes:
        self._check_batch(len(batch.requests))
        return wire.results(await self._grids(batch.requests[:], call))

    async def infer(self, request: pb.InferRequest, call: Call) -> Outcome:
        source = await self._decode(call, source_of, request)
        return (await self._networks(source, [request], call))[0]

    async def batch_infer(self, batch: pb.BatchInferRequest, call: Call) -> bytes:
        self._check_batch(len(batch.requests))
        requests = batch.requests[:]
        outcomes: dict[int, Outcome] = {}
        # One model at a time, so that a batch of many never holds them all.
        groups = await self._decode(call, partial(_group_by_model, batch), requests)
        for source, indices in groups:
            own = await self._networks(source, [requests[index] for index in indices], call)
            if len(own) == len(requests):
                return wire.results(own)
            outcomes.update(zip(indices, own, strict=True))
        return wire.results([outcomes[index] for index in range(len(requests))])

    async def list_models(self, _: pb.ListModelsRequest, call: Call) -> bytes:
        parts = [
            wire.field(pb.ListModelsResponse.MODELS_FIELD_NUMBER, _info(name, *entry))
            for name, entry in self._registry.served.items()
        ]
        call.answer_bytes = sum(map(len, parts))
        self._admission.hold(call)
        return b"".join(parts)

    async def get_model(self, request: pb.GetModelRequest, call: Call) -> bytes:
        model = await self._model(await self._decode(call, source_of, request), call)
        self._admission.expect_answer(call, len(model.variables.info))
        self._admission.hold(call)
        response = pb.GetModelResponse(cost=None if request.skip_cost else await self._cost(model))
        served = self._registry.served.get(model.name)
        info = _info(model.name, model, served.load_error if served else "")
        return wire.field(response.MODEL_FIELD_NUMBER, info) + response.SerializeToString()

    async def _cost(self, model: LoadedModel) -> pb.Cost:
        scheduler, settings = self._scheduler, self._settings
        cost = await scheduler.load.run(lambda cancel: model.model.cost(scheduler.budget(cancel)))
        fits = cost.work <= settings.max_work and cost.memory_bytes <= settings.max_memory
        return pb.Cost(**cost._asdict(), within_budget=bool(fits))

    def _check_batch(self, size: int) -> None:
        if size > self._settings.max_batch:
            cause = f"the batch has {size:,} requests"
            raise past_limit("max_batch", self._settings.max_batch, cause)

    async def _grids(self, requests: list[pb.InferGridRequest], call: Call) -> list[Outcome]:
        call.model = metrics.GRID
        cells = call.request_bytes  # at most
        self._admission.expect_answer(call, 8 * cells + wire.RESULT_OVERHEAD * len(requests))
        seconds = _SECONDS_PER_CELL * cells
        for request in requests:
            if request.HasField("noise"):
                seconds += _SECONDS_PER_NOISY_GRID
        return await self._solve(solve_grids, requests, seconds, metrics.GRID, call)

    async def _networks(
        self, source: _Source, requests: list[pb.InferRequest], call: Call
    ) -> list[Outcome]:
        try:
            model = await self._model(source, call)
        except Unavailable:
            raise
        except InferenceError as error:
            metrics.QUERIES[call.rpc, _label(source), code_of(error).name] += len(requests)
            detach(error)
            return [error] * len(requests)
        self._admission.expect_answer(call, await self._decode(call, model.answer_bytes, requests))
        each = model.query_seconds + _SECONDS_PER_VARIABLE * len(model.model.names)
        seconds = (_SECONDS_PER_QUERY + each) * len(requests)
        return await self._solve(model.solve, requests, seconds, _label(model), call)

    async def _model(self, source: _Source, call: Call) -> LoadedModel:
        if source is None:
            raise InvalidRequest("the request has no model: set one of model, network and file")
        if isinstance(source, str):
            model = self._registry.find(source)
            call.model = metrics.merge_labels(call.model, _label(model))
            return model
        call.model = metrics.merge_labels(call.model, metrics.INLINE)
        if cached := self._registry.cached(source.id):
            return cached
        self._admission.hold(call)
        return await self._registry.load(source)

    async def _decode(self, call: Call, step: Callable[[T], U], message: T) -> U:
        """Runs a step whose time grows with the request, on a thread if that is large."""
        if call.request_bytes <= _LOOP_REQUEST_BYTES:
            return step(message)
        self._admission.hold(call)
        return await self._scheduler.decode.run(lambda _: step(message))

    async def _solve(
        self, solve: Solver[R], requests: list[R], seconds: float, model: str, call: Call
    ) -> list[Outcome]:
        methods: list[int] = [request.method for request in requests]
        for method in set(methods):
            call.method = metrics.merge_labels(
                call.method, metrics.METHODS.get(method, metrics.NONE)
            )
        outcomes = None
        small = (
            call.request_bytes <= _LOOP_REQUEST_BYTES and call.answer_bytes <= _LOOP_ANSWER_BYTES
        )
        # The other methods may have to fit a decomposition first, whatever the budget.
        if small and not any(methods):
            outcomes = self._scheduler.solve_if_tiny(solve, requests, seconds)
        if outcomes is None:
            self._admission.hold(call)
            outcomes = await self._scheduler.solve(solve, requests, seconds)
        _record(call.rpc, model, methods, outcomes)
        return outcomes


def _group_by_model(
    batch: pb.BatchInferRequest, requests: list[pb.InferRequest]
) -> list[tuple[_Source, list[int]]]:
    """The indices of the requests on each model."""
    shared: list[int] = []
    groups: dict[tuple[bool, str], tuple[_Source, list[int]]] = {}
    for index, request in enumerate(requests):
        source = source_of(request)
        if source is None:
            shared.append(index)
        else:
            key = (True, source) if isinstance(source, str) else (False, source.id)
            groups.setdefault(key, (source, []))[1].append(index)
    return [(source_of(batch), shared), *groups.values()] if shared else list(groups.values())


def _info(name: str, model: LoadedModel | None, load_error: str) -> bytes:
    """A ModelInfo."""
    info = pb.ModelInfo(name=name, model_id=model.id if model else "", load_error=load_error)
    return info.SerializeToString() + (model.variables.info if model else b"")


def _label(model: LoadedModel | _Source) -> str:
    if isinstance(model, LoadedModel):
        return model.name or metrics.INLINE
    return metrics.INLINE if isinstance(model, Content) else metrics.NONE


def _record(rpc: str, model: str, methods: Sequence[int], outcomes: Sequence[Outcome]) -> None:
    # Queries computed together have the same stats, which are then observed once.
    answered: dict[tuple[int, Stats], int] = {}
    for method, outcome in zip(methods, outcomes, strict=True):
        if isinstance(outcome, Reply):
            key = method, outcome.stats
            answered[key] = answered.get(key, 0) + 1
        else:
            detach(outcome)
            metrics.QUERIES[rpc, model, code_of(outcome).name] += 1
    for (method, stats), times in answered.items():
        table_size, rank, seconds = metrics.BY_METHOD[method]
        table_size.observe(stats.max_table_size, times)
        rank.observe(stats.max_rank, times)
        seconds.observe(stats.compute_seconds, times)
    metrics.QUERIES[rpc, model, "OK"] += sum(answered.values())
