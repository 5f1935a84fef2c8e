"""The models that an Engine holds: those of its folder by name, and the latest by id."""

import threading
from pathlib import Path
from weakref import WeakValueDictionary

from rankone import example, folders
from rankone.errors import InvalidInput
from rankone.sources import Source, source_of
from rankone_kernels.budget import Budget
from rankone_kernels.memory import SizedCache
from rankone_kernels.model import Model, load_model


class Catalogue:
    """Any number of threads may use it."""

    def __init__(self, folder: Path | None, capacity: int) -> None:
        self._folder, self._cache = folder, SizedCache[Model](capacity)
        self._named: dict[str, tuple[folders.Version, Model]] = {}
        self._building = WeakValueDictionary[str, threading.Lock]()
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        return sorted(folders.scan(self._folder)) if self._folder else [example.NAME]

    def held(self, key: str) -> Model | None:
        """The model of this name or id, if nothing has to be read or built."""
        if key in self._named:
            version, model = self._named[key]
            return None if version and folders.has_changed(version) else model
        return self._cache.get(key)

    def load(self, source: Source, budget: Budget) -> Model:
        """Builds a model once, however many threads ask for it."""
        with self._lock:
            building = self._building.setdefault(source.key, threading.Lock())
        with building:
            if model := self.held(source.key):
                return model
            if source.content is None:
                return self._load_named(source.key, budget)
            model = load_model(source, budget)
            self._cache.keep(source.key, model)
            return model

    def _load_named(self, name: str, budget: Budget) -> Model:
        for _, model in list(self._named.values()):
            if model.id == name:
                return model
        versions = folders.scan(self._folder) if self._folder else {example.NAME: ()}
        if (version := versions.get(name)) is None:
            raise folders.not_found(name, versions)
        try:
            model = load_model(
                folders.source_in(version) if version else source_of(example.example()), budget
            )
        except InvalidInput as error:
            raise folders.not_found(name, versions, str(error)) from None
        model.prepare(budget)  # a model with a name will be asked often
        self._named[name] = version, model
        return model
