"""The analysis of a fault tree, against its definitions."""

import math
from pathlib import Path

import pytest
from pytest import approx

from rankone import InvalidInput, Network, read

COOLING = Path(__file__).parents[2] / "examples/cooling.xml"


@pytest.mark.parametrize("evidence", [{}, {"Compressor-A": True}, {"chiller-c": False}])
def test_importances_are_what_setting_each_event_gives(asker, evidence):
    found = asker.faults(COOLING, evidence)
    top = asker.infer(COOLING, evidence)["overheats"][1]
    assert (found.top, found.probability, len(found.importances)) == ("overheats", approx(top), 7)
    for name, chance, *measures in found.importances:
        if "chiller-c" in evidence and name in ("compressor-c", "own-pump"):
            assert math.isnan(measures[0])  # its failure contradicts the evidence
            continue
        others = {key: own for key, own in evidence.items() if key.lower() != name}
        low, high = (
            asker.infer(COOLING, others | {name: own})["overheats"][1] for own in (False, True)
        )
        assert measures == approx(
            [high - low, (high - low) * chance / top, chance * high / top, high / top, top / low]
        )


def test_ways_to_fail_are_minimal_and_in_order(asker):
    failures = asker.faults(COOLING, count=20).failures
    assert [own.events for own in failures[:2]] == [("shared-pump",), ("grid", "generator")]
    assert len(failures) == 7
    serviced = asker.faults(COOLING, interventions={"generator-serviced": True}, count=1)
    assert [own.events for own in serviced.failures] == [("grid",)]


def test_odd_trees(asker):
    network = Network().prior("a", 0.1).prior("never", 0).count("top", ["a", "never"], at_least=2)
    assert asker.faults(network)[:4] == ("top", 0, [], [])
    network.count("other", ["a", "never"], at_least=1)
    with pytest.raises(InvalidInput, match="name the top event, since 2 gates"):
        asker.faults(network)
    first, second = asker.faults(network, top="other").importances
    assert (first.risk_reduction, second.birnbaum) == (math.inf, approx(0.9))
    assert asker.faults(read(COOLING, mission_time=0)).importances[0].event == "grid"
