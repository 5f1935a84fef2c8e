"""Hard explanations, each the first query of a model that is already loaded, and next clues.

toulbar2 has 3 s for each instance of UAI 2014, with and without `vac`, and the faster counts. It
finds only the best state, while Rankone also finds its posterior, and so the partition function.
"""

import csv
import statistics
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import rankone
from benchmarks import remote
from benchmarks.checks import check
from benchmarks.inputs import Instance, Settings, cases, no_corpus
from benchmarks.measure import Caps, Outcome, Run, Solver, Stopwatch, measure
from benchmarks.question_peers import TOULBAR2, Case, Factors, toulbar2
from benchmarks.report import Result, Row, faster, times, within
from benchmarks.suites.gates import corpus_problem
from rankone import Grid
from rankone_client import Client, Server
from rankone_kernels import Engine

_QUICK = ["Pedigree_11", "Promedus_28", "Segmentation_11"]


def run(settings: Settings) -> Iterator[Result]:
    if settings.corpus is None:
        yield no_corpus("every row")
        return
    with remote.serving() as server:
        yield from _uai(settings, settings.corpus, server)
        yield from _causes(settings.corpus, server)
        yield from _next_clues(settings, settings.corpus, server)


def _explained(server: Server, model: rankone.Network, evidence: Any, count: int = 1) -> list[Run]:
    """In the engine and through gRPC. Each outcome has the logs of the products."""

    def solver(connect: Any) -> Solver[Any]:
        def solve(_: Sequence[Any], watch: Stopwatch) -> list[Outcome]:
            (asker := connect()).explain(rankone.Network().prior("a", 0.5), count=2)
            asker.get_model(model)
            with watch:
                found = asker.explain(model, evidence, count=count)
            return [np.array([own.log_probability + found.log_evidence for own in found])]

        return solve

    ours = measure(solver(lambda: Engine(cores=1)), [None])
    return [ours, remote.measure_at(server, solver(lambda: Client(server.target)), [None], [])]


def _uai(settings: Settings, corpus: Path, server: Server) -> Iterator[Result]:
    with (corpus / "uai/mpe.tsv").open(encoding="utf-8") as file:
        optima = {row[0]: float(row[1]) for row in list(csv.reader(file, delimiter="\t"))[1:]}
    names = sorted(path.name.removesuffix(".uai.gz") for path in corpus.glob("uai/*.uai.gz"))
    ratios = []
    for name in settings.pick(names, _QUICK):
        field, evidence, _ = Instance.read(corpus, name)
        case, sizes = Case(evidence, []), [len(node.states) for node in field.nodes.values()]
        scopes = [list(map(int, factor.variables)) for factor in field.factors]
        tables = [
            np.reshape(factor.values, [sizes[variable] for variable in scope])
            for factor, scope in zip(field.factors, scopes, strict=True)
        ]
        factors, caps = Factors(sizes, scopes, tables), Caps(3)
        tries = [measure(toulbar2(factors, vac), [case], caps=caps) for vac in (0, 1)]
        peer = min(tries, key=lambda run: (len(run.failures), run.worst))
        known = {"the corpus": [np.array([optima[name]])]} if name in optima else {}
        yield Row(
            f"{name}, {TOULBAR2}", peer, check(peer, known, 1e-4) if known else None, is_peer=True
        )
        ours, sent = _explained(server, field, case.observed)
        ratios.append(peer.worst / ours.worst)
        yield Row(
            name,
            ours,
            check(ours, known, 1e-4) if known else None,
            [within("time", ours.worst, 60)],
        )
        yield Row(f"{name}, by the client", sent, check(sent, {"the engine": ours.outcomes}))
    goal = faster(TOULBAR2, statistics.geometric_mean(ratios), 2)
    yield Row(f"Geometric mean of {len(ratios)} instances", goals=[goal])


def _causes(corpus: Path, server: Server) -> Iterator[Result]:
    nodes, findings, _ = corpus_problem(cases(corpus, "cases/gates"), "600 causes")
    dropped = [name for name, state in findings.items() if state == "true"][10:]
    model = rankone.Network([node for node in nodes if node.name not in dropped])
    evidence = {name: state for name, state in findings.items() if name not in dropped}
    ours, sent = _explained(server, model, evidence, count=10)
    work = "The 10 best of 600 causes, 10 positive findings"
    yield Row(work, ours, None, [within("time", ours.worst, 1)])
    yield Row(f"{work}, by the client", sent, check(sent, {"the engine": ours.outcomes}))


def _next_clues(settings: Settings, corpus: Path, server: Server) -> Iterator[Result]:
    known = cases(corpus, "boards/expert_play")[:: settings.pick(1, 5)]
    plain, asking, safe = [Grid(**case["request"]) for case in known], [], []
    for grid, case in zip(plain, known, strict=True):
        chances = np.array(case["probabilities"])
        hidden = np.flatnonzero([mark == "." for mark in "".join(grid.rows)])
        safest = hidden[chances[hidden].argsort(kind="stable")[:10]]
        asking.append(grid._replace(next_clues=safest.tolist()))
        safe.append(1 - chances[safest])

    def solver(connect: Any) -> Solver[Grid]:
        def solve(grids: Sequence[Grid], watch: Stopwatch) -> list[Outcome]:
            asker = connect()
            with watch:
                answer = asker.infer_grid(grids[0])
            return [np.zeros(0) if answer.next_clues is None else answer.next_clues.sum(axis=1)]

        return solve

    local, sent = solver(cache(Engine)), solver(cache(lambda: Client(server.target)))
    base, ours = (measure(local, grids, warm_up=grids[:50]) for grids in (plain, asking))
    yield Row("Expert play, one board a call", base)
    goal, work = (
        within("the plain board ×", ours.mean / base.mean, 10, times),
        "The next clues of its 10 safest cells",
    )
    yield Row(work, ours, check(ours, {"the corpus": safe}), [goal])
    through = remote.measure_at(server, sent, asking, asking[:50])
    yield Row(f"{work}, by the client", through, check(through, {"the corpus": safe}))
