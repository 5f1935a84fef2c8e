"""`rankone faults`."""

import csv
import io
import json
from pathlib import Path

from pytest import approx

ROOT = Path(__file__).parents[2]
COOLING = ROOT / "examples/cooling.xml"


def test_it_prints_what_the_manual_says(rankone):
    lines = rankone("faults", COOLING, "--ways", 3).stdout.splitlines()
    printed = "".join(line.rstrip() + "\n" for line in lines)
    assert f"cooling.xml --ways 3\n{printed}```" in (ROOT / "docs/faults.md").read_text()


def test_json_and_csv_agree(rankone):
    options = COOLING, "--mission-time", 100, "-e", "grid=true"
    found = json.loads(rankone("faults", *options, "--json").stdout)
    rankone("faults", *options, "--csv", "--out", "events.csv")
    rows = list(csv.DictReader(io.StringIO(Path("events.csv").read_text())))
    assert found["probability"] == approx(0.03125, 1e-3) == float(rows[0]["top_probability"])
    assert [row["event"] for row in rows] == [own["event"] for own in found["importances"]]
    assert found["failures"][0]["events"] == ["grid", "generator"]
