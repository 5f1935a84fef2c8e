"""All marginals of the bnlearn networks.

Each query observes its own random fifth of a draw from the network, and none is asked twice of one
model. Each row starts from a model that is prepared as a served one is, and first answers as many
other queries as it times, in the same way. pyAgrum keeps one engine for
the network. A batch is an eighth of the queries, or at least 8, and ratios are of medians.
BatchInfer is timed around the Python client, with evidence by name.
"""

import math
import statistics
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import engine, peers, remote
from benchmarks.checks import check, or_reversed
from benchmarks.inputs import Network, Settings, bnlearn, no_corpus
from benchmarks.measure import Caps, measure
from benchmarks.report import Comparison, Recorded, Result, Row, faster, within
from rankone_client import Server
from rankone_kernels.model import Model


class Workload(NamedTuple):
    queries: int  # as many as pyAgrum can check in a few seconds
    target: float | None  # times ShaferShenoy
    recorded: Recorded | None = None  # the median of a peer that is faster than pyAgrum


_CIRCUIT = "compiled-knowledge"
WORKLOADS = {
    "child": Workload(2048, 250, Recorded(_CIRCUIT, 8e-6)),
    "alarm": Workload(2048, 400, Recorded(_CIRCUIT, 10e-6)),
    "hepar2": Workload(1024, 480, Recorded(_CIRCUIT, 20e-6)),
    "win95pts": Workload(1024, 470, Recorded(_CIRCUIT, 24e-6)),
    "insurance": Workload(1024, 50, Recorded(_CIRCUIT, 0.25e-3)),
    "pathfinder": Workload(256, 36, Recorded(_CIRCUIT, 0.54e-3)),
    "water": Workload(256, 32, Recorded(_CIRCUIT, 0.51e-3)),
    "andes": Workload(128, 50, Recorded(_CIRCUIT, 7.7e-3)),
    "mildew": Workload(128, 4),
    "barley": Workload(64, 10),
    "diabetes": Workload(32, 20),
    "munin1": Workload(32, 20),
    "munin2": Workload(32, 40),
    "munin4": Workload(32, 25),
    "link": Workload(32, None, Recorded("Merlin", 0.297)),
}
_QUICK = ("alarm", "hepar2", "insurance", "andes", "mildew", "munin2")
_LINK_SECONDS = 0.01


def run(settings: Settings) -> Iterator[Result]:
    if settings.corpus is None:
        yield no_corpus("every network")
        return
    names = settings.pick(tuple(WORKLOADS), _QUICK)
    paths = {name: bnlearn(settings.corpus, name) for name in names}
    ratios = []
    with remote.serving(paths.values()) as server:
        for name, path in paths.items():
            ratio = yield from _network(settings, name, path, server)
            if WORKLOADS[name].target:
                ratios.append(ratio)
    goal = faster("the faster pyAgrum", statistics.geometric_mean(ratios), 20)
    yield Row(f"BatchInfer, geometric mean of {len(ratios)} networks", goals=[goal])


def _network(
    settings: Settings, name: str, path: Path, server: Server
) -> Generator[Result, None, float]:
    """Returns how many times as fast as the faster pyAgrum BatchInfer is."""
    count, target, recorded = WORKLOADS[name]
    count = max(count // settings.pick(1, 8), 8)
    network = Network.read(path)
    drawn = network.sample(settings.seed_for(name), 2 * count)
    warm_up, queries, batch = drawn[:count], drawn[count:], max(count // 8, 8)

    theirs = {}
    for peer in peers.PYAGRUM:
        # One engine has the time to check every answer, and the other enough for a median.
        seconds = settings.pick(8 if peer == peers.SHAFER_SHENOY else 4, 1)
        caps = Caps(settings.pick(2.5, 1), seconds, peers.MEMORY)
        solve = peers.pyagrum_network(peer, network)
        theirs[peer] = measure(solve, queries, caps=caps)
        yield Row(f"{name}, {peer}", theirs[peer], is_peer=True)
    medians = {peer: own.median for peer, own in theirs.items()}
    fastest = min(medians.values())
    references = or_reversed({peer: own.outcomes for peer, own in theirs.items()}, network, queries)

    model = Model.from_nodes(network.nodes)
    model.prepare(engine.DEFAULT_BUDGET)
    solve = engine.network(lambda: model)
    alone = measure(solve, queries, warm_up=warm_up)
    yield Row(f"{name}, one at a time", alone, check(alone, references))

    ours = measure(solve, queries, warm_up=warm_up, batch=batch)
    goals = [
        faster("ShaferShenoy", medians[peers.SHAFER_SHENOY] / ours.median, target)
        if target
        else within("median", ours.median, _LINK_SECONDS),
        faster("the faster pyAgrum", fastest / ours.median, 2),
    ]
    if recorded:
        goals.append(recorded.goal(ours.median))
    yield Row(f"{name}, in batches of {batch}", ours, check(ours, references), goals)
    if not ours.failures:
        is_capped = any(2 * len(own.failures) >= len(own.outcomes) for own in theirs.values())
        yield Comparison(
            "Networks in batches, median", name, ours.median, medians, recorded, is_capped
        )

    solve = remote.by_client(server.target, remote.served(name, network), "batch")
    sent = remote.measure_at(server, solve, queries, warm_up, batch)
    goal = faster("the faster pyAgrum", fastest / sent.median, 2)
    yield Row(f"{name}, BatchInfer by the client", sent, check(sent, references), [goal])
    return math.nan if sent.failures else fastest / sent.median
