"""A model's names as people type them, and as spreadsheets save them."""

import difflib
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from rankone_client.answers import Variables
from rankone_client.errors import InvalidInput
from rankone_client.texts import listing


class Spellings:
    """Finds a name as given or, where only one fits, loosely."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._loose: dict[str, str | None] = {}
        for name in self._exact:
            key = _loosely(name)
            self._loose[key] = None if key in self._loose else name

    def find(self, text: str) -> str | None:
        if text in self._exact:
            return text
        return text.strip() if text.strip() in self._exact else self._loose.get(_loosely(text))

    def near(self, text: str) -> list[str]:
        """The names that this may be a slip for."""
        keys = difflib.get_close_matches(_loosely(text), self._loose, cutoff=0.7)
        return sorted(name for name in self._exact if _loosely(name) in keys)


@lru_cache(maxsize=4096)
def _loosely(text: str) -> str:
    """Ignores case, outer spaces, a space for "_", Unicode form, and the zeros of "1.0"."""
    text = unicodedata.normalize("NFKC", text).strip().casefold().replace(" ", "_")
    whole, _, fraction = text.partition(".")
    return whole if whole.isdecimal() and fraction and not fraction.strip("0") else text


class Vocabulary:
    """A model's names, matched against what a person typed."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.names = Spellings(variables)
        self._states = cache(lambda variable: Spellings(variables[variable]))

    def variable(self, text: str) -> str:
        if (name := self.names.find(text)) is not None:
            return name
        close = self.names.near(text)
        hint = f"close to it: {listing(close)}" if close else f"it has {listing(self.variables)}"
        raise InvalidInput(f"the model has no variable {text!r}; {hint}", "INVALID_EVIDENCE")

    def state(self, variable: str, text: str) -> str:
        if (state := self._states(variable).find(text)) is not None:
            return state
        raise InvalidInput(
            f"{variable!r} has no state {text!r}; it has {listing(self.variables[variable])}",
            "INVALID_EVIDENCE",
        )

    def assignment(self, text: str) -> tuple[str, str]:
        """Splits NAME=VALUE, either of which may hold "=" itself."""
        cuts = [place for place, mark in enumerate(text) if mark == "="]
        if not cuts:
            raise InvalidInput(f"{text!r} is not of the form NAME=VALUE")
        cut = next((cut for cut in cuts if self.names.find(text[:cut]) is not None), cuts[0])
        return self.variable(text[:cut]), text[cut + 1 :]
