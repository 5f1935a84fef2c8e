"""Requests in, serialised answers out.

Everything here blocks and is thread-safe, and a bad request fails alone.
"""

from collections.abc import Callable, Sequence, Sized
from contextlib import suppress
from functools import partial

from rankone import wire
from rankone.answers import GridPosterior, Layout, Posterior, Stats
from rankone.cases import Cases, Scores
from rankone.errors import InvalidEvidence, RankoneError
from rankone.limits import table_size
from rankone.messages.queries import read_grid, read_query
from rankone.messages.questions import numbers_bytes, read_question, write_answer
from rankone.questions import Explain, Impact, Question, RankTests, Sensitivity
from rankone.v1 import inference_pb2 as pb
from rankone.vocabulary import IndexedQuery
from rankone_kernels.askers import each_alone
from rankone_kernels.budget import Budget
from rankone_kernels.grids.solving import infer_grids
from rankone_kernels.model import Model
from rankone_kernels.queries.batches import answer_all
from rankone_kernels.queries.cases import score
from rankone_server.rpc.replies import RESULT_OVERHEAD, Outcome, Reply, stats_field
from rankone_server.rpc.templates import Template, Variables

_GRID_PROBABILITIES = pb.InferGridResponse.PROBABILITIES_FIELD_NUMBER
_GRID_STATS = pb.InferGridResponse.STATS_FIELD_NUMBER
_GRID_LOG_EVIDENCE = pb.InferGridResponse.LOG_EVIDENCE_FIELD_NUMBER
_LOG_EVIDENCE = pb.InferResponse.LOG_EVIDENCE_FIELD_NUMBER
_NETWORK_STATS = pb.InferResponse.STATS_FIELD_NUMBER

# A batch goes to the engine in slices with about this many states, whatever its targets.
_STATES_PER_SLICE = 1 << 20
_PARAMETER_BYTES = 160  # with a description of the usual length


def solve_grids(requests: Sequence[pb.InferGridRequest], budget: Budget) -> list[Outcome]:
    answers = each_alone(read_grid, lambda grids: infer_grids(grids, budget), requests)
    return [
        _grid_reply(request, own) if isinstance(own, GridPosterior) else own
        for request, own in zip(requests, answers, strict=True)
    ]


def extra_grid_bytes(request: pb.InferGridRequest) -> int:
    """A bound on the size of a grid's next clues and layouts."""
    layouts = (request.sample.count or 1) * request.HasField("sample")
    readings = 1 + (len(request.neighbours) or 8)
    return layouts * sum(map(len, request.rows)) + len(request.next_clues) * (16 + 8 * readings)


def _grid_reply(request: pb.InferGridRequest, answer: GridPosterior) -> Reply:
    chances, stats, log_evidence, next_clues, samples = answer
    parts = [
        wire.field(_GRID_PROBABILITIES, chances.tobytes()),
        stats_field(_GRID_STATS, stats),
        wire.double_field(_GRID_LOG_EVIDENCE, log_evidence),
    ]
    if next_clues is not None:
        rest = pb.InferGridResponse()
        for cell, readings in zip(request.next_clues, next_clues.tolist(), strict=True):
            rest.next_clues.add(cell=cell, probabilities=readings)
        parts.append(rest.SerializeToString())
    if samples is not None:  # as a varint, 0 or 1 is that byte
        parts.append(wire.field(pb.InferGridResponse.SAMPLES_FIELD_NUMBER, samples.tobytes()))
    return Reply(b"".join(parts), stats)


