"""The Aralia fault trees, and other networks of logic, each as a loaded model's first query.

Rankone finds the top event's probability and every basic event's posterior. SCRAM finds the
probability alone, and its time is the one in its report. Each tree also runs with its definitions
and their arguments shuffled. Importances are held against those that SCRAM prints.
"""

import gzip
import json
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from benchmarks import scram
from benchmarks.checks import Check, check
from benchmarks.inputs import Settings, cases, no_corpus
from benchmarks.measure import Caps, Outcome, Run, Stopwatch, measure
from benchmarks.report import Comparison, Result, Row, faster, within
from rankone import ModelFile, Network, read
from rankone_kernels import Engine

_RACED_SECONDS = 0.05
_QUICK = "baobab1", "edfpa14p"


def run(settings: Settings) -> Iterator[Result]:
    if settings.corpus is None:
        yield no_corpus("every row")
        return
    if scram.MISSING:
        yield scram.MISSING
    for case in cases(settings.corpus, "faulttrees/expected"):
        name = case["file"].partition(".")[0]
        if not settings.quick or name in _QUICK:
            content = gzip.decompress(
                Path(settings.corpus, "faulttrees", case["file"]).read_bytes()
            )
            yield from _tree(name, content, case, settings.pick(45, 2))
            if "probability" in case or "scram_probability" in case:
                yield from _tree(f"{name}, shuffled", _shuffled(content, settings), case, 5)
                yield from _importances(name, content)
    for case in cases(settings.corpus, "cases/logic"):
        network = read(ModelFile("case.json", json.dumps(case["request"]["network"]).encode()))
        given = np.concatenate(list(case["marginals"].values()))
        ours = _first_query(network, case["request"].get("evidence"), (), list(case["marginals"]))
        expected = {"the corpus": [np.append(case["log_evidence"], given)]}
        yield Row(case["name"], ours, check(ours, expected), [within("time", ours.worst, 1)])


def _shuffled(content: bytes, settings: Settings) -> bytes:
    root, shuffle = ElementTree.fromstring(content), random.Random(settings.seed).shuffle
    for element in list(root.iter()):
        shuffle(children := list(element))
        element[:] = children
    return bytes(ElementTree.tostring(root))


def _first_query(
    network: Network, evidence: Any, targets: Sequence[str], shown: Sequence[str]
) -> Run:
    def solve(_: Sequence[None], watch: Stopwatch) -> list[Outcome]:
        (engine := Engine(cores=1)).get_model(network)
        with watch:
            answer = engine.infer(network, evidence, targets=targets)
        return [np.concatenate([[answer.log_evidence], *(answer[name] for name in shown)])]

    return measure(solve, [None], caps=Caps(120))


def _tree(name: str, content: bytes, case: dict[str, Any], patience: float) -> Iterator[Result]:
    network, given = read(ModelFile("tree.xml", content)), case.get("given_top", {})
    events = [node.name for node in network.nodes.values() if not node.parents]
    ours, goals = _first_query(network, {case["top"]: True}, events, list(given)), []
    if not scram.MISSING:
        report = scram.analyse(content, patience)
        seconds = report.seconds if report else patience
        yield Row(
            f"{name}, {scram.NAME}",
            Run(np.array([seconds]), [np.zeros(0) if report else f"over {patience:g} s"], 0),
            is_peer=True,
        )
        if seconds > _RACED_SECONDS and (report or 2 * ours.worst < patience):
            goals.append(faster(scram.NAME, seconds / ours.worst, 2))
            if report and name.isalnum() and not ours.failures:
                yield Comparison(
                    "Fault trees, first query", name, ours.worst, {scram.NAME: seconds}
                )
    known = None
    if chance := case.get("probability", case.get("scram_probability")):
        expected = [math.log(chance), *(side for own in given.values() for side in (1 - own, own))]
        known = check(ours, {"the corpus": [np.array(expected)]}, 1e-8 if given else 1e-5)
    yield Row(name, ours, known, goals)


def _importances(name: str, content: bytes) -> Iterator[Result]:
    report = None if scram.MISSING else scram.analyse(content, 2, order=4, importance=True)
    if report and report.importances:

        def solve(_: Sequence[None], watch: Stopwatch) -> list[Outcome]:
            with watch:
                found = Engine(cores=1).faults(ModelFile("tree.xml", content))
            measures = {own.event: own[2:] for own in found.importances}
            return [np.ravel([measures[event] for event in report.importances])]

        ours, theirs = measure(solve, [None]), np.ravel(list(report.importances.values()))
        (found,), error = ours.outcomes, math.inf
        if not isinstance(found, str):
            # It prints six digits, and a finite number for a risk reduction that is infinite.
            compared = np.isfinite(found)
            if (theirs[3::5] < 0).any():
                yield f"{name}: some of {scram.NAME}'s Birnbaum importances have the wrong sign."
                compared, found, theirs = np.arange(len(found)) % 5 == 0, abs(found), abs(theirs)
            error = float(
                (abs(found - theirs)[compared] / abs(theirs[compared]).clip(1e-300)).max()
            )
        sources = {f"{scram.NAME}'s importances, relative": len(report.importances)}
        yield Row(f"{name}, the whole analysis", ours, Check(error, 5.1e-6, sources, 0))
