import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from rankone_client import (
    Client,
    Grid,
    ImpossibleEvidence,
    InvalidInput,
    Method,
    ModelFile,
    ModelNotFound,
    Network,
    Noise,
    OverBudget,
    Query,
    calls,
)
from rankone_client.games import new_game
from tests.client.samples import BOARD, BOARD_ANSWER, P_WET, RAIN_IF_DRY, RAIN_IF_WET, lawn
from tests.server.running import running_server

IMPOSSIBLE = {"rain": "false", "puddle": "true"}


def test_a_grid_comes_back_in_its_shape(either):
    probabilities, stats = either.infer_grid(BOARD)
    assert_allclose(probabilities, BOARD_ANSWER)
    assert (stats.method, stats.approximate) == (Method.DEFAULT, False)


def test_every_grid_option_reaches_the_server(client):
    def chances(rows, **options):
        return client.infer_grid(Grid(rows, **options)).probabilities

    assert_allclose(chances("1..\n...", mines=2), BOARD_ANSWER)
    assert_allclose(chances(["1..."], density=0.3), [[0, 1, 0.3, 0.3]])
    assert_allclose(chances([".."], density=0), [[0, 0]])
    assert_allclose(chances([".."], mines=0), [[0, 0]])
    assert_allclose(chances(["F1."], mines=1), [[0.5, 0, 0.5]])
    assert_allclose(chances(["F1."], mines=1, trust_flags=True), [[1, 0, 0]])
    assert_allclose(chances(["1."], density=0.5, noise=Noise(0.9, 0.8)), [[0, 0.9 / 1.1]])
    for method in Method:
        assert client.infer_grid(BOARD._replace(method=method)).stats.method is method


def test_a_posterior_is_read_by_name(either):
    posterior = either.infer(lawn(), {"grass": "wet"})
    assert list(posterior) == ["rain", "grass", "puddle"]
    assert_allclose(posterior["rain"], [1 - RAIN_IF_WET, RAIN_IF_WET])
    assert posterior.marginal("grass") == {"dry": 0, "wet": 1}
    assert posterior.to_dict()["puddle"]["true"] == approx(RAIN_IF_WET / 2)
    assert posterior.log_evidence == approx(math.log(P_WET))
    assert pickle.loads(pickle.dumps(posterior)) == posterior


def test_targets_keep_their_order_and_likelihoods_weigh_in(client):
    posterior = client.infer(
        lawn(), likelihoods={"grass": np.array([0, 2])}, targets=["puddle", "rain", "puddle"]
    )
    assert list(posterior) == ["puddle", "rain"]
    assert posterior["rain"][1] == approx(RAIN_IF_WET)
    assert list(client.infer(lawn(), targets="rain")) == ["rain"]


def test_a_number_or_a_boolean_is_a_state_name_and_never_an_index(client):
    network = Network().table("n", [0.3, 0.7], states=["1", "0"]).prior("b", 0.4)
    posterior = client.infer(network, {"n": 1, "b": np.True_})
    assert posterior.log_evidence == approx(math.log(0.3 * 0.4))
    with pytest.raises(InvalidInput):
        client.infer(network, {"b": 1})


def test_a_model_can_be_a_path_bytes_a_name_or_an_id(either, tmp_path):
    path = tmp_path / "lawn.json"
    path.write_text(lawn().to_json())
    model_id = either.infer(path).model_id
    for model in path, ModelFile("lawn.json", path.read_bytes()), model_id:
        assert either.infer(model, {"grass": "wet"})["rain"][1] == approx(RAIN_IF_WET)
    path.write_text(lawn(rain=0.5).to_json())
    assert either.infer(path)["rain"][1] == approx(0.5)

    (served,) = either.list_models()
    assert either.get_model(served.name) == served
    assert list(either.infer(served.name)) == list(served.variables)
    assert either.get_cost(served.name).within_budget


def test_a_network_that_grows_is_sent_again(client):
    network = lawn()
    assert len(client.infer(network)) == 3
    assert client.infer(network.prior("wind", 0.25))["wind"][1] == approx(0.25)


