"""The questions beyond marginals on the bnlearn networks, by `Engine` and by the client.

Each query observes its own random fifth of a draw from the network, and has its own random targets.
A model is prepared as a served one is, and first answers a few other queries. Ratios
are of medians. The NumPy loop draws a node at a time for all samples, with no evidence.
"""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

import rankone
from benchmarks import engine, knowledge, peers, remote
from benchmarks import question_peers as others
from benchmarks.checks import References, check
from benchmarks.downloads import bnlearn
from benchmarks.inputs import Network, Settings
from benchmarks.measure import Caps, Floats, Outcome, Run, Solver, Stopwatch, measure
from benchmarks.question_peers import Case, Factors
from benchmarks.report import Comparison, Goal, Result, Row, faster, times, within
from rankone import Explain, Joint, RankTests, Sample, Sensitivity
from rankone.inference import Inference
from rankone.questions import Question
from rankone_client import Client, Server
from rankone_kernels import Engine

NETWORKS = "alarm hepar2 win95pts pathfinder water andes mildew barley diabetes munin1 munin2 link"
_QUICK = "alarm andes"
_SAMPLES = 20_000
_SAMPLED_WITH_EVIDENCE = NETWORKS.split()[:6]
_MEANS = {"explanation": 20, "joint of 3": 20, "MAP of 10": 20, "next test": 100}


def run(settings: Settings) -> Iterator[Result]:
    names, ratios = settings.pick(NETWORKS, _QUICK).split(), defaultdict[str, list[float]](list)
    with remote.serving(map(bnlearn, names)) as server:
        for name in names:
            race = _Race(settings, name, server, ratios)
            for part in (
                race.explanations,
                race.joints,
                race.next_test,
                race.sensitivity,
                race.samples,
            ):
                yield from part()
    for work, target in _MEANS.items():
        goal = faster("the fastest peer", statistics.geometric_mean(ratios[work]), target)
        yield Row(f"{work}, geometric mean of {len(names)} networks", goals=[goal])


