"""The models at hand: those served by name, and a cache of those that callers sent."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rankone.folders import not_found
from rankone.messages.models import ID_PREFIX
from rankone.sources import Source
from rankone.v1 import inference_pb2 as pb
from rankone_kernels.memory import SizedCache
from rankone_server import metrics
from rankone_server.models.loading import load
from rankone_server.rpc.solvers import LoadedModel
from rankone_server.scheduling.scheduler import Scheduler


@dataclass
class _Build:
    task: asyncio.Task[LoadedModel]
    callers: int = 0


class Served(NamedTuple):
    """What a name stands for."""

    model: LoadedModel | None  # the last version that loaded
    load_error: str = ""  # why a later one did not


class Registry:
    """Use it on the event loop only, but for `serve`."""

    def __init__(self, cache_bytes: int, scheduler: Scheduler) -> None:
        self.served: Mapping[str, Served] = {}
        self._by_name_or_id: dict[str, LoadedModel] = {}
        self._scheduler = scheduler
        self._cache = SizedCache[LoadedModel](cache_bytes)
        self._builds: dict[str, _Build] = {}
        metrics.CACHE_LIMIT.set(cache_bytes)
        metrics.CACHE_BYTES.set_function(lambda: self._cache.used)
        for source in ("folder", "inline"):
            for result in ("ok", "error"):
                metrics.MODEL_LOADS.labels(source, result)

    def serve(self, served: Mapping[str, Served]) -> None:
        """Replaces all that is served by name. Calls in flight keep the version that they found."""
        models = [entry.model for entry in served.values() if entry.model is not None]
        self._by_name_or_id = {key: model for model in models for key in (model.name, model.id)}
        for name in self.served.keys() - served.keys():
            metrics.MODEL_LOAD_FAILED.remove(name)
        for name, entry in served.items():
            metrics.MODEL_LOAD_FAILED.labels(name).set(bool(entry.load_error))
        metrics.MODELS_SERVED.set(len(models))
        self.served = dict(sorted(served.items()))

    def find(self, name_or_id: str) -> LoadedModel:
        model = self._by_name_or_id.get(name_or_id)
        if model is not None:
            return model
        if name_or_id.startswith(ID_PREFIX) and (model := self.cached(name_or_id)):
            return model
        served = self.served.get(name_or_id)
        raise not_found(name_or_id, self.served, served.load_error if served else "")

    def cached(self, model_id: str) -> LoadedModel | None:
        model = self._cache.get(model_id)
        metrics.CACHE_REQUESTS["hit" if model else "miss",] += 1
        return model

    def uncached_bytes(self, model: LoadedModel) -> int:
        """A model larger than the cache answers the calls that brought it, and evicts nothing."""
        return model.nbytes if model.nbytes > self._cache.capacity else 0

    async def load(self, source: Source, is_small: bool) -> LoadedModel:
        """Builds a model once, however many calls bring it. It stops when they have all gone."""
        if (build := self._builds.get(source.key)) is None:
            build = self._builds[source.key] = _Build(
                asyncio.create_task(self._build(source, is_small))
            )
        build.callers += 1
        try:
            return await asyncio.shield(build.task)
        finally:
            build.callers -= 1
            if not build.callers:
                del self._builds[source.key]
                build.task.cancel()

    async def _build(self, source: Source, is_small: bool) -> LoadedModel:
        scheduler = self._scheduler
        lane = (
            scheduler.decode
            if is_small and isinstance(source.content, pb.Network)
            else scheduler.load
        )
        model = await lane.run(lambda cancel: load(source, scheduler.budget(cancel)))
        self._cache.keep(model.id, model)
        return model
