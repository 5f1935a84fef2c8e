"""Requests in, serialised answers out.

Everything here blocks and is thread-safe, and a bad request fails alone.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from rankone import wire
from rankone.answers import GridPosterior, Layout, Posterior, Stats
from rankone.cases import Cases, Scores
from rankone.errors import InvalidEvidence, RankoneError
from rankone.messages.queries import read_grid, read_query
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
_LOG_EVIDENCE = pb.InferResponse.LOG_EVIDENCE_FIELD_NUMBER
_NETWORK_STATS = pb.InferResponse.STATS_FIELD_NUMBER

# A batch goes to the engine in slices with about this many states, whatever its targets.
_STATES_PER_SLICE = 1 << 20


def solve_grids(requests: Sequence[pb.InferGridRequest], budget: Budget) -> list[Outcome]:
    answers = each_alone(read_grid, lambda grids: infer_grids(grids, budget), requests)
    return [_grid_reply(own) if isinstance(own, GridPosterior) else own for own in answers]


def _grid_reply(answer: GridPosterior) -> Reply:
    doubles, stats = answer.probabilities.tobytes(), answer.stats
    header = wire.header(_GRID_PROBABILITIES, len(doubles))
    return Reply(b"".join((header, doubles, stats_field(_GRID_STATS, stats))), stats)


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
            if not request.targets:
                total += self._whole[request.packed].nbytes
                continue
            with suppress(InvalidEvidence):  # `solve` reports it
                total += self._template(
                    self._vocabulary.layout(request.targets[:]), request.packed
                ).nbytes
        return total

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
