"""What a caller gets back."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rankone_client.queries import Method

Variables: TypeAlias = Mapping[str, tuple[str, ...]]  # the states of each, in the model's order


class Stats(NamedTuple):
    """What a query cost."""

    max_table_size: int
    total_table_size: int
    decomposed_nodes: int
    max_rank: int
    compute_seconds: float
    method: Method
    approximate: bool


class Cost(NamedTuple):
    """The predicted cost of all marginals with nothing observed."""

    max_table_size: float
    total_table_size: float
    work: float  # multiply-adds
    memory_bytes: float
    within_budget: bool


class ModelInfo(NamedTuple):
    """A model that the server holds."""

    name: str  # empty for an inline model
    model_id: str
    variables: Variables
    load_error: str  # why the latest version of a served file did not load


class GridPosterior(NamedTuple):
    """The answer for a grid."""

    probabilities: NDArray[np.float64]  # of a mine, by row and column; 0 at revealed cells
    stats: Stats


class Layout:
    """Where each target's marginal lies in a packed answer."""

    def __init__(self, targets: Iterable[tuple[str, tuple[str, ...]]]) -> None:
        self.states = dict(targets)
        self.spans: dict[str, slice] = {}
        self.size = 0
        for name, states in self.states.items():
            self.spans[name] = slice(self.size, self.size + len(states))
            self.size += len(states)


class Posterior(Mapping[str, NDArray[np.float64]]):
    """The answer for a network: it maps each target to the probabilities of its states."""

    __slots__ = ("_layout", "log_evidence", "model_id", "probabilities", "stats")

    def __init__(
        self,
        layout: Layout,
        probabilities: NDArray[np.float64],
        log_evidence: float,
        model_id: str,
        stats: Stats,
    ) -> None:
        self._layout = layout
        self.probabilities = probabilities  # all marginals end to end, in the targets' order
        self.log_evidence = log_evidence  # natural log
        self.model_id = model_id
        self.stats = stats

    def __getitem__(self, variable: str) -> NDArray[np.float64]:
        return self.probabilities[self._layout.spans[variable]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.spans)

    def __len__(self) -> int:
        return len(self._layout.spans)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Posterior) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Posterior({self.to_dict()}, log_evidence={self.log_evidence})"

    def marginal(self, variable: str) -> dict[str, float]:
        """The probability of each state of one target, by name."""
        return dict(zip(self._layout.states[variable], self[variable].tolist(), strict=True))

    def to_dict(self) -> dict[str, dict[str, float]]:
        """Every target's marginal, by name."""
        return {variable: self.marginal(variable) for variable in self}
