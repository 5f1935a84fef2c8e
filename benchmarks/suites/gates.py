"""All marginals of nodes that count their parents, and of boards with noisy clues, in the engine.

A first query is asked of a model that is newly loaded, and includes planning. Later ones ask the
same again: a model keeps plans, never answers. The single gates are drawn from the seed, with ℓ
the expected count. The noisy replay is every fifth step of a game, with a density for its prior.
"""

import json
from collections.abc import Generator, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import engine, peers
from benchmarks.checks import References, check, or_turned
from benchmarks.inputs import NOISE, Settings, cases, expected_marginals, no_corpus, noisy_replay
from benchmarks.measure import Caps, Floats, Run, measure
from benchmarks.report import Comparison, Goal, Result, Row, faster, size, times, within
from rankone import ModelFile, read
from rankone.nodes import Count, Distribution, Node, NoisyOr, Table
from rankone_client import Noise

_GATE_SECONDS = 5e-3
_EXACT = Noise()


class Problem(NamedTuple):
    nodes: Sequence[Node]
    evidence: dict[str, str]
    known: References


def run(settings: Settings) -> Iterator[Result]:
    repeats = settings.pick(9, 2)
    for kind in "sum", "exactly", "at least", "noisy exactly", "noisy-OR":
        problem = _gate(settings, kind, 1000, 1 if kind == "noisy-OR" else 400)
        yield from _first_and_later(f"{kind}, k = 1,000", problem, repeats, _GATE_SECONDS)
    large = settings.pick(10_000, 3000)
    for small_count, large_count in (10, 10), (400, large * 2 // 5):
        yield from _growth(settings, [(1000, small_count), (large, large_count)])
    if settings.corpus is None:
        yield no_corpus("the pooled design and the 600 causes")
    else:
        pooled = corpus_problem(cases(settings.corpus, "cases/pooled_tests"), "384 samples")
        yield from _first_and_later("pooled design", pooled, repeats, _GATE_SECONDS)
        causes = corpus_problem(cases(settings.corpus, "cases/gates"), "600 causes")
        yield from _first_and_later("600 causes, 20 findings", causes, 1, 3, memory=1e9)
    yield from _noisy_replay(settings)


def corpus_problem(known: list[dict[str, Any]], name: str) -> Problem:
    case = next(case for case in known if case["name"].startswith(name))
    nodes = list(
        read(ModelFile("case.json", json.dumps(case["request"]["network"]).encode())).nodes.values()
    )
    expected = expected_marginals(engine.build(nodes), case["marginals"])
    return Problem(nodes, case["request"]["evidence"], {"the corpus": [expected]})


def _first_and_later(
    name: str, problem: Problem, repeats: int, seconds: float = 0, memory: float = 0
) -> Generator[Result, None, list[Run]]:
    load = partial(engine.build, problem.nodes)
    evidence = engine.encode(load(), problem.evidence)
    known = {source: list(answers) * repeats for source, answers in problem.known.items()}
    runs = []
    for when, model in ("first query", load), ("later", cache(load)):
        # A new process is slow at first, which only a short query would notice.
        warm_up = [evidence] * (when == "later" or repeats > 1)
        ours = measure(engine.network(model), [evidence] * repeats, warm_up=warm_up)
        goals = [within("median", ours.median, seconds)] if seconds else []
        goals += [within("memory", ours.memory, memory, size)] if memory else []
        yield Row(f"{name}, {when}", ours, check(ours, known), goals)
        runs.append(ours)
    return runs


def _growth(settings: Settings, shapes: list[tuple[int, int]]) -> Iterator[Result]:
    runs = []
    for parents, count in shapes:
        problem = _gate(settings, "exactly", parents, count)
        name = f"exactly {count:,} of {parents:,}"
        runs.append((yield from _first_and_later(name, problem, settings.pick(3, 2))))
    limit = shapes[1][0] * shapes[1][1] / (shapes[0][0] * shapes[0][1])
    goals = []
    for when, small, large in zip(("first query", "later"), *runs, strict=True):
        text, met = within(when, large.median / small.median, limit, times)
        goals.append(Goal(text, met and not small.failures and not large.failures))
    yield Row("growth between those two, against that of k·ℓ", goals=goals)


def _gate(settings: Settings, kind: str, parents: int, count: int) -> Problem:
    """Independent parents of one gate, which is observed true unless it is the sum."""
    random = np.random.default_rng(settings.seed_for(f"{kind} {parents} {count}"))
    priors = random.uniform(0.2, 1.8, parents) * count / parents
    noise = NOISE if kind == "noisy exactly" else _EXACT
    counted = np.tile([1 - noise.specificity, noise.sensitivity], (parents, 1))
    # The chance of the evidence for each count up to ℓ, and then for all higher ones.
    fits = np.zeros(count + 2)
    fits[count:] = 1, kind in ("at least", "noisy-OR")
    gate: Distribution = Count(count, None, None, [noise.sensitivity], [noise.specificity])
    if kind == "sum":
        gate, fits = Count(), np.ones(parents + 1)
    elif kind == "at least":
        gate = Count(at_least=count)
    elif kind == "noisy-OR":
        counted[:, 1] = random.uniform(0.1, 0.9, parents)
        gate = NoisyOr(counted[:, 1])
    names = [f"x{parent}" for parent in range(parents)]
    nodes = [Node(name, Table([1 - p, p])) for name, p in zip(names, priors, strict=True)]
    posteriors, counts = _by_recurrence(np.stack([1 - priors, priors], 1), counted, fits)
    expected = np.append(posteriors, counts if kind == "sum" else [0, 1])
    evidence = {} if kind == "sum" else {"gate": "true"}
    return Problem([*nodes, Node("gate", gate, names)], evidence, {"a recurrence": [expected]})


def _by_recurrence(priors: Floats, counted: Floats, fits: Floats) -> tuple[Floats, Floats]:
    """The parents' posteriors and the count's prior, by adding one parent at a time.

    `priors` and `counted` are by parent and state. The last count stands for all higher ones too.
    """
    rates = (priors * counted).sum(1)
    later = [fits]  # the chance of the evidence, given the count so far
    for rate in rates[:0:-1]:
        later.append((1 - rate) * later[-1] + rate * np.append(later[-1][1:], later[-1][-1]))
    counts, posteriors = np.eye(1, len(fits))[0], np.empty_like(priors)
    for parent, rate in enumerate(rates):
        raised, rest = np.append(0, counts[:-1]), later.pop()
        raised[-1] += counts[-1]
        weights = (1 - counted[parent]) * (counts @ rest) + counted[parent] * (raised @ rest)
        posteriors[parent] = priors[parent] * weights / (priors[parent] @ weights)
        counts = (1 - rate) * counts + rate * raised
    return posteriors, counts


def _noisy_replay(settings: Settings) -> Iterator[Result]:
    grids = noisy_replay(settings, "noisy", settings.pick(5, 70))
    caps = Caps(settings.pick(2, 0.5), memory=peers.MEMORY)
    theirs = {}
    for peer in peers.PYAGRUM:
        theirs[peer] = measure(peers.pyagrum_noisy_board(peer), grids, caps=caps)
        yield Row(f"noisy replay, {peer}", theirs[peer], is_peer=True)
    ours = measure(engine.boards, grids, warm_up=noisy_replay(settings, "warm-up", 100))
    references = or_turned({peer: own.outcomes for peer, own in theirs.items()}, grids)
    goals = []
    for peer, own in theirs.items():
        if steps := own.answered():
            ratio = own.only(steps).mean / ours.only(steps).mean
            goals.append(faster(f"{peer}, mean of the {len(steps)} that it finished", ratio, 100))
    yield Row("noisy replay, one at a time", ours, check(ours, references), goals)
    steps = sorted(set(ours.answered()).intersection(*(own.answered() for own in theirs.values())))
    if steps:
        means = {peer: own.only(steps).mean for peer, own in theirs.items()}
        group = "Noisy boards that pyAgrum finishes, mean"
        yield Comparison(group, "noisy replay", ours.only(steps).mean, means)
