"""The format of the UAI competitions. BAYES tables too are factors, used as given."""

import re

import numpy as np
from numpy.typing import NDArray

from rankone_kernels.errors import InvalidModel
from rankone_kernels.nodes import Field
from rankone_server.formats.limits import ENTRIES, ITEMS, Tally, table_size
from rankone_server.formats.text import NotANumber, decode, fault, numbers, quote

_COMMENT = re.compile(r"#[^\n]*")
_FIRST_WORD = re.compile(r"\S+")


def read(content: bytes) -> Field:
    items = Tally(ITEMS)
    items.add(content.count(b"#"))
    stream = _Stream(_after_header(_COMMENT.sub("", decode(content))))
    variables = stream.count("the number of variables", least=1)
    items.add(variables)
    sizes = [stream.count(f"the size of variable {index}", least=1) for index in range(variables)]
    items.add(sum(sizes))
    factors = stream.count("the number of factors")
    items.add(factors)
    scopes = [_scope(stream, factor, variables, items) for factor in range(factors)]
    entries = Tally(ENTRIES)
    tables = []
    for factor, scope in enumerate(scopes):
        needed = table_size(sizes[variable] for variable in scope)
        part = f"the table of factor {factor}"
        entries.add(needed, part)
        if (declared := stream.count(part)) != needed:
            raise InvalidModel(f"{part} declares {declared} entries, but its scope has {needed}")
        tables.append(stream.take(needed, part))
    if stream.left:
        raise InvalidModel(f"{stream.left} numbers follow the table of the last factor")
    return Field(sizes, scopes, tables)


def _after_header(text: str) -> NDArray[np.float64]:
    header = _FIRST_WORD.search(text)
    if not header:
        raise InvalidModel("the file declares no variables")
    line = text.count("\n", 0, header.start()) + 1
    if header[0].upper() not in ("BAYES", "MARKOV"):
        raise fault(line, f"expected 'BAYES' or 'MARKOV', found {quote(header[0])}")
    try:
        return numbers(text[header.end() :])
    except NotANumber as error:
        raise error.located(line) from None


class _Stream:
    """The file's numbers, read from first to last."""

    def __init__(self, values: NDArray[np.float64]) -> None:
        self._values = values
        self.left = len(values)

    def take(self, count: int, part: str) -> NDArray[np.float64]:
        if count > self.left:
            raise InvalidModel(f"the file is cut short at {part}")
        start = len(self._values) - self.left
        self.left -= count
        return self._values[start : start + count]

    def count(self, part: str, least: int = 0) -> int:
        value = self.take(1, part).item()
        if not (value.is_integer() and value >= least):
            raise InvalidModel(
                f"expected a whole number from {least} up for {part}, found {value:g}"
            )
        return int(value)


def _scope(stream: _Stream, factor: int, variables: int, items: Tally) -> list[int]:
    part = f"the scope of factor {factor}"
    length = stream.count(part)
    items.add(length)
    scope = [stream.count(part) for _ in range(length)]
    if scope and max(scope) >= variables:
        raise InvalidModel(
            f"{part} names variable {max(scope):g}, but the variables are 0 to {variables - 1}"
        )
    return scope
