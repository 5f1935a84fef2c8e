"""The memory that running queries share."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rankone_kernels.errors import Cancelled
from rankone_kernels.query import CancelFlag

_CANCEL_POLL_SECONDS = 0.01


class MemoryPool:
    """Reservations never add up to more than the capacity.

    One that fits may overtake a larger one that is waiting, but only for `patience` seconds.
    """

    def __init__(self, capacity: int, patience: float = 10.0) -> None:
        self.capacity = capacity
        self.reserved = 0
        self._patience = patience
        self._changed = threading.Condition()
        self._waiting_since: list[float] = []

    @contextmanager
    def reserve(self, cancel: CancelFlag, nbytes: int) -> Iterator[None]:
        """Holds `nbytes`, once they are free. Raises Cancelled if the flag is raised first."""
        nbytes = min(nbytes, self.capacity)
        with self._changed:
            since = time.monotonic()
            self._waiting_since.append(since)
            try:
                while self.reserved + nbytes > self.capacity or self._must_yield(since):
                    if cancel.is_set():
                        raise Cancelled("cancelled while waiting for memory")
                    self._changed.wait(_CANCEL_POLL_SECONDS)
            finally:
                self._waiting_since.remove(since)
            self.reserved += nbytes
        try:
            yield
        finally:
            with self._changed:
                self.reserved -= nbytes
                self._changed.notify_all()

    def _must_yield(self, since: float) -> bool:
        oldest = self._waiting_since[0]
        return oldest < since and time.monotonic() - oldest > self._patience
