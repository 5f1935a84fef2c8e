"""Reading users' text files, and writing files that are whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rankone.errors import InvalidInput
from rankone.texts import UNDECODED, is_decoded


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Opens a UTF-8 file, whose text the reader passes to `check_decoded`.

    What goes wrong in reading it comes out with the file's name.
    """
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            yield file
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None


def check_decoded(text: str, first_line: int = 1) -> str:
    if not is_decoded(text) and (found := UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        byte = ord(found[0]) & 0xFF
        raise InvalidInput(f"line {line} is not UTF-8 text (byte {byte:#x}): save it as UTF-8")
    return text


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Gives a path to write to. The file takes its final name only if the block ends well."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        yield path
        return
    path = path.resolve()  # a symlink stays one
    path.parent.mkdir(parents=True, exist_ok=True)
    # The models folder skips a leading dot, and some writers go by the extension.
    draft = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        draft.touch(exist_ok=False)
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
