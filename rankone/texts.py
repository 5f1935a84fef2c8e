"""Users' text: on its way in as names, and out to messages, terminals and spreadsheets."""

import math
import re
from collections.abc import Collection
from itertools import islice

import numpy as np

UNDECODED = re.compile("[\udc80-\udcff]")
_QUOTED_LENGTH = 60
_MOST_LISTED = 20
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # and text direction


def text_of(value: object) -> str:
    """The name that a value stands for: "true" for True and "3" for 3."""
    if type(value) is str:
        return value
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def is_missing(value: object) -> bool:
    """None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_decoded(text: str) -> bool:
    """Whether text that was read with `surrogateescape` was all UTF-8."""
    return text.isascii() or not UNDECODED.search(text)


def quote(text: str) -> str:
    """A user's text for a message: short, and with control characters escaped."""
    shown = text[:_QUOTED_LENGTH]
    quoted = repr(shown) if shown == text else f"{shown!r}..."
    return quoted if is_decoded(shown) else f"{quoted} (not UTF-8: save the file as UTF-8)"


def printable(text: str, allowed: str = "") -> str:
    """Spells out control characters, so that a name cannot drive the terminal."""
    return _CONTROL.sub(lambda mark: mark[0] if mark[0] in allowed else repr(mark[0])[1:-1], text)


def spreadsheet_text(text: str) -> str:
    """Keeps a cell from being run as a formula. A number may keep its sign."""
    if not text.lstrip().startswith(("=", "+", "-", "@")):
        return text
    return text if text[1:].replace(".", "", 1).isdecimal() and text[0] in "+-" else f"'{text}"


def listing(names: Collection[str]) -> str:
    """The first few names, for a message."""
    more = len(names) - _MOST_LISTED
    listed = ", ".join(map(quote, islice(names, _MOST_LISTED)))
    return f"{listed} and {more:,} more" if more > 0 else listed


def kind_of(value: object) -> str:
    """What a wrong argument is, for a message."""
    return "None" if value is None else f"a value of type {type(value).__name__}"
