"""The models at hand: those served by name, and a cache of those that callers sent."""

import asyncio
from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

from rankone_server import metrics
from rankone_server.errors import ModelNotFound
from rankone_server.scheduler import Scheduler
from rankone_server.solvers import LoadedModel
from rankone_server.sources import ID_PREFIX, Content

_NAMES_IN_MESSAGE = 20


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
        self._capacity = cache_bytes
        self._cached_bytes = 0
        self._cache: OrderedDict[str, LoadedModel] = OrderedDict()  # least recently used first
        self._loading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        metrics.CACHE_LIMIT.set(cache_bytes)
        metrics.CACHE_BYTES.set_function(lambda: self._cached_bytes)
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
        if name_or_id.startswith(ID_PREFIX):
            model = self.cached(name_or_id)
            if model is not None:
                return model
            raise ModelNotFound(f"the model {name_or_id!r} is not held here; send it again")
        served = self.served
        if name_or_id in served:
            error = served[name_or_id].load_error
            raise ModelNotFound(f"the model {name_or_id!r} has not loaded: {error}")
        names = [repr(name) for name in served]
        if len(names) > _NAMES_IN_MESSAGE:
            names[_NAMES_IN_MESSAGE:] = ["..."]
        known = ", ".join(names) or "none"
        raise ModelNotFound(f"there is no model named {name_or_id!r}; this server has {known}")

    def cached(self, model_id: str) -> LoadedModel | None:
        model = self._cache.get(model_id)
        if model is None:
            metrics.CACHE_REQUESTS["miss",] += 1
        else:
            metrics.CACHE_REQUESTS["hit",] += 1
            self._cache.move_to_end(model_id)
        return model

    async def load(self, content: Content) -> LoadedModel:
        """Loads a model into the cache, once however many calls bring it at the same time."""
        async with self._loading.setdefault(content.id, asyncio.Lock()):
            model = self._cache.get(content.id)
            if model is None:
                lane = self._scheduler.decode if content.quick else self._scheduler.load
                model = await lane.run(content.load)
                self._keep(model)
            return model

    def _keep(self, model: LoadedModel) -> None:
        if model.nbytes > self._capacity:
            return  # it answers the call that brought it, and evicts nothing
        self._cache[model.id] = model
        self._cached_bytes += model.nbytes
        while self._cached_bytes > self._capacity:
            _, evicted = self._cache.popitem(last=False)
            self._cached_bytes -= evicted.nbytes
