"""Queries as requests."""

from typing import Any, cast

import numpy as np

from rankone import wire
from rankone.arguments import pairs, real
from rankone.cases import Cases, Column
from rankone.errors import InvalidEvidence
from rankone.messages.models import write_values
from rankone.queries import Grid, Method, Noise, Query
from rankone.texts import is_missing, quote, text_of
from rankone.v1 import inference_pb2 as pb
from rankone.vocabulary import IndexedQuery, Vocabulary, likelihood_list, target_names


def write_grid(grid: Grid, request: pb.InferGridRequest) -> None:
    rows, mines, density, noise, trust_flags, method = grid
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


def read_grid(request: pb.InferGridRequest) -> Grid:
    noise, prior = None, request.WhichOneof("prior")
    if request.HasField("noise"):
        noise = Noise(**{field.name: rate for field, rate in request.noise.ListFields()})
    return Grid(
        request.rows[:],
        request.mines if prior == "mines" else None,
        request.density if prior == "density" else None,
        noise,
        request.trust_flags,
        Method.of(request.method),
    )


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


def write_named(query: Query, vocabulary: Vocabulary, request: pb.InferRequest) -> None:
    """By names, which whichever version of the model answers can read. `vocabulary` only mends
    their spelling.
    """
    spelt = vocabulary.spelling
    for name, state in pairs(query.evidence, "the evidence", InvalidEvidence):
        if not is_missing(state):
            request.evidence[_new_key(spelt(name), request.evidence)] = text_of(state)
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


def _new_key(name: object, taken: Any) -> str:
    """Two keys of a dict, such as 1 and "1", may be one name."""
    if (key := text_of(name)) in taken:
        raise InvalidEvidence(f"{quote(key)} is given twice")
    return key


def read_query(request: pb.InferRequest, vocabulary: Vocabulary) -> IndexedQuery:
    """The engine checks that packed states are in range."""
    named, packed = request.evidence, request.packed_evidence
    if not packed:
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
    weights = {}
    if request.likelihoods or request.likelihoods_by_state:
        given: dict[str, Any] = {name: own.values for name, own in request.likelihoods.items()}
        for name, by_state in request.likelihoods_by_state.items():
            given[_new_key(name, given)] = by_state.weights
        vocabulary.exactly(given)
        weights = vocabulary.weights(given)
    targets = vocabulary.layout(request.targets[:]) if request.targets else vocabulary.everything
    return IndexedQuery(states, weights, targets, Method.of(request.method))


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
