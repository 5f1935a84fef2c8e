"""Seeded random networks and boards through gRPC, against enumeration."""

import grpc
import numpy as np
import pytest

from rankone.nodes import Count, NoisyAnd, NoisyMax, NoisyOr, Table
from rankone.v1 import inference_pb2 as pb
from tests import naive
from tests.kernels.samples import GATES, observations, small_grid, small_network

IMPOSSIBLE = grpc.StatusCode.FAILED_PRECONDITION.value[0]


def distribution(rule):
    if isinstance(rule, Table):
        return {"table": {"values": rule.values}}
    if isinstance(rule, Count):
        by_count = None if rule.by_count is None else {"values": rule.by_count}
        return {"count": rule._asdict() | {"by_count": by_count}}
    if isinstance(rule, NoisyMax):
        links = [{"values": link} for link in rule.links]
        return {"noisy_max": rule._asdict() | {"links": links}}
    return {{NoisyOr: "noisy_or", NoisyAnd: "noisy_and"}[type(rule)]: rule._asdict()}


@pytest.mark.parametrize("kind", [Table, *GATES])
@pytest.mark.parametrize("seed", range(4))
def test_networks(stub, kind, seed):
    random = np.random.default_rng(seed)
    nodes = small_network(random, [kind], roots=0 if kind is Table else 5)
    field, batch = naive.as_field(nodes), pb.BatchInferRequest()
    for name, rule, parents, states, _ in nodes:
        batch.network.nodes.add(name=name, parents=parents, states=states, **distribution(rule))
    cases = [observations(random, field[0]) for _ in range(5)]
    for evidence, soft in cases:
        likelihoods = {nodes[v].name: pb.Values(values=weights) for v, weights in soft.items()}
        batch.requests.add(packed_evidence=evidence, likelihoods=likelihoods, packed=True)
    for case, result in zip(cases, stub.BatchInfer(batch).results, strict=True):
        expected = naive.field_marginals(*field, *case)
        assert result.error.code == (0 if expected else IMPOSSIBLE), result.error.message
        if expected:
            np.testing.assert_allclose(result.response.probabilities, expected[0], 0, 1e-10)
            assert result.response.log_evidence == pytest.approx(expected[1], abs=1e-9)


@pytest.mark.parametrize("method", [pb.METHOD_UNSPECIFIED, pb.METHOD_STANDARD, pb.METHOD_RANK_ONE])
@pytest.mark.parametrize("noisy", [False, True])
def test_boards(stub, noisy, method):
    random, batch = np.random.default_rng(100 + method), pb.BatchInferGridRequest()
    grids = [small_grid(random, noisy) for _ in range(25)]
    for rows, mines, density, rates, trust, *_ in grids:
        noise = rates._asdict() if rates else {}
        batch.requests.add(
            rows=rows, mines=mines, density=density, noise=noise, trust_flags=trust, method=method
        )
    for grid, result in zip(grids, stub.BatchInferGrid(batch).results, strict=True):
        expected = naive.grid_chances(grid)
        assert result.error.code == (IMPOSSIBLE if expected is None else 0), result.error.message
        if expected is not None:
            np.testing.assert_allclose(result.response.probabilities, expected, 0, 1e-10)
