"""The questions as a caller meets them, in process and through gRPC."""

import math

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

from rankone import (
    DeadlineExceeded,
    Explain,
    Grid,
    Impact,
    ImpossibleEvidence,
    InvalidInput,
    Joint,
    Network,
    Query,
    RankoneError,
    RankTests,
    Sample,
    Sensitivity,
)
from tests.client.samples import BOARD, P_WET, RAIN_IF_WET, lawn

WET = {"grass": "wet"}


def test_explanations(asker):
    ranking = asker.explain(lawn(), WET, count=9)
    assert [own.probability for own in ranking] == approx([0.09 / P_WET] * 2 + [0.08 / P_WET])
    assert ranking[2].states == {"rain": "false", "grass": "wet", "puddle": "false"}
    (best,) = asker.explain(lawn(), WET, targets="RAIN")
    assert best == ({"rain": "true"}, approx(math.log(RAIN_IF_WET)))


def test_joint(asker):
    joint = asker.joint(lawn(), targets=["grass", "rain"])
    assert joint.table.tolist() == [approx([0.72, 0.02]), approx([0.08, 0.18])]
    assert joint.to_dict()["wet", "false"] == approx(0.08)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_samples(asker, library):
    samples = asker.sample(lawn(), WET, targets=["rain", "grass"], count=4000, seed=0)
    assert samples.states.mean(axis=0) == approx([RAIN_IF_WET, 1], abs=0.04)
    again = asker.sample(lawn(), WET, targets=["rain", "grass"], count=4000, seed=0)
    names = pa.table(again.to_frame(library))["rain"].to_pylist()
    assert names == [("false", "true")[state] for state in samples.states[:, 0]]


def test_costs_change_the_order_of_tests_but_not_their_bits(asker):
    plain = asker.rank_tests(lawn(), targets="rain")
    costly = asker.rank_tests(lawn(), targets="rain", costs={"Grass": 10})
    assert [own.variable for own in plain] == ["grass", "puddle"] and list(costly) == list(plain)[
        ::-1
    ]
    assert list(asker.rank_tests(lawn(), WET, targets="rain", candidates="grass")) == [("grass", 0)]
    assert not len(asker.rank_tests(lawn(), WET, targets=["rain", "puddle"]))


def test_impact(asker):
    ranking = asker.impact(lawn(), WET, targets="rain")
    ((name, chance, without),) = ranking
    assert (name, chance, without["rain"][1]) == ("grass", approx(P_WET), approx(0.2))
    assert ranking.posterior["rain"][1] == approx(RAIN_IF_WET)
    assert not len(asker.impact(lawn()))


def test_sensitivity(asker):
    ranking = asker.sensitivity(lawn(), target="puddle", state=True)
    slopes = {own.description: own.derivative for own in ranking}
    assert len(slopes) == 10 and slopes["P(grass=wet | rain=true)"] == 0
    assert slopes["P(puddle=true | rain=false)"] == approx(0.8)  # where the entry is zero
    assert len(asker.sensitivity(lawn(), target="puddle", state=True, count=3)) == 3


def test_allowed_states_and_interventions(asker):
    assert asker.infer(lawn(), allowed={"grass": ["wet"]})["rain"][1] == approx(RAIN_IF_WET)
    answer = asker.infer(lawn(), interventions=WET)
    assert (answer["rain"][1], answer["grass"][1], answer.log_evidence) == approx((0.2, 1, 0))
    with pytest.raises(ImpossibleEvidence, match=r"'rain' set to 'false'.*which allows 'true'"):
        asker.explain(lawn(), interventions={"rain": False}, allowed={"puddle": True})


def test_batches_and_streams_mix_questions(asker):
    questions = [
        None,
        Joint(),
        Explain(2),
        Sample(3, 1),
        RankTests(),
        Impact(),
        Sensitivity("maybe"),
    ]
    queries = [Query(WET, targets="rain", question=question) for question in questions]
    with asker.infer_stream(lawn()) as stream:
        streamed = [stream.ask(query) for query in queries[:-1]]
    *answers, error = asker.infer_batch(lawn(), queries)
    kinds = ["Posterior", "JointPosterior", "Ranking", "Samples", "Ranking", "Ranking"]
    for found in answers, streamed:
        assert [type(own).__name__ for own in found] == kinds
        assert [own.log_evidence for own in found] == approx([math.log(P_WET)] * 6)
    assert isinstance(error, InvalidInput) and "no state 'maybe'" in str(error)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_is_filled_in_with_explanations(asker, make, noisy):
    network = lawn(0.6).noisy_or("mud", {"rain": 0.1}) if noisy else lawn(0.6)
    cases = make({"rain": [None, "false", "false", "x"], "puddle": ["true", None, "true", None]})
    filled = pa.table(asker.explain_frame(network, cases)).to_pydict()
    assert filled["rain"] == ["true", "false", None, None]
    assert filled["grass"] == ["wet", "dry", None, None]
    assert filled["log_probability"][1] == approx(math.log(0.9))
    assert [error is None for error in filled["error"]] == [True, True, False, False]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (Query(targets=["rain", "grass"], question=Sensitivity("true")), "one target, not 2"),
        (Query(question=RankTests()), "needs targets"),
        (Query(targets="rain", question=RankTests(costs={"grass": 0})), "above 0"),
        (Query(targets="rain", question=RankTests(["snow"])), "no variable 'snow'"),
        (Query(question=Explain(0)), "at least 1"),
        (Query(question=Sample(1, -1)), "seed"),
        (Query(question="explain"), "such as Explain"),
        (Query(question=Joint(), method="standard"), "only marginals"),
        (Query(allowed={"grass": []}), "allowed no state"),
        (Query(WET, interventions={"grass": "dry"}), "is set to 'dry'"),
    ],
)
def test_a_question_that_makes_no_sense_says_why(asker, query, message):
    (error,) = asker.infer_batch(lawn(), [query])
    assert isinstance(error, InvalidInput) and message in str(error)


def test_too_large_an_answer_is_refused(asker):
    network = Network()
    for index in range(50):
        network.prior(f"x{index}", 0.5)
    for ask in asker.joint, lambda model: asker.sample(model, count=2**31 - 1):
        with pytest.raises(RankoneError) as refusal:
            ask(network)
        assert refusal.value.reason in ("OVER_BUDGET", "LIMIT_EXCEEDED")


def test_a_search_obeys_its_deadline(asker):
    network, names = Network(), [f"x{index}" for index in range(80)]
    for index, name in enumerate(names):
        network.prior(name, 0.4 + index / 800)
    network.count("y", names, exactly=30, sensitivity=[0.5 + index / 200 for index in range(80)])
    with pytest.raises(DeadlineExceeded):
        asker.explain(network, {"y": True}, timeout=0.3)


def test_grids(asker):
    answer = asker.infer_grid(BOARD._replace(next_clues=[(1, 0), 0], sample=Sample(5, 0)))
    assert answer.log_evidence == approx(math.log(6 / 10))
    assert answer.next_clues[:, :3].tolist() == [approx([0, 2 / 3, 0]), [0, 1, 0]]
    assert answer.samples.shape == (5, 2, 3) and (answer.samples.sum(axis=(1, 2)) == 2).all()
    torus = asker.infer_grid(Grid(["1S.M"], 2, neighbours=[(0, 1), (0, -1)], wrap=True))
    assert torus.probabilities.tolist() == [[0, 0, 1, 1]]
