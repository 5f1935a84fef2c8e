"""Turns SIGTERM and Ctrl-C into exceptions that unwind the command, so that it cleans up.

The exception is raised wherever the program happens to be. Some code swallows it, such as a
library while it is imported, or a finaliser. So one that is dropped on its way sends its signal
again.
"""

import signal
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_AGAIN_SECONDS = 0.02


class _Terminated(SystemExit):
    pass


class _Interrupted(KeyboardInterrupt):
    pass


@contextmanager
def stoppable() -> Iterator[None]:
    pending: list[weakref.finalize[[int], BaseException]] = []

    def watched(error: BaseException, number: int) -> BaseException:
        pending.append(weakref.finalize(error, _send_again, number))
        return error

    def stop(number: int, _: object) -> NoReturn:
        raise watched(
            _Interrupted() if number == signal.SIGINT else _Terminated(128 + number), number
        )

    numbers = [
        number
        for number in (signal.SIGTERM, signal.SIGINT)
        if signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for watch in pending:
            watch.detach()
        for number, handler in before.items():
            signal.signal(number, handler)


def _send_again(number: int) -> None:
    # Later, since it would be swallowed again here. To the main thread, so as to end a wait there.
    timer = threading.Timer(_AGAIN_SECONDS, _signal_main_thread, [number])
    timer.daemon = True
    timer.start()


def _signal_main_thread(number: int) -> None:
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        signal.raise_signal(number)
