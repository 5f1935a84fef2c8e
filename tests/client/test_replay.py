import csv
import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rankone_client import Client, Method
from rankone_client.replay.experiment import Record, curves, replay
from rankone_client.replay.games import new_game
from tests.server.running import running_server

SMALL = "--size", "7x6", "--mines", 8, "--games", 2


def read(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("noise", [(), ("--sensitivity", 0.9, "--specificity", 0.95)])
def test_replay_writes_every_step_of_every_method(rankone, noise):
    summary = rankone("replay", *SMALL, *noise, "--out", "results").stdout
    rows = read("results/replay.csv")
    assert [(row["game"], row["step"], row["method"]) for row in rows] == [
        (str(game), str(step), method)
        for game in (1, 2)
        for step in range(1, 35)
        for method in ("default", "standard", "rank_one", "border_rank")
    ]
    worst = {
        method.label: max(float(row["max_error"] or 0) for row in rows[method::4])
        for method in Method
    }
    assert worst["default"] == 0
    assert max(worst["standard"], worst["rank_one"]) < 1e-9 < worst["border_rank"]
    assert f"{worst['border_rank']:.2g}" in summary
    assert Path("results/replay.png").read_bytes().startswith(b"\x89PNG")


def test_the_seed_decides_the_games(rankone):
    def sizes(seed):
        rankone("replay", *SMALL, "--seed", seed, "--method", "standard")
        return [row["max_table_size"] for row in read("replay.csv")]

    assert sizes(1) == sizes(1) != sizes(2)


def test_errors_are_taken_over_the_frontier(client):
    game = new_game(2, 8, 8, 12)
    record = list(replay(client, [game], [Method.BORDER_RANK]))[2 * 10 - 1]
    exact, rough = (
        client.infer_grid(game.grid(10, exact_total=False, method=method)).probabilities
        for method in (Method.DEFAULT, Method.BORDER_RANK)
    )
    errors = np.abs(exact - rough)[game.frontier(10)]
    assert (record.step, record.method) == (10, "border_rank")
    assert_allclose([record.median_error, record.max_error], [np.median(errors), errors.max()])


def test_a_refused_step_has_its_predicted_size_and_no_errors():
    with running_server("--max-work", 2e4) as server, Client(server.target) as client:
        records = list(replay(client, [new_game(0, 12, 12, 30)], [Method.STANDARD]))
    refused = [record for record in records if record.refused and record.method == "standard"]
    assert 0 < len(refused) < 114
    assert all(record.max_table_size >= 2 and record.max_error is None for record in refused)


def test_curves_average_over_games_and_skip_what_is_missing():
    records = [
        Record(1, 1, "standard", 1.0, 10, 0.1, 0.5),
        Record(2, 1, "standard", 3.0, 30, 0.3, 0.4),
        Record(1, 2, "standard", 1.0, 10, 0.1, 0.2),
        Record(2, 2, "standard", 1.0, 1e30, refused="OVER_BUDGET"),
        Record(1, 3, "standard", 1.0, None, refused="PRECISION_LOST"),
    ]
    ((method, own),) = curves(records).items()
    assert (method, own.refused) == (Method.STANDARD, 2)
    assert_allclose(own.table_size, [20, 5e29, math.nan])
    assert_allclose(own.median_error, [0.2, 0.1, math.nan])
    assert_allclose(own.max_error, [0.5, 0.2, math.nan])
    assert_allclose(own.latency_seconds, [2, 1, 1])