class _Race:
    def __init__(
        self, settings: Settings, name: str, server: Server, ratios: dict[str, list[float]]
    ) -> None:
        self._settings, self._name, self._server, self._ratios = settings, name, server, ratios
        self._network = network = Network.read(bnlearn(name))
        self._model, self._engine = rankone.Network(network.nodes), Engine(cores=1)
        self._engine.prepare(self._model)
        self._count = settings.pick(15, 5)
        self._caps = Caps(settings.pick(1, 0.5), settings.pick(1.5, 0.5), peers.MEMORY)

    def _cases(self, targets: int) -> tuple[list[Case], list[Case]]:
        """To warm up with, and to time."""
        seed = self._settings.seed_for(f"{self._name} {targets}")
        random = np.random.default_rng(seed)
        cases = [
            Case(row, random.permutation(np.flatnonzero(row < 0))[:targets].tolist())
            for row in self._network.draw(seed, 2 * self._count)
        ]
        return cases[: self._count], cases[self._count :]

    def _solver(
        self, asker: Callable[[], Inference], model: Any, question: Callable[[Case], Question],
        read: Callable[[Any], Floats],
    ) -> Solver[Case]:  # fmt: skip
        def solve(cases: Sequence[Case], watch: Stopwatch) -> list[Outcome]:
            (case,), nodes = cases, self._network.nodes
            targets, asked = [nodes[target].name for target in case.targets], question(case)
            options = {"targets": targets, **vars(asked)}
            if isinstance(asked, Sensitivity):
                options["target"] = options.pop("targets")[0]
            method, evidence = getattr(asker(), asked.name), self._network.named(case.evidence)
            with watch:
                answer = method(model, evidence, timeout=5, **options)
            return [read(answer)]

        return solve

    def _ours(
        self, cases: tuple[list[Case], list[Case]], question: Callable[[Case], Question],
        read: Callable[[Any], Floats],
    ) -> tuple[Run, Run]:  # fmt: skip
        """In the engine, and through gRPC."""
        warm_up, timed = cases
        local = self._solver(lambda: self._engine, self._model, question, read)
        sent = self._solver(cache(lambda: Client(self._server.target)), self._name, question, read)
        ours = measure(local, timed, warm_up=warm_up[:5], caps=Caps(20))
        return ours, remote.measure_at(self._server, sent, timed, warm_up[:3])

    def _rows(
        self, work: str, runs: tuple[Run, Run], goals: Sequence[Goal], known: References,
        tolerance: float = 1e-9,
    ) -> Iterator[Result]:  # fmt: skip
        """Where no peer has an answer, the server's is held against the engine's."""
        ours, sent = runs
        yield Row(
            f"{self._name}, {work}", ours, check(ours, known, tolerance) if known else None, goals
        )
        known = {**known, "the engine": ours.outcomes}
        yield Row(f"{self._name}, {work}, by the client", sent, check(sent, known, tolerance))

    def _against(
        self, work: str, runs: tuple[Run, Run], theirs: Mapping[str, Run], tolerance: float = 1e-9
    ) -> Iterator[Result]:
        for peer, own in theirs.items():
            yield Row(f"{self._name}, {work}, {peer}", own, is_peer=True)
        medians = {peer: own.median for peer, own in theirs.items()}
        self._ratios[work].append(ratio := min(medians.values()) / runs[0].median)
        known = {peer: own.outcomes for peer, own in theirs.items()}
        yield from self._rows(work, runs, [faster("the fastest peer", ratio, 2)], known, tolerance)
        if work == "explanation":
            yield Comparison(
                "Most probable explanation, median", self._name, runs[0].median, medians
            )

    def _peer(self, solve: Solver[Case], cases: tuple[list[Case], list[Case]]) -> Run:
        run = measure(solve, cases[1], caps=self._caps)
        # Running out of memory at once is no faster than running out of time.
        failed = [isinstance(outcome, str) for outcome in run.outcomes]
        return run._replace(seconds=np.where(failed, self._caps.seconds, run.seconds))

    def explanations(self) -> Iterator[Result]:
        cases, factors = self._cases(0), Factors.of(self._network)
        theirs = {
            "pyAgrum": self._peer(others.pyagrum_explanation(self._network), cases),
            others.TOULBAR2: self._peer(others.toulbar2(factors), cases),
        }
        if self._name in _SAMPLED_WITH_EVIDENCE:  # it takes minutes to compile the others
            warm_up, timed = ([case.evidence for case in own] for own in cases)
            found = knowledge.answers(self._network, warm_up, timed, 20, explain=True)
            if isinstance(found, str):
                yield f"{self._name}: {found}"
            else:
                logs = [factors.log_product(np.array(own, int).tolist()) for own in found.outcomes]
                theirs[knowledge.NAME] = found._replace(outcomes=list(logs))
        runs = self._ours(cases, lambda _: Explain(), _log_product)
        yield from self._against("explanation", runs, theirs, 1e-5)  # toulbar2 rounds its costs

    def joints(self) -> Iterator[Result]:
        cases = self._cases(3)
        theirs = {"pyAgrum": self._peer(others.pyagrum_joint(self._network), cases)}
        runs = self._ours(cases, lambda _: Joint(), lambda answer: answer.probabilities)
        yield from self._against("joint of 3", runs, theirs)

        def read(answer: Any) -> Floats:
            return np.array([answer[0].log_probability])

        cases = self._cases(10)
        theirs = {"pyAgrum": self._peer(others.pyagrum_map(self._network), cases)}
        yield from self._against("MAP of 10", self._ours(cases, lambda _: Explain(), read), theirs)
        runs = self._ours(self._cases(20), lambda _: Explain(), read)
        yield from self._rows("MAP of 20", runs, [within("median", runs[0].median, 1)], {})

    def next_test(self) -> Iterator[Result]:
        cases, names = self._cases(1), [node.name for node in self._network.nodes]
        theirs = {"pyAgrum": self._peer(others.pyagrum_next_test(self._network), cases)}

        def read(answer: Any) -> Floats:
            bits = dict(answer)
            return np.array([bits[name] for name in names if name in bits])

        yield from self._against(
            "next test", self._ours(cases, lambda _: RankTests(), read), theirs
        )

    def sensitivity(self) -> Iterator[Result]:
        """Against all marginals on dense tables, which is the route that it takes."""
        cases, model = self._cases(1), engine.build(self._network.nodes)
        model.keeper = engine.no_circuit(model)
        warm_up, timed = ([case.evidence for case in own] for own in cases)
        plain = measure(engine.network(lambda: model), timed, warm_up=warm_up)
        yield Row(f"{self._name}, all marginals on dense tables", plain)

        def question(case: Case) -> Question:
            return Sensitivity(self._network.nodes[case.targets[0]].states[0])

        runs = self._ours(cases, question, lambda answer: np.abs([own[-1] for own in answer[:9]]))
        goal = within("marginals ×", runs[0].median / plain.median, 4, times)
        yield from self._rows("sensitivity", runs, [goal], {})

    def samples(self) -> Iterator[Result]:
        def loop(_: Sequence[Case], watch: Stopwatch) -> list[Outcome]:
            with watch:
                self._network.forward(np.random.default_rng(), _SAMPLES)
            return [np.zeros(0)]

        warm_up, timed = (own[:3] for own in self._cases(0))
        theirs = measure(loop, timed)
        yield Row(f"{self._name}, {_SAMPLES:,} samples, NumPy", theirs, is_peer=True)
        nothing = [Case(np.full_like(timed[0].evidence, -1), [])] * 3
        works = [("samples", (nothing, nothing), 2.0)]
        works += [("samples with evidence", (warm_up, timed), 1.0)] * (
            self._name in _SAMPLED_WITH_EVIDENCE
        )
        for work, cases, target in works:
            runs = self._ours(cases, lambda _: Sample(_SAMPLES, 1), _frequencies)
            exact = [
                self._engine.infer(self._model, self._network.named(case.evidence)).probabilities
                for case in cases[1]
            ]
            goal = faster("the NumPy loop", theirs.median / runs[0].median, target)
            yield from self._rows(
                f"{_SAMPLES:,} {work}", runs, [goal], {"the marginals": exact}, 0.02
            )


def _log_product(answer: Any) -> Floats:
    return np.array([answer[0].log_probability + answer.log_evidence])


def _frequencies(answer: Any) -> Floats:
    columns = zip(answer.states.T, answer.layout.sizes, strict=True)
    return np.concatenate([np.bincount(own, minlength=size) / len(own) for own, size in columns])
