"""What a caller asks."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from rankone.v1 import inference_pb2 as pb

# A state by name. True stands for the name "true" and 3 for the name "3", never for an index.
Evidence: TypeAlias = Mapping[str, str | bool | int]
Likelihoods: TypeAlias = Mapping[str, ArrayLike]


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


class Query(NamedTuple):
    """One question to a network."""

    evidence: Evidence = MappingProxyType({})
    likelihoods: Likelihoods = MappingProxyType({})  # a weight for each state of a variable
    targets: Sequence[str] = ()  # none means all
    method: Method = Method.DEFAULT
