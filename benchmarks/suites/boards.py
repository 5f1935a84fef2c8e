"""Boards with the exact mine total, in the engine unless a row names an RPC.

Replays, hard, scattered and huge boards are dealt from the seed. The others come from the corpus.
Rankone first plays one other replay, untimed. A ratio is of the means over the boards that
ms-toollib tried before its time ran out. A batch holds up to 350 boards.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import engine, peers, remote
from benchmarks.checks import References, check, or_turned
from benchmarks.inputs import Settings, cases, no_corpus, replay, scattered
from benchmarks.measure import Caps, Run, measure
from benchmarks.report import Comparison, Goal, Recorded, Result, Row, faster, size, times, within
from rankone_client import Grid

_BATCH = 350
_REMOTE_TARGET = 25
_JS = "JSMinesweeper"
# The target against ms-toollib, and the fastest other peer's mean.
_RACES: dict[str, tuple[float, Recorded | None]] = {
    "replay": (60, Recorded(_JS, 0.8e-3)),
    "hard 20 × 20": (100, None),  # a few boards decide the mean, so one from others says little
    "hard 30 × 16": (100, None),
    "expert play": (30, Recorded("MineSweeperProb", 0.22e-3)),
    "large play 50 × 50": (100, Recorded(_JS, 2.5e-3)),
    "large play 100 × 100": (100, Recorded(_JS, 20e-3)),
}


def run(settings: Settings) -> Iterator[Result]:
    every = settings.pick(1, 5)
    yield from _race(settings, "replay", replay(settings, "replay", settings.pick(6, 1)), {})
    for height, width, mines in (20, 20, 80), (16, 30, 99):
        grids = scattered(settings, height, width, range(2, 80, 2 * every), mines)
        yield from _race(settings, f"hard {width} × {height}", grids, {})
    if settings.corpus is None:
        yield no_corpus("expert play, large play and the lattice")
    else:
        expert = cases(settings.corpus, "boards/expert_play")[::every]
        yield from _race(settings, "expert play", *_read(expert))
        large = cases(settings.corpus, "boards/large_play")[::every]
        for side in 50, 100:
            own = [case for case in large if len(case["request"]["rows"]) == side]
            yield from _race(settings, f"large play {side} × {side}", *_read(own))
        yield from _deadline(
            settings, "lattice", *_read(cases(settings.corpus, "boards/lattice")), 2.5
        )
    for side, most in (50, 48), (100, 40):
        grids = scattered(settings, side, side, range(4, most + 1, 4 * every))
        yield from _deadline(settings, f"scattered {side} × {side}", grids, {}, 0.25)
    yield from _growth(settings)


def _read(known: list[dict[str, Any]]) -> tuple[list[Grid], References]:
    answers = [np.array(case["probabilities"], float) for case in known]
    return [Grid(**case["request"]) for case in known], {"the corpus": answers}


def _race(settings: Settings, name: str, grids: list[Grid], known: References) -> Iterator[Result]:
    target, recorded = _RACES[name]
    warm_up = replay(settings, "warm-up")
    peer = _toollib(settings, grids, settings.pick(25, 3))
    yield Row(f"{name}, {peers.TOOLLIB}", peer, check(peer, known) if known else None, is_peer=True)
    references = known or or_turned({peers.TOOLLIB: peer.outcomes}, grids)

    def row(how: str, ours: Run, target: float, *others: Goal) -> Row:
        goal = faster(peers.TOOLLIB, peer.mean / ours.only(range(len(peer.outcomes))).mean, target)
        return Row(f"{name}, {how}", ours, check(ours, references), [goal, *others])

    yield row("one at a time", measure(engine.boards, grids, warm_up=warm_up), target)
    # A batch's time cannot be split, so it holds only what the peer tried.
    tried = grids[: len(peer.outcomes)]
    ours = measure(engine.boards, tried, warm_up=warm_up, batch=_BATCH)
    yield row("in batches", ours, target, *[recorded.goal(ours.mean)] if recorded else [])
    if not ours.failures:
        means, is_capped = {peers.TOOLLIB: peer.mean}, bool(peer.failures)
        yield Comparison("Boards in batches, mean", name, ours.mean, means, recorded, is_capped)
    if name == "replay":
        with remote.serving() as server:
            solve = remote.by_client(server.target, remote.GRIDS, "batch")
            sent = remote.measure_at(server, solve, tried, warm_up, _BATCH)
        yield row("BatchInferGrid by the client", sent, _REMOTE_TARGET)


def _deadline(
    settings: Settings, name: str, grids: list[Grid], known: References, limit: float
) -> Iterator[Result]:
    peer = _toollib(settings, grids, settings.pick(4, 0.5))
    yield Row(f"{name}, {peers.TOOLLIB}", peer, is_peer=True)
    ours = measure(engine.boards, grids, warm_up=replay(settings, "warm-up"))
    references = known or or_turned({peers.TOOLLIB: peer.outcomes}, grids)
    yield Row(name, ours, check(ours, references), [within("worst", ours.worst, limit)])


def _growth(settings: Settings) -> Iterator[Result]:
    medians = []
    for side in settings.pick((316, 1000), (100, 316)):
        grids = scattered(settings, side, side, [20] * settings.pick(3, 1))
        ours = measure(engine.boards, grids, warm_up=replay(settings, "warm-up"))
        medians.append(ours.median)
        goals: list[Goal] = []
        if len(medians) == 2:
            goals.append(within("against a tenth the cells", medians[1] / medians[0], 15, times))
            goals.append(within("memory", ours.memory, 2e9, size))
        yield Row(
            f"{side} × {side}, a fifth revealed", ours, check(ours, or_turned({}, grids)), goals
        )


def _toollib(settings: Settings, grids: list[Grid], total_seconds: float) -> Run:
    caps = Caps(settings.pick(5, 0.5), total_seconds, peers.MEMORY)
    return measure(peers.toollib, grids, warm_up=replay(settings, "warm-up")[-8:], caps=caps)
