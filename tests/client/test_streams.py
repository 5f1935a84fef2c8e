import time

import pytest
from numpy.testing import assert_allclose
from pytest import approx

from rankone_client import Grid, ImpossibleEvidence, InvalidInput
from tests.client.samples import BOARD, BOARD_ANSWER, RAIN_IF_DRY, RAIN_IF_WET, lawn


def test_a_failed_item_leaves_the_stream_open(either):
    with either.infer_grid_stream() as stream:
        for grid in BOARD._replace(density=0.5), Grid(["1."], mines=0), Grid([]), BOARD:
            stream.send(grid)
        assert stream.pending == 4
        for kind in InvalidInput, ImpossibleEvidence, InvalidInput:
            with pytest.raises(kind):
                stream.receive()
        assert_allclose(stream.receive().probabilities, BOARD_ANSWER)
        assert_allclose(stream.ask(BOARD).probabilities, BOARD_ANSWER)


def test_map_keeps_the_order(either):
    queries = [{"grass": "wet"}, {"grass": "soggy"}, {"grass": "dry"}] * 30
    with either.infer_stream(lawn()) as stream:
        outcomes = list(stream.map(queries, ahead=7))
    assert [outcome["rain"][1] for outcome in outcomes[0::3]] == approx([RAIN_IF_WET] * 30)
    assert {outcome.reason for outcome in outcomes[1::3]} == {"INVALID_EVIDENCE"}
    assert [outcome["rain"][1] for outcome in outcomes[2::3]] == approx([RAIN_IF_DRY] * 30)


def test_map_reads_only_so_far_ahead(client):
    grids = iter([BOARD] * 100)
    with client.infer_grid_stream() as stream:
        next(stream.map(grids, ahead=10))
    assert len(list(grids)) == 90


def test_a_map_that_fails_leaves_the_stream_usable(either):
    with either.infer_grid_stream() as stream:
        with pytest.raises(ZeroDivisionError):
            list(stream.map(Grid([".."], density=1 / number) for number in (2, 1, 0)))
        assert_allclose(stream.ask(BOARD).probabilities, BOARD_ANSWER)


def test_answers_cannot_be_taken_for_another_querys(either):
    with either.infer_grid_stream() as stream:
        with pytest.raises(RuntimeError, match="nothing is pending"):
            stream.receive()
        stream.send(BOARD)
        with pytest.raises(RuntimeError, match="pending answers first"):
            stream.ask(BOARD)


def test_a_stream_outlives_the_deadline_of_its_call(either):
    with either.infer_grid_stream(timeout=1) as stream:
        stream.ask(BOARD)
        stream.send(BOARD)
        time.sleep(1.1)
        stream.send(BOARD)
        for _ in range(2):
            assert_allclose(stream.receive().probabilities, BOARD_ANSWER)