def test_each_failure_has_its_exception(either):
    with pytest.raises(ImpossibleEvidence) as caught:
        either.infer(lawn(), IMPOSSIBLE)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.reason, copy.code) == ("IMPOSSIBLE_EVIDENCE", grpc.StatusCode.FAILED_PRECONDITION)
    with pytest.raises(InvalidInput, match=r"soggy.*dry"):
        either.infer(lawn(), {"grass": "soggy"})
    with pytest.raises(InvalidInput, match="snow"):
        either.infer(lawn(), targets=["snow"])
    with pytest.raises(InvalidInput, match="nowhere"):
        either.infer(Network().noisy_or("a", {"nowhere": 0.5}))
    with pytest.raises(ModelNotFound, match="nameless"):
        either.infer("nameless")
    with pytest.raises(InvalidInput, match="not both"):
        either.infer_grid(BOARD._replace(density=0.5))


def test_a_refusal_has_the_predicted_size(client):
    grid = new_game(0, 60, 60, 700).grid(1500, exact_total=False, method=Method.STANDARD)
    with pytest.raises(OverBudget) as caught:
        client.infer_grid(grid)
    assert caught.value.max_table_size > 1e9


def test_items_of_a_batch_fail_alone(either):
    unsendable = BOARD._replace(mines=1 << 40)
    grids = [unsendable, BOARD, Grid(["9"], mines=0), Grid(["1."], mines=0), Grid([], 1), BOARD]
    outcomes = either.infer_grid_batch(grids)
    kinds = [InvalidInput, InvalidInput, ImpossibleEvidence, InvalidInput]
    assert [type(outcomes[place]) for place in (0, 2, 3, 4)] == kinds
    assert_allclose([outcomes[1].probabilities, outcomes[5].probabilities], [BOARD_ANSWER] * 2)

    queries = [{"snow": "true"}, Query({"grass": "dry"}, targets=["rain"]), IMPOSSIBLE, None, {}]
    unknown, dry, impossible, _, prior = either.infer_batch(lawn(), queries)
    assert (type(unknown), type(impossible)) == (InvalidInput, ImpossibleEvidence)
    assert_allclose(dry.probabilities, [1 - RAIN_IF_DRY, RAIN_IF_DRY])
    assert prior["rain"][1] == approx(0.2)
    assert either.infer_batch(lawn(), []) == []


def densities(count):
    return (Grid(["." * 8], density=number / count) for number in range(count))


def assert_in_order(outcomes, count):
    assert_allclose([outcome.probabilities[0, 0] for outcome in outcomes], np.arange(count) / count)


def test_a_long_batch_is_split_by_count_and_by_bytes(client, server, monkeypatch):
    def calls_for(count):
        before = server.metric("rankone_requests_total", rpc="BatchInferGrid")
        assert_in_order(client.infer_grid_batch(densities(count)), count)
        return server.metric("rankone_requests_total", rpc="BatchInferGrid") - before

    assert calls_for(2 * calls.BATCH_REQUESTS + 1) == 3
    monkeypatch.setattr(calls, "BATCH_BYTES", 800)
    assert calls_for(100) == 10


@pytest.mark.parametrize("limit", ["--max-batch=7", "--max-message=2kB"])
def test_a_batch_shrinks_to_a_servers_lower_limits(limit):
    with running_server(limit) as small, Client(small.target) as client:
        assert_in_order(client.infer_grid_batch(densities(300)), 300)
        large, _ = client.infer_grid_batch([Grid(["." * 100] * 100, density=0.5), BOARD])
        assert isinstance(large, OverBudget) == ("message" in limit)


def test_threads_share_a_client(client):
    def rain(number):
        return client.infer(lawn(rain=number % 10 / 10))["rain"][1]

    with ThreadPoolExecutor(8) as pool:
        assert_allclose(list(pool.map(rain, range(100))), np.arange(100) % 10 / 10)


def test_importing_the_library_or_the_command_loads_nothing_heavy():
    script = "import sys, rankone_client.cli; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "rankone_client" in loaded
    heavy = {"numba", "matplotlib", "locust", "gevent", "rankone_kernels", "rankone_server"}
    assert not heavy.intersection(loaded)
