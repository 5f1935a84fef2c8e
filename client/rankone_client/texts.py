"""Users' text on its way in from files, and out to terminals and spreadsheets."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rankone_client.errors import InvalidInput

_MOST_LISTED = 12
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # and text direction


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Opens a UTF-8 file. What goes wrong in reading it comes out with the file's name."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def printable(text: str, allowed: str = "") -> str:
    """Spells out control characters, so that a name cannot drive the terminal."""
    return _CONTROL.sub(lambda mark: mark[0] if mark[0] in allowed else repr(mark[0])[1:-1], text)


def spreadsheet_text(text: str) -> str:
    """Keeps a cell from being run as a formula. A number may keep its sign."""
    if not text.lstrip().startswith(("=", "+", "-", "@")):
        return text
    return text if text[1:].replace(".", "", 1).isdecimal() and text[0] in "+-" else f"'{text}"


def listing(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    quoted = [repr(name) for name in names]
    more = len(quoted) - _MOST_LISTED
    return ", ".join(quoted[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
