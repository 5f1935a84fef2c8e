"""The limits on a model and on its file, which bound the time that loading it can take."""

from collections.abc import Iterable
from typing import NamedTuple

from rankone.errors import LimitExceeded


class Limit(NamedTuple):
    name: str
    most: int
    unit: str
    subject: str = "the file"

    def check(self, amount: int, subject: str = "") -> None:
        if amount > self.most:
            raise self.exceeded(subject)

    def exceeded(self, subject: str = "") -> LimitExceeded:
        message = f"{subject or self.subject} passes the limit of {self.most:,} {self.unit}"
        return LimitExceeded(message, limit=self.name)


VARIABLES = Limit("model", 500_000, "variables", "the model")
STATES = Limit("model", 1 << 22, "states", "the model")
MODEL_ENTRIES = Limit("model", 1 << 26, "table entries", "the model")
TABLE_AXES = Limit("model", 60, "variables in one table", "the model")

FILE_BYTES = Limit("file_bytes", 128 << 20, "bytes after decompression")
ENTRIES = Limit("file_entries", 32_000_000, "table entries in one file")
ITEMS = Limit("file_items", 5_000_000, "names, statements, comments and elements")
NESTING = Limit("file_nesting", 100, "levels of nesting")
XML_TAG_BYTES = Limit("xml_tag_bytes", 1 << 20, "bytes in one XML tag or comment")
XML_DECLARATIONS = Limit("xml_declarations", 100, "attributes declared in a DOCTYPE")


class Tally:
    """A running total that is held to a limit."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self.left = limit.most

    def add(self, amount: int = 1, subject: str = "") -> None:
        self.left -= amount
        if self.left < 0:
            raise self._limit.exceeded(subject)


def table_size(sizes: Iterable[int], most: int = ENTRIES.most) -> int:
    """The product of the sizes, capped just past `most` so that it never grows long."""
    product = 1
    for size in sizes:
        if (product := product * size) > most:
            return most + 1
    return product
