"""The --models folder, polled for changes.

Polling sees through symlinks, so a Kubernetes ConfigMap's swap is a change like any other, and it
works on network file systems. A change counts only once it has stood still for a while: the first
half of a file can be a valid model.
"""

import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NoReturn

from rankone.folders import Version, has_changed, scan, source_in
from rankone.messages.answers import clip
from rankone_kernels.budget import Budget
from rankone_server.failures import explain
from rankone_server.logs import log
from rankone_server.models.loading import load
from rankone_server.models.registry import Served

_POLL_SECONDS = 0.25
_SETTLE_SECONDS = 1.0


class ModelFolder:
    """Tells `publish` what to serve. Its methods block, and belong to one thread."""

    def __init__(
        self, path: Path, publish: Callable[[Mapping[str, Served]], None], budget: Budget
    ) -> None:
        self._path = path
        self._budget = budget
        self._publish = publish
        self._served: dict[str, Served] = {}
        self._applied: dict[str, Version] = {}
        self._pending: dict[str, tuple[Version, float]] = {}  # and when each was first seen
        self._unreadable = False
        self._look()

    def load(self) -> None:
        """Loads the files that have not changed since this object was made."""
        latest = max((since for _, since in self._pending.values()), default=0.0)
        time.sleep(max(0.0, latest + _SETTLE_SECONDS - time.monotonic()))
        self._poll()
        if not self._served:
            log(logging.WARNING, "no_models", f"{self._path} holds no model file yet")

    def watch(self) -> NoReturn:
        while True:
            time.sleep(_POLL_SECONDS)
            self._poll()

    def _poll(self) -> None:
        self._look()
        settled = time.monotonic() - _SETTLE_SECONDS
        for name, (version, since) in sorted(self._pending.items()):
            if since <= settled:
                self._apply(name, version)

    def _look(self) -> None:
        """Notes which names differ from what is served, and since when they have stood still."""
        try:
            found = scan(self._path)
        except OSError as error:
            if not self._unreadable:
                message = f"cannot read {self._path}, so the models stay as they are: {error}"
                log(logging.ERROR, "folder_unreadable", message)
            self._unreadable = True
            self._pending = {}
            return
        self._unreadable = False
        earlier, self._pending = self._pending, {}
        for name in found.keys() | self._applied.keys():
            version = found.get(name, ())
            if version != self._applied.get(name):
                still = name in earlier and earlier[name][0] == version
                self._pending[name] = earlier[name] if still else (version, time.monotonic())

    def _apply(self, name: str, version: Version) -> None:
        if not version:
            del self._served[name], self._applied[name]
            self._publish(self._served)
            log(logging.INFO, "model_removed", f"no longer serving {name!r}", model=name)
            return
        entry = self._read(name, version)
        if has_changed(version):
            return  # it changed while it was read
        self._applied[name] = version
        self._served[name] = entry
        self._publish(self._served)
        model_id = entry.model and entry.model.id
        if entry.load_error:
            message = f"cannot load {name!r}: {entry.load_error}"
            log(logging.ERROR, "model_load_failed", message, model=name, model_id=model_id)
        else:
            log(logging.INFO, "model_loaded", f"serving {name!r}", model=name, model_id=model_id)

    def _read(self, name: str, version: Version) -> Served:
        last_good = self._served[name].model if name in self._served else None
        try:
            source = source_in(version)
            if last_good is not None and last_good.id == source.key:
                return Served(last_good)
            return Served(load(source, self._budget, name))
        except Exception as error:
            return Served(last_good, clip(str(explain(error))))
