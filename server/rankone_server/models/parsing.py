"""Reads model files in child processes.

A parser holds the GIL, which would slow every call in the serving process. A child can also be
stopped at once, can be held to a limit of memory, and gives its memory back when it ends.
"""

import pickle
import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue

from rankone.answers import Cost
from rankone.errors import OutOfMemory, RankoneError
from rankone.formats import unpacked_size
from rankone.network import Network
from rankone_kernels.budget import UNRESERVED_BYTES, Budget

_READER = "rankone_server.models.reader"
_CANCEL_POLL_SECONDS = 0.02
# A child that worked for longer than this may have grown large, so it is not kept.
_KEEP_POLLS = 25
_USUAL_BYTES = 12  # of memory for each byte of a file
_GROWTH = 8


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", _READER],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # so that Ctrl-C lets it finish during a drain
            )
        self.connection = Connection(ours.detach())

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self.connection.close()


_idle: SimpleQueue[_Child] = SimpleQueue()


def parse(name: str, content: bytes, budget: Budget) -> Network:
    """`formats.read_model` in a child. It blocks, and is thread-safe.

    A file's size says little of what it needs, so a child that runs out is given more.
    """
    allowance = max(UNRESERVED_BYTES, _USUAL_BYTES * unpacked_size(content))
    most = max(UNRESERVED_BYTES, budget.room)
    while True:
        with budget.holding(allowance := min(allowance, most)):
            if (network := _parse_within(allowance, name, content, budget)) is not None:
                return network
        if allowance == most:
            raise budget.refusal(
                Cost(0, 0, 0, most + 1, at_least=True), "reading this file", advice=""
            )
        allowance *= _GROWTH


def _parse_within(allowance: int, name: str, content: bytes, budget: Budget) -> Network | None:
    child = _take_child()
    keep = False
    try:
        child.connection.send((name, content, allowance))
        polls = 0
        while not child.connection.poll(_CANCEL_POLL_SECONDS):
            polls += 1
            budget.check_cancelled()
        pickled = child.connection.recv_bytes()
        keep = bool(pickled) and polls <= _KEEP_POLLS
    except (EOFError, ConnectionError):
        message = f"the process reading {name!r} was killed, most likely for lack of memory"
        raise OutOfMemory(message) from None
    finally:
        if keep:
            _idle.put(child)
        else:
            child.stop()
    result: Network | RankoneError | None = pickle.loads(pickled) if pickled else None
    if isinstance(result, RankoneError):
        raise result
    return result


def _take_child() -> _Child:
    with suppress(Empty):
        while not (child := _idle.get_nowait()).is_alive():
            child.stop()
        return child
    return _Child()
