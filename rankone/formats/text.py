"""Text and runs of numbers, as every format holds them."""

import io
import re

import numpy as np
from numpy.typing import NDArray

from rankone.errors import InvalidModel
from rankone.texts import quote

_NOT_A_NUMBER = re.compile(
    r"(?<!\S)(?![-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?!\S))\S+", re.ASCII
)


def decode(content: bytes) -> str:
    """UTF-8 with any line endings. Other bytes are kept, as they are harmless in a comment."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape").read()


def fault(line: int, message: str) -> InvalidModel:
    return InvalidModel(f"line {line}: {message}")


class NotANumber(Exception):
    """A word in a run of numbers. The reader knows on which line the run starts."""

    def __init__(self, run: str) -> None:
        found = _NOT_A_NUMBER.search(run)
        self._word = found[0] if found else run
        self._lines_before = run.count("\n", 0, found.start() if found else 0)

    def located(self, first_line: int) -> InvalidModel:
        return fault(first_line + self._lines_before, f"{quote(self._word)} is not a number")


def numbers(run: str) -> NDArray[np.float64]:
    """The numbers of a run that white space separates. Raises NotANumber."""
    if run.isspace():  # NumPy would read -1
        return np.empty(0)
    try:
        return np.fromstring(run, sep=" ")
    except ValueError:
        raise NotANumber(run) from None
