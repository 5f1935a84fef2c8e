"""The marginals task of the UAI 2014 competition, with a budget of 12 GB.

Each instance is the first query of a model that is already loaded, so planning is in its time.
A recorded time is the best of pyAgrum, Merlin and libDAI. pyAgrum also runs here, for up to 5 s
where there is a recorded time and 1 s elsewhere.
"""

import statistics
from collections.abc import Iterator
from functools import partial

from benchmarks import engine, peers
from benchmarks.checks import check
from benchmarks.inputs import Instance, Settings, no_corpus
from benchmarks.measure import Caps, measure
from benchmarks.report import (
    Comparison,
    Goal,
    Recorded,
    Result,
    Row,
    faster,
    size,
    within,
)
from rankone_kernels.budget import Budget

TOLERANCE = 1e-5  # the published marginals have six digits
BUDGET = Budget(work=1e13, memory=12 * 10**9)
_RECORDED_SECONDS = {
    "Alchemy_11": 0.25,
    "CSP_13": 5.7,
    "DBN_11": 2.4,
    "DBN_13": 16,
    "Grids_11": 1.6,
    "ObjectDetection_32": 4.0,
    "ObjectDetection_74": 3.8,
    "Pedigree_11": 0.30,
    "Pedigree_13": 0.25,
    "Promedus_11": 1.6,
    "Promedus_14": 14,
    "Promedus_28": 0.06,
    "Segmentation_11": 0.19,
    "Segmentation_13": 0.23,
}
_QUICK = ["Alchemy_11", "Grids_11", "Pedigree_11", "Promedus_28", "Segmentation_11"]


def run(settings: Settings) -> Iterator[Result]:
    if settings.corpus is None:
        yield no_corpus("every instance")
        return
    files = sorted((settings.corpus / "uai").glob("*.uai.gz"))
    ratios, unanswered = [], 0
    for name in settings.pick([file.name.removesuffix(".uai.gz") for file in files], _QUICK):
        instance, best = Instance.read(settings.corpus, name), _RECORDED_SECONDS.get(name)
        known = {"the published marginals": [instance.marginals]}
        caps = Caps(settings.pick(5 if best else 1, 0.5), memory=BUDGET.memory)
        peer = measure(peers.pyagrum_field(instance), [instance.evidence], caps=caps)
        yield Row(f"{name}, pyAgrum", peer, check(peer, known, TOLERANCE), is_peer=True)

        limit = 300 if name == "linkage_22" else 60
        solve = engine.network(partial(engine.build, instance.field), BUDGET)
        ours = measure(solve, [instance.evidence], caps=Caps(limit + 1))
        goals = [within("time", ours.worst, limit), within("memory", ours.memory, 12e9, size)]
        finished = {} if peer.failures else {peers.SHAFER_SHENOY: peer.worst}
        if finished:
            goals.append(faster("pyAgrum", peer.worst / ours.worst, 2))
        if best:
            recorded = Recorded("the best peer", best)
            goals.append(recorded.goal(ours.worst))
            ratios.append(best / ours.worst)
            if ours.failures:
                unanswered += 1
            else:
                yield Comparison("UAI 2014, first query", name, ours.worst, finished, recorded)
        yield Row(name, ours, check(ours, known, TOLERANCE), goals)

    goal = faster("the recorded times", statistics.geometric_mean(ratios), 10)
    if unanswered:
        goal = Goal(f"{unanswered} unanswered, so there is no mean (at least 10×)", False)
    yield Row(f"Geometric mean of {len(ratios)} instances", goals=[goal])
