"""The analysis of a fault tree, from a few queries to its network."""

import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from rankone.answers import Stats
from rankone.errors import ImpossibleEvidence, InvalidRequest, RankoneError
from rankone.network import Network
from rankone.nodes import Table
from rankone.queries import Query
from rankone.questions import Explain
from rankone.texts import listing, quote
from rankone.vocabulary import UNOBSERVED, Vocabulary

Ask = Callable[[Sequence[Query]], Awaitable[list[Any]]]

_ROUNDING = 1e-13
_EXPLANATIONS_FOR_EACH = 20  # way to fail, since most only add an event to a likelier one


class Importance(NamedTuple):
    """Of a basic event. P is the top event's probability: P₁ if this one fails, and P₀ if not."""

    event: str
    probability: float
    birnbaum: float  # P₁ − P₀
    criticality: float  # birnbaum × probability / P
    diagnostic: float  # its probability given the top event
    risk_achievement: float  # P₁ / P
    risk_reduction: float  # P / P₀


class Failure(NamedTuple):
    """A way to fail."""

    events: tuple[str, ...]  # the basic events that fail, where no other does
    probability: float  # given the top event


class FaultAnalysis(NamedTuple):
    top: str
    probability: float
    importances: list[Importance]  # the most critical first; none if the top event is impossible
    failures: list[Failure]  # the likeliest first, and none that only adds to an earlier one
    stats: Stats


def _top_of(network: Network, words: Vocabulary, given: object) -> str:
    if given is not None:
        return words.names[words.variable(given)]
    used = {parent for node in network.nodes.values() for parent in node.parents}
    tops = [name for name, node in network.nodes.items() if node.parents and name not in used]
    if len(tops) != 1:
        raise InvalidRequest(
            f"name the top event, since {len(tops)} gates feed no other: {listing(tops)}"
        )
    return tops[0]


def _basic_events(network: Network, top: str) -> list[str]:
    below, waiting = {top}, [top]
    while waiting:
        found = set(network[waiting.pop()].parents) - below
        below |= found
        waiting += found
    nodes = (node for name, node in network.nodes.items() if name in below)
    return [
        node.name for node in nodes if not node.parents and isinstance(node.distribution, Table)
    ]


def _answer(outcome: Any) -> Any:
    if isinstance(outcome, RankoneError):
        raise outcome
    return outcome


async def analyse(
    ask: Ask, network: Network, known: Query, named: object, count: int
) -> FaultAnalysis:
    words = Vocabulary(network.variables)
    top = _top_of(network, words, named)
    events, indexed = _basic_events(network, top), words.index(known)
    if wide := [name for name in (top, *events) if len(words.variables[name]) != 2]:
        raise InvalidRequest(f"a fault tree's events have two states, and {quote(wide[0])} has not")
    on = {name: int(not network[name].first_is_on) for name in (top, *events)}
    # In the model's own spelling, so that it can be added to.
    seen, forced = dict[str, str](), dict[str, str]()
    for variable in (indexed.states != UNOBSERVED).nonzero()[0].tolist():
        state = words.states[variable][indexed.states[variable]]
        (forced if variable in indexed.intervened else seen)[words.names[variable]] = state
    base = known._replace(evidence=seen, interventions=forced or None, targets=events or [top])
    if top in seen | forced:
        raise InvalidRequest(f"the top event {quote(top)} cannot also be evidence")
    failing = base._replace(evidence=seen | {top: words.variables[top][on[top]]})
    before, after = await ask([base, failing])
    _answer(before)
    if isinstance(after, ImpossibleEvidence):
        return FaultAnalysis(top, 0.0, [], [], before.stats)
    chance = min(math.exp(_answer(after).log_evidence - before.log_evidence), 1.0)

    def forcing(name: str, state: str) -> Query:
        others = {key: own for key, own in seen.items() if key != name}
        return base._replace(evidence=others, interventions=forced | {name: state}, targets=[top])

    importances = []
    for name in events:
        prior, posterior = before[name], after[name]
        if prior.all():
            ratios = (posterior / prior).tolist()
        else:  # nothing can be conditioned on a state that is ruled out, so it is set
            found = await ask([forcing(name, state) for state in words.variables[name]])
            ratios = [
                math.nan
                if isinstance(own, ImpossibleEvidence)
                else _answer(own)[top].item(on[top]) / chance
                for own in found
            ]
        own, fails, holds = prior.item(on[name]), ratios[on[name]], ratios[1 - on[name]]
        gap = 0.0 if abs(fails - holds) < _ROUNDING * fails else fails - holds
        measures = gap * chance, gap * own, posterior.item(on[name]), fails
        importances.append(Importance(name, own, *measures, 1 / holds if holds else math.inf))
    importances.sort(
        key=lambda own: (
            -float(f"{own.criticality:.9g}") if own.criticality == own.criticality else 1
        )
    )

    failures: list[Failure] = []
    question = Explain(_EXPLANATIONS_FOR_EACH * count)
    for ranking in await ask([failing._replace(question=question)]) if count and events else ():
        for explanation in _answer(ranking):
            states = explanation.states
            failed = [name for name in events if states[name] == words.variables[name][on[name]]]
            if len(failures) < count and not any(
                set(own.events) <= set(failed) for own in failures
            ):
                failures.append(Failure(tuple(failed), explanation.probability))
    return FaultAnalysis(top, chance, importances, failures, after.stats)
