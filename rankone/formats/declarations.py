"""Joins the variables of a file to their distributions, which formats give apart."""

from collections.abc import Sequence

from rankone.errors import InvalidModel
from rankone.limits import ENTRIES, ITEMS, VARIABLES, Tally, table_size
from rankone.network import Network
from rankone.nodes import Distribution, Node
from rankone.texts import is_decoded, quote


class Declarations:
    """Declare every variable, then define each once. Nodes keep the order of declaration."""

    def __init__(self) -> None:
        self._states: dict[str, Sequence[str]] = {}
        self._indices: dict[str, dict[str, int]] = {}
        self._nodes: dict[str, Node] = {}
        self._names = Tally(ITEMS)
        self._entries = Tally(ENTRIES)

    def declare(self, name: str, states: Sequence[str]) -> None:
        self._names.add(1 + len(states))
        VARIABLES.check(len(self._states) + 1)
        if name in self._states:
            raise InvalidModel(f"node {quote(name)} is declared twice")
        if not states:
            raise InvalidModel(f"node {quote(name)} has no states")
        for text in (name, *states):
            if not is_decoded(text):
                raise InvalidModel(f"node {quote(name)} has the name or state {quote(text)}")
        self._states[name] = states

    def sizes(self, name: str, parents: Sequence[str]) -> tuple[list[int], int]:
        """The numbers of states of the parents and of the node, which must all be declared."""
        self._names.add(len(parents))
        if name not in self._states:
            raise InvalidModel(f"node {quote(name)} has probabilities but is not declared")
        try:
            return [len(self._states[parent]) for parent in parents], len(self._states[name])
        except KeyError as error:
            raise InvalidModel(
                f"node {quote(name)} has the unknown parent {quote(error.args[0])}"
            ) from None

    def reserve_table(self, name: str, parents: Sequence[str]) -> tuple[int, int]:
        """The rows and columns of a node's full table, once they are known to fit the limit."""
        parent_sizes, columns = self.sizes(name, parents)
        rows = table_size(parent_sizes)
        self.reserve_entries(name, rows * columns)
        return rows, columns

    def reserve_entries(self, name: str, entries: int) -> None:
        self._entries.add(entries, f"node {quote(name)}")

    def indices(self, name: str) -> dict[str, int]:
        """The index of each state, for the formats that refer to states by name."""
        if name not in self._indices:
            states = self._states[name]
            indices = self._indices[name] = {state: index for index, state in enumerate(states)}
            for index, state in enumerate(states):
                if indices[state] != index:
                    raise InvalidModel(f"node {quote(name)} has the state {quote(state)} twice")
        return self._indices[name]

    def define(self, name: str, parents: Sequence[str], distribution: Distribution) -> None:
        if name in self._nodes:
            raise InvalidModel(f"node {quote(name)} is given probabilities twice")
        self._nodes[name] = Node(name, distribution, tuple(parents), tuple(self._states[name]))

    def network(self) -> Network:
        if not self._states:
            raise InvalidModel("the file declares no variables")
        try:
            return Network([self._nodes[name] for name in self._states])
        except KeyError as error:
            raise InvalidModel(f"node {quote(error.args[0])} has no probabilities") from None
