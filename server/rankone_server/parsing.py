"""Reads model files in child processes.

A parser holds the GIL, which would slow every call in the serving process. A child can also be
stopped at once, and gives its memory back when it ends.
"""

import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import Empty, SimpleQueue

from rankone_kernels.errors import Cancelled, InferenceError
from rankone_kernels.nodes import Field, Node
from rankone_kernels.query import CancelFlag
from rankone_server import logs
from rankone_server.errors import OutOfMemory, explain
from rankone_server.formats import read_model

_CANCEL_POLL_SECONDS = 0.02
# A child that worked for longer than this may have grown large, so it is not kept.
_KEEP_POLLS = 25


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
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


def parse(name: str, content: bytes, cancel: CancelFlag) -> list[Node] | Field:
    """`formats.read_model` in a child. It blocks, and is thread-safe."""
    child = _take_child()
    keep = False
    try:
        child.connection.send((name, content))
        polls = 0
        while not child.connection.poll(_CANCEL_POLL_SECONDS):
            polls += 1
            if cancel.is_set():
                raise Cancelled("cancelled while reading the file")
        result: list[Node] | Field | InferenceError = child.connection.recv()
        keep = polls <= _KEEP_POLLS
    except (EOFError, ConnectionError):
        message = f"the process reading {name!r} was killed, most likely for lack of memory"
        raise OutOfMemory(message) from None
    finally:
        if keep:
            _idle.put(child)
        else:
            child.stop()
    if isinstance(result, InferenceError):
        raise result
    return result


def _take_child() -> _Child:
    with suppress(Empty):
        while not (child := _idle.get_nowait()).is_alive():
            child.stop()
        return child
    return _Child()


def _answer(connection: Connection) -> None:
    name, content = connection.recv()
    result: list[Node] | Field | InferenceError
    try:
        result = read_model(name, content)
    except Exception as error:
        result = explain(error)
    connection.send(result)


def _serve_parent() -> None:
    logs.configure("WARNING")
    with suppress(OSError):  # Linux only: short of memory, kill this process and not the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    connection = Connection(sys.stdin.fileno())
    with suppress(EOFError, ConnectionError):  # the server has gone
        while True:
            _answer(connection)


if __name__ == "__main__":
    _serve_parent()
