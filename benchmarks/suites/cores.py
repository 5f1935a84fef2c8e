"""Two cores against one, by the clock.

Across queries, batches go to a server that has one core or two, and the client shares them. Within
a query, the engine gets one thread or two for a model's first query, so the time includes planning.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import engine, remote
from benchmarks.checks import References, check, or_reversed, or_turned
from benchmarks.downloads import bnlearn
from benchmarks.inputs import (
    Evidence,
    Instance,
    Network,
    Settings,
    cases,
    no_corpus,
    noisy_replay,
)
from benchmarks.measure import CORES, Run, measure, use_cores
from benchmarks.report import Result, Row, faster
from benchmarks.suites import frames, gates, uai
from rankone_kernels import Engine
from rankone_kernels.model import Model

_REPEATS = 3


def run(settings: Settings) -> Iterator[Result]:
    if len(CORES) < 2:
        yield "Skipped, since there is only one core."
        return
    yield from _noisy_boards(settings)
    yield from _network(settings, bnlearn("diabetes"))
    for name, rows in settings.pick(
        {"alarm": 1_000_000, "munin3": 1000}, {"alarm": 100_000}
    ).items():
        yield from _frame(settings, name, rows)
    if settings.corpus is None:
        yield no_corpus("the large queries")
        return
    for name in settings.pick(("DBN_13", "Promedus_14"), ("DBN_11",)):
        field, evidence, marginals = Instance.read(settings.corpus, name)
        large = partial(_one_query, partial(engine.build, field), evidence)
        yield from _one_and_two(
            name, large, {"the published marginals": [marginals] * _REPEATS}, uai.TOLERANCE
        )
    if not settings.quick:
        nodes, named, known = gates.corpus_problem(
            cases(settings.corpus, "cases/gates"), "600 causes"
        )
        load = partial(engine.build, nodes)
        known = {source: list(answers) * _REPEATS for source, answers in known.items()}
        yield from _one_and_two(
            "600 causes", partial(_one_query, load, engine.encode(load(), named)), known
        )


def _noisy_boards(settings: Settings) -> Iterator[Result]:
    every, games = settings.pick((7, 16), (25, 2))
    grids = [grid for n in range(games) for grid in noisy_replay(settings, f"cores {n}", every)]
    batch = len(grids) // games
    batches = partial(_batches, [], remote.GRIDS, grids, batch)
    yield from _one_and_two("batches of noisy boards", batches, or_turned({}, grids[batch:]))


def _network(settings: Settings, path: Path) -> Iterator[Result]:
    network, batch = Network.read(path), settings.pick(32, 8)
    queries = network.sample(settings.seed_for("cores"), batch * settings.pick(4, 2))
    name = path.name.partition(".")[0]
    batches = partial(_batches, [path], remote.served(name, network), queries, batch)
    yield from _one_and_two(
        f"batches of {name}", batches, or_reversed({}, network, queries[batch:])
    )


def _frame(settings: Settings, name: str, rows: int) -> Iterator[Result]:
    work = frames.Workload.drawn(settings, name, rows)

    def on_cores(cores: int) -> Run:
        return work.measure(work.by_frame(lambda: Engine(cores=cores), "pandas"), time.perf_counter)

    known = or_reversed({}, work.network, list(work.checked))
    yield from _one_and_two(f"a frame of {name} in an Engine", on_cores, frames.together(known))


def _batches(
    models: list[Path], service: remote.Service, queries: Sequence[Any], batch: int, cores: int
) -> Run:
    """The first batch is the warm-up."""
    with remote.serving(models, cores) as server:
        solve = remote.by_client(server.target, service, "batch")
        return remote.measure_at(server, solve, queries[batch:], queries[:batch], batch)


def _one_query(load: Callable[[], Model], evidence: Evidence, cores: int) -> Run:
    solve = engine.network(load, replace(uai.BUDGET, threads=cores))
    return measure(solve, [evidence] * _REPEATS, clock=time.perf_counter)


def _one_and_two(
    name: str, on_cores: Callable[[int], Run], known: References, tolerance: float = 1e-9
) -> Iterator[Result]:
    one = on_cores(1)
    yield Row(f"{name}, one core", one, check(one, known, tolerance))
    use_cores(2)
    two = on_cores(2)
    use_cores(1)
    goals = [] if one.failures else [faster("one core", one.median / two.median, 1.7)]
    yield Row(f"{name}, two cores", two, check(two, known, tolerance), goals)
