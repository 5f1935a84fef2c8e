"""A network made ready for queries."""

import numpy as np

from rankone.answers import ModelInfo
from rankone.limits import VARIABLES
from rankone.network import Network
from rankone.sources import Source
from rankone.structure import Structure, structure_of
from rankone.v1 import inference_pb2 as pb
from rankone.vocabulary import Vocabulary
from rankone_kernels.budget import Budget
from rankone_kernels.encodings.chain import chain_entries
from rankone_kernels.encodings.factor_graph import build_graph, chained_factors
from rankone_kernels.encodings.families import families_of
from rankone_kernels.encodings.gate import Gate
from rankone_kernels.execution.chooser import KEPT_TRIPLES, CircuitKeeper
from rankone_kernels.planning.cache import PlanCache
from rankone_kernels.planning.search import Search

_MOST_PLAN_BYTES = 64 << 20
# What Python and the arrays take, as measured on large models.
_NODE_BYTES, _NAME_BYTES = 900, 70  # in a Network
_FAMILY_BYTES, _LINK_BYTES, _STATE_BYTES, _ENTRY_BYTES = 1100, 420, 130, 24  # in a Model
_AXIS_BYTES = 250  # while planning
_BUILDING = "building this model"


class Model:
    """It keeps plans and a circuit, never answers. Any number of threads may query it at once."""

    def __init__(self, network: Network, budget: Budget, model_id: str = "") -> None:
        """The network must not change afterwards."""
        self.network, self.id = network, model_id
        nodes = list(network.nodes.values())
        structure = structure_of(nodes, network.factors, budget.check_cancelled)
        held = _built_bytes(structure) + _NODE_BYTES * len(nodes)
        with budget.setting_aside(held + 8 * structure.entries, _BUILDING) as rest:
            self.vocabulary = Vocabulary(structure.variables)
            self.sizes = np.array(list(map(len, self.vocabulary.states)), np.int64)
            self.families = families_of(network, structure, budget.check_cancelled)
            self.graph = build_graph(
                self.sizes.tolist(), self.families, structure.is_field, budget.check_cancelled
            )
            self.starts = self.graph.starts[: len(nodes) + 1]  # of each variable's states
            factors = self.graph.factors
            # Of slicing and planning one query, and of its values and their weights.
            self.setup_work = 1.2e5 + 600.0 * len(factors.axes) + 2.0 * len(factors.values)
            self.planning_bytes = _AXIS_BYTES * len(factors.axes) + 3 * factors.values.nbytes
            gates = [
                own.distribution for own in self.families if isinstance(own.distribution, Gate)
            ]
            self.gates = len(gates)
            self.max_rank = max((gate.rule.shape[1] for gate in gates), default=0)
            self.keeper = self._keeper(sum(map(chain_entries, gates)), rest)
        self.plans = PlanCache(min(16 * held, _MOST_PLAN_BYTES))
        self.nbytes = held + self.plans.capacity + self.keeper.nbytes

    def prepare(self, budget: Budget) -> None:
        """Does now what would otherwise wait until queries had shown it to be worth its time."""
        self.keeper.build(budget)

    def info(self, name: str = "") -> ModelInfo:
        parents = {node.name: tuple(node.parents) for node in self.network.nodes.values()}
        return ModelInfo(name, self.id, dict(self.vocabulary.variables), "", parents)

    def _keeper(self, chained: int, budget: Budget) -> CircuitKeeper:
        needed = 2 * self.planning_bytes + 16 * chained
        if max(chained, len(self.graph.factors.axes)) > KEPT_TRIPLES or needed > budget.room:
            return CircuitKeeper(None, self.starts, self.setup_work)
        with budget.holding(needed) as rest:
            factors = self.graph.factors
            if self.gates:
                factors = chained_factors(self.sizes.tolist(), self.families, rest.check_cancelled)
            keeper = CircuitKeeper(Search(factors, rest), self.starts, self.setup_work)
            keeper.build_if_cheap(rest)
        return keeper


def _built_bytes(structure: Structure) -> int:
    families = len(structure.variables) + len(structure.scopes)
    links = sum(map(len, structure.parents)) + sum(map(len, structure.scopes))
    states = sum(map(len, structure.variables.values()))
    return (
        _FAMILY_BYTES * families
        + _LINK_BYTES * links
        + _STATE_BYTES * states
        + _ENTRY_BYTES * structure.entries
    )


def load_model(source: Source, budget: Budget) -> Model:
    """Reads and builds a model in this process."""
    needed = _read_bytes(source.content) if isinstance(source.content, pb.Network) else 0
    with budget.setting_aside(needed, _BUILDING):
        network = source.read(budget.check_cancelled)
    return Model(network, budget, source.key)


def _read_bytes(message: pb.Network) -> int:
    VARIABLES.check(len(message.nodes))
    parts = len(message.nodes) + len(message.factors)
    names = sum(len(node.parents) + len(node.states) for node in message.nodes)
    names += sum(len(factor.variables) for factor in message.factors)
    return _NODE_BYTES * parts + _NAME_BYTES * names + message.ByteSize()
