"""What a caller asks."""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from rankone.arguments import in_order, real, whole
from rankone.errors import InvalidGrid, InvalidRequest
from rankone.texts import kind_of, listing
from rankone.v1 import inference_pb2 as pb

# A state by name. True stands for the name "true" and 3 for the name "3", never for an index.
# None and NaN leave the variable unobserved.
Evidence: TypeAlias = Mapping[Any, str | bool | float | None]
# A weight for each state of a variable, in the states' order or by their names.
Likelihoods: TypeAlias = Mapping[Any, ArrayLike | Mapping[Any, float]]
Targets: TypeAlias = str | int | Iterable[str | int] | None


class Method(IntEnum):
    """How nodes that count their parents become tables. Only BORDER_RANK is approximate."""

    DEFAULT = pb.METHOD_UNSPECIFIED
    STANDARD = pb.METHOD_STANDARD
    RANK_ONE = pb.METHOD_RANK_ONE
    BORDER_RANK = pb.METHOD_BORDER_RANK

    @property
    def label(self) -> str:
        """The name on the command line and in files."""
        return self.name.lower()

    @staticmethod
    def of(given: object) -> "Method":
        """Takes a method, its number, or a name such as rank_one, rank-one or METHOD_RANK_ONE."""
        key = given
        if isinstance(given, str):
            key = given.strip().lower().replace("-", "_").removeprefix("method_")
        try:
            return _METHODS[key]
        except (KeyError, TypeError):
            labels = [method.label for method in Method]
            known = listing(pb.Method.keys() if isinstance(given, int) else labels)
            raise InvalidRequest(f"unknown method {given!r}; the methods are {known}") from None


_METHODS: dict[object, Method] = {key: each for each in Method for key in (each, each.label)}
_METHODS[None] = Method.DEFAULT


class Query(NamedTuple):
    """One question to a network."""

    evidence: Evidence | None = None
    likelihoods: Likelihoods | None = None
    targets: Targets = ()  # none means all
    method: Method | str = Method.DEFAULT


NetworkQuery: TypeAlias = Query | Evidence


def as_query(given: NetworkQuery) -> Query:
    """An item of a batch or a stream may be just its evidence."""
    return given if isinstance(given, Query) else Query(given)


class Noise(NamedTuple):
    """How a clue misreads each of its neighbours."""

    sensitivity: float = 1.0  # the chance that a mine is counted
    specificity: float = 1.0  # the chance that a safe cell is not


class Grid(NamedTuple):
    """A board and its prior, which is either `mines` or `density`."""

    rows: Sequence[str]  # "." hidden, "0" to "8" revealed, "F" flagged
    mines: int | None = None  # the exact total, flagged ones included
    density: float | None = None  # the independent chance of a mine in each hidden cell
    noise: Noise | None = None
    trust_flags: bool = False  # whether a flag is a mine, or only a hidden cell
    method: Method = Method.DEFAULT


def as_grid(given: object) -> Grid:
    """A caller's grid with each field in its own type. The engine checks the values."""
    if not isinstance(given, Grid):
        raise InvalidGrid(f"a grid must be a Grid(rows, mines=...), not {kind_of(given)}")
    rows, mines, density, noise, trust_flags, method = given
    if mines is not None and density is not None:  # a request cannot hold both
        raise InvalidGrid("give one prior: mines (the exact total) or density, not both")
    if mines is not None and not (type(mines) is int and 0 <= mines < 2**31):
        mines = whole(mines, "mines", InvalidGrid)
    if density is not None and type(density) is not float:
        density = real(density, "density", InvalidGrid)
    if noise is not None:
        if not isinstance(noise, Sequence) or len(noise) != 2:
            raise InvalidGrid("noise must be a Noise(sensitivity, specificity)")
        noise = Noise(*(real(rate, "a rate of noise", InvalidGrid) for rate in noise))
    return Grid(_rows(rows), mines, density, noise, bool(trust_flags), Method.of(method))


def _rows(given: Any) -> list[str]:
    if isinstance(given, str):
        return given.split()
    try:
        rows = list(in_order(given, "the rows", InvalidGrid))
        "".join(rows)  # the quickest way to see that all are strings
    except TypeError:
        raise InvalidGrid('the rows must be a list of strings, such as ["1..", "..."]') from None
    return rows
