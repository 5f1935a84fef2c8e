"""Runs SCRAM, which Debian packages, and reads its report."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

NAME = "SCRAM"
MISSING = "" if shutil.which("scram") else f"Skipped {NAME}, which is not on the PATH."
_MEASURES = "MIF", "CIF", "DIF", "RAW", "RRW"


class Report(NamedTuple):
    seconds: float  # by its own clock, without reading the file
    probability: float
    importances: dict[str, list[float]]


def analyse(
    content: bytes, patience: float, order: int = 1, importance: bool = False
) -> Report | None:
    """None if it takes too long. It lists only the events of cut sets up to this order."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "tree.xml")).write_bytes(content)
        words = ["scram", "--bdd", "--probability", "true", "-l", str(order), str(path)]
        words += ["--importance", "true"] * importance
        try:
            printed = subprocess.run(
                words, capture_output=True, timeout=patience, check=True
            ).stdout
        except subprocess.TimeoutExpired:
            return None
    report = ElementTree.fromstring(printed)
    return Report(
        sum(float(part.text or 0) for part in report.iterfind(".//calculation-time/*")),
        float(next(report.iter("sum-of-products")).attrib["probability"]),
        {
            event.attrib["name"]: [float(event.attrib[measure]) for measure in _MEASURES]
            for event in report.iterfind(".//importance/basic-event")
        },
    )
