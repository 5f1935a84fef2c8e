import pytest

from rankone.v1 import inference_pb2 as pb
from tests.server.messages import SMALL_GRID, SMALL_GRID_ANSWER, kind, refusal

Grid = pb.InferGridRequest


def test_the_total_decides(stub):
    assert stub.InferGrid(Grid(rows=[".1.1."], mines=1)).probabilities == [0, 0, 1, 0, 0]


def test_density_is_an_independent_prior(stub):
    response = stub.InferGrid(Grid(rows=[".1.1."], density=0.2))
    outer = 0.2 * 0.2 * 0.8 / (0.2 * 0.2 * 0.8 + 0.2 * 0.8 * 0.8)
    assert response.probabilities == pytest.approx([outer, 0, 1 - outer, 0, outer])


@pytest.mark.parametrize("prior", [{"mines": 0}, {"density": 0.0}])
def test_a_prior_of_zero_is_a_prior(stub, prior):
    assert stub.InferGrid(Grid(rows=[".."], **prior)).probabilities == [0, 0]


@pytest.mark.parametrize(("trust", "expected"), [(False, [0.5, 0, 0.5]), (True, [1, 0, 0])])
def test_flags(stub, trust, expected):
    response = stub.InferGrid(Grid(rows=["F1."], mines=1, trust_flags=trust))
    assert response.probabilities == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "noise", "expected"),
    [
        (["0."], pb.Noise(), 0),
        (["0."], pb.Noise(sensitivity=0.75), 0.25 / 1.25),
        (["1."], pb.Noise(specificity=0.75), 1 / 1.25),
    ],
)
def test_noise_left_unset_is_one(stub, rows, noise, expected):
    response = stub.InferGrid(Grid(rows=rows, density=0.5, noise=noise))
    assert response.probabilities == pytest.approx([0, expected])


@pytest.mark.parametrize("method", pb.Method.values())
def test_stats_say_how_it_was_answered(stub, method):
    response = stub.InferGrid(Grid(rows=["...", ".2.", "..."], density=0.2, method=method))
    approximate = method == pb.METHOD_BORDER_RANK
    expected = [0.25] * 4 + [0] + [0.25] * 4
    assert response.probabilities == pytest.approx(expected, abs=0.05 if approximate else 1e-9)
    assert (response.stats.method, response.stats.approximate) == (method, approximate)
    assert response.stats.max_table_size <= response.stats.total_table_size
    assert response.stats.compute_seconds > 0


@pytest.mark.parametrize(
    "request_",
    [
        Grid(mines=1),
        Grid(rows=["..", "."], mines=1),
        Grid(rows=[".x"], mines=1),
        Grid(rows=[".é"], mines=1),
        Grid(rows=[".."]),
        Grid(rows=[".."], mines=-1),
        Grid(rows=[".."], density=float("nan")),
        Grid(rows=[".."], density=0.5, noise=pb.Noise(sensitivity=0)),
    ],
)
def test_a_malformed_grid(stub, request_):
    assert kind(refusal(stub.InferGrid, request_)) == ("INVALID_ARGUMENT", "INVALID_GRID")


@pytest.mark.parametrize("grid", [Grid(rows=["1.", "2."], mines=1), Grid(rows=[".1.1."], mines=3)])
def test_an_impossible_grid(stub, grid):
    assert kind(refusal(stub.InferGrid, grid)) == ("FAILED_PRECONDITION", "IMPOSSIBLE_EVIDENCE")


def test_a_grid_with_too_many_cells(stub):
    error = refusal(stub.InferGrid, Grid(rows=["." * 2001] * 2000, mines=1))
    assert kind(error) == ("INVALID_ARGUMENT", "LIMIT_EXCEEDED")


def test_a_million_cells_are_admitted(stub):
    response = stub.InferGrid(Grid(rows=["." * 1000] * 1000, mines=250_000))
    assert len(response.probabilities) == 1_000_000
    assert response.probabilities[-1] == pytest.approx(0.25)


def test_a_grid_over_the_budget_gets_its_predicted_size(stub):
    rows = ["." * 101, ".3" * 50 + "."] * 50 + ["." * 101]
    error = refusal(stub.InferGrid, Grid(rows=rows, density=0.3))
    assert kind(error) == ("RESOURCE_EXHAUSTED", "OVER_BUDGET")
    assert float(error.metadata["max_table_size"]) > 1e10


def test_an_unknown_method_lists_the_methods(stub):
    error = refusal(stub.InferGrid, Grid(rows=["."], mines=0, method=9))
    assert kind(error) == ("INVALID_ARGUMENT", "INVALID_REQUEST")
    assert "METHOD_RANK_ONE" in error.message


MIXED = [
    Grid(rows=["."], mines=0, method=9),
    SMALL_GRID,
    Grid(rows=["?"], mines=0),
    Grid(rows=["1.", "2."], mines=1),
    Grid(rows=["."], mines=0, method=-1),
    SMALL_GRID,
]


def batch(stub, requests):
    return stub.BatchInferGrid(pb.BatchInferGridRequest(requests=requests)).results


def stream(stub, requests):
    items = (pb.StreamInferGridRequest(request=request) for request in requests)
    return [item.result for item in stub.StreamInferGrid(items)]


@pytest.mark.parametrize("send", [batch, stream])
def test_each_item_fails_alone_as_its_own_call_would(stub, send):
    for request, result in zip(MIXED, send(stub, MIXED), strict=True):
        if request is SMALL_GRID:
            assert result.response.probabilities == SMALL_GRID_ANSWER
        else:
            assert result.error == refusal(stub.InferGrid, request)


@pytest.mark.parametrize("send", [batch, stream])
@pytest.mark.parametrize("size", [0, 1, 301])
def test_results_keep_their_order(stub, send, size):
    results = send(stub, [Grid(rows=["." * 400], mines=mines) for mines in range(size)])
    firsts = [result.response.probabilities[0] for result in results]
    assert firsts == pytest.approx([mines / 400 for mines in range(size)])
