"""The nodes of a network as a caller describes them. `Model` validates them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = Sequence[float] | NDArray[np.float64]


class Table(NamedTuple):
    """A full table: the first parent varies slowest and the node's own state fastest."""

    values: Numbers


class Count(NamedTuple):
    """A function of the sum of the parents' state indices, or with no rule the sum itself."""

    exactly: int | None = None
    at_least: int | None = None
    by_count: Numbers | None = None  # the node's distribution for each sum from 0 up
    sensitivity: Numbers = ()  # none, one for all parents, or one each
    specificity: Numbers = ()


class NoisyOr(NamedTuple):
    """Each true parent makes the node true with its link's probability, as does the leak."""

    links: Numbers
    leak: float = 0.0


class NoisyAnd(NamedTuple):
    """Each false parent makes the node false with its link's probability, as does the leak."""

    links: Numbers
    leak: float = 0.0


class NoisyMax(NamedTuple):
    """Each parent and the leak draw a state of the node, which takes the highest."""

    links: Sequence[Numbers]  # for each parent, a row over the node's states per parent state
    leak: Numbers = ()  # none means always the weakest state
    descending: bool = False  # the first state is the strongest, so the lowest index drawn wins


Distribution: TypeAlias = Table | Count | NoisyOr | NoisyAnd | NoisyMax


class Node(NamedTuple):
    """A variable and its distribution given its parents."""

    name: str
    distribution: Distribution
    parents: Sequence[str] = ()
    states: Sequence[str] = ()  # none means "false", "true"; or "0", "1", ... for a plain sum


class Field(NamedTuple):
    """A Markov random field, used as given. Variables and states are named by their indices."""

    sizes: Sequence[int]  # the number of states of each variable
    scopes: Sequence[Sequence[int]]  # the variables of each factor, the last one fastest
    tables: Sequence[Numbers]
