"""Requests in, serialised answers out: the two front ends of the engine.

Everything here blocks and is thread-safe, and a bad request fails alone.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from rankone.v1 import inference_pb2 as pb
from rankone_kernels.errors import InferenceError, InvalidEvidence
from rankone_kernels.grid import Grid, infer_grids
from rankone_kernels.model import Model, Query
from rankone_kernels.query import Answer, Budget, Method
from rankone_server import wire
from rankone_server.errors import InvalidRequest
from rankone_server.layout import Layout, Variables
from rankone_server.wire import Outcome, Reply

_METHODS = {method.value: method for method in Method}

_GRID_PROBABILITIES = pb.InferGridResponse.PROBABILITIES_FIELD_NUMBER
_GRID_STATS = pb.InferGridResponse.STATS_FIELD_NUMBER
_LOG_EVIDENCE = pb.InferResponse.LOG_EVIDENCE_FIELD_NUMBER
_NETWORK_STATS = pb.InferResponse.STATS_FIELD_NUMBER

# A batch goes to the engine in slices with about this many states, whatever its targets.
_STATES_PER_SLICE = 1 << 21


def solve_grids(requests: Sequence[pb.InferGridRequest], budget: Budget) -> list[Outcome]:
    grids: list[Grid] = []
    refused: dict[int, InferenceError] = {}
    for index, request in enumerate(requests):
        try:
            grids.append(_grid(request))
        except InferenceError as error:
            refused[index] = error
    outcomes = [
        _grid_reply(answer, grid.method) if isinstance(answer, Answer) else answer
        for grid, answer in zip(grids, infer_grids(grids, budget), strict=True)
    ]
    return _with_refusals(outcomes, refused)


def _grid(request: pb.InferGridRequest) -> Grid:
    sensitivity = specificity = 1.0
    if request.HasField("noise"):
        noise = request.noise
        if noise.HasField("sensitivity"):
            sensitivity = noise.sensitivity
        if noise.HasField("specificity"):
            specificity = noise.specificity
    prior = request.WhichOneof("prior")
    return Grid(
        request.rows[:],
        request.mines if prior == "mines" else None,
        request.density if prior == "density" else None,
        sensitivity,
        specificity,
        request.trust_flags,
        _method(request.method),
    )


def _grid_reply(answer: Answer, method: Method) -> Reply:
    doubles = answer.probabilities.tobytes()
    header = wire.header(_GRID_PROBABILITIES, len(doubles))
    stats = wire.stats_field(_GRID_STATS, answer.stats, method)
    return Reply(b"".join((header, doubles, stats)), answer.stats)


class LoadedModel:
    """A model with what it takes to answer requests on it."""

    def __init__(self, model: Model, model_id: str, name: str = "") -> None:
        self.model = model
        self.id = model_id
        self.name = name  # empty for an inline model
        self.query_seconds = 1e-3  # what its latest query took: the guess for the next one
        self.variables = Variables(model.names, model.states)
        # The serialised names are held four times at most, with a few objects for each variable.
        self.nbytes = model.nbytes + 4 * sum(map(len, self.variables.blank_marginals))
        self.nbytes += 128 * len(model.names)
        self._id_field = pb.InferResponse(model_id=model_id).SerializeToString()
        self._unobserved = model.encode({})
        self._slice = max(1, _STATES_PER_SLICE // max(1, sum(self.variables.sizes)))
        self._all_targets = [Layout(self.variables, None, packed) for packed in (False, True)]
        self._latest_targets: tuple[list[str], bool, Layout] | None = None

    def answer_bytes(self, requests: Sequence[pb.InferRequest]) -> int:
        """A bound on the size of the answers."""
        total = wire.RESULT_OVERHEAD * len(requests)
        for request in requests:
            if not request.targets:
                total += self._all_targets[request.packed].nbytes
                continue
            with suppress(InvalidEvidence):  # `solve` reports it
                total += self._layout(request).nbytes
        return total

    def solve(self, requests: Sequence[pb.InferRequest], budget: Budget) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for start in range(0, len(requests), self._slice):
            outcomes += self._solve_slice(requests[start : start + self._slice], budget)
        for outcome in outcomes:
            if isinstance(outcome, InferenceError):
                outcome.metadata["model_id"] = self.id  # a name's version may have changed
        return outcomes

    def _solve_slice(self, requests: Sequence[pb.InferRequest], budget: Budget) -> list[Outcome]:
        queries: list[Query] = []
        layouts: list[Layout] = []
        refused: dict[int, InferenceError] = {}
        for index, request in enumerate(requests):
            try:
                layout = self._layout(request)
                queries.append(self._query(request, layout))
                layouts.append(layout)
            except InferenceError as error:
                refused[index] = error

        outcomes: list[Outcome] = []
        answers = self.model.infer(queries, budget) if queries else []
        shared, tail = None, b""  # queries computed together have the same stats
        for query, layout, answer in zip(queries, layouts, answers, strict=True):
            if not isinstance(answer, Answer):
                outcomes.append(answer)
                continue
            probabilities, log_evidence, stats = answer
            if shared != (stats, query.method):
                shared = stats, query.method
                tail = self._id_field + wire.stats_field(_NETWORK_STATS, *shared)
                self.query_seconds = stats.compute_seconds
            evidence = wire.double_field(_LOG_EVIDENCE, log_evidence)
            outcomes.append(Reply(b"".join((layout.encode(probabilities), evidence, tail)), stats))
        return _with_refusals(outcomes, refused)

    def _layout(self, request: pb.InferRequest) -> Layout:
        packed = request.packed
        if not request.targets:
            return self._all_targets[packed]
        names = request.targets[:]
        latest = self._latest_targets
        if latest is not None and latest[0] == names and latest[1] == packed:
            return latest[2]
        layout = Layout(self.variables, tuple(map(self.model.variable, names)), packed)
        if layout.nbytes <= self._all_targets[packed].nbytes:  # else `nbytes` would not cover it
            self._latest_targets = names, packed, layout
        return layout

    def _query(self, request: pb.InferRequest, layout: Layout) -> Query:
        named, packed = request.evidence, request.packed_evidence
        if packed:
            if named:
                raise InvalidEvidence("a request may have evidence or packed_evidence, not both")
            evidence = np.array(packed, np.int32)
        elif named:
            evidence = self.model.encode({name: named[name] for name in named})
        else:
            evidence = self._unobserved
        likelihoods = {}
        if soft := request.likelihoods:
            likelihoods = {
                self.model.variable(name): np.array(soft[name].values, np.float64) for name in soft
            }
        return Query(evidence, likelihoods, layout.targets, _method(request.method))


def _method(number: int) -> Method:
    try:
        return _METHODS[number]
    except KeyError:
        known = ", ".join(pb.Method.keys())
        raise InvalidRequest(f"unknown method {number}; the methods are {known}") from None


def _with_refusals(outcomes: list[Outcome], refused: dict[int, InferenceError]) -> list[Outcome]:
    """Puts back, each at its index, the requests that never reached the engine."""
    for index, error in refused.items():
        outcomes.insert(index, error)
    return outcomes
