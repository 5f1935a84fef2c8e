"""How queries become requests, and responses answers.

A network query goes packed, as indices into the model's variables as this client last saw them.
That is a guess: the replica may not hold an inline model, or a served file may have been swapped.
An outcome that shows the guess wrong is asked again in a form that needs nothing from any earlier
call, so it does not matter which replica gets it.
"""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

import numpy as np
from google.protobuf.message import Message

from rankone.v1 import inference_pb2 as pb
from rankone_client.answers import GridPosterior, Layout, ModelInfo, Posterior, Stats
from rankone_client.errors import (
    ImpossibleEvidence,
    InvalidInput,
    ModelNotFound,
    OverBudget,
    PrecisionLost,
    RankoneError,
)
from rankone_client.models import Source, names, numbers
from rankone_client.queries import Evidence, Grid, Method, Query

Q = TypeVar("Q")
A = TypeVar("A")
NetworkQuery: TypeAlias = Query | Evidence

_METHODS = tuple(Method)
_VERDICTS = (InvalidInput, ImpossibleEvidence, PrecisionLost, OverBudget)
_MOST_CARRIES = 32


class Codec(ABC, Generic[Q, A]):
    """One way to put one kind of query on the wire."""

    rpc: ClassVar[str]  # the unary one; the others add "Batch" and "Stream" in front
    request_type: ClassVar[type[Message]]
    batch_type: ClassVar[type[Message]]
    stream_type: ClassVar[type[Message]]

    def write(self, query: Q, request: Any) -> tuple[Any, int]:
        """Fills in a request. Returns what `read` will need, and the bytes of the answer."""
        try:
            return self._write(query, request)
        except (TypeError, ValueError, AttributeError) as error:
            raise InvalidInput(f"the query cannot be sent: {error}") from error

    @abstractmethod
    def _write(self, query: Q, request: Any) -> tuple[Any, int]: ...

    @abstractmethod
    def read(self, shape: Any, response: Any) -> A: ...

    def write_model(self, request: Any, in_full: bool = False) -> None:
        """Says which model a request or a batch is about."""

    def fallback(self, error: RankoneError) -> "Codec[Q, A] | None":
        """The codec to ask again with, unless the error is final."""
        return None


class GridCodec(Codec[Grid, GridPosterior]):
    rpc = "InferGrid"
    request_type = pb.InferGridRequest
    batch_type = pb.BatchInferGridRequest
    stream_type = pb.StreamInferGridRequest

    def _write(self, query: Grid, request: pb.InferGridRequest) -> tuple[int, int]:
        rows = query.rows.split() if isinstance(query.rows, str) else query.rows
        request.rows.extend(rows)
        if query.mines is not None:
            if query.density is not None:
                raise ValueError("give mines or density, not both")
            request.mines = query.mines
        elif query.density is not None:
            request.density = query.density
        if query.noise is not None:
            request.noise.sensitivity, request.noise.specificity = query.noise
        if query.trust_flags:
            request.trust_flags = True
        if query.method:
            request.method = _wire_method(query.method)
        height = len(rows)
        return height, 8 * height * len(rows[0]) if height else 0

    def read(self, shape: int, response: pb.InferGridResponse) -> GridPosterior:
        probabilities = np.asarray(response.probabilities).reshape(shape, -1)
        return GridPosterior(probabilities, _stats(response.stats))


class Schema:
    """The variables of one version of a model, indexed for packing."""

    def __init__(self, info: ModelInfo) -> None:
        self.model_id = info.model_id
        self.variables = info.variables
        self.indices = {
            name: (variable, {state: index for index, state in enumerate(states)})
            for variable, (name, states) in enumerate(info.variables.items())
        }
        self.layout = lru_cache(maxsize=64)(self._layout)

    def pack(self, evidence: Evidence) -> list[int]:
        indices = self.indices
        packed = [-1] * len(indices)
        for name, state in evidence.items():
            variable, states = indices[name]
            packed[variable] = states[state if type(state) is str else _state_name(state)]
        return packed

    def _layout(self, targets: tuple[str, ...]) -> Layout:
        return Layout((name, self.variables[name]) for name in targets or self.variables)


class Acquaintance:
    """What a client remembers about one model. A race between threads costs only a resend."""

    def __init__(self) -> None:
        self.schema: Schema | None = None
        self._misses = 0
        self._carries = 0

    def missed(self) -> None:
        """Has the next few calls carry the model.

        Under round-robin the resend goes to another replica than the one that missed, which
        could otherwise miss for ever.
        """
        self._misses = self._carries = min(self._misses + 1, _MOST_CARRIES)

    def should_carry(self) -> bool:
        if self._carries <= 0:
            return False
        self._carries -= 1
        return True