class LoadedModel:
    """A model with what it takes to answer requests on it."""

    def __init__(self, model: Model, name: str, poll: Callable[[], None]) -> None:
        self.model, self.id = model, model.id
        self.name = name  # empty for an inline model
        self.query_seconds = 1e-3  # what its latest query took: the guess for the next one
        self.variables = Variables(model.info(), poll)
        # The serialised names are held four times at most.
        self.nbytes = model.nbytes + 4 * sum(map(len, self.variables.blank_marginals))
        self._vocabulary = vocabulary = model.vocabulary
        self._id_field = pb.InferResponse(model_id=model.id).SerializeToString()
        self._slice = max(1, _STATES_PER_SLICE // vocabulary.everything.size)
        self._whole = [
            Template(self.variables, vocabulary.everything, packed) for packed in (False, True)
        ]
        self._latest = self._whole[0]

    def answer_bytes(self, requests: Sequence[pb.InferRequest]) -> int:
        """A bound on the size of the answers."""
        total = RESULT_OVERHEAD * len(requests)
        for request in requests:
            if question := read_question(request):
                with suppress(InvalidEvidence):
                    total += self._question_bytes(question, request)
                continue
            if not request.targets:
                total += self._whole[request.packed].nbytes
                continue
            with suppress(InvalidEvidence):  # `solve` reports it
                total += self._template(
                    self._vocabulary.layout(request.targets[:]), request.packed
                ).nbytes
        return total

    def _question_bytes(self, question: Question, request: pb.InferRequest) -> int:
        targets, names = self._vocabulary.layout(request.targets[:]), len(self.variables.info)
        total = numbers_bytes(question, targets) + (0 if request.packed else names)
        if isinstance(question, Explain):
            each = sum(4 + max(len(state.encode()) for state in own) for own in targets.states)
            return total + min(question.count, table_size(targets.sizes, question.count)) * (
                16 + each
            )
        if isinstance(question, Sensitivity):
            return total + _PARAMETER_BYTES * min(question.count or 2**62, self.model.given_entries)
        if isinstance(question, Impact):
            named: tuple[Sized, ...] = (
                request.evidence,
                request.likelihoods,
                request.likelihoods_by_state,
                request.allowed,
            )
            observed = sum(map(len, named)) + sum(state >= 0 for state in request.packed_evidence)
            return total + names + observed * (32 + 8 * targets.size)
        return total + (names + 16 * len(self.model.sizes)) * isinstance(question, RankTests)

    def solve(self, requests: Sequence[pb.InferRequest], budget: Budget) -> list[Outcome]:
        outcomes: list[Outcome] = []
        read = partial(read_query, vocabulary=self._vocabulary)
        shared: Stats | None = None  # queries computed together have the same stats
        for start in range(0, len(requests), self._slice):
            some = requests[start : start + self._slice]
            answers = each_alone(read, lambda own: answer_all(self.model, own, budget), some)
            for request, answer in zip(some, answers, strict=True):
                if isinstance(answer, RankoneError):
                    answer.metadata["model_id"] = self.id
                    outcomes.append(answer)
                    continue
                if not isinstance(answer, Posterior):
                    self.query_seconds = answer.stats.compute_seconds
                    outcomes.append(Reply(write_answer(answer, not request.packed), answer.stats))
                    continue
                if (stats := answer.stats) is not shared:
                    shared, self.query_seconds = stats, stats.compute_seconds
                    tail = self._id_field + stats_field(_NETWORK_STATS, stats)
                outcomes.append(Reply(self._body(answer, request.packed, tail), stats))
        return outcomes

    def score(
        self, shared: IndexedQuery, cases: Cases, parts: Sequence[slice], budget: Budget
    ) -> list[Scores | RankoneError]:
        outcomes: list[Scores | RankoneError] = []
        for rows in parts:
            try:
                outcomes.append(scores := score(self.model, shared, cases.part(rows), budget))
            except RankoneError as error:
                outcomes.append(error.detached())
            else:
                self.query_seconds = (
                    scores.stats.compute_seconds if scores.stats else self.query_seconds
                )
        return outcomes

    def _body(self, answer: Posterior, packed: bool, tail: bytes) -> bytes:
        marginals = self._template(answer.layout, packed).encode(answer.probabilities)
        return b"".join((marginals, wire.double_field(_LOG_EVIDENCE, answer.log_evidence), tail))

    def _template(self, targets: Layout, packed: bool) -> Template:
        if targets is self._vocabulary.everything:
            return self._whole[packed]
        if (latest := self._latest).targets is targets and latest.packed == packed:
            return latest
        template = Template(self.variables, targets, packed)
        if template.nbytes <= self._whole[packed].nbytes:  # else `nbytes` would not cover it
            self._latest = template
        return template
