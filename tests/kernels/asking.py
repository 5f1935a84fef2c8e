"""Short ways to build a model and to ask it."""

import numpy as np

from rankone import Method, Network, Node, Query, RankoneError, Table
from rankone.vocabulary import IndexedQuery
from rankone_kernels.budget import Budget
from rankone_kernels.model import Model
from rankone_kernels.queries.batches import answer_all


def model_of(nodes):
    return Model(nodes if isinstance(nodes, Network) else Network(nodes), Budget())


def indexed(model, states, likelihoods=None, targets=(), method=Method.DEFAULT):
    """A query whose variables are all given by their indices."""
    layout = model.vocabulary.layout([model.vocabulary.names[target] for target in targets])
    return IndexedQuery(np.array(states, np.int32), likelihoods or {}, layout, method)


def infer(model, evidence, budget=None, **options):
    query = model.vocabulary.index(Query(evidence, **options))
    (result,) = answer_all(model, [query], budget or Budget())
    if isinstance(result, RankoneError):
        raise result
    return result


def coins(chances):
    return [Node(f"x{index}", Table([1 - chance, chance])) for index, chance in enumerate(chances)]


def gate_over(parents, distribution, name="y"):
    return [*parents, Node(name, distribution, [parent.name for parent in parents])]