class _Mismatch(RankoneError):
    """The query or its answer does not fit the remembered variables."""


class _NetworkCodec(Codec[NetworkQuery, Posterior]):
    rpc = "Infer"
    request_type = pb.InferRequest
    batch_type = pb.BatchInferRequest
    stream_type = pb.StreamInferRequest

    def __init__(self, source: Source, known: Acquaintance, schema: Schema) -> None:
        self._source = source
        self._known = known
        self._schema = schema

    def write_model(self, request: Any, in_full: bool = False) -> None:
        self._source.write(request)


class PackedCodec(_NetworkCodec):
    """Indices both ways, and the model in full."""

    def _write(self, query: NetworkQuery, request: pb.InferRequest) -> tuple[Layout, int]:
        evidence, targets = _write_options(query, request)
        try:
            layout = self._schema.layout(targets)
            if evidence:
                request.packed_evidence.extend(self._schema.pack(evidence))
        except KeyError:
            # The server knows the current version, and words the error if it is one.
            raise _Mismatch("an unknown name") from None
        request.packed = True
        return layout, 8 * layout.size

    def read(self, shape: Layout, response: pb.InferResponse) -> Posterior:
        model_id = self._schema.model_id
        if response.model_id != model_id:
            raise _Mismatch("another version answered")
        probabilities = np.asarray(response.probabilities)
        stats = _stats(response.stats)
        return Posterior(shape, probabilities, response.log_evidence, model_id, stats)

    def fallback(self, error: RankoneError) -> Codec[NetworkQuery, Posterior] | None:
        may_be_swapped = (
            self._source.content is None
            and isinstance(error, _VERDICTS)
            and error.metadata.get("model_id") != self._schema.model_id
        )
        return self._named if may_be_swapped or isinstance(error, _Mismatch) else None

    @cached_property
    def _named(self) -> "NamedCodec":
        return NamedCodec(self._source, self._known, self._schema)


class CachedCodec(PackedCodec):
    """Indices both ways, and only the id of an inline model."""

    def write_model(self, request: Any, in_full: bool = False) -> None:
        if in_full or self._known.should_carry():
            self._source.write(request)
        else:
            request.model = self._schema.model_id

    def fallback(self, error: RankoneError) -> Codec[NetworkQuery, Posterior] | None:
        return self._resend if isinstance(error, ModelNotFound) else super().fallback(error)

    @cached_property
    def _resend(self) -> PackedCodec:
        self._known.missed()
        return PackedCodec(self._source, self._known, self._schema)


class NamedCodec(_NetworkCodec):
    """Names both ways: slower, and right on whichever version of the model answers."""

    def _write(self, query: NetworkQuery, request: pb.InferRequest) -> tuple[None, int]:
        evidence, _ = _write_options(query, request)
        request.evidence.update({name: _state_name(state) for name, state in evidence.items()})
        return None, 64 * (len(request.targets) or len(self._schema.variables))

    def read(self, shape: None, response: pb.InferResponse) -> Posterior:
        if response.model_id != self._schema.model_id:
            self._known.schema = None
        marginals = response.marginals
        return Posterior(
            Layout((marginal.variable, tuple(marginal.states)) for marginal in marginals),
            np.array([p for marginal in marginals for p in marginal.probabilities]),
            response.log_evidence,
            response.model_id,
            _stats(response.stats),
        )


def read_model(info: pb.ModelInfo) -> ModelInfo:
    variables = {variable.name: tuple(variable.states) for variable in info.variables}
    return ModelInfo(info.name, info.model_id, variables, info.load_error)


def _write_options(
    query: NetworkQuery, request: pb.InferRequest
) -> tuple[Evidence, tuple[str, ...]]:
    """Writes all but the evidence. Returns that, and the targets."""
    if not isinstance(query, Query):
        return query, ()
    for name, weights in query.likelihoods.items():
        request.likelihoods[name].values.extend(numbers(weights))
    if query.method:
        request.method = _wire_method(query.method)
    if targets := names(query.targets):
        targets = tuple(dict.fromkeys(targets))
        request.targets.extend(targets)
    return query.evidence, targets


def _state_name(state: object) -> str:
    return str(state).lower() if isinstance(state, bool | np.bool_) else str(state)


def _wire_method(method: Method) -> pb.Method.ValueType:
    return pb.Method.ValueType(Method(method))


def _stats(stats: pb.Stats) -> Stats:
    return Stats(
        stats.max_table_size,
        stats.total_table_size,
        stats.decomposed_nodes,
        stats.max_rank,
        stats.compute_seconds,
        _METHODS[stats.method],
        stats.approximate,
    )
