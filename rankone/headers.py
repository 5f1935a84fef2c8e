"""Which columns of a frame or of a file of cases are variables."""

from collections.abc import Container, Sequence

from rankone.errors import InvalidEvidence
from rankone.texts import listing, quote
from rankone.vocabulary import Vocabulary


def variable_columns(
    vocabulary: Vocabulary, header: Sequence[str], others: Container[int], keep_option: str
) -> dict[str, int]:
    """The place of each variable that has a column.

    What looks like a misspelt variable is refused, unless its place is among `others`: ignoring
    it would lose its evidence. `keep_option` is how the caller says that it is no variable.
    """
    places: dict[str, int] = {}
    for place, name in enumerate(header):
        if not name or place in others:
            continue
        if (variable := vocabulary.spellings.find(name)) is None:
            if close := vocabulary.spellings.near(name):
                raise InvalidEvidence(
                    f"column {place + 1}, {quote(name)}, is not a variable but is close to"
                    f" {listing(close)}: correct it, or pass {keep_option.format(quote(name))}"
                )
        elif (first := places.setdefault(vocabulary.names[variable], place)) != place:
            raise InvalidEvidence(
                f"columns {first + 1} and {place + 1} are both {quote(vocabulary.names[variable])}"
            )
    return places
