"""Queries as requests."""

from typing import Any, cast

import numpy as np

from rankone import wire
from rankone.arguments import pairs, real
from rankone.cases import Cases, Column
from rankone.errors import InvalidEvidence
from rankone.messages.models import write_values
from rankone.messages.questions import read_question, read_sample, write_question, write_sample
from rankone.queries import Grid, Method, Noise, Query, as_grid
from rankone.questions import as_question
from rankone.texts import is_missing, quote, text_of
from rankone.v1 import inference_pb2 as pb
from rankone.vocabulary import (
    IndexedQuery,
    Vocabulary,
    allowed_states,
    likelihood_list,
    target_names,
)

_DEFAULT = Method.DEFAULT
_USUAL = frozenset(["model", "network", "file", "evidence", "packed_evidence", "targets", "packed"])


def write_grid(grid: Grid, request: pb.InferGridRequest) -> None:
    rows, mines, density, noise, trust_flags, method, neighbours, wrap, next_clues, sample = grid
    request.rows.extend(rows)
    if mines is not None:
        request.mines = mines
    if density is not None:
        request.density = density
    if noise is not None:
        request.noise.sensitivity, request.noise.specificity = noise
    if trust_flags:
        request.trust_flags = True
    if method:
        request.method = cast("pb.Method.ValueType", method)
    for row, column in neighbours:
        request.neighbours.add(row=row, column=column)
    if wrap:
        request.wrap = True
    if next_clues:
        request.next_clues.extend(next_clues)
    if sample:
        write_sample(sample, request.sample)


def read_grid(request: pb.InferGridRequest) -> Grid:
    # One call gives the fields that are set, where each access would cost as much.
    fields = {field.name: value for field, value in request.ListFields()}
    rows, mines, density = fields.pop("rows", ()), fields.get("mines"), fields.get("density")
    if len(fields) <= (mines is not None or density is not None):
        return Grid(rows[:], mines, density)
    if "noise" in fields:
        fields["noise"] = Noise(**{field.name: rate for field, rate in request.noise.ListFields()})
    if "neighbours" in fields:
        fields["neighbours"] = [(offset.row, offset.column) for offset in request.neighbours]
    if "sample" in fields:
        fields["sample"] = read_sample(request.sample)
    return as_grid(Grid(rows[:], **fields))


def write_packed(query: IndexedQuery, vocabulary: Vocabulary, request: pb.InferRequest) -> None:
    """By indices, which hold for one version of the model only."""
    request.packed = True
    request.packed_evidence.extend(query.states.tolist())
    for variable, weights in query.likelihoods.items():
        write_values(weights, request.likelihoods[vocabulary.names[variable]])
    if query.targets is not vocabulary.everything:
        request.targets.extend(query.targets.names)
    if query.method:
        request.method = cast("pb.Method.ValueType", query.method)
    for variable in query.intervened:
        state = vocabulary.states[variable][query.states[variable]]
        request.interventions[vocabulary.names[variable]] = state
    if query.question:
        write_question(query.question, request)


def write_named(query: Query, vocabulary: Vocabulary, request: pb.InferRequest) -> None:
    """By names, which whichever version of the model answers can read. `vocabulary` only mends
    their spelling.
    """
    spelt = vocabulary.spelling
    for field in "evidence", "interventions":
        states = getattr(request, field)
        for name, state in pairs(getattr(query, field), f"the {field}", InvalidEvidence):
            if not is_missing(state):
                states[_new_key(spelt(name), states)] = text_of(state)
    for name, given in pairs(query.allowed, "the allowed states", InvalidEvidence):
        key = _new_key(spelt(name), request.allowed)
        request.allowed[key].states.extend(allowed_states(given, key))
    for name, given in pairs(query.likelihoods, "the likelihoods", InvalidEvidence):
        what = f"the likelihood of {quote(text_of(name))}"
        if hasattr(given, "items"):
            by_state = request.likelihoods_by_state[
                _new_key(spelt(name), request.likelihoods_by_state)
            ]
            for state, weight in given.items():
                key = _new_key(state, by_state.weights)
                by_state.weights[key] = real(weight, f"a weight in {what}", InvalidEvidence)
        else:
            weights = likelihood_list(given, what)
            write_values(weights, request.likelihoods[_new_key(spelt(name), request.likelihoods)])
    request.targets.extend(dict.fromkeys(map(spelt, target_names(query.targets))))
    request.method = cast("pb.Method.ValueType", Method.of(query.method))
    if query.question is not None:
        write_question(as_question(query.question), request)


def _new_key(name: object, taken: Any) -> str:
    """Two keys of a dict, such as 1 and "1", may be one name."""
    if (key := text_of(name)) in taken:
        raise InvalidEvidence(f"{quote(key)} is given twice")
    return key


def read_query(request: pb.InferRequest, vocabulary: Vocabulary) -> IndexedQuery:
    """The engine checks that packed states are in range."""
    fields = {field.name: value for field, value in request.ListFields()}
    named, packed = fields.get("evidence", {}), fields.get("packed_evidence")
    if packed is None:
        vocabulary.exactly(evidence := {name: named[name] for name in named})
        states = vocabulary.observed_states(evidence)
    elif named:
        raise InvalidEvidence("a request may have evidence or packed_evidence, not both")
    elif len(packed) == len(vocabulary.names):
        states = np.array(packed, np.int32)
    else:
        raise InvalidEvidence(
            f"the packed evidence has {len(packed)} states, "
            f"and the model has {len(vocabulary.names)} variables"
        )
    targets = vocabulary.everything
    if "targets" in fields:
        targets = vocabulary.layout(fields["targets"][:])
    if _USUAL.issuperset(fields):
        return IndexedQuery._make((states, {}, targets, _DEFAULT, (), None))
    given: dict[str, Any] = {name: own.values for name, own in request.likelihoods.items()}
    for name, by_state in request.likelihoods_by_state.items():
        given[_new_key(name, given)] = by_state.weights
    allowed = {name: own.states for name, own in request.allowed.items()}
    vocabulary.exactly([*given, *allowed, *request.interventions])
    query = IndexedQuery(states, vocabulary.weights(given), targets, Method.of(request.method))
    return vocabulary.extend(query, allowed, request.interventions, read_question(request))


def write_cases(cases: Cases, vocabulary: Vocabulary, request: pb.InferCasesRequest) -> None:
    request.rows = cases.rows
    for column in cases.columns:
        message = request.columns.add(
            variable=vocabulary.spelling(column.variable), labels=column.texts()
        )
        wire.fill(message, message.CODES_FIELD_NUMBER, column.codes, "<i4")


def read_cases(request: pb.InferCasesRequest, vocabulary: Vocabulary) -> Cases:
    vocabulary.exactly(column.variable for column in request.columns)
    columns = [
        Column(column.variable, column.labels, np.asarray(column.codes, np.int32))
        for column in request.columns
    ]
    cases = Cases(request.rows, columns)
    cases.check()
    return cases
